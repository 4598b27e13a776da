/* A stand-in for libcuda whose one call returns at once. */
static volatile int calls;

int cuStreamSynchronize(void *stream)
{
    calls++;
    return stream != 0;
}
