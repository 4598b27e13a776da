/*
 * libbpf searches all of the kernel's types, over 100,000, for each struct that a program reads,
 * which takes longer than the rest of a look. So it gets a copy of just the structs that we name.
 */
#include <bpf/btf.h>
#include <unistd.h>

#include "sources/bpf/internal.h"

typedef struct btf Btf;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Btf, btf__free)

struct selection {
    GArray *types;   /* the kernel's ids, in the order of the copy */
    GHashTable *ids; /* the kernel's id to the copy's */
};

static uint32_t select_type(struct selection *selection, uint32_t id)
{
    if (id != 0 && !g_hash_table_contains(selection->ids, GUINT_TO_POINTER(id))) {
        g_array_append_val(selection->types, id);
        g_hash_table_insert(selection->ids, GUINT_TO_POINTER(id),
                            GUINT_TO_POINTER(selection->types->len));
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(selection->ids, GUINT_TO_POINTER(id)));
}

static const char *name_if_matchable(const struct btf *btf, uint32_t id)
{
    const struct btf_type *type = btf__type_by_id(btf, id);

    return type->name_off && (btf_is_composite(type) || btf_is_typedef(type) || btf_is_enum(type))
               ? btf__name_by_offset(btf, type->name_off)
               : NULL;
}

static void select_namesakes(struct selection *selection, const struct btf *kernel,
                             const struct btf *ours)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    const char *name;

    for (uint32_t id = 1; id < btf__type_cnt(ours); id++) {
        if ((name = name_if_matchable(ours, id)))
            g_hash_table_add(names, (char *)name);
    }
    for (uint32_t id = 1, count = btf__type_cnt(kernel); id < count; id++) {
        if ((name = name_if_matchable(kernel, id)) && g_hash_table_contains(names, name))
            select_type(selection, id);
    }
}

/* Selects what the type contains. To CO-RE, one pointer is as good as another. */
static void renumber(struct selection *selection, struct btf_type *type)
{
    if (btf_is_ptr(type)) {
        type->type = 0;
    } else if (btf_is_mod(type) || btf_is_typedef(type)) {
        type->type = select_type(selection, type->type);
    } else if (btf_is_array(type)) {
        btf_array(type)->type = select_type(selection, btf_array(type)->type);
        btf_array(type)->index_type = select_type(selection, btf_array(type)->index_type);
    } else if (btf_is_composite(type)) {
        for (int i = 0; i < btf_vlen(type); i++)
            btf_members(type)[i].type = select_type(selection, btf_members(type)[i].type);
    } else if (btf_is_func_proto(type)) {
        type->type = 0;
        for (int i = 0; i < btf_vlen(type); i++)
            btf_params(type)[i].type = 0;
    }
}

bool kernel_types_write(int fd, const struct btf *ours, GError **error)
{
    g_autoptr(Btf) kernel = btf__load_vmlinux_btf();
    g_autoptr(Btf) copy = btf__new_empty();
    g_autoptr(GArray) types = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    struct selection selection = {types, ids};
    uint32_t bytes = 0;

    if (!kernel || !copy)
        return fail_errno(error, "cannot read the kernel's BTF; it may need a newer libbpf");
    select_namesakes(&selection, kernel, ours);
    for (guint i = 0; i < types->len; i++) {
        int id =
            btf__add_type(copy, kernel, btf__type_by_id(kernel, g_array_index(types, uint32_t, i)));

        if (id < 0)
            return fail_errno(error, "cannot copy the kernel's BTF");
        renumber(&selection, (struct btf_type *)btf__type_by_id(copy, id));
    }

    const void *data = btf__raw_data(copy, &bytes);

    return (data && write(fd, data, bytes) == (ssize_t)bytes) ||
           fail_errno(error, "cannot copy the kernel's BTF");
}
