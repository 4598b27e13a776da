/* Command-line options as tables, from which both the parser and the help work. */
#pragma once

#include "util/base.h"

/* Stores `text`, which is NULL for an option without a value. Errors need not name the option. */
typedef bool option_parser(void *field, const char *text, GError **error);

option_parser option_flag;     /* bool */
option_parser option_text;     /* const char *, not empty */
option_parser option_duration; /* uint64_t of nanoseconds */

struct option_spec {
    char letter; /* 0 if it has no short form */
    const char *name;
    const char *value; /* "FILE"; NULL if it takes none */
    option_parser *parse;
    size_t offset; /* of its field in the group's struct */
    const char *help;
    const char *initial; /* its default, as a person would type it; may be NULL */
};

/* Options that fill one struct. */
struct option_group {
    const char *title;                 /* NULL to go on under the title before */
    const struct option_spec *options; /* ends with a NULL name */
    void (*clear)(void *data);         /* frees what they stored; may be NULL */
};

/* A group, and where its struct lies in a command's arguments. Lists end with a NULL group. */
struct option_use {
    const struct option_group *group;
    size_t offset;
};

/* What is left of a command line. The strings are those of argv. */
struct operands {
    GPtrArray *words; /* of char *: those before any "--" */
    char **rest;      /* those after it, ending with NULL; NULL without a "--" */
    bool help;
    bool version;
};

/* Call options_clear() afterwards, whatever the result. */
bool options_parse(const struct option_use *uses, int argc, char **argv, void *arguments,
                   struct operands *operands, GError **error);
void options_clear(const struct option_use *uses, void *arguments, struct operands *operands);
