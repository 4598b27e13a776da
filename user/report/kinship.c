/*
 * Locks are joined into classes with a union-find. Only locks of one family are ever joined: those
 * of one command that lie in the same variable, or all in none. Their types must agree too, but the
 * type is read from a waiter's stack, and a lock without one may be of any. The evidence is, from
 * the strongest:
 *
 * 1. Threads waited for both at the same line, or they are one lock in several processes.
 * 2. No waiter of the lock was sampled, but the stack that released it also released another.
 * 3. Nothing was sampled, but the nearest locks on both sides of it in memory are of one class.
 *
 * What is left of a family and a type is one class, of locks that nothing is known about.
 */
#include "report/kinship.h"

#include "report/site.h"

/* A stack with less than this part of a lock's largest may be of an earlier lock at its address. */
#define STRAY_DIVISOR 20

enum trait_kind {
    TRAIT_WAITED_AT,
    TRAIT_WAITED_UNDER,
    TRAIT_RELEASED_BY,
    TRAIT_ADDRESS,
    TRAIT_NAME,
    TRAIT_NAME_IN_PROCESS,
    TRAIT_UNKNOWN,
};

struct family {
    name_t command;
    name_t variable;
};

/* Something that locks can have in common. It has no padding, as it is compared as bytes. */
struct trait {
    struct family family;
    uint64_t kind;
    name_t type;
    name_t names[2];
    uint64_t number;
};

struct member {
    const struct report_lock *lock;
    struct family family;
    guint parent;
    bool is_placed; /* a stack tells its class */
    bool has_namesake;
};

struct kinship {
    struct member *members;
    guint count;
    GHashTable *traits; /* from a trait to the first member that has it */
};

static guint trait_hash(const void *data)
{
    const struct trait *trait = data;

    return g_int64_hash(&trait->number) * 31 + g_direct_hash(trait->names[0]) +
           g_direct_hash(trait->family.variable);
}

static gboolean trait_equal(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct trait)) == 0;
}

/* The first member with this trait, which may be `member` itself. */
static struct member *first_with(struct kinship *kinship, struct member *member, struct trait trait)
{
    trait.family = member->family;
    if (trait.kind != TRAIT_RELEASED_BY)
        trait.type = member->lock->type;

    struct member *first = g_hash_table_lookup(kinship->traits, &trait);

    if (first)
        return first;
    g_hash_table_insert(kinship->traits, g_memdup2(&trait, sizeof trait), member);
    return member;
}

static guint root_of(struct kinship *kinship, const struct member *member)
{
    struct member *members = kinship->members;
    guint at = member - members;

    while (members[at].parent != at) {
        members[at].parent = members[members[at].parent].parent;
        at = members[at].parent;
    }
    return at;
}

static void join(struct kinship *kinship, const struct member *one, const struct member *other)
{
    guint a = root_of(kinship, one);
    guint b = root_of(kinship, other);

    kinship->members[MAX(a, b)].parent = MIN(a, b);
}

static void join_by(struct kinship *kinship, struct member *member, struct trait trait)
{
    join(kinship, member, first_with(kinship, member, trait));
}

static struct trait waited_at(const struct frame *site)
{
    struct trait trait = {.kind = TRAIT_WAITED_AT, .names = {site->function, site->module}};

    /* Generated code has a new address each time that it is compiled. */
    if (site->line)
        trait.number = site->line;
    else if (!frame_is_of_language(site))
        trait.number = site->offset;
    return trait;
}

static struct trait whole_stack(enum trait_kind kind, const struct stack *stack)
{
    return (struct trait){
        .kind = kind, .names = {stack_site(stack)->function}, .number = stack_hash(stack)};
}

static void place_by_program(struct kinship *kinship, struct member *member)
{
    uint64_t least_ns = 0;

    each_element (const struct blame, blame, member->lock->waiters) {
        const struct frame *site = blame->wait_ns >= least_ns ? stack_site(blame->stack) : NULL;

        if (site && !(site->flags & FRAME_SYSTEM)) {
            join_by(kinship, member, waited_at(site));
            member->is_placed = true;
            least_ns = MAX(least_ns, blame->wait_ns / STRAY_DIVISOR);
        }
    }
}

static void join_by_first_stack(struct kinship *kinship, struct member *member,
                                enum trait_kind kind, const GArray *blames)
{
    each_element (const struct blame, blame, blames) {
        if (!member->is_placed && blame->stack->depth > 0) {
            join_by(kinship, member, whole_stack(kind, blame->stack));
            member->is_placed = true;
        }
    }
}

static void place_by_waiters(struct kinship *kinship, struct member *member)
{
    place_by_program(kinship, member);
    /*
     * Any lock may be waited for in a library, so such a stack counts only where there is no other.
     */
    join_by_first_stack(kinship, member, TRAIT_WAITED_UNDER, member->lock->waiters);
    /* A helper may release unrelated locks, so this joins nothing that has a waiter. */
    each_element (const struct blame, blame, member->lock->holders) {
        if (member->is_placed && blame->stack->depth > 0)
            first_with(kinship, member, whole_stack(TRAIT_RELEASED_BY, blame->stack));
    }
}

