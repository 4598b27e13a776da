/* The verdict on a report's working time in words, which the text, `top` and the page all draw. */
#pragma once

#include "output/verdict_lines.h"
#include "report/report.h"

/* Returns a list of struct verdict_line. It is empty where the measurements bear no verdict. */
GArray *verdict_words(const struct report *report);
/* "borrow_connection (shop.py:8) < place_order". The caller frees it. */
char *verdict_site(const struct stack *stack);
/* Whether locks cost under a hundredth of the working time, so that one line says all of them. */
bool verdict_locks_are_minor(const struct report *report);
