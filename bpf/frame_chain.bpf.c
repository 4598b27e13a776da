/* Copies the interpreted frames of the current thread. See include/frame_chain.h. */
#include "sample.h"
#include "target.h"

/*
 * New threads are at the head of the list. After a search has failed, only those are tried again.
 */
#define NEWEST_THREADS     256
#define MISS_TRUSTED_NS    1000000000ULL
#define THREADS_PER_A_PAGE 16 /* passing so many costs about as much as copying a page */

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1024);
    __type(key, struct process_id);
    __type(value, struct chain_recipe);
} chain_recipes SEC(".maps");

struct walk {
    const struct chain_recipe *recipe;
    union {
        __u64 thread_pointer;      /* while the thread is sought */
        struct frame_chain *chain; /* after that */
    };
    __u64 at; /* the thread or the frame that is next */
};

static long find_thread(__u32 step UNUSED, struct walk *walk)
{
    if (!walk->at ||
        is_pthread_of(walk->thread_pointer, read_user_u64(walk->at + walk->recipe->pthread)))
        return 1;
    walk->at = read_user_u64(walk->at + walk->recipe->next_thread);
    return 0;
}

static long copy_frame(__u64 index, struct walk *walk)
{
    if (!walk->at || index >= MAX_CHAIN_FRAMES)
        return 1;

    struct chain_frame *frame = &walk->chain->frames[index];

    frame->address = walk->at;
    for (int i = 0; i < CHAIN_FRAME_WORDS; i++)
        frame->words[i] = read_user_u64(walk->at + walk->recipe->words[i]);
    walk->chain->depth = index + 1;
    walk->at = read_user_u64(walk->at + walk->recipe->caller);
    return 0;
}

/*
 * Linux 6.1 takes no key that is behind a global function's argument, so it is copied. Inlined,
 * the copy would take the deepest chain of calls past that kernel's limit for the stack.
 */
static __noinline const struct chain_recipe *recipe_of(const struct process_id *process)
{
    struct process_id key = *process;

    return bpf_map_lookup_elem(&chain_recipes, &key);
}

__noinline int chain_has_recipe(const struct process_id *process)
{
    return process && recipe_of(process);
}

/* An entry that has left the list may still name its thread, but its neighbour does not name it. */
static __always_inline bool is_still_listed(const struct walk *walk, __u64 thread)
{
    const struct chain_recipe *recipe = walk->recipe;

    if (!thread || !is_pthread_of(walk->thread_pointer, read_user_u64(thread + recipe->pthread)))
        return false;

    __u64 previous = read_user_u64(thread + recipe->previous_thread);

    return read_user_u64(previous ? previous + recipe->next_thread : recipe->threads) == thread;
}

/* Leaves the thread's entry, or 0, in `chain_thread`. Returns how many entries it has read. */
static __always_inline long seek_thread(struct walk *walk, struct traced_thread *state)
{
    if (is_still_listed(walk, state->chain_thread))
        return 0;

    bool has_just_missed = bpf_ktime_get_ns() - state->chain_missed_ns < MISS_TRUSTED_NS;

    walk->at = read_user_u64(walk->recipe->threads);

    long steps =
        bpf_loop(has_just_missed ? NEWEST_THREADS : MAX_CHAIN_THREADS, find_thread, walk, 0);

    state->chain_thread = is_still_listed(walk, walk->at) ? walk->at : 0;
    if (!state->chain_thread && !has_just_missed)
        state->chain_missed_ns = bpf_ktime_get_ns();
    return steps;
}

__noinline int chain_copy(const struct process_id *process, struct frame_chain *chain)
{
    if (!process || !chain)
        return 0;

    const struct chain_recipe *recipe = recipe_of(process);
    struct task_struct *task = bpf_get_current_task_btf();
    struct traced_thread *state = traced_thread_of(task);

    chain->anchor = chain->depth = chain->is_out_of_reach = 0;
    if (!recipe || !state)
        return 0;

    struct walk walk = {recipe, .thread_pointer = thread_pointer_of(task)};
    __u32 steps = seek_thread(&walk, state);

    if (!state->chain_thread) {
        chain->is_out_of_reach = steps == MAX_CHAIN_THREADS;
        return steps / THREADS_PER_A_PAGE;
    }
    walk.at = state->chain_thread;
    if (recipe->anchor)
        chain->anchor = read_user_u64(walk.at + recipe->anchor);
    if (recipe->anchor_has_frame)
        walk.at = chain->anchor;
    walk.at = read_user_u64(walk.at + recipe->first_frame);
    walk.chain = chain;
    bpf_loop(MAX_CHAIN_FRAMES, copy_frame, &walk, 0);
    return steps / THREADS_PER_A_PAGE;
}
