/*
 * Preloaded into lockbpf, to hand its tracepoints over to switching.py. Each is detached at once,
 * and the id of its program is printed. Only those that follow fork, exec and exit stay on, since
 * lockbpf would lose track of its target without them.
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

struct bpf_link *bpf_program__attach(const struct bpf_program *program)
{
    typeof(bpf_program__attach) *attach = dlsym(RTLD_NEXT, "bpf_program__attach");
    const char *section = bpf_program__section_name(program);
    struct bpf_link *link = attach(program);
    struct bpf_prog_info info = {0};
    __u32 bytes = sizeof info;

    if (!link || !strstr(section, "tp_btf/") || strstr(section, "sched_process_") ||
        bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &bytes) != 0)
        return link;
    /* This closes the link, and leaves lockbpf a descriptor to close in its place. */
    dup2(bpf_program__fd(program), bpf_link__fd(link));
    dprintf(STDOUT_FILENO, "program %u\n", info.id);
    return link;
}
