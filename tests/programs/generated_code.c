/*
 * A stand-in for a JIT: it deadlocks on one mutex under a function in anonymous memory, and names
 * that function in a perf map. Its argument is the map's owner.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "generated.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void relock(void)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_lock(&lock);
}

int main(int count, char **arguments)
{
    void *code = mmap(NULL, sizeof call_second, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];

    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());

    FILE *map = count == 2 && code != MAP_FAILED ? fopen(path, "w") : NULL;

    if (!map || chown(path, strtoul(arguments[1], NULL, 10), -1) != 0)
        return 1;
    fprintf(map, "%lx %zx JS:*handler app.js:7\n", (unsigned long)code, sizeof call_second);
    fclose(map);
    call_generated(code, relock, NULL);
    return 0;
}
