/* What an errand is made of, for errand.c, which sends it, and for the helper, which runs it. */
#pragma once

#include "util/base.h"

#define ERRAND_BYTES (256 << 10) /* the most that a question or an answer may have */
#define ERRAND_FILES 2

/* What an errand may have to wait for. */
enum subject_kind {
    SUBJECT_ADDRESS_SPACE, /* the lock of that of the thread `id` */
    SUBJECT_PAGE,          /* its page at `address` */
    SUBJECT_EXEC,          /* the end of its exec() */
    SUBJECT_FILE_SYSTEM,   /* on the device `id` */
    SUBJECT_FOLDER,        /* every file system on the way to the folder with the hash `id` */
    SUBJECT_UPROBES,       /* the lock of each address space that maps the file */
    SUBJECT_KINDS,
};

struct subject {
    enum subject_kind kind;
    uint64_t id;
    uint64_t address;
};

struct errand;

/*
 * Runs in the helper, which sees nothing of ours but the errand. Returns how many bytes it
 * answered with, a descriptor if the errand `gives_file`, or -1 with errno set.
 */
typedef ssize_t errand_job(const struct errand *errand);

struct errand {
    struct subject subject;
    errand_job *job;
    const void *question;
    size_t question_bytes;
    void *answer;
    size_t answer_bytes;
    int files[ERRAND_FILES]; /* lent to the job */
    unsigned file_count;
    bool gives_file;
    const char *path; /* that a note names for a folder; for a file system, it names files[0] */
    /*
     * For the job: a descriptor, or -1, that stays open while errands on one subject keep coming.
     */
    int *kept_file;
};

enum helper_form {
    HELPER_PROCESS,
    HELPER_THREAD, /* where the kernel would refuse a child of ours what it allows us */
};
