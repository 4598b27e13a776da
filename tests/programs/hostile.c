/* Targets that are too large, too quick or too strange for a careless tracer. */
#include "scenario.h"

#include "generated.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/wait.h>

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

KEEP void relock(void)
{
    pthread_mutex_lock(&gate);
    say("STUCK");
    pthread_mutex_lock(&gate);
    STAY();
}

#ifndef PLUGIN
#define COUNTED_WAITS 500

static char **arguments;
static int counted = 2;

static long number(void)
{
    return atol(arguments[2]);
}

/* As on a contended lock. */
static void wait_briefly(int *word)
{
    *word = 2;
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 2, &(struct timespec){.tv_nsec = 1});
}

static void many_locks(void)
{
    int *words = calloc(number(), sizeof *words);

    prctl(PR_SET_TIMERSLACK, 1);
    for (long i = 0; i < number(); i++)
        wait_briefly(&words[i]);
    free(words);
    say("DONE");
    await_go();
}

/* ---- Mappings ---- */

static void *map_own_code(void)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    void *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

    close(fd);
    return code;
}

static void flood(void)
{
    for (;;)
        munmap(map_own_code(), 4096);
}

static void many_modules(void)
{
    for (long i = 0; i < number(); i++)
        map_own_code();
    say("READY");
    rest();
}

/* A short timeout would not do: it may pass before the thread sleeps, and then there is no wait. */
static void end_each_sleep(void)
{
    for (long ended = 0; ended < COUNTED_WAITS;) {
        await_syscall(getpid(), SYS_futex);
        ended += syscall(SYS_futex, &counted, FUTEX_WAKE_PRIVATE, 1);
    }
}

/* Fills the ring buffer of a tracer that is not reading, and only then does what matters. */
static void behind_a_full_ring(void)
{
    spawn("waker", end_each_sleep);
    say("READY");
    await_go();
    for (int i = 0; i < 20000; i++)
        munmap(map_own_code(), 4096);
    for (int i = 0; i < COUNTED_WAITS; i++)
        syscall(SYS_futex, &counted, FUTEX_WAIT_PRIVATE, 2, NULL);
    ((void (*)(void))dlsym(dlopen(arguments[2], RTLD_NOW), "relock"))();
}

/* ---- Crowds ---- */

static pthread_rwlock_t table = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static int descriptors[2];

static void *run_member(void *run)
{
    ((void (*)(void))run)();
    return NULL;
}

static void gather(void (*run)(void))
{
    pthread_attr_t small;
    pthread_t thread;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    for (long i = 0; i < number(); i++) {
        if (pthread_create(&thread, &small, run_member, run) != 0)
            exit(2);
    }
    say("READY");
}

static void take_gate(void)
{
    pthread_mutex_lock(&gate);
}

static void crowd_abandoned(void)
{
    run_in_thread("leaver", take_gate);
    gather(take_gate);
    rest();
}

static void write_table(void)
{
    pthread_rwlock_wrlock(&table);
}

static void crowd_rwlock(void)
{
    pthread_rwlock_rdlock(&table);
    gather(write_table);
    pthread_rwlock_rdlock(&table);
    rest();
}

static void initialise(void);

static void pass_once(void)
{
    pthread_once(&once, initialise);
    STAY();
}

static void initialise(void)
{
    gather(pass_once);
    pass_once();
}

static void crowd_once(void)
{
    pass_once();
}

static void read_pipe(void)
{
    char byte;

    exit((int)read(descriptors[0], &byte, 1));
}

static void crowd_pipe(void)
{
    if (pipe(descriptors) == 0)
        gather(read_pipe);
    rest();
}

/* ---- Garbage ---- */

static struct {
    pthread_mutex_t mutex;
    pthread_rwlock_t rwlock;
} victims[32];
static int waiter_tid;

static void wait_for_victim(void)
{
    static int next;
    int index = next++;

    __atomic_store_n(&waiter_tid, gettid(), __ATOMIC_SEQ_CST);
    if (index % 2)
        pthread_mutex_lock(&victims[index / 2].mutex);
    else
        pthread_rwlock_rdlock(&victims[index / 2].rwlock);
}

static void garbage(void)
{
    unsigned seed = 1;

    for (size_t i = 0; i < 2 * sizeof victims / sizeof *victims; i++) {
        if (i % 2)
            pthread_mutex_lock(&victims[i / 2].mutex);
        else
            pthread_rwlock_wrlock(&victims[i / 2].rwlock);
        spawn("waiter", wait_for_victim);
        while (!__atomic_load_n(&waiter_tid, __ATOMIC_SEQ_CST))
            usleep(100);
        await_syscall(__atomic_exchange_n(&waiter_tid, 0, __ATOMIC_SEQ_CST), SYS_futex);
    }
    for (size_t i = 0; i < sizeof victims; i++)
        ((unsigned char *)victims)[i] = rand_r(&seed);
    say("READY");
    rest();
}

/* ---- Leaving in mid-read ---- */

