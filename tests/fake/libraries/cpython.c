/* A stand-in for CPython 3.12: one interpreter, its GIL, and threads with one Python frame each. */
#include "stand_in.h"

#define OWNED_BY_C_STACK 3
#define COMPACT_ASCII    0x64

struct gil {
    uint64_t interval_us;
    void *last_holder;
    int locked;
    uint64_t switches;
    pthread_cond_t released;
    pthread_mutex_t mutex;
    pthread_cond_t switched;
    pthread_mutex_t switch_mutex;
};

const unsigned long Py_Version = 0x030c04f0;
_Alignas(16) char _PyRuntime[4096];
struct gil *gil;

static void *interpreter;
static __thread void *state;

void start(void)
{
    gil = allocate(sizeof *gil);
    gil->interval_us = 5000;
    interpreter = allocate(4096);
    POINTER(interpreter, 384) = gil;
    POINTER(_PyRuntime, 40) = interpreter;
}

static void *create_state(void)
{
    void *created = allocate(512);
    void *next = POINTER(interpreter, 72);

    if (next)
        POINTER(next, 0) = created;
    POINTER(created, 8) = next;
    POINTER(created, 16) = interpreter;
    POINTER(created, 56) = (char *)created + 272; /* its own root cframe */
    FIELD(pthread_t, created, 136) = pthread_self();
    FIELD(long, created, 144) = gettid();
    POINTER(interpreter, 72) = created;
    return created;
}

void take_gil(void)
{
    if (!state)
        state = create_state();
    if (gil->locked)
        sleep_on_condition(&gil->released);
    gil->locked = 1;
    gil->last_holder = state;
    gil->switches++;
}

void PyEval_SaveThread(void)
{
    gil->locked = 0;
}

static void *create_string(const char *text)
{
    char *string = allocate(40 + strlen(text) + 1);

    FIELD(size_t, string, 16) = strlen(text);
    string[32] = COMPACT_ASCII;
    memcpy(string + 40, text, strlen(text) + 1);
    return string;
}

static void *create_code(void)
{
    /* Two entries of eight instructions, each on the line after the last. */
    static const uint8_t locations[] = {0xdf, 0, 4, 0xdf, 0, 4};
    void *code = allocate(256);
    void *type = allocate(512);
    char *lines = allocate(32 + sizeof locations);

    FIELD(size_t, lines, 16) = sizeof locations;
    memcpy(lines + 32, locations, sizeof locations);
    FIELD(const char *, type, 24) = "code";
    POINTER(code, 8) = type;
    FIELD(int, code, 68) = 10;
    POINTER(code, 112) = create_string("/srv/bank.py");
    POINTER(code, 120) = POINTER(code, 128) = create_string("transfer");
    POINTER(code, 136) = lines;
    return code;
}

/* Runs the Python function `transfer`, which locks the mutex without releasing the GIL. */
void _PyEval_EvalFrameDefault(pthread_mutex_t *mutex)
{
    void *outer = POINTER(state, 56);
    void *frame = allocate(128);
    _Alignas(8) char entry_frame[80] = {[70] = OWNED_BY_C_STACK};
    void *cframe[] = {frame, outer};

    POINTER(frame, 0) = create_code();
    POINTER(frame, 8) = entry_frame;
    POINTER(frame, 56) = (char *)POINTER(frame, 0) + 192 + 20;
    POINTER(state, 56) = cframe;
    pthread_mutex_lock(mutex);
    POINTER(state, 56) = outer;
    POINTER(frame, 8) = NULL;
}