static void place_by_holder(struct kinship *kinship, struct member *member)
{
    join_by_first_stack(kinship, member, TRAIT_RELEASED_BY, member->lock->holders);
}

/* A runtime may name a lock after its object's class, and such a name does not tell which it is. */
static void find_namesake(struct kinship *kinship, struct member *member)
{
    const struct report_lock *lock = member->lock;
    struct trait trait = {
        .kind = TRAIT_NAME_IN_PROCESS, .names = {lock->name, lock->host}, .number = lock->pid};
    struct member *first = lock->name ? first_with(kinship, member, trait) : member;

    if (first != member)
        first->has_namesake = member->has_namesake = true;
}

static void join_across_processes(struct kinship *kinship, struct member *member)
{
    const struct report_lock *lock = member->lock;

    if (lock->name && !member->has_namesake)
        join_by(kinship, member, (struct trait){.kind = TRAIT_NAME, .names = {lock->name}});
    if (lock->address)
        join_by(
            kinship, member,
            (struct trait){.kind = TRAIT_ADDRESS, .names = {lock->host}, .number = lock->address});
}

/* 0 if they are of one family and one process. */
static int compare_spaces(const struct member *a, const struct member *b)
{
    return memcmp(&a->family, &b->family, sizeof a->family)
               ?: g_strcmp0(a->lock->host, b->lock->host)
               ?: COMPARE(a->lock->pid, b->lock->pid);
}

static int compare_addresses(const void *left, const void *right)
{
    const struct member *a = *(struct member *const *)left;
    const struct member *b = *(struct member *const *)right;

    return compare_spaces(a, b) ?: COMPARE(a->lock->address, b->lock->address);
}

static void place_by_neighbours(struct kinship *kinship)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(kinship->count);
    struct member **below = NULL;

    for (guint i = 0; i < kinship->count; i++) {
        if (kinship->members[i].lock->address)
            g_ptr_array_add(sorted, &kinship->members[i]);
    }
    g_ptr_array_sort(sorted, compare_addresses);
    for (guint i = 0; i < sorted->len; i++) {
        struct member **above = (struct member **)&sorted->pdata[i];

        if (!(*above)->is_placed)
            continue;
        if (below && compare_spaces(*below, *above) == 0 &&
            root_of(kinship, *below) == root_of(kinship, *above)) {
            while (++below < above) {
                if ((*below)->lock->type == (*above)->lock->type ||
                    kinship_is_untyped((*below)->lock))
                    join(kinship, *below, *above);
            }
        }
        below = above;
    }
}

static void join_the_rest(struct kinship *kinship)
{
    struct member *members = kinship->members;

    for (guint i = 0; i < kinship->count; i++)
        members[root_of(kinship, &members[i])].is_placed |= members[i].is_placed;
    for (guint i = 0; i < kinship->count; i++) {
        if (!members[root_of(kinship, &members[i])].is_placed)
            join_by(kinship, &members[i], (struct trait){.kind = TRAIT_UNKNOWN});
    }
}

bool kinship_is_untyped(const struct report_lock *lock)
{
    return strcmp(lock->type, "futex") == 0;
}

name_t kinship_lasting_name(const struct report_lock *lock)
{
    const char *at = lock->name ? strrchr(lock->name, '@') : NULL;

    return at && at[1 + strspn(at + 1, "0123456789abcdef")] == '\0' ? NULL : lock->name;
}

name_t kinship_variable(const struct report_lock *lock)
{
    name_t name = kinship_lasting_name(lock);
    const char *offset = name ? g_strrstr(name, "+0x") : NULL;

    return offset ? name_printf("%.*s", (int)(offset - name), name) : name_ref(name);
}

guint *kinship_find(const GPtrArray *locks)
{
    static void (*const passes[])(struct kinship *, struct member *) = {
        place_by_waiters, place_by_holder, find_namesake, join_across_processes};
    g_autoptr(GHashTable) traits = g_hash_table_new_full(trait_hash, trait_equal, g_free, NULL);
    g_autofree struct member *members = g_new(struct member, locks->len);
    struct kinship kinship = {members, locks->len, traits};
    guint *firsts = g_new(guint, locks->len);

    for (guint i = 0; i < locks->len; i++) {
        const struct report_lock *lock = locks->pdata[i];

        members[i] = (struct member){lock, {lock->command, kinship_variable(lock)}, .parent = i};
    }
    for (size_t pass = 0; pass < G_N_ELEMENTS(passes); pass++) {
        for (guint i = 0; i < locks->len; i++)
            passes[pass](&kinship, &members[i]);
    }
    place_by_neighbours(&kinship);
    join_the_rest(&kinship);
    for (guint i = 0; i < locks->len; i++) {
        firsts[i] = root_of(&kinship, &members[i]);
        name_unref(members[i].family.variable);
    }
    return firsts;
}
