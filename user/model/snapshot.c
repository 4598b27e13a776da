#include "model/snapshot.h"

static void clear_thread(void *data)
{
    struct snapshot_thread *thread = data;

    name_unref(thread->host);
    name_unref(thread->name);
}

static void destroy_group(void *data)
{
    struct snapshot_group *group = data;

    g_array_unref(group->threads);
    name_unref(group->state);
    name_unref(group->doing);
    awaited_clear(&group->waits_for);
    stack_unref(group->stack);
    g_free(group);
}

GPtrArray *snapshot_create(void)
{
    return g_ptr_array_new_with_free_func(destroy_group);
}

struct snapshot_group *snapshot_add_group(GPtrArray *snapshot)
{
    struct snapshot_group *group = g_new0(struct snapshot_group, 1);

    group->threads = g_array_new(false, true, sizeof(struct snapshot_thread));
    g_array_set_clear_func(group->threads, clear_thread);
    group->waits_for.held_by = g_array_new(false, false, sizeof(int));
    g_ptr_array_add(snapshot, group);
    return group;
}

static void destroy_lead(void *data)
{
    struct lead *lead = data;

    name_unref(lead->text);
    name_unref(lead->host);
    g_array_unref(lead->tids);
    g_free(lead);
}

GPtrArray *leads_create(void)
{
    return g_ptr_array_new_with_free_func(destroy_lead);
}

struct lead *leads_add(GPtrArray *leads, enum lead_kind kind, const char *format, ...)
{
    struct lead *lead = g_new0(struct lead, 1);
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    lead->kind = kind;
    lead->text = name_new(text);
    lead->tids = g_array_new(false, false, sizeof(int));
    g_ptr_array_add(leads, lead);
    return lead;
}
