/*
 * Where an output goes. It is checked when opened, long before there is anything to write.
 *
 * A file is replaced atomically, so a failed write leaves the old one. Under sudo it belongs to
 * the invoker, and a symbolic link is followed only to where the invoker could write without sudo.
 * "-", /dev/stdout, /dev/fd/N, FIFOs and devices are written in place.
 */
#pragma once

#include "util/base.h"

struct destination;

struct destination *destination_open(const char *path, GError **error);
void destination_close(struct destination *destination);
typedef struct destination Destination;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Destination, destination_close)

/* A file gets `data` as its whole content, and a stream gets it added. A reader that has gone is
 * no error. */
bool destination_write(struct destination *destination, const GString *data, GError **error);
/* Writes ahead of destination_write(), which must follow with the rest and tells of any failure. */
void destination_write_part(struct destination *destination, const GString *part);

/* The descriptor of a stream, or -1 for a file. */
int destination_stream(const struct destination *destination);
bool destination_is_stdout(const struct destination *destination);
/* Whether writing both would mix them up, or leave only one. */
bool destination_collides(const struct destination *a, const struct destination *b);
