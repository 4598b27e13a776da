/* The sockets of a network namespace, and which are connected to which. */
#pragma once

#include "sources/system.h"

/* The live system's find_socket(). */
bool sockets_find(struct system *system, int tid, uint64_t inode, struct socket_facts *facts);
