/*
 * A runtime's own report of a deadlock. The thread's stack, if it was sent, is the record before.
 */
#pragma once

#include "records/ring.h"

#define ERROR_MESSAGE_BYTES 2048

struct error_record {
    struct record_header header;
    __u64 now_ns;
    char name[TASK_NAME_BYTES];
    char message[ERROR_MESSAGE_BYTES];
};
