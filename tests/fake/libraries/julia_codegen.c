/* A stand-in for Julia's compiler, whose registry of code has one method. */
#include "stand_in.h"

#define METHODS_ROOT 64

void *registry __asm__("_ZL13DebugRegistry");

void register_method(void *code, size_t bytes, void *instance)
{
    void *node = allocate(64);

    POINTER(node, 32) = code;
    FIELD(size_t, node, 40) = bytes;
    POINTER(node, 48) = instance;
    registry = allocate(128);
    POINTER(registry, METHODS_ROOT) = node;
}
