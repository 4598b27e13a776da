/*
 * libbpf would copy all of the kernel's types (BTF), over 100,000, and search them for each struct
 * that a program reads. That takes longer than the rest of a look. So we go through them once, and
 * give it a file of just the structs that we name, and the id of the task iterator.
 *
 * BTF is a header, a list of types and a table of names. A type's id is its place in the list, from
 * 1. Each type has a fixed part, and then members or other details that depend on its kind.
 */
#include <bpf/btf.h>
#include <sys/uio.h>

#include "sources/bpf/internal.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

/* The bytes after the fixed part. */
static const struct {
    uint8_t once;
    uint8_t each_member;
} details[BTF_KIND_ENUM64 + 1] = {
    [BTF_KIND_INT] = {.once = sizeof(uint32_t)},
    [BTF_KIND_ARRAY] = {.once = sizeof(struct btf_array)},
    [BTF_KIND_VAR] = {.once = sizeof(struct btf_var)},
    [BTF_KIND_DECL_TAG] = {.once = sizeof(struct btf_decl_tag)},
    [BTF_KIND_STRUCT] = {.each_member = sizeof(struct btf_member)},
    [BTF_KIND_UNION] = {.each_member = sizeof(struct btf_member)},
    [BTF_KIND_ENUM] = {.each_member = sizeof(struct btf_enum)},
    [BTF_KIND_ENUM64] = {.each_member = sizeof(struct btf_enum64)},
    [BTF_KIND_FUNC_PROTO] = {.each_member = sizeof(struct btf_param)},
    [BTF_KIND_DATASEC] = {.each_member = sizeof(struct btf_var_secinfo)},
};

struct selection {
    const char *kernel_names;
    GPtrArray *kernel_types; /* of struct btf_type, by id */
    uint32_t task_iterator;

    GArray *chosen;  /* the kernel's ids, in the order of the copy */
    GHashTable *ids; /* the kernel's id to the copy's */
    GByteArray *types;
    GString *names;
};

static size_t bytes_of(const struct btf_type *type)
{
    size_t each_member = details[btf_kind(type)].each_member;

    return sizeof *type + details[btf_kind(type)].once + each_member * btf_vlen(type);
}

static uint32_t select_type(struct selection *selection, uint32_t id)
{
    if (id != 0 && !g_hash_table_contains(selection->ids, GUINT_TO_POINTER(id))) {
        g_array_append_val(selection->chosen, id);
        g_hash_table_insert(selection->ids, GUINT_TO_POINTER(id),
                            GUINT_TO_POINTER(selection->chosen->len));
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(selection->ids, GUINT_TO_POINTER(id)));
}

static bool is_matchable(const struct btf_type *type)
{
    return type->name_off && (btf_is_composite(type) || btf_is_typedef(type) || btf_is_enum(type));
}

static GHashTable *names_in(const struct btf *ours)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);

    for (uint32_t id = 1; id < btf__type_cnt(ours); id++) {
        const struct btf_type *type = btf__type_by_id(ours, id);

        if (is_matchable(type))
            g_hash_table_add(names, (char *)btf__name_by_offset(ours, type->name_off));
    }
    return names;
}

