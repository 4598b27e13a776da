/* Gives a lead to each end that is worth one though nobody may wait for it. */
#pragma once

#include "analysis/cast.h"

/*
 * Like actors share a lead. An actor that has one of the end's kind, from a saved report, keeps it.
 */
void claims_add_leads(struct report *report, const struct cast *cast);
