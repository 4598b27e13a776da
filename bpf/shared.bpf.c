/* Defines the maps and settings that the headers declare. */
#include "budget.h"
#include "preemption.h"
#include "sleeps.h"
#include "waits.h"

/* The kernel offers the helpers that read a task only to programs with a GPL-compatible licence. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct threads_map threads SEC(".maps");
struct pasts_map pasts SEC(".maps");
struct fresh_threads_map fresh_threads SEC(".maps");
struct words_map words SEC(".maps");
struct retried_words_map retried_words SEC(".maps");
struct homes_by_place_map homes_by_place SEC(".maps");
struct homes_by_word_map homes_by_word SEC(".maps");
struct sleeps_map sleeps SEC(".maps");
struct pace_slots_map pace_slots SEC(".maps");
struct ring_map ring SEC(".maps");
struct ledgers_map ledgers SEC(".maps");
struct no_programs_map no_programs SEC(".maps");

const volatile __u32 target_kind;
const volatile __u32 own_pid;
const volatile __u32 own_pid_namespace;
const volatile __u32 ring_bytes;
const volatile __u64 page_bytes;
const volatile __u64 code_address_mask;
const volatile bool profiling;
const volatile bool uses_scheduler;
const volatile bool samples_preemptions;
const volatile bool tracking_holds;
const volatile bool has_budget;
const volatile __u8 syscall_traits[MAX_SYSCALLS];

__u64 target_cgroup; /* its id, which changes when it is removed and made again */
bool frozen;         /* the run is over, and the totals stand still while they are read */
bool has_lock_recipes;
__u64 words_created;
__u64 sleeps_created;
struct sampler samplers[SAMPLER_CLASSES];
__u64 losses[KERNEL_LOSS_KINDS];
struct pace pace;
struct pace_usage pace_usage;
