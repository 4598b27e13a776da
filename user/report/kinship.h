/* Which locks are of one class. */
#pragma once

#include "report/report.h"

/* For each of the sorted `locks`, the index of the first of its class. The caller frees it. */
guint *kinship_find(const GPtrArray *locks);

/* Whether its type says only that it is a futex. Its class may know better. */
bool kinship_is_untyped(const struct report_lock *lock);
/* The lock's name, unless that is only a class and an address, as "Object@7f3a10" is. Borrowed. */
name_t kinship_lasting_name(const struct report_lock *lock);
/* A new name for the variable that it lies in, or NULL: "table" for "table+0x28". */
name_t kinship_variable(const struct report_lock *lock);
