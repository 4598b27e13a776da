/* Copies the interpreted frames of the current thread. See include/frame_chain.h. */
#include "sample.h"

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

__noinline int chain_copy(const struct process_id *process, struct frame_chain *chain)
{
    if (!process || !chain)
        return 0;

    const struct chain_recipe *recipe = recipe_of(process);

    chain->anchor = chain->depth = 0;
    if (!recipe)
        return 0;

    struct walk walk = {recipe, .thread_pointer = thread_pointer_of(bpf_get_current_task_btf()),
                        .at = read_user_u64(recipe->threads)};

    bpf_loop(MAX_CHAIN_THREADS, find_thread, &walk, 0);
    if (!is_pthread_of(walk.thread_pointer, read_user_u64(walk.at + recipe->pthread)))
        return 0;
    if (recipe->anchor)
        chain->anchor = read_user_u64(walk.at + recipe->anchor);
    if (recipe->anchor_has_frame)
        walk.at = chain->anchor;
    walk.at = read_user_u64(walk.at + recipe->first_frame);
    walk.chain = chain;
    bpf_loop(MAX_CHAIN_FRAMES, copy_frame, &walk, 0);
    return 0;
}
