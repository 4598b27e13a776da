/* The tables in which a JVM describes itself: its fields, types, constants and options. */
#pragma once

#include "process/peek.h"

#define WORD_BYTES 8
/* An offset that leads outside any address space, even on arm64, which ignores the top byte. */
#define HOTSPOT_ABSENT (1ULL << 62 | 1ULL << 54)

struct hotspot_entry {
    /* A static field's or an option's address, another field's offset, or a type's size. */
    uint64_t value;
    uint8_t bytes;    /* of a field's type; 0 if that is unknown, or wider than a word */
    bool is_bare_oop; /* the field refers to an object directly, and not through a handle */
};

typedef struct hotspot_tables HotspotTables;

/* NULL while the library is being loaded or taken away. */
struct hotspot_tables *hotspot_tables_create(const struct process *process,
                                             const struct module *library);
void hotspot_tables_destroy(struct hotspot_tables *tables);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HotspotTables, hotspot_tables_destroy)

/* False if a table has more rows than lockbpf reads. */
bool hotspot_tables_are_whole(const struct hotspot_tables *tables);
/* The value is HOTSPOT_ABSENT for a name that the tables lack, and for NULL. */
struct hotspot_entry hotspot_tables_find(const struct hotspot_tables *tables, const char *name);
bool hotspot_tables_have(const struct hotspot_tables *tables, const char *name);
