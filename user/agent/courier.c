#include "agent/courier.h"

#include <stdatomic.h>

#include "util/say.h"

#define MAX_BACKLOG_BYTES (8 << 20)
#define FAREWELL_NS       (5 * NS_PER_S)
#define FAREWELL_POLL_US  5000

struct courier {
    courier_delivery *deliver;
    void *context;
    GDestroyNotify free_context;
    GThreadPool *thread;
    atomic_size_t backlog_bytes;
    atomic_uint_fast64_t losses;
    bool failing; /* a run of failures is told of once */
};

static void carry(void *data, void *context)
{
    struct courier *courier = context;
    g_autoptr(GString) parcel = data;
    g_autoptr(GError) error = NULL;
    bool delivered = courier->deliver(parcel, courier->context, &error);

    if (!delivered && !courier->failing)
        say("%s", error->message);
    courier->failing = !delivered;
    courier->losses += !delivered;
    courier->backlog_bytes -= parcel->len;
}

struct courier *courier_create(courier_delivery *deliver, void *context,
                               GDestroyNotify free_context)
{
    struct courier *courier = g_new0(struct courier, 1);

    courier->deliver = deliver;
    courier->context = context;
    courier->free_context = free_context;
    return courier;
}

void courier_destroy(struct courier *courier)
{
    uint64_t deadline_ns = now_ns() + FAREWELL_NS;

    while (courier && courier->backlog_bytes > 0 && now_ns() < deadline_ns)
        g_usleep(FAREWELL_POLL_US);
    /* A thread that is stuck in a write keeps all that it uses, and ends with the process. */
    if (!courier || courier->backlog_bytes > 0)
        return;
    if (courier->thread)
        g_thread_pool_free(courier->thread, false, true);
    if (courier->free_context)
        courier->free_context(courier->context);
    g_free(courier);
}

void courier_send(struct courier *courier, GString *parcel)
{
    if (!courier->thread)
        courier->thread = g_thread_pool_new(carry, courier, 1, true, NULL);
    if (!courier->thread || courier->backlog_bytes > MAX_BACKLOG_BYTES) {
        courier->losses++;
        g_string_free(parcel, true);
        return;
    }
    courier->backlog_bytes += parcel->len;
    g_thread_pool_push(courier->thread, parcel, NULL);
}

uint64_t courier_losses(const struct courier *courier)
{
    return courier ? courier->losses : 0;
}
