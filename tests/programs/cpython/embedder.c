/*
 * usage: embedder LIBPYTHON MODE [CODE]
 * Loads a shared libpython late, as a plugin host does. It needs none of Python's headers.
 *   run      runs CODE
 *   retake   takes the GIL a second time
 *   lend     has one thread hold the GIL through a state that the first thread made, while the
 *            first joins a third that wants the GIL. That is slow, and no deadlock. The holder
 *            sleeps in hold() if there is CODE to define it, and else in C.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void Py_Initialize(void);
int PyRun_SimpleString(const char *code);
void *PyInterpreterState_Main(void);
void *PyThreadState_New(void *interpreter);
void *PyThreadState_Get(void);
void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *state);
int PyGILState_Ensure(void);

#define LOADED(function) ((__typeof__(&(function)))dlsym(RTLD_DEFAULT, #function))

static const char *code;
static sem_t taken;

static void *borrower(void *state)
{
    LOADED(PyEval_RestoreThread)(state);
    sem_post(&taken);
    if (code)
        LOADED(PyRun_SimpleString)("hold()");
    else
        pause();
    return NULL;
}

static void *latecomer(void *nothing)
{
    pthread_setname_np(pthread_self(), "latecomer");
    LOADED(PyGILState_Ensure)();
    return nothing;
}

static void lend(void)
{
    void *state = LOADED(PyThreadState_New)(LOADED(PyInterpreterState_Main)());
    pthread_t thread;

    LOADED(PyRun_SimpleString)(code ?: "");
    sem_init(&taken, 0, 0);
    LOADED(PyEval_SaveThread)();
    pthread_create(&thread, NULL, borrower, state);
    sem_wait(&taken);
    pthread_create(&thread, NULL, latecomer, NULL);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    if (argc < 3 || !dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL)) {
        fprintf(stderr, "%s\n", dlerror() ?: "usage: embedder LIBPYTHON MODE [CODE]");
        return 2;
    }
    code = argv[3];
    LOADED(Py_Initialize)();
    if (strcmp(argv[2], "run") == 0)
        return LOADED(PyRun_SimpleString)(code);
    if (strcmp(argv[2], "retake") == 0)
        LOADED(PyEval_RestoreThread)(LOADED(PyThreadState_Get)());
    else
        lend();
    return 0;
}
