#include "agent/access.h"

#include <sys/stat.h>
#include <unistd.h>

#include "agent/peer.h"
#include "util/say.h"
#include "util/utf8.h"

#define MAX_TOKEN_BYTES 4096
#define USE_A_TOKEN     "or start the agent with --token-file and send that token"

struct access {
    char *token_digest; /* NULL without a token */
};

/* Tokens are compared by digest, so a comparison's timing reveals nothing of the token. */
static char *digest_of(const void *token, size_t bytes)
{
    return g_compute_checksum_for_data(G_CHECKSUM_SHA256, token, bytes);
}

static char *read_token_digest(const char *path, GError **error)
{
    g_autoptr(FILE) file = fopen(path, "re");
    char bytes[MAX_TOKEN_BYTES];
    size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    g_autoptr(GString) text = g_string_new_len(bytes, (gssize)size);
    struct stat status;

    if (!file || ferror(file)) {
        fail_errno(error, "cannot read the token file %s", path);
        return NULL;
    }
    if (size < sizeof bytes && !utf8_decode(text, error)) {
        g_prefix_error(error, "%s must hold a token, but ", path);
        return NULL;
    }

    const char *token = g_strstrip(text->str);

    if (size == sizeof bytes || !*token || strpbrk(token, "\r\n")) {
        fail(error, "%s must hold a token on one line; make one with `openssl rand -hex 32`", path);
        return NULL;
    }
    if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & S_IROTH)
        say("the mode of %s lets every user read the token; restrict it with `chmod 600`", path);
    return digest_of(token, strlen(token));
}

struct access *access_create(const char *token_file, GError **error)
{
    struct access access = {token_file ? read_token_digest(token_file, error) : NULL};

    return token_file && !access.token_digest ? NULL : g_memdup2(&access, sizeof access);
}

void access_destroy(struct access *access)
{
    if (access)
        g_free(access->token_digest);
    g_free(access);
}

/* What follows `scheme` in the Authorization header, or NULL. */
static const char *credentials(const struct request *request, const char *scheme)
{
    const char *header = request_header(request, "Authorization");
    size_t length = strlen(scheme);

    if (!header || g_ascii_strncasecmp(header, scheme, length) != 0 || header[length] != ' ')
        return NULL;
    return header + length + strspn(header + length, " ");
}

/*
 * The digest of a bearer token, or of a Basic password under any user name. NULL if there is
 * neither.
 */
static char *offered_digest(const struct request *request)
{
    const char *bearer = credentials(request, "Bearer");

    if (bearer)
        return digest_of(bearer, strlen(bearer));

    gsize size;
    g_autofree guchar *pair = g_base64_decode(credentials(request, "Basic") ?: "", &size);
    const guchar *colon = memchr(pair, ':', size);

    return colon ? digest_of(colon + 1, pair + size - colon - 1) : NULL;
}

/*
 * A web page can point a name of its own at 127.0.0.1, and then read the agent through a browser on
 * this host. Its requests carry that name. Every browser sends a Host, so a missing one is safe.
 */
static bool names_this_host(const char *host)
{
    if (!host)
        return true;

    g_autofree char *lower = g_ascii_strdown(host, -1);
    g_autofree char *with_port = g_strconcat(lower, ":80", NULL);
    union address address;

    return (address_parse(&address, lower, NULL) || address_parse(&address, with_port, NULL)) &&
           address_is_local(&address);
}

/* Why a request that has no token to show is refused, or NULL. */
static const char *objection(const struct request *request)
{
    union address peer;
    union address local;
    uid_t user;

    if (!names_this_host(request_header(request, "Host")))
        return "the Host of this request is neither localhost nor an address of this host; use "
               "one of those, " USE_A_TOKEN;
    /* A proxy would lend its own user to all its clients. */
    if (request_header(request, "Forwarded") || request_header(request, "X-Forwarded-For") ||
        request_header(request, "Via"))
        return "the agent cannot tell who asks through a proxy; ask on its host with "
               "`sudo curl`, " USE_A_TOKEN;
    if (!request_ends(request, &peer, &local) || !peer_find_user(&peer, &local, &user))
        return "the agent cannot tell who asks from another host or container; ask on its host "
               "with `sudo curl`, " USE_A_TOKEN;
    if (user != 0 && user != geteuid())
        return "this page is only for root and the agent's own user; ask with "
               "`sudo curl`, " USE_A_TOKEN;
    return NULL;
}

bool access_admit(const struct access *access, struct request *request, bool is_public)
{
    if (access->token_digest) {
        g_autofree char *digest = offered_digest(request);

        if (g_strcmp0(digest, access->token_digest) == 0)
            return true;
        request_refuse(request, HTTP_UNAUTHORIZED,
                       "send the token of the agent's --token-file as `Authorization: Bearer "
                       "TOKEN`, or as the password, with any user name");
        return false;
    }

    const char *reason = is_public ? NULL : objection(request);

    if (reason)
        request_refuse(request, HTTP_FORBIDDEN, reason);
    return !reason;
}
