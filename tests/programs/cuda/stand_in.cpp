/*
 * A stand-in for libcuda that blocks without a GPU. Like the real one it is stripped, and exports
 * small stubs that call through a pointer. A handle or a size is the time to take, in microseconds.
 */
#include <atomic>
#include <chrono>
#include <mutex>
#include <poll.h>
#include <semaphore.h>
#include <thread>

namespace
{
using Clock = std::chrono::steady_clock;
using Callback = void (*)();

std::mutex driver_lock;
std::atomic<int> pending_callbacks;
volatile int last_result;

int spin(long microseconds)
{
    auto end = Clock::now() + std::chrono::microseconds(microseconds);

    while (Clock::now() < end || pending_callbacks > 0) {
    }
    return 0;
}

int sleep_on_semaphore(long microseconds)
{
    sem_t never;
    timespec end;

    sem_init(&never, 0, 0);
    clock_gettime(CLOCK_MONOTONIC, &end);
    microseconds += end.tv_nsec / 1000;
    end = {end.tv_sec + microseconds / 1000000, microseconds % 1000000 * 1000};
    sem_clockwait(&never, CLOCK_MONOTONIC, &end);
    return 0;
}

int poll_often(long microseconds)
{
    auto end = Clock::now() + std::chrono::microseconds(microseconds);

    while (Clock::now() < end)
        poll(nullptr, 0, 5);
    return 0;
}

int hold_lock(long microseconds)
{
    std::lock_guard<std::mutex> held(driver_lock);

    std::this_thread::sleep_for(std::chrono::microseconds(microseconds));
    return 0;
}

int call_back_under_lock(long callback)
{
    std::lock_guard<std::mutex> held(driver_lock);

    reinterpret_cast<Callback>(callback)();
    return 0;
}

int call_back_on_own_thread(long callback)
{
    pending_callbacks++;
    std::thread([callback] {
        pthread_setname_np(pthread_self(), "driver");
        reinterpret_cast<Callback>(callback)();
        pending_callbacks--;
    }).detach();
    return 0;
}

int do_nothing(long)
{
    return 0;
}
} // namespace

#define EXPORT(name, implementation)                                                               \
    extern "C" int name(long argument)                                                             \
    {                                                                                              \
        static int (*volatile const slot)(long) = implementation;                                  \
                                                                                                   \
        return last_result = slot(argument);                                                       \
    }

EXPORT(cuStreamSynchronize, spin)
EXPORT(cuStreamSynchronize_ptsz, spin)
EXPORT(cuEventSynchronize, sleep_on_semaphore)
EXPORT(cuCtxSynchronize_v2, poll_often)
EXPORT(cuMemcpyDtoH_v2_ptds, sleep_on_semaphore)
EXPORT(cuMemAlloc_v2, hold_lock)
EXPORT(cuOccupancyMaxPotentialBlockSize, call_back_under_lock)
EXPORT(cuLaunchHostFunc, call_back_on_own_thread)
EXPORT(cuLaunchKernel, do_nothing)
EXPORT(cufftXtExec, spin)

/* As in some releases of cuFFT, this is one jump through the procedure linkage table. */
extern "C" int cufftExecC2C(long argument)
{
    return cufftXtExec(argument);
}
