/* Whether a process may have set a timer, where the source does not show timers. */
#pragma once

#include "waits/look.h"

bool alarms_may_be_set(struct look *look, const struct thread *thread);
