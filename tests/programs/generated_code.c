/*
 * A stand-in for a JIT: it deadlocks on one mutex under a function in anonymous memory, and names
 * that function in a perf map. Its argument is the map's owner.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const unsigned char call_argument[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void relock(void)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_lock(&lock);
}

int main(int count, char **arguments)
{
    void *code = mmap(NULL, sizeof call_argument, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];

    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());

    FILE *map = count == 2 && code != MAP_FAILED ? fopen(path, "w") : NULL;

    if (!map || chown(path, strtoul(arguments[1], NULL, 10), -1) != 0)
        return 1;
    fprintf(map, "%lx %zx JS:*handler app.js:7\n", (unsigned long)code, sizeof call_argument);
    fclose(map);
    memcpy(code, call_argument, sizeof call_argument);
    ((void (*)(void (*)(void)))code)(relock);
    return 0;
}
