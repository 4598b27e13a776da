#include "session/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

bool signals_init(struct signals *signals, GError **error)
{
    struct sigaction hang_up;
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGCHLD);
    sigaction(SIGHUP, NULL, &hang_up);
    if (hang_up.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, &signals->original_mask);
    signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return signals->fd >= 0 || fail_errno(error, "cannot wait for signals");
}

void signals_deinit(struct signals *signals)
{
    close_fd(&signals->fd);
}

bool signals_take(struct signals *signals)
{
    struct signalfd_siginfo signal;
    bool stop = false;

    while (read(signals->fd, &signal, sizeof signal) == sizeof signal)
        stop |= signal.ssi_signo != SIGCHLD;
    return stop;
}
