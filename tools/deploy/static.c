/* Linked into `make static` only, to keep that binary from needing any library of the host. */
#include <dlfcn.h>
#include <nss.h>
#include <stddef.h>

/*
 * libmicrohttpd refers to GnuTLS, which Debian cannot link statically. It makes these two calls
 * regardless. The agent never asks for TLS, so the link sends all the others to abort().
 */
int gnutls_global_init(void)
{
    return 0;
}

void gnutls_global_deinit(void)
{
}

/* The host's name service modules belong to another C library, and crash when loaded into ours. */
__attribute__((constructor)) static void look_up_users_in_files(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
}

/* So does its libdebuginfod, which cannot be linked in either. Its cache is still read. */
void *dlopen(const char *file, int mode)
{
    (void)file;
    (void)mode;
    return NULL;
}

char *dlerror(void)
{
    return "the static binary cannot download";
}
