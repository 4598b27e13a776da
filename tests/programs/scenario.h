/* For a program of several scenarios, of which its first argument picks one. C and C++. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
/* After a call, so that it is not a tail call. */
#define STAY() __asm__ volatile("")

struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIO(function)                                                                         \
    {                                                                                              \
#function, function                                                                        \
    }

static inline void *run_named(void *scenario)
{
    prctl(PR_SET_NAME, ((struct scenario *)scenario)->name);
    ((struct scenario *)scenario)->run();
    free(scenario);
    return NULL;
}

static inline pthread_t spawn(const char *name, void (*run)(void))
{
    struct scenario *scenario = (struct scenario *)malloc(sizeof *scenario);
    pthread_t thread;

    scenario->name = name;
    scenario->run = run;
    pthread_create(&thread, NULL, run_named, scenario);
    return thread;
}

static inline void run_in_thread(const char *name, void (*run)(void))
{
    pthread_join(spawn(name, run), NULL);
}

/* Returns once `count` threads have called it. It takes no lock, and waits on no futex. */
static inline void meet(int count)
{
    static int arrived;
    int round = __atomic_fetch_add(&arrived, 1, __ATOMIC_SEQ_CST) / count + 1;

    while (__atomic_load_n(&arrived, __ATOMIC_SEQ_CST) < round * count)
        usleep(1000);
}

static inline void say(const char *line)
{
    dprintf(STDOUT_FILENO, "%s\n", line);
}

/* Waits for a line from the test. */
static inline void await_go(void)
{
    char byte = 0;

    while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
        continue;
}

static inline void rest(void)
{
    for (;;)
        sleep(1000);
}

/* Returns once the thread sleeps in a system call of this number. */
static inline void await_syscall(int tid, long number)
{
    char path[64];
    char text[32] = "";

    snprintf(path, sizeof path, "/proc/%d/syscall", tid);
    while (text[0] < '0' || text[0] > '9' || atol(text) != number) {
        FILE *file = fopen(path, "r");

        usleep(1000);
        if (!file || !fgets(text, sizeof text, file))
            exit(2);
        fclose(file);
    }
}

static inline int run_scenario(const struct scenario *scenarios, int argc, char **argv)
{
    prctl(PR_SET_NAME, "main");
    for (; argc > 1 && scenarios->name; scenarios++) {
        if (strcmp(scenarios->name, argv[1]) == 0) {
            scenarios->run();
            return 0;
        }
    }
    fprintf(stderr, "no such scenario\n");
    return 2;
}
