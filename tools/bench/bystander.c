/*
 * A process that is not traced. Each line of input runs 20 ms of its work, on one processor, and
 * prints the nanoseconds of one operation.
 *   bystander syscalls   the cheapest system call
 *   bystander switches   a byte to a child and back, through pipes: two sleeps and two wakes
 */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int there[2];
static int back[2];

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void start_echo(void)
{
    char byte;

    if (pipe(there) != 0 || pipe(back) != 0)
        exit(1);
    if (fork() != 0)
        return;
    close(there[1]);
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
        continue;
    _exit(0);
}

static void exchange(void)
{
    char byte = 0;

    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
        exit(1);
}

int main(int argc, char **argv)
{
    int switches = argc > 1 && strcmp(argv[1], "switches") == 0;
    cpu_set_t last_cpu;
    char line[16];

    CPU_ZERO(&last_cpu);
    CPU_SET(sysconf(_SC_NPROCESSORS_ONLN) - 1, &last_cpu);
    sched_setaffinity(0, sizeof last_cpu, &last_cpu);
    if (switches)
        start_echo();
    while (fgets(line, sizeof line, stdin)) {
        double start = now();
        long operations = 0;

        for (; now() - start < 20e6; operations += 200) {
            for (int i = 0; i < 200; i++) {
                if (switches)
                    exchange();
                else
                    getppid();
            }
        }
        printf("%.2f\n", (now() - start) / operations);
        fflush(stdout);
    }
    return 0;
}
