#include "report/bottleneck.h"

#include "report/site.h"

const char *const workload_names[WORKLOADS] = {
    [WORKLOAD_UNKNOWN] = "unknown", [WORKLOAD_IDLE] = "idle",       [WORKLOAD_LIGHT] = "light",
    [WORKLOAD_BUSY] = "busy",       [WORKLOAD_WAITING] = "waiting",
};

const char *const cause_kind_names[CAUSE_KINDS] = {
    [CAUSE_UNKNOWN] = "unknown", [CAUSE_HOLDER] = "holder", [CAUSE_SLOW_PEER] = "slow_peer",
    [CAUSE_STAGE] = "stage",     [CAUSE_OTHERS] = "others",
};

static void destroy_bottleneck(void *data)
{
    struct bottleneck *bottleneck = data;

    name_unref(bottleneck->host);
    name_unref(bottleneck->command);
    name_unref(bottleneck->type);
    name_unref(bottleneck->name);
    name_unref(bottleneck->library);
    stack_unref(bottleneck->waiter);
    stack_unref(bottleneck->cause.stack);
    name_unref(bottleneck->cause.type);
    name_unref(bottleneck->cause.host);
    name_unref(bottleneck->cause.command);
    name_unref(bottleneck->cause.thread);
    g_free(bottleneck);
}

GPtrArray *bottlenecks_create(void)
{
    return g_ptr_array_new_with_free_func(destroy_bottleneck);
}

struct bottleneck *bottlenecks_add(GPtrArray *bottlenecks)
{
    struct bottleneck *bottleneck = g_new0(struct bottleneck, 1);

    g_ptr_array_add(bottlenecks, bottleneck);
    return bottleneck;
}

bool frame_is_programs(const struct frame *frame)
{
    return frame_is_own(frame, OWN_SURELY) && !(frame->roles & (ROLE_ENGINE | ROLE_LIBRARY));
}

const struct frame *stack_work_site(const struct stack *stack)
{
    size_t depth = stack ? stack_useful_depth(stack) : 0;

    for (size_t i = 0; i < depth; i++) {
        if (frame_is_programs(&stack->frames[i]) && !(stack->frames[i].roles & ROLE_WRAPS_LOCK))
            return &stack->frames[i];
    }
    return stack ? stack_site(stack) : NULL;
}
