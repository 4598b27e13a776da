#include "sources/procfs/peers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "util/maps.h"
#include "util/procfs.h"

#define MIN_KEEP_NS     (500 * NS_PER_MS)
#define IN_FLIGHT_LABEL "\nscm_fds:"
#define KEEP_FACTOR     200 /* each kind of reading takes at most half a percent of a processor */

enum subject {
    SUBJECT_PIPES,
    SUBJECT_LOCKS,
    SUBJECT_MAPPINGS,
    SUBJECTS
};

struct peers {
    struct system system;
    struct {
        GHashTable *objects; /* "device inode" to a GArray; NULL until it is read */
        uint64_t expires_ns;
    } indexes[SUBJECTS];
    bool withheld;
};

typedef void process_reader(GHashTable *objects, int pid, int tid, const GArray *fds);

static char *object_key(uint64_t device, uint64_t inode)
{
    return g_strdup_printf("%" PRIx64 " %" PRIx64, device, inode);
}

static void add_entry(GHashTable *objects, uint64_t device, uint64_t inode, const void *entry,
                      size_t bytes)
{
    g_autofree char *key = object_key(device, inode);
    GArray *entries = g_hash_table_lookup(objects, key);

    if (!entries) {
        entries = g_array_new(false, false, bytes);
        g_hash_table_insert(objects, g_steal_pointer(&key), entries);
    }
    g_array_append_vals(entries, entry, 1);
}

static void read_pipes(GHashTable *objects, int pid, int tid, const GArray *fds)
{
    each_element (const int, fd, fds) {
        uint64_t inode = procfs_pipe_of(tid, *fd);
        g_autofree char *path = inode ? g_strdup_printf("/proc/%d/fd/%d", tid, *fd) : NULL;
        struct stat link;

        /* The link's permissions tell how the descriptor was opened. */
        if (path && lstat(path, &link) == 0) {
            struct pipe_end end = {pid, tid, *fd, link.st_mode & S_IRUSR, link.st_mode & S_IWUSR};

            add_entry(objects, 0, inode, &end, sizeof end);
        }
    }
}

/* "1: FLOCK  ADVISORY  WRITE 1234 fe:00:5678 0 EOF" */
static bool parse_lock(const char *line, struct file_lock *lock)
{
    static const char *const families[] = {
        [FILE_LOCK_FLOCK] = "FLOCK",
        [FILE_LOCK_POSIX] = "POSIX",
        [FILE_LOCK_OPEN_FILE] = "OFDLCK",
    };
    char family[16];
    char access[16];
    char last[24];

    if (sscanf(line, "lock: %*d: %15s %*s %15s %d %*s %" SCNu64 " %23s", family, access,
               &lock->taker, &lock->first, last) != 5)
        return false;
    lock->exclusive = strcmp(access, "WRITE") == 0;
    lock->last = strcmp(last, "EOF") == 0 ? UINT64_MAX : strtoull(last, NULL, 10);
    for (lock->family = 0; lock->family < G_N_ELEMENTS(families); lock->family++) {
        if (strcmp(family, families[lock->family]) == 0)
            return true;
    }
    return false;
}

/* Sockets with descriptors in flight are listed too, under an inode of 0. */
static void read_locks(GHashTable *objects, int pid, int tid, const GArray *fds)
{
    each_element (const int, fd, fds) {
        g_autofree char *text = procfs_read("/proc/%d/fdinfo/%d", tid, *fd);
        const char *line = text ? strstr(text, "\nlock:") : NULL;
        struct file_lock lock = {.pid = pid, .tid = tid, .fd = *fd};
        const char *in_flight = text ? strstr(text, IN_FLIGHT_LABEL) : NULL;
        struct procfs_file file;

        if (in_flight && atoi(in_flight + strlen(IN_FLIGHT_LABEL)) > 0)
            add_entry(objects, 0, 0, &lock, sizeof lock);
        if (!line || !procfs_open_file(tid, *fd, &file))
            continue;
        for (; line; line = strstr(line + 1, "\nlock:")) {
            if (parse_lock(line + 1, &lock))
                add_entry(objects, file.device, file.inode, &lock, sizeof lock);
        }
    }
}

