/*
 * /proc lists descriptors, but a file is also kept open by a message on its way through a socket,
 * by io_uring, and by processes outside our PID namespace. Whoever has it that way could end a wait
 * on it. The kernel's count of references tells whether there is anybody.
 */
#pragma once

#include "look/look.h"

struct descriptor {
    int tid;
    int fd;
};

enum direction {
    DIRECTION_NONE,
    DIRECTION_READ,
    DIRECTION_WRITE,
};

/*
 * Whether the thread sleeps in a read or a write of any kind. Its first argument is the descriptor.
 */
enum direction descriptors_direction_of(const struct thread *thread);

struct file_census {
    guint files;          /* the distinct open files */
    bool has_other_users; /* some file has more references than descriptors, or could not be read */
};

/* `descriptors` is an array of struct descriptor. */
struct file_census descriptors_count(struct look *look, const GArray *descriptors);
/* Says why the thread's wait, which has its text, is not taken for part of a deadlock. */
void descriptors_note_unseen_end(struct look *look, const struct thread *waiter);

/*
 * A supervisor keeps its child's input open until it is told to stop. Sets the `doubt` of a
 * reader's wait if one of `writers`, an array of struct pipe_end, may be doing that.
 */
void descriptors_doubt_supervisor(struct look *look, struct thread *reader, const GArray *writers);

/* For a source that cannot count references: sets the wait's `doubt` if there may be others. */
void descriptors_doubt_unseen_end(struct look *look, struct thread *waiter,
                                  const GArray *descriptors);
