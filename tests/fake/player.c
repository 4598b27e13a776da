/*
 * /proc gives a sleeper's system call, but not the other registers that unwinding needs. A signal
 * handler copies those, and the thread then goes back to the same sleep.
 */
#include "player.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/arch.h"

#define SYSCALL_ARGUMENTS 6
#define POLL_US           100
#define MAX_POLLS         600000

/* A line of /proc/TID/syscall. */
struct sleeper {
    int64_t syscall;
    uint64_t arguments[SYSCALL_ARGUMENTS];
    uint64_t sp;
    uint64_t pc;
};

struct player {
    pthread_t pthread;
    int tid;
    uint64_t exit_word;
    int requests; /* an eventfd */
    sem_t answered;
    void (*function)(void *, void *);
    void *arguments[2];
    struct sleeper recorded;
    struct registers registers;
};

static __thread struct player *self;

static void copy_registers(int signal G_GNUC_UNUSED, siginfo_t *info, void *context)
{
    const char *frame = MIN((char *)info, (char *)context); /* processors differ in the order */

    for (int i = 0; i < REGISTER_COUNT; i++)
        memcpy(&self->registers.value[i], frame + arch_signal_frame_offset(i), sizeof(uint64_t));
    sem_post(&self->answered);
}

static void *play(void *player)
{
    eventfd_t count;

    self = player;
    self->tid = gettid();
    g_assert_no_errno(prctl(PR_GET_TID_ADDRESS, &self->exit_word));
    sem_post(&self->answered);
    while (eventfd_read(self->requests, &count) == 0) {
        sem_post(&self->answered);
        self->function(self->arguments[0], self->arguments[1]);
    }
    return NULL;
}

static void await_answer(struct player *player)
{
    g_assert_no_errno(TEMP_FAILURE_RETRY(sem_wait(&player->answered)));
}

struct player *player_create(struct thread_state *state)
{
    struct sigaction action = {.sa_sigaction = copy_registers, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct player *player = g_new0(struct player, 1);

    sigaction(SIGRTMIN, &action, NULL);
    sem_init(&player->answered, 0, 0);
    player->requests = eventfd(0, EFD_CLOEXEC);
    g_assert_no_errno(player->requests);
    g_assert_true(pthread_create(&player->pthread, NULL, play, player) == 0);
    await_answer(player);
    state->tid = player->tid;
    state->inner_tid = player->tid;
    state->pthread = player->pthread;
    state->exit_word = player->exit_word;
    return player;
}

void player_call(struct player *player, void *function, void *const arguments[2])
{
    g_assert_true(player->recorded.syscall == SYS_read);
    player->function = function;
    memcpy(player->arguments, arguments, sizeof player->arguments);
    player->recorded = (struct sleeper){0};
    eventfd_write(player->requests, 1);
    await_answer(player);
}

/* It allocates nothing, so the player cannot be found asleep on the allocator's lock. */
static bool read_sleep(const struct player *player, struct sleeper *sleep)
{
    char text[256];

    snprintf(text, sizeof text, "/proc/self/task/%d/syscall", player->tid);

    auto_close int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = read(fd, text, sizeof text - 1);
    char *next;

    g_assert_no_errno(length);
    text[length] = '\0';
    sleep->syscall = g_ascii_strtoll(text, &next, 10);
    if (next == text)
        return false; /* "running" */
    for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
        sleep->arguments[i] = g_ascii_strtoull(next, &next, 16);
    sleep->sp = g_ascii_strtoull(next, &next, 16);
    sleep->pc = g_ascii_strtoull(next, &next, 16);
    return sleep->syscall == SYS_futex || sleep->syscall == SYS_read;
}

static struct sleeper await_sleep(const struct player *player)
{
    struct sleeper sleep;

    for (int polls = 0; !read_sleep(player, &sleep); polls++) {
        if (polls == MAX_POLLS)
            g_error("thread %d did not go to sleep", player->tid);
        g_usleep(POLL_US);
    }
    return sleep;
}

bool player_record(struct player *player, struct thread_state *state)
{
    struct sleeper sleep = await_sleep(player);

    if (memcmp(&sleep, &player->recorded, sizeof sleep) == 0)
        return false;
    pthread_kill(player->pthread, SIGRTMIN);
    await_answer(player);
    player->recorded = sleep = await_sleep(player);
    state->syscall = sleep.syscall;
    state->registers = player->registers;
    state->registers.value[REGISTER_PC] = sleep.pc;
    for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
        state->registers.value[syscall_argument_register(i)] = sleep.arguments[i];
    return true;
}
