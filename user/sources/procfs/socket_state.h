#pragma once

#include "sources/source.h"

/* The member `read_socket` of struct source. */
bool socket_state_read(struct source *source, int pid, int fd, uint64_t inode,
                       struct socket_usage *usage);
