/*
 * usage: caller LIBRARY
 * Loads a library when it reads its first line, and obeys one line after another:
 *   FUNCTION COUNT ARGUMENT   calls it with that argument and zeros, and prints "took NANOSECONDS"
 *   SCENE                     one of those below
 * It prints "began N" and "done N" around the Nth line.
 */
#include <chrono>
#include <dlfcn.h>
#include <iostream>
#include <map>
#include <mutex>
#include <semaphore.h>
#include <sstream>
#include <thread>
#include <unistd.h>

using Function = int (*)(long, long, long, long, long, long, long, long, long, long, long);

static void *library;
static sem_t step;
static volatile int result;
std::mutex app_lock;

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

static void obey(const std::string &line)
{
    const std::map<std::string, void (*)()> scenes = {
        {"load", [] {}},
        {"contend", contend},
        {"nest", nest},
        {"throw", throw_through},
        {"driver_lock", deadlock_on_driver_lock},
        {"host_callback", deadlock_on_host_callback},
    };
    auto start = std::chrono::steady_clock::now();
    std::string name;
    long count = 0;
    long argument = 0;

    std::istringstream(line) >> name >> count >> argument;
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
