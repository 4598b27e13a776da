/* A stand-in for the CUDA driver, with a GPU that never finishes. */
#include "stand_in.h"

void start(void)
{
}

void cuCtxSynchronize(void)
{
    sleep_for_good();
}

/* One of the driver's own threads, outside any entry point. */
void serve(void)
{
    sleep_for_good();
}
