/*
 * A command is a table: its words for the help, its options, and a function to run. To add one,
 * define a `struct command` in a file of its own, declare it here and list it in main.c.
 */
#pragma once

#include "commands/options.h"

enum exit_status {
    STATUS_FINE,
    STATUS_ERROR,
    STATUS_USAGE,
    STATUS_HUNG, /* a deadlock or an abandoned lock was found */
};

struct command {
    const char *name;     /* NULL for the command that needs no name */
    const char *usage;    /* what follows the name */
    const char *summary;  /* one short line */
    const char *epilogue; /* the end of its help: examples, mostly */
    /* The options fill a zeroed struct of `size` bytes, which run() gets as `arguments`. */
    const struct option_use *options;
    size_t size;
    /* Returns the exit status, which counts only if `error` is left unset. */
    int (*run)(void *arguments, const struct operands *operands, GError **error);
};

extern const struct command watch_command;
extern const struct command top_command;
extern const struct command agent_command;
extern const struct command report_command;
extern const struct command doctor_command;

/* Prints a command's help. That of the nameless one lists `commands`, which ends with NULL. */
void help_print(const struct command *command, const struct command *const *commands);
