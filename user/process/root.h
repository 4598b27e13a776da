/* A process's root directory. Paths from a target are opened through it and cannot leave it. */
#pragma once

#include "util/base.h"

struct root;

/* NULL if the thread has gone. Returns a new reference to `known` if that is the same directory. */
struct root *root_of_thread(int tid, struct root *known);
struct root *root_of_host(void);
/* Both accept NULL. */
struct root *root_ref(struct root *root);
void root_unref(struct root *root);

/* /proc spells the paths of a process under chroot() from our root. This is its part of one. */
const char *root_inner_path(const struct root *root, const char *path);

/* Opens a regular file for reading, or returns -1. It never blocks on a FIFO or opens a device. */
int root_open(const struct root *root, const char *path);
/* The same guard for a path of our own making, such as a link under /proc. */
int open_regular_file(const char *path);
