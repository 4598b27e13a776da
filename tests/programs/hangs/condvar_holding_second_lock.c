/* A thread waits on a condition variable while keeping an outer mutex that the only
 * signaller needs first. A condition variable has no owner, so no cycle can be proved. */
#define _GNU_SOURCE
#include <pthread.h>

pthread_mutex_t device_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t reply_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t reply_arrived = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t request_sent;
int replies;

__attribute__((noinline)) void await_reply(void)
{
    pthread_mutex_lock(&device_lock);
    pthread_barrier_wait(&request_sent);
    pthread_mutex_lock(&reply_lock);
    while (replies == 0)
        pthread_cond_wait(&reply_arrived, &reply_lock);
    pthread_mutex_unlock(&reply_lock);
    pthread_mutex_unlock(&device_lock);
}

__attribute__((noinline)) void deliver_reply(void)
{
    pthread_barrier_wait(&request_sent);
    pthread_mutex_lock(&device_lock);
    pthread_mutex_lock(&reply_lock);
    replies++;
    pthread_cond_signal(&reply_arrived);
    pthread_mutex_unlock(&reply_lock);
    pthread_mutex_unlock(&device_lock);
}

static void *requester_main(void *arg)
{
    pthread_setname_np(pthread_self(), "requester");
    await_reply();
    return arg;
}

static void *responder_main(void *arg)
{
    pthread_setname_np(pthread_self(), "responder");
    deliver_reply();
    return arg;
}

int main(void)
{
    pthread_t requester, responder;
    pthread_setname_np(pthread_self(), "main");
    pthread_barrier_init(&request_sent, NULL, 2);
    pthread_create(&requester, NULL, requester_main, NULL);
    pthread_create(&responder, NULL, responder_main, NULL);
    pthread_join(requester, NULL);
    return 1;
}
