/* Writes from a thread of its own, so that a full pipe or a slow disk never holds up tracing. */
#pragma once

#include "util/base.h"

struct uploader;

/* Runs in the uploader's thread, so it must not touch a session or a report. */
typedef bool uploader_delivery(const GString *message, void *context, GError **error);

/* Takes `context`, and frees it with `free_context`, which may be NULL. */
struct uploader *uploader_create(uploader_delivery *deliver, void *context,
                                 GDestroyNotify free_context);
/* Waits a few seconds for queued messages to be written. Accepts NULL. */
void uploader_destroy(struct uploader *uploader);

/*
 * Takes `message`, and drops it if the queue is full. The first call starts the thread, which
 * inherits the caller's signal mask.
 */
void uploader_send(struct uploader *uploader, GString *message);
/* How many messages were dropped, or could not be delivered. Accepts NULL. */
uint64_t uploader_losses(const struct uploader *uploader);
