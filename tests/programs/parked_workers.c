/*
 * A stand-in for Redis, if its file is named so. The main thread holds two mutexes for good. One
 * I/O thread is parked on the first, and another needs the second for its work.
 */
#include "scenario.h"

static pthread_mutex_t parking = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t clients = PTHREAD_MUTEX_INITIALIZER;
static int started;

KEEP static void serve_client(void)
{
    pthread_mutex_lock(&clients);
    STAY();
}

KEEP static void IOThreadMain(void)
{
    if (__atomic_fetch_add(&started, 1, __ATOMIC_SEQ_CST) == 0)
        pthread_mutex_lock(&parking);
    else
        serve_client();
    STAY();
}

int main(void)
{
    pthread_mutex_lock(&parking);
    pthread_mutex_lock(&clients);
    spawn("io", IOThreadMain);
    spawn("io", IOThreadMain);
    rest();
}
