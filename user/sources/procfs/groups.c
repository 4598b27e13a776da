#include "sources/procfs/groups.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "util/procfs.h"

#define MOUNTS "/sys/fs/cgroup"

/* The path in a line such as "7:freezer:/job" or, without a controller, "0::/job". May be NULL. */
static char *path_under(const char *text, const char *controller)
{
    g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", 0);

    for (char **line = lines; *line; line++) {
        g_auto(GStrv) parts = g_strsplit(*line, ":", 3);

        if (g_strv_length(parts) == 3 &&
            (controller ? strstr(parts[1], controller) != NULL : !parts[1][0]))
            return g_strdup(parts[2]);
    }
    return NULL;
}

static bool file_has(const char *folder, const char *name, const char *text)
{
    g_autofree char *contents = procfs_read("%s/%s", folder, name);

    return contents && strstr(contents, text);
}

struct group_facts groups_of(int tid)
{
    static const char *const unified_mounts[] = {MOUNTS "/unified", MOUNTS};
    g_autofree char *text = procfs_read("/proc/%d/cgroup", tid);
    g_autofree char *unified = path_under(text, NULL);
    g_autofree char *freezer = path_under(text, "freezer");
    g_autofree char *freezer_folder = g_strconcat(MOUNTS "/freezer", freezer, NULL);
    struct group_facts facts = {
        .id = text ? g_str_hash(text) | 1ULL << 63 : 0,
        .is_frozen = freezer && file_has(freezer_folder, "freezer.state", "FROZEN"),
    };

    for (size_t i = 0; unified && i < G_N_ELEMENTS(unified_mounts); i++) {
        g_autofree char *folder = g_strconcat(unified_mounts[i], unified, NULL);
        struct stat status;

        if (stat(folder, &status) != 0)
            continue;
        facts.id = status.st_ino;
        facts.is_frozen |= file_has(folder, "cgroup.events", "frozen 1");
        break;
    }
    return facts;
}

void groups_list_members(const char *folder, GArray *pids)
{
    g_autofree char *members = procfs_read("%s/cgroup.procs", folder);
    g_auto(GStrv) lines = g_strsplit(members ?: "", "\n", 0);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);

    for (char **line = lines; *line; line++) {
        int pid = atoi(*line);

        if (pid > 0)
            g_array_append_val(pids, pid);
    }
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *below = g_build_filename(folder, name, NULL);

        if (g_file_test(below, G_FILE_TEST_IS_DIR))
            groups_list_members(below, pids);
    }
}

bool groups_share_our_network_class(int pid)
{
    static const char *const controllers[] = {"net_cls", "net_prio"};
    g_autofree char *theirs = procfs_read("/proc/%d/cgroup", pid);
    g_autofree char *ours = procfs_read("/proc/self/cgroup");

    for (size_t i = 0; i < G_N_ELEMENTS(controllers); i++) {
        g_autofree char *their_path = path_under(theirs, controllers[i]);
        g_autofree char *our_path = path_under(ours, controllers[i]);

        if (g_strcmp0(their_path, our_path) != 0)
            return false;
    }
    return true;
}
