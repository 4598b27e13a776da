/* Finds a frame's roles, by its names, in the table of frames. */
#pragma once

#include "frames/role.h"

/* Returns bits of enum frame_role, with ROLES_KNOWN. */
uint64_t frame_roles_of(struct frame_names names);
/* The library's own word for what gives such a frame `role`, as "Pool"; or NULL. */
const char *frame_role_name(struct frame_names names, enum frame_role role);
/* "exit" for "__GI_exit". The C library has many aliases for a function. */
const char *frame_without_libc_prefix(const char *function);
