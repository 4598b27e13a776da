// A model of an interpreter lock (a flag plus a condition variable polled every 5 ms) against
// a std::mutex. The thread that wants the interpreter keeps waking, so no single wait is long.
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <pthread.h>
#include <thread>

struct InterpreterLock {
    std::mutex guard;
    std::condition_variable released;
    bool taken = false;
} interpreter_lock;
std::mutex engine_lock;
static pthread_barrier_t both_hold_one;

__attribute__((noinline)) void enter_interpreter()
{
    std::unique_lock<std::mutex> guard(interpreter_lock.guard);
    while (interpreter_lock.taken)
        interpreter_lock.released.wait_for(guard, std::chrono::milliseconds(5));
    interpreter_lock.taken = true;
}

__attribute__((noinline)) void leave_interpreter()
{
    std::lock_guard<std::mutex> guard(interpreter_lock.guard);
    interpreter_lock.taken = false;
    interpreter_lock.released.notify_one();
}

__attribute__((noinline)) void call_engine_from_script()
{
    enter_interpreter();
    pthread_barrier_wait(&both_hold_one);
    std::lock_guard<std::mutex> engine(engine_lock);
    leave_interpreter();
}

__attribute__((noinline)) void call_script_from_engine()
{
    std::lock_guard<std::mutex> engine(engine_lock);
    pthread_barrier_wait(&both_hold_one);
    enter_interpreter();
    leave_interpreter();
}

int main()
{
    pthread_setname_np(pthread_self(), "main");
    pthread_barrier_init(&both_hold_one, nullptr, 2);
    std::thread engine([] {
        pthread_setname_np(pthread_self(), "engine");
        call_script_from_engine();
    });
    call_engine_from_script();
    engine.join();
    return 1;
}
