/* Closing a link waits for RCU grace periods. Threads that wait together share them. */
#include "sources/bpf/internal.h"

#define MAX_CLOSING_THREADS 64

struct closing {
    GDestroyNotify close;
    void *link;
};

static void run_closing(void *data, void *context G_GNUC_UNUSED)
{
    struct closing *closing = data;

    closing->close(closing->link);
    g_free(closing);
}

void close_in_background(struct capture *capture, GDestroyNotify close, void *link)
{
    struct closing closing = {close, link};

    if (!capture->closer)
        capture->closer = g_thread_pool_new(run_closing, NULL, MAX_CLOSING_THREADS, false, NULL);
    g_thread_pool_push(capture->closer, g_memdup2(&closing, sizeof closing), NULL);
}

static void destroy_link(void *link)
{
    bpf_link__destroy(link);
}

void close_link_in_background(struct capture *capture, struct bpf_link *link)
{
    close_in_background(capture, destroy_link, link);
}

void closer_finish(struct capture *capture)
{
    if (capture->closer)
        g_thread_pool_free(g_steal_pointer(&capture->closer), false, true);
}
