#include "model/actor.h"

void actor_forget_detail(struct actor *actor)
{
    struct actor_detail *detail = &actor->detail;

    stack_unref(detail->stack);
    name_unref(detail->doing);
    name_unref(detail->call);
    g_clear_pointer(&detail->acquisitions, g_array_unref);
    *detail = (struct actor_detail){0};
}

void actor_clear(struct actor *actor)
{
    actor_forget_detail(actor);
    wait_clear(&actor->wait);
    name_unref(actor->name);
    name_unref(actor->command);
}
