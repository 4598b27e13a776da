/* Threads that queue for a few heap locks, through std::lock_guard and a class of their own. */
#include <mutex>
#include <thread>
#include <unistd.h>
#include <vector>

namespace db
{

class Mutex
{
  public:
    void lock()
    {
        inner.lock();
    }
    void unlock()
    {
        inner.unlock();
    }

  private:
    std::mutex inner;
};

} // namespace db

static void update_row(db::Mutex &mutex)
{
    std::lock_guard<db::Mutex> guard(mutex);

    usleep(2000);
}

static void work(std::vector<db::Mutex> *rows)
{
    for (size_t i = 0; i < 60; i++)
        update_row((*rows)[i / 20]);
}

int main()
{
    std::vector<db::Mutex> rows(3);
    std::vector<std::thread> threads;

    threads.reserve(6);
    for (int i = 0; i < 6; i++)
        threads.emplace_back(work, &rows);
    for (std::thread &thread : threads)
        thread.join();
}