static void contend(void)
{
    for (;;) {
        pthread_mutex_lock(&gate);
        usleep(100);
        pthread_mutex_unlock(&gate);
    }
}

static void exec_soon(void)
{
    usleep(getpid() % 16 * 500);
    if (getpid() % 3)
        execl(arguments[0], arguments[0], "vanish", "0", NULL);
    _exit(0);
}

/* Each child exits or calls exec, from any thread, while its others contend. */
static void vanish(void)
{
    for (long i = 0; i < number(); i++) {
        if (fork() == 0) {
            spawn("rival", contend);
            spawn("other", i % 2 ? exec_soon : contend);
            (i % 2 ? contend : exec_soon)();
        }
        wait(NULL);
    }
}

/* ---- Crafted code ---- */

void circling(void (*callee)(void));
void spinning(void (*callee)(void));
void maze(void (*callee)(void));
long constant(void);

#ifdef __aarch64__
#define CIRCLE      "adr x19, 1f\n .cfi_register x30, x19\n .cfi_escape 0x16, 20, 2, 0x84, 1\n"
#define ALIGN_STACK ""
#define CALL        "blr x0\n"
#define JUMP        "br x0\n"
#define TRAP        "udf 0\n"
#define SET_ZERO    "cmp x0, x0\n"
#define IF_NOT_ZERO "b.ne"
#define CONSTANT                                                                                   \
    "mov x0, 0x5050\n movk x0, 0x5050, lsl 16\n movk x0, 0x5050, lsl 32\n movk x0, 0x5050, lsl "   \
    "48\n"
#else
#define CIRCLE                                                                                     \
    "lea 1f(%rip), %rbx\n .cfi_def_cfa %rsp, 0\n .cfi_register %rip, %rbx\n"                       \
    ".cfi_escape 0x16, 12, 2, 0x7c, 1\n"
#define ALIGN_STACK "push %rbx\n"
#define CALL        "call *%rdi\n"
#define JUMP        "jmp *%rdi\n"
#define TRAP        "ud2\n"
#define SET_ZERO    "xor %eax, %eax\n"
#define IF_NOT_ZERO "jnz"
#define CONSTANT    "movabs $0x5050505050505050, %rax\n"
#endif

__asm__(".text\n"
        ".macro function name\n .globl \\name\n .type \\name, @function\n \\name: .cfi_startproc\n"
        ".endm\n"
        ".macro end name\n .cfi_endproc\n .size \\name, . - \\name\n .endm\n"

        /* Its caller is itself for ever, with a register that keeps changing. */
        "function circling\n" ALIGN_STACK CIRCLE CALL "1:" TRAP "end circling\n"

        /* The expression for its frame jumps to itself. */
        "function spinning\n" ALIGN_STACK ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff\n" CALL TRAP
        "end spinning\n"

#ifdef HUGE_REGISTER
        /* Register 2^27 has no value. */
        "function greedy\n .cfi_escape 0x07, 0x80, 0x80, 0x80, 0x40\n" TRAP "end greedy\n"
#endif

        /* Each seems to have 32 tail calls to the other, and leaves by an indirect jump. */
        "function maze\n" SET_ZERO ".rept 32\n" IF_NOT_ZERO " maze_twin\n .endr\n" JUMP "end maze\n"
        "function maze_twin\n .rept 32\n" IF_NOT_ZERO " maze\n .endr\n" TRAP "end maze_twin\n"

        /* A function that --deep probes is said to begin inside an instruction. */
        "function constant\n" CONSTANT "ret\n end constant\n"
        ".type __cxa_guard_abort, @function\n .set __cxa_guard_abort, constant + 2\n"
        ".size __cxa_guard_abort, 7\n");

static void unwind_in_circles(void)
{
    circling(relock);
}

static void unwind_for_ever(void)
{
    spinning(relock);
}

static void descend(void)
{
    static __thread int depth;

    maze(++depth < 450 ? descend : take_gate);
    STAY();
}

static void tail_call_maze(void)
{
    take_gate();
    gather(descend);
    descend();
}

static void misplaced_symbol(void)
{
    printf("%lx\n", constant());
}

/* Hangs in generated code, which only a perf map could name. */
static void in_generated_code(void)
{
    void *page = mmap((void *)0x10000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

    call_generated(page, relock, NULL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(relock),
        SCENARIO(many_locks),
        SCENARIO(flood),
        SCENARIO(many_modules),
        SCENARIO(behind_a_full_ring),
        SCENARIO(crowd_abandoned),
        SCENARIO(crowd_rwlock),
        SCENARIO(crowd_once),
        SCENARIO(crowd_pipe),
        SCENARIO(garbage),
        SCENARIO(vanish),
        SCENARIO(unwind_in_circles),
        SCENARIO(unwind_for_ever),
        SCENARIO(tail_call_maze),
        SCENARIO(misplaced_symbol),
        SCENARIO(in_generated_code),
        {0},
    };

    arguments = argv;
    return run_scenario(scenarios, argc, argv);
}
#endif
