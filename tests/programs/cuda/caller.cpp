/*
 * usage: caller LIBRARY
 * Loads a library when it reads its first line, and obeys one line after another:
 *   FUNCTION COUNT ARGUMENT   calls it with that argument and zeros, and prints "took NANOSECONDS"
 *   poll FUNCTION ARGUMENT PAUSE WORK
 *                             calls it for ever, and sleeps and computes between, in microseconds
 *   SCENE                     one of those below
 * It prints "began N" and "done N" around the Nth line.
 */
#include <chrono>
#include <cstring>
#include <dlfcn.h>
#include <iostream>
#include <map>
#include <mutex>
#include <semaphore.h>
#include <sstream>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

#include "../generated.h"

using Function = int (*)(long, long, long, long, long, long, long, long, long, long, long);

constexpr long FOREVER = 600000000;

static void *library;
static sem_t step;
static volatile int result;
std::mutex app_lock;
int (*pointer)(long);

/* Only there if the library is linked in. */
extern "C" int cuMemsetD8_v2(long) __attribute__((weak));

__attribute__((noinline)) void call(const std::string &name, long argument, long count = 1)
{
    auto function = reinterpret_cast<Function>(dlsym(library, name.c_str()));

    if (!function) {
        std::cerr << dlerror() << std::endl;
        _exit(2);
    }
    for (long i = 0; i < count; i++)
        result = function(argument, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
}

static void call_back(const char *name, void (*callback)())
{
    call(name, reinterpret_cast<long>(callback));
}

static void take_app_lock()
{
    sem_post(&step);
    std::lock_guard<std::mutex> held(app_lock);
}

static void contend()
{
    std::thread other([] { call("cuMemAlloc_v2", 50000, 5); });

    call("cuMemAlloc_v2", 50000, 5);
    other.join();
}

static void nest()
{
    call_back("cuOccupancyMaxPotentialBlockSize", [] { call("cuStreamSynchronize", 200000); });
}

static void throw_through()
{
    try {
        call_back("cuOccupancyMaxPotentialBlockSize", [] { throw 1; });
    } catch (int) {
        std::cout << "caught" << std::endl;
    }
}

static void deadlock_on_driver_lock()
{
    std::lock_guard<std::mutex> held(app_lock);

    std::thread([] {
        pthread_setname_np(pthread_self(), "planner");
        call_back("cuOccupancyMaxPotentialBlockSize", take_app_lock);
    }).detach();
    sem_wait(&step);
    call("cuMemAlloc_v2", 0);
}

static void deadlock_on_host_callback()
{
    std::lock_guard<std::mutex> held(app_lock);

    call_back("cuLaunchHostFunc", take_app_lock);
    sem_wait(&step);
    call("cuStreamSynchronize", 0);
}

__attribute__((noinline)) static void call_through_plt()
{
    result = cuMemsetD8_v2(FOREVER);
}

/* As the CUDA runtime does. */
__attribute__((noinline)) static void call_through_pointer()
{
    pointer = reinterpret_cast<int (*)(long)>(dlsym(library, "cuMemsetD16_v2"));
    __asm__ volatile("" ::: "memory");
    result = pointer(FOREVER);
}

/* As Julia does. */
static void call_from_generated_code()
{
    void *page = mmap(nullptr, sizeof call_second, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    result = call_generated(page, dlsym(library, "cuEventSynchronize"),
                            reinterpret_cast<void *>(FOREVER));
}

[[noreturn]] static void poll_for_ever(std::istringstream words)
{
    std::string name;
    long argument = 0;
    long pause = 0;
    long work = 0;

    words >> name >> name >> argument >> pause >> work;

    auto query = reinterpret_cast<int (*)(long)>(dlsym(library, name.c_str()));

    for (;;) {
        result = query(argument);

        auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(work);

        while (std::chrono::steady_clock::now() < end) {
        }
        if (pause)
            usleep(pause);
    }
}

static void obey(const std::string &line)
{
    const std::map<std::string, void (*)()> scenes = {
        {"load", [] {}},
        {"contend", contend},
        {"nest", nest},
        {"throw", throw_through},
        {"plt", call_through_plt},
        {"pointer", call_through_pointer},
        {"generated", call_from_generated_code},
        {"driver_lock", deadlock_on_driver_lock},
        {"host_callback", deadlock_on_host_callback},
    };
    auto start = std::chrono::steady_clock::now();
    std::string name;
    long count = 0;
    long argument = 0;

    std::istringstream(line) >> name >> count >> argument;
    if (name == "poll")
        poll_for_ever(std::istringstream(line));
    if (scenes.count(name))
        scenes.at(name)();
    else
        call(name, argument, count);
    std::cout << "took " << (std::chrono::steady_clock::now() - start).count() << std::endl;
}

int main(int argc, char **argv) // NOLINT(bugprone-exception-escape): that fails the test
{
    int lines = 0;

    sem_init(&step, 0, 0);
    for (std::string line; argc == 2 && std::getline(std::cin, line);) {
        library = library ?: dlopen(argv[1], RTLD_NOW);
        if (!library) {
            std::cerr << dlerror() << std::endl;
            return 2;
        }
        std::cout << "began " << ++lines << std::endl;
        obey(line);
        std::cout << "done " << lines << std::endl;
    }
    return 0;
}
