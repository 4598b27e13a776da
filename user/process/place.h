/* Where a process runs: its cgroup, and the container and pod that the cgroup's path names. */
#pragma once

#include "model/finding.h"

/* Replaces the place with what `path` says, or with nothing if that is NULL. */
void place_set(struct place *place, const char *path);
void place_clear(struct place *place);

/*
 * The systemd service that a cgroup belongs to, without its instance, which may hold a pid or an
 * address: "sshd@.service". NULL if there is none. The caller frees it.
 */
char *place_service(const char *cgroup);

/* The mounted cgroup hierarchy. */
struct cgroups;

/* NULL if there is none. */
struct cgroups *cgroups_open(void);
void cgroups_close(struct cgroups *cgroups);
/*
 * The path of the cgroup with this id, even if its processes have gone; failing that, of the one
 * that `tid` is in now; or NULL. `cgroups` may be NULL. The caller frees the result.
 */
char *cgroups_path(const struct cgroups *cgroups, uint64_t id, int tid);
