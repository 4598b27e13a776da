/* The native method of Deadlocks.java. It uses none of its arguments, so it needs no jni.h. */
#include <pthread.h>

static pthread_mutex_t native_mutex = PTHREAD_MUTEX_INITIALIZER;

int Java_Deadlocks_lockNative(void);

int Java_Deadlocks_lockNative(void)
{
    return pthread_mutex_lock(&native_mutex) != 0;
}
