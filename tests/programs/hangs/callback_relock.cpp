// A registry calls its listeners with its mutex held, and a listener calls back in.
// The mutex is a member of a heap object, so it has no symbol.
#include <functional>
#include <memory>
#include <mutex>
#include <pthread.h>
#include <thread>
#include <vector>

struct Registry {
    std::vector<std::function<void()>> listeners;
    std::mutex lock;
    int entries = 0;
};
volatile int last_count;

__attribute__((noinline)) int count_entries(Registry &registry)
{
    std::lock_guard<std::mutex> guard(registry.lock);
    return registry.entries;
}

__attribute__((noinline)) void on_entry_added(Registry &registry)
{
    last_count = count_entries(registry);
}

__attribute__((noinline)) void add_entry(Registry &registry)
{
    std::lock_guard<std::mutex> guard(registry.lock);
    registry.entries++;
    for (auto &listener : registry.listeners)
        listener();
}

int main()
{
    pthread_setname_np(pthread_self(), "main");
    auto registry = std::make_unique<Registry>();
    registry->listeners.push_back([&] { on_entry_added(*registry); });
    std::thread([&] {
        pthread_setname_np(pthread_self(), "dispatcher");
        add_entry(*registry);
    }).join();
    return 1;
}
