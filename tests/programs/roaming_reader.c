/* Healthy. Between two lines of input, a read lock passes from the main thread to another. */
#include "scenario.h"

static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;

static void read_for_long(void)
{
    pthread_rwlock_rdlock(&table);
    say("PASSED");
    rest();
}

int main(void)
{
    say("LOADED");
    await_go();
    pthread_rwlock_rdlock(&table);
    say("READING");
    await_go();
    pthread_rwlock_unlock(&table);
    spawn("reader", read_for_long);
    await_go();
    pthread_rwlock_wrlock(&table);
    return 0;
}
