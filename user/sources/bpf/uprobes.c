#include "sources/bpf/uprobes.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sources/bpf/internal.h"

/* BPF_TRACE_UPROBE_MULTI and its arguments, which libbpf 1.1 and Linux 6.1's headers lack. */
#define ATTACH_UPROBE_MULTI 48

struct multi_link_attributes {
    uint32_t program_fd, target_fd, attach_type, link_flags;
    uint64_t path, offsets, counter_offsets, cookies;
    uint32_t count, flags, pid, unused;
};

struct uprobes {
    int multi_link;
    GPtrArray *links; /* of struct bpf_link, where there is no multi link */
};

static int create_multi_link(struct multi_link_attributes attributes)
{
    attributes.attach_type = ATTACH_UPROBE_MULTI;
    return syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof attributes);
}

/*
 * Asks for links that cannot exist, and reads the refusals. The first multi links took `pid` for
 * one thread; the kernels that mended that also refuse a negative pid as invalid.
 */
static bool probe_multi_links(void)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
    auto_close int program =
        bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, G_N_ELEMENTS(nothing), &options);
    uint64_t offset = 0;
    struct multi_link_attributes on_folder = {
        .program_fd = program,
        .path = (uintptr_t) "/",
        .offsets = (uintptr_t)&offset,
        .count = 1,
        .pid = getpid(),
    };

    if (program < 0 || create_multi_link(on_folder) >= 0 || errno != EBADF)
        return false;
    on_folder.pid = -1;
    return create_multi_link(on_folder) < 0 && errno == EINVAL;
}

void uprobes_configure(struct capture *capture)
{
    struct bpf_program *program;

    capture->has_multi_links = !g_getenv("LOCKBPF_NO_MULTI_LINKS") && probe_multi_links();
    bpf_object__for_each_program (program, capture->bpf->obj) {
        if (capture->has_multi_links && bpf_program__type(program) == BPF_PROG_TYPE_KPROBE)
            bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
    }
}

bool capture_has_multi_links(const struct capture *capture)
{
    return capture->has_multi_links;
}

static bool attach_together(struct uprobes *uprobes, const struct bpf_program *program, int pid,
                            const char *path, const GArray *probes)
{
    g_autofree uint64_t *offsets = g_new(uint64_t, probes->len);
    g_autofree uint64_t *cookies = g_new(uint64_t, probes->len);

    for (guint i = 0; i < probes->len; i++) {
        offsets[i] = g_array_index(probes, struct uprobe, i).file_offset;
        cookies[i] = g_array_index(probes, struct uprobe, i).cookie;
    }
    uprobes->multi_link = create_multi_link((struct multi_link_attributes){
        .program_fd = bpf_program__fd(program),
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)offsets,
        .cookies = (uintptr_t)cookies,
        .count = probes->len,
        .pid = pid,
    });
    return uprobes->multi_link >= 0;
}

static bool attach_one_by_one(struct uprobes *uprobes, const struct bpf_program *program, int pid,
                              const char *path, const GArray *probes)
{
    each_element (const struct uprobe, probe, probes) {
        LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = probe->cookie);
        struct bpf_link *link =
            bpf_program__attach_uprobe_opts(program, pid, path, probe->file_offset, &options);

        if (!link)
            return false;
        g_ptr_array_add(uprobes->links, link);
    }
    return true;
}

struct uprobes *capture_attach_uprobes(struct capture *capture, const char *program, int pid,
                                       int fd, const GArray *probes, GError **error)
{
    const struct bpf_program *loaded = bpf_object__find_program_by_name(capture->bpf->obj, program);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    struct uprobes *uprobes = g_new(struct uprobes, 1);

    g_assert(loaded && pid > 0); /* a pid of 0 would probe every process on the host */
    *uprobes = (struct uprobes){-1, g_ptr_array_new()};
    if (capture->has_multi_links ? attach_together(uprobes, loaded, pid, path, probes)
                                 : attach_one_by_one(uprobes, loaded, pid, path, probes))
        return uprobes;
    fail_errno(error, "the kernel refused the uprobes");
    capture_detach_uprobes(capture, uprobes);
    return NULL;
}

static void close_multi_link(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

void capture_detach_uprobes(struct capture *capture, struct uprobes *uprobes)
{
    if (uprobes->multi_link >= 0)
        close_in_background(capture, close_multi_link, GINT_TO_POINTER(uprobes->multi_link));
    each_item (struct bpf_link, link, uprobes->links)
        close_link_in_background(capture, link);
    g_ptr_array_unref(uprobes->links);
    g_free(uprobes);
}
