/* The mappings of a core that does not list them, from the dynamic loader's own list. */
#pragma once

#include "sources/core/dump.h"

/* Adds the program and its libraries to `dump->mappings`. Data files stay unknown. */
void loader_list_read(struct dump *dump, const struct core_file *core);
