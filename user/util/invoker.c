#include "util/invoker.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

static bool read_id(const char *variable, guint64 *id)
{
    const char *text = g_getenv(variable);

    return text && g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, id, NULL);
}

bool invoker_find(struct invoker *invoker)
{
    guint64 uid;
    guint64 gid;

    if (getuid() != 0 || !read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid) || uid == 0)
        return false;
    *invoker = (struct invoker){.uid = uid, .gid = gid};
    return true;
}

bool invoker_become(void)
{
    struct invoker invoker;

    if (!invoker_find(&invoker))
        return true;

    const struct passwd *user = getpwuid(invoker.uid);

    if (user) {
        setenv("HOME", user->pw_dir, true);
        setenv("USER", user->pw_name, true);
        setenv("LOGNAME", user->pw_name, true);
    }
    return (user ? initgroups(user->pw_name, invoker.gid) : setgroups(0, NULL)) == 0 &&
           setgid(invoker.gid) == 0 && setuid(invoker.uid) == 0;
}
