/* Writes from a thread of its own, so that a full pipe or a slow disk never holds up tracing. */
#pragma once

#include "util/base.h"

struct courier;

/* Runs in the courier's thread, so it must not touch a session or a report. */
typedef bool courier_delivery(const GString *parcel, void *context, GError **error);

/* Takes `context`, and frees it with `free_context`, which may be NULL. */
struct courier *courier_create(courier_delivery *deliver, void *context,
                               GDestroyNotify free_context);
/* Gives waiting parcels a few seconds. Accepts NULL. */
void courier_destroy(struct courier *courier);

/*
 * Takes `parcel`, and drops it if too much is waiting. The first call starts the thread, which
 * inherits the caller's signal mask.
 */
void courier_send(struct courier *courier, GString *parcel);
/* How many parcels were dropped, or could not be delivered. Accepts NULL. */
uint64_t courier_losses(const struct courier *courier);
