#include "scenes.h"

#include <pthread.h>

pthread_mutex_t *new_mutex(void)
{
    static pthread_mutex_t mutexes[256];
    static size_t used;

    g_assert_true(used < G_N_ELEMENTS(mutexes));
    pthread_mutex_init(&mutexes[used], NULL);
    return &mutexes[used++];
}

void scene_gil_cycle(struct fake_thread *a, struct fake_thread *b)
{
    pthread_mutex_t *mutex = new_mutex();

    fake_call(b, pthread_mutex_lock, mutex);
    library_call(a, "take_gil");
    library_call(a, "_PyEval_EvalFrameDefault", mutex);
    library_call(b, "take_gil");
}

void scene_safepoint(struct fake_thread *a, struct fake_thread *b, const char *entry)
{
    struct fake_thread *stopper = fake_thread(a, "stopper");
    pthread_mutex_t *mutex = new_mutex();

    fake_call(a, pthread_mutex_lock, mutex);
    library_call(b, entry);
    fake_call(b, pthread_mutex_lock, mutex);
    library_call(stopper, "stop_the_world");
    library_call(a, "park");
}

struct fake_thread *scene_spinner(struct fake_thread *sibling, const char *entry)
{
    struct fake_thread *spinner = fake_thread(sibling, "spinner");

    library_call(spinner, entry);
    fake_spin_at(spinner, *(void **)fake_symbol(spinner, "generated_code"));
    return spinner;
}

void scene_task_cycle(struct fake_thread *thread, void *tasks[2])
{
    void *lock;

    library_call(thread, "create_task", &tasks[0]);
    library_call(thread, "create_task", &tasks[1]);
    library_call(thread, "create_lock", &lock, tasks[0]);
    library_call(thread, "wait_for_task", tasks[0], tasks[1]);
    library_call(thread, "wait_for_lock", tasks[1], lock);
}
