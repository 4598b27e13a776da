/* Picks the command, and runs it. */
#include <malloc.h>
#include <signal.h>

#include "commands/command.h"
#include "elf/downloads/downloader.h"
#include "util/say.h"

#define LARGE_BLOCK_BYTES (1 << 20)

static const struct command *const commands[] = {
    &watch_command, &top_command, &agent_command, &report_command, &doctor_command, NULL,
};

static const struct command *find_command(const char *name)
{
    for (const struct command *const *command = commands; name && *command; command++) {
        if (g_strcmp0((*command)->name, name) == 0)
            return *command;
    }
    return &watch_command;
}

static int run(const struct command *command, int argc, char **argv, GError **error)
{
    g_autofree void *arguments = g_malloc0(command->size);
    struct operands operands;
    int status = STATUS_FINE;

    if (!options_parse(command->options, argc, argv, arguments, &operands, error))
        status = STATUS_USAGE;
    else if (operands.help)
        help_print(command, commands);
    else if (operands.version)
        puts("lockbpf " LOCKBPF_VERSION);
    else
        status = command->run(arguments, &operands, error);
    options_clear(command->options, arguments, &operands);
    return status;
}

static void do_nothing(int signal G_GNUC_UNUSED)
{
}

/*
 * A closed pipe or a file size limit must fail one write, not lose the other outputs. SIG_IGN
 * would do that too, but a COMMAND would inherit it.
 */
static void survive(int signal)
{
    struct sigaction inherited;

    if (sigaction(signal, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
        sigaction(signal, &(struct sigaction){.sa_handler = do_nothing}, NULL);
}

int main(int argc, char **argv)
{
    if (g_strcmp0(argv[0], DOWNLOADER_NAME) == 0)
        return downloader_main(argc, argv);
    if (argc < 2) {
        help_print(&watch_command, commands);
        return STATUS_USAGE;
    }

    const struct command *command = find_command(argv[1]);
    int skipped = command->name ? 1 : 0;
    g_autoptr(GError) error = NULL;

    survive(SIGPIPE);
    survive(SIGXFSZ);
    /* Left to itself, malloc() comes to keep the memory of the largest look or table for good. */
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);

    int status = run(command, argc - skipped, argv + skipped, &error);

    if (!error)
        return status;
    say("%s", error->message);
    return error->code == ERROR_USAGE ? STATUS_USAGE : STATUS_ERROR;
}
