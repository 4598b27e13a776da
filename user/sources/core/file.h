/*
 * A core file: an ELF header, notes, and a segment for each mapping, with or without its bytes.
 * Only the list of segments is kept in memory. Everything in the file is untrusted.
 */
#pragma once

#include "util/base.h"

struct core_segment {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t dumped_bytes; /* from its start. A file that was cut short lacks some of them */
    uint32_t flags;        /* PF_R, PF_W and PF_X */
};

struct core_file {
    int fd;
    uint64_t bytes;
    uint64_t promised_bytes; /* by its headers; more than `bytes` if it was cut short */
    uint64_t written_unix_ns;
    GArray *segments;      /* of struct core_segment, by start */
    GArray *note_segments; /* likewise, but only `offset` and `dumped_bytes` mean anything */
    bool has_bad_segments; /* which were left out */
};

/* An error is a clause on what the file is instead. Close the file even then. */
bool core_file_open(struct core_file *file, const char *path, GError **error);
void core_file_close(struct core_file *file);

bool core_file_is_cut_short(const struct core_file *file);
/* The segment that covers the address, or NULL. */
const struct core_segment *core_file_segment_at(const struct core_file *file, uint64_t address);
/* From now on, the segment that covers the address counts as left out. */
void core_file_drop_segment(struct core_file *file, uint64_t address);
/* Both read all the bytes, or fail: of the file, and of the memory that was dumped in it. */
bool core_file_read(const struct core_file *file, uint64_t offset, void *buffer, size_t bytes);
bool core_file_read_memory(const struct core_file *file, uint64_t address, void *buffer,
                           size_t bytes);
