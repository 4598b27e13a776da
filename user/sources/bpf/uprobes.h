/* Uprobes on one file, for one process. They follow it through exec, and not through fork. */
#pragma once

#include "process/instrument.h"
#include "sources/bpf/capture.h"

struct uprobes;

/* Without multi links, each probe takes a tenth of a second to come off: ask for few. */
bool capture_has_multi_links(const struct capture *capture);

/*
 * Attaches the BPF program of that name to `probes`, an array of struct uprobe, in their order.
 * `fd` is the open file.
 */
struct uprobes *capture_attach_uprobes(struct capture *capture, const char *program, int pid,
                                       int fd, const GArray *probes, GError **error);
/* Returns at once. The probes come off in the background, and before capture_destroy() returns. */
void capture_detach_uprobes(struct capture *capture, struct uprobes *uprobes);
