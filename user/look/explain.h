/* Asks the families what the threads of a look wait for. */
#pragma once

#include "look/look.h"

/*
 * Has the process of `threads` read through `pages`, unless one of them runs. The caller ends that.
 */
void look_share_pages(const GPtrArray *threads, struct recent_pages *pages);
/* Works out the waits that are worth their cost. */
void look_explain_all(struct look *look);
/* Works out the thread's wait, however short it has been. */
void look_explain(struct look *look, struct thread *thread);
