/* A bystander. Each line of input runs 20 ms of a cheap system call, and prints its nanoseconds. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(void)
{
    cpu_set_t last_cpu;
    char line[16];

    CPU_ZERO(&last_cpu);
    CPU_SET(sysconf(_SC_NPROCESSORS_ONLN) - 1, &last_cpu);
    sched_setaffinity(0, sizeof last_cpu, &last_cpu);
    while (fgets(line, sizeof line, stdin)) {
        double start = now();
        long calls = 0;

        for (; now() - start < 20e6; calls += 200) {
            for (int i = 0; i < 200; i++)
                getppid();
        }
        printf("%.2f\n", (now() - start) / calls);
        fflush(stdout);
    }
    return 0;
}