static void read_mappings(GHashTable *objects, int pid, int tid, const GArray *fds G_GNUC_UNUSED)
{
    auto_maps maps = maps_open(tid);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct map_line line;

    while (maps_next(&maps, &line)) {
        if (line.shared && g_hash_table_add(seen, object_key(line.device, line.inode)))
            add_entry(objects, line.device, line.inode, &pid, sizeof pid);
    }
}

static const struct {
    process_reader *read;
    size_t entry_bytes;
} subjects[SUBJECTS] = {
    [SUBJECT_PIPES] = {read_pipes, sizeof(struct pipe_end)},
    [SUBJECT_LOCKS] = {read_locks, sizeof(struct file_lock)},
    [SUBJECT_MAPPINGS] = {read_mappings, sizeof(int)},
};

static GHashTable *read_host(struct peers *peers, enum subject subject)
{
    GHashTable *objects =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    g_autoptr(GArray) pids = procfs_list("/proc");

    each_element (const int, pid, pids) {
        int tid = procfs_living_thread(*pid);

        if (!tid)
            continue;
        errno = 0;

        g_autoptr(GArray) fds = procfs_list("/proc/%d/fd", tid);

        peers->withheld |= errno == EACCES;
        subjects[subject].read(objects, *pid, tid, fds);
    }
    return objects;
}

static GArray *find(struct peers *peers, enum subject subject, uint64_t device, uint64_t inode)
{
    GHashTable **objects = &peers->indexes[subject].objects;
    g_autofree char *key = object_key(device, inode);
    uint64_t start_ns = now_ns();

    if (start_ns >= peers->indexes[subject].expires_ns) {
        g_clear_pointer(objects, g_hash_table_unref);
        *objects = read_host(peers, subject);
        peers->indexes[subject].expires_ns =
            start_ns + MAX((now_ns() - start_ns) * KEEP_FACTOR, MIN_KEEP_NS);
    }

    GArray *entries = g_hash_table_lookup(*objects, key);

    return entries ? g_array_ref(entries)
                   : g_array_new(false, false, subjects[subject].entry_bytes);
}

static GArray *ends_of_pipe(struct system *system, uint64_t inode)
{
    return find((struct peers *)system, SUBJECT_PIPES, 0, inode);
}

static GArray *locks_on(struct system *system, struct file_identity file)
{
    return find((struct peers *)system, SUBJECT_LOCKS, file.device, file.inode);
}

static GArray *sharers_of(struct system *system, struct file_identity memory)
{
    return find((struct peers *)system, SUBJECT_MAPPINGS, memory.device, memory.inode);
}

static bool has_descriptors_in_flight(struct system *system)
{
    g_autoptr(GArray) sockets = locks_on(system, (struct file_identity){0});

    return sockets->len > 0;
}

static bool sees_everything(struct system *system)
{
    return !((struct peers *)system)->withheld && procfs_is_host();
}

static void forget(struct system *system)
{
    for (int i = 0; i < SUBJECTS; i++)
        ((struct peers *)system)->indexes[i].expires_ns = 0;
}

struct system *peers_create(void)
{
    struct peers *peers = g_new0(struct peers, 1);

    peers->system = (struct system){
        .ends_of_pipe = ends_of_pipe,
        .locks_on = locks_on,
        .sharers_of = sharers_of,
        .has_descriptors_in_flight = has_descriptors_in_flight,
        .sees_everything = sees_everything,
        .forget = forget,
    };
    return &peers->system;
}

void peers_destroy(struct system *system)
{
    struct peers *peers = (struct peers *)system;

    for (int i = 0; i < SUBJECTS; i++)
        g_clear_pointer(&peers->indexes[i].objects, g_hash_table_unref);
    g_free(peers);
}
