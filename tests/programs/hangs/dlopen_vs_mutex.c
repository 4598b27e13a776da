/* A plugin's constructor runs under the loader lock and wants a program mutex, whose holder
 * is in dlsym() waiting for the loader lock. Usage: dlopen_vs_mutex PLUGIN.so */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef PLUGIN
volatile int plugin_ready;

/* The host's entry point comes through the environment, so it needs no -rdynamic. */
__attribute__((constructor, noinline)) static void plugin_init(void)
{
    void *entry = NULL;
    const char *text = getenv("HOST_ENTRY");
    if (text && sscanf(text, "%p", &entry) == 1)
        ((void (*)(void))entry)();
    plugin_ready = 1;
}
#else
pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;
void *volatile plugin, *volatile symbol;

__attribute__((noinline)) void register_plugin(void)
{
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&registry_lock);
    pthread_mutex_unlock(&registry_lock);
}

__attribute__((noinline)) void load_plugin(const char *path)
{
    plugin = dlopen(path, RTLD_NOW);
}

__attribute__((noinline)) void resolve_symbol(void)
{
    pthread_mutex_lock(&registry_lock);
    pthread_barrier_wait(&both_hold_one);
    symbol = dlsym(RTLD_DEFAULT, "optional_hook");
    pthread_mutex_unlock(&registry_lock);
}

static void *resolver_main(void *arg)
{
    pthread_setname_np(pthread_self(), "resolver");
    resolve_symbol();
    return arg;
}

int main(int argc, char **argv)
{
    pthread_t resolver;
    char entry[32];
    if (argc != 2)
        return 2;
    pthread_setname_np(pthread_self(), "main");
    snprintf(entry, sizeof entry, "%p", (void *)register_plugin);
    setenv("HOST_ENTRY", entry, 1);
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_create(&resolver, NULL, resolver_main, NULL);
    load_plugin(argv[1]);
    fprintf(stderr, "%s\n", plugin ? "no hang" : dlerror());
    return 1;
}
#endif