/* False at a kind of type that is newer than we are, since its size is not known. */
static bool select_namesakes(struct selection *selection, const struct btf_header *kernel,
                             const struct btf *ours)
{
    g_autoptr(GHashTable) wanted = names_in(ours);
    const char *types = (const char *)kernel + kernel->hdr_len + kernel->type_off;

    selection->kernel_names = (const char *)kernel + kernel->hdr_len + kernel->str_off;
    g_ptr_array_add(selection->kernel_types, NULL);
    for (size_t at = 0; at < kernel->type_len;) {
        const struct btf_type *type = (const void *)(types + at);
        const char *name = selection->kernel_names + type->name_off;
        uint32_t id = selection->kernel_types->len;

        if (btf_kind(type) >= G_N_ELEMENTS(details))
            return false;
        if (is_matchable(type) && g_hash_table_contains(wanted, name))
            select_type(selection, id);
        else if (!selection->task_iterator && btf_is_func(type) &&
                 strcmp(name, "bpf_iter_task") == 0)
            selection->task_iterator = id;
        g_ptr_array_add(selection->kernel_types, (void *)type);
        at += bytes_of(type);
    }
    return true;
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

static void copy_name(struct selection *selection, uint32_t *offset)
{
    const char *name = selection->kernel_names + *offset;

    if (*offset == 0)
        return;
    *offset = selection->names->len;
    g_string_append_len(selection->names, name, strlen(name) + 1);
}

static void copy_type(struct selection *selection, const struct btf_type *original)
{
    guint start = selection->types->len;

    g_byte_array_append(selection->types, (const uint8_t *)original, bytes_of(original));

    struct btf_type *type = (void *)(selection->types->data + start);
    size_t each_member = details[btf_kind(type)].each_member;

    renumber(selection, type);
    copy_name(selection, &type->name_off);
    /* In each kind that can be selected, a member begins with its name. */
    for (size_t at = 0; at < each_member * btf_vlen(type); at += each_member)
        copy_name(selection, (void *)((char *)(type + 1) + at));
}

static bool write_selection(struct selection *selection, int fd)
{
    for (guint i = 0; i < selection->chosen->len; i++)
        copy_type(selection,
                  selection->kernel_types->pdata[g_array_index(selection->chosen, uint32_t, i)]);

    struct btf_header header = {
        .magic = BTF_MAGIC,
        .version = BTF_VERSION,
        .hdr_len = sizeof header,
        .type_len = selection->types->len,
        .str_off = selection->types->len,
        .str_len = selection->names->len,
    };
    const struct iovec parts[] = {{&header, sizeof header},
                                  {selection->types->data, header.type_len},
                                  {selection->names->str, header.str_len}};

    return writev(fd, parts, G_N_ELEMENTS(parts)) ==
           (ssize_t)(sizeof header + header.type_len + header.str_len);
}

/* read() gives the file a page at a time. Linux 6.16 and later can map it. */
static GBytes *read_kernel_types(GError **error)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(KERNEL_TYPES, false, NULL);
    char *contents;
    size_t bytes;

    if (mapped)
        return g_mapped_file_get_bytes(mapped);
    if (g_file_get_contents(KERNEL_TYPES, &contents, &bytes, NULL))
        return g_bytes_new_take(contents, bytes);
    fail_errno(error, "cannot read " KERNEL_TYPES);
    return NULL;
}

bool kernel_types_have_tracepoint(const char *name)
{
    g_autoptr(GBytes) kernel = read_kernel_types(NULL);
    g_autofree char *type = g_strconcat("btf_trace_", name, NULL);

    return kernel &&
           memmem(g_bytes_get_data(kernel, NULL), g_bytes_get_size(kernel), type, strlen(type) + 1);
}

/*
 * libbpf leaves the kernel's types alone for a program that attaches to another program. So each
 * iterator poses as one, with the id in place of that program's descriptor, until it is loaded.
 */
static int aim_at_tasks(struct bpf_program *program G_GNUC_UNUSED,
                        struct bpf_prog_load_opts *options, long cookie G_GNUC_UNUSED)
{
    options->attach_btf_id = options->attach_prog_fd;
    options->attach_prog_fd = 0;
    return 0;
}

void kernel_types_init(void)
{
    static int handler;
    LIBBPF_OPTS(libbpf_prog_handler_opts, options, .prog_prepare_load_fn = aim_at_tasks);

    if (handler <= 0)
        handler = libbpf_register_prog_handler("iter/task", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER,
                                               &options);
}

bool kernel_types_provide(struct bpf_object *object, int fd, GError **error)
{
    g_autoptr(GBytes) kernel = read_kernel_types(error);
    g_autoptr(GPtrArray) kernel_types = g_ptr_array_new();
    g_autoptr(GArray) chosen = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GByteArray) types = g_byte_array_new();
    g_autoptr(GString) names = g_string_new_len("", 1);
    struct selection selection = {NULL, kernel_types, 0, chosen, ids, types, names};
    struct bpf_program *program;

    if (!kernel)
        return false;
    if (!select_namesakes(&selection, g_bytes_get_data(kernel, NULL), bpf_object__btf(object)))
        return fail(error, "the kernel's BTF has a new kind of type; it needs a newer lockbpf");
    if (!selection.task_iterator)
        return fail(error, "this kernel has no task iterator; lockbpf needs Linux 6.1 or later");
    bpf_object__for_each_program (program, object) {
        if (bpf_program__expected_attach_type(program) == BPF_TRACE_ITER)
            bpf_program__set_attach_target(program, selection.task_iterator, NULL);
    }
    return write_selection(&selection, fd) || fail_errno(error, "cannot copy the kernel's BTF");
}
