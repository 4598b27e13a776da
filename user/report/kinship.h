/* Which locks are of one class. */
#pragma once

#include "report/report.h"

/* For each of `locks`, the index of the first lock of its class. The caller frees it. */
guint *kinship_find(const GPtrArray *locks);

/* Whether its type says only that it is a futex. Its class may know better. */
bool kinship_is_untyped(const struct report_lock *lock);
/* A new name for the variable that a lock lies in: "table" for "table+0x28". NULL for NULL. */
name_t kinship_variable(name_t name);
