/*
 * Unloads a library or outlives a program, and then uses what they leave: their addresses, or the
 * mount that they came from. The second argument is the file. With -DPLUGIN, this is the library.
 */
#include "scenario.h"

#ifdef PLUGIN

pthread_mutex_t plugin_lock = PTHREAD_MUTEX_INITIALIZER;

static void wait_in_plugin(void)
{
    pthread_mutex_lock(&plugin_lock);
    pthread_mutex_unlock(&plugin_lock);
    STAY();
}

void contend(void)
{
    pthread_mutex_lock(&plugin_lock);

    pthread_t waiter = spawn("waiter", wait_in_plugin);

    while (__atomic_load_n(&plugin_lock.__data.__lock, __ATOMIC_RELAXED) != 2)
        usleep(100);
    usleep(50000);
    pthread_mutex_unlock(&plugin_lock);
    pthread_join(waiter, NULL);
}

#ifdef PROBED
/* A stand-in for the CUDA driver, so that lockbpf puts uprobes on this library. */
void cuCtxSynchronize(void) __attribute__((alias("contend")));
#endif

#else

#include <dlfcn.h>
#include <err.h>
#include <libgen.h>
#include <poll.h>
#include <stdint.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "generated.h"

#define PAGE_BYTES getpagesize()

static char *file;

/* Says UNMOUNTED, and RELEASED at once or LATE, when the kernel has shut the file system down. */
static void unmount(void)
{
    const char *folder = dirname(strdup(file));
    struct pollfd shutdown = {inotify_init(), POLLIN, 0};

    if (inotify_add_watch(shutdown.fd, folder, IN_UNMOUNT) < 0 || umount(folder) != 0)
        err(1, "cannot unmount %s", folder);

    int is_late = poll(&shutdown, 1, 0) == 0;

    say("UNMOUNTED");
    if (is_late && poll(&shutdown, 1, -1) == 1)
        say("LATE");
    say("RELEASED");
}

/* A fork wakes lockbpf, so the test can see when it has caught up, whatever the load. */
static void pause_at(const char *line)
{
    if (fork() == 0)
        _exit(0);
    wait(NULL);
    say(line);
    await_go();
}

static void run_program(int is_chrooted)
{
    int status;

    if (fork() == 0) {
        char *name = strrchr(file, '/');

        if (is_chrooted && (chroot(dirname(strdup(file))) != 0 || chdir("/") != 0))
            err(1, "chroot");
        execl(is_chrooted ? name : file, file, NULL);
        err(1, "exec");
    }
    if (wait(&status) < 0 || status != 0)
        errx(1, "the program failed");
}

static void after_exit(void)
{
    run_program(0);
    pause_at("DONE");
    unmount();
}

static void after_chroot(void)
{
    run_program(1);
    pause_at("DONE");
    unmount();
}

static void *load(void)
{
    void *library = dlopen(file, RTLD_NOW);

    if (!library)
        errx(1, "%s", dlerror());
    pause_at("LOADED");
    return library;
}

static void after_dlclose(void)
{
    void *library = load();

    ((void (*)(void))dlsym(library, "contend"))();
    pause_at("USED");
    dlclose(library);
    pause_at("DONE");
    unmount();
}

static void map_page_at(void *address, int access)
{
    void *page = (void *)((uintptr_t)address & -PAGE_BYTES);

    if (mmap(page, PAGE_BYTES, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) !=
        page)
        err(1, "mmap");
}

static KEEP void relock(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    say("STUCK");
    pthread_mutex_lock(lock);
    STAY();
}

/* Deadlocks on a lock where the library had its own, called from code where it had a function. */
static void in_its_place(void)
{
    void *library = load();
    void *lock = dlsym(library, "plugin_lock");
    void *code = dlsym(library, "contend");

    dlclose(library);
    map_page_at(lock, PROT_READ | PROT_WRITE);
    map_page_at(code, PROT_READ | PROT_WRITE | PROT_EXEC);
    call_generated(code, relock, lock);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(after_exit),
                                                SCENARIO(after_chroot),
                                                SCENARIO(after_dlclose),
                                                SCENARIO(in_its_place),
                                                {0}};

    file = argv[argc - 1];
    return run_scenario(scenarios, argc, argv);
}

#endif
