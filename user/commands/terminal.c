#include "commands/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "util/duration.h"

#define BAR        "####################"
#define ERASE_LINE "\r\033[K"

bool terminal_is_capable(int fd)
{
    return isatty(fd) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

bool terminal_wants_colour(int fd)
{
    const char *refusal = g_getenv("NO_COLOR");

    return terminal_is_capable(fd) && !(refusal && *refusal);
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);

    return foreground > 0 && foreground != getpgrp();
}

void progress_show(struct progress *progress, uint64_t elapsed_ns, uint64_t total_ns)
{
    struct winsize size = {0};

    if (!terminal_is_capable(STDERR_FILENO) || is_in_background())
        return;
    elapsed_ns = MIN(elapsed_ns, total_ns);

    int width = strlen(BAR);
    int filled = (int)((double)elapsed_ns / (double)total_ns * width);
    g_autofree char *line =
        g_strdup_printf("[%-*.*s] %s of %s; Ctrl-C reports now", width, filled, BAR,
                        duration_format(elapsed_ns).text, duration_format(total_ns).text);

    /* Cut it to the terminal's width, since ERASE_LINE clears only one row. */
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    fprintf(stderr, ERASE_LINE "%.*s", size.ws_col ? size.ws_col - 1 : INT_MAX, line);
    progress->shown = true;
}

void progress_hide(struct progress *progress)
{
    if (progress->shown)
        fputs(ERASE_LINE, stderr);
    progress->shown = false;
}
