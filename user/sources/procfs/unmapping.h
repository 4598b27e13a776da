/* For the files of this folder only. */
#pragma once

#include "process/process.h"

/* Whether the module is gone, as of the last look or later. */
bool unmapping_has_taken(struct process *process, struct module *module);
/* Checks the modules that are due, and removes those that were found gone before this look. */
void unmapping_follow_look(struct process *process);
