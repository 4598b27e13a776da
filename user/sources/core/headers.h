/* The headers of a mapped ELF file, from the file itself or from their copy in a core. */
#pragma once

#include <elf.h>

#include "sources/core/file.h"

#define MAX_PROGRAM_HEADERS 64
#define MAX_BUILD_ID_DIGITS 64

struct elf_headers {
    bool is_elf;  /* if not, the rest is empty */
    size_t count; /* 0 if they could not be read */
    Elf64_Phdr segments[MAX_PROGRAM_HEADERS];
    char build_id[MAX_BUILD_ID_DIGITS + 1]; /* empty if it has none, or that could not be read */
};

void headers_of_file(struct elf_headers *headers, int fd);
/* Reads the headers of the file whose first byte is mapped at `start`. */
void headers_in_core(struct elf_headers *headers, const struct core_file *core, uint64_t start);
/* For a file whose program headers the core lacks: takes those of `like`, and reads the id. */
void headers_in_core_like(struct elf_headers *headers, const struct core_file *core, uint64_t start,
                          const struct elf_headers *like);
/* The address that the file gives its own first byte. */
uint64_t headers_base(const struct elf_headers *headers);
