/* Threads that take blocks too large for any allocator's thread cache, until they are ended. */
#include "scenario.h"

#define THREADS     16
#define BLOCK_BYTES (1 << 20)

KEEP static void churn(void)
{
    for (;;) {
        void *volatile block = malloc(BLOCK_BYTES);

        free(block);
    }
}

int main(void)
{
    for (int i = 0; i < THREADS; i++)
        spawn("churner", churn);
    rest();
}
