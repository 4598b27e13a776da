/* Reads this very process, which needs no privilege. */
#include "unit.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <ucontext.h>
#include <unistd.h>

#include "process/trace.h"
#include "sources/procfs/memory.h"
#include "util/notes.h"

long table_of_this_test[8];

static void assert_demangles(const char *symbol, const char *expected)
{
    name_t name = demangle(symbol);

    assert_string_equal(name, expected);
    name_unref(name);
}

UNIT_TEST(demangles_c_cplusplus_and_both_rust_schemes)
{
    assert_demangles("flush.constprop.0", "flush");
    assert_demangles("memcpy@@GLIBC_2.14", "memcpy");
    assert_demangles("_ZN6Device7compileEb.cold", "Device::compile");
    assert_demangles("_ZN3std6thread4park17h0123456789abcdefE", "std::thread::park");
    assert_demangles("_RNvNtCs1234_3std6thread4park", "std::thread::park");
    assert_demangles("_Znonsense", "_Znonsense");
}

UNIT_TEST(cuts_a_name_that_doubles_at_every_step)
{
    g_autoptr(GString) symbol = g_string_new("_Z1fI1AIiE");

    for (int i = 1; i < 35; i++)
        g_string_append_printf(symbol, "S0_IS%c_S%c_E", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i],
                               "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i]);
    g_string_append(symbol, "Evv");

    name_t name = demangle(symbol->str);

    assert_true(g_str_has_prefix(name, "f<A<int>, A<A<int>, A<int> >"));
    assert_int_equal(strlen(name), 2048);
    name_unref(name);
}

static const struct stack *own_stack(struct process *process)
{
    struct registers registers = {0};
    struct stack_copy copy;
    ucontext_t context;

    getcontext(&context);
    for (int i = 0; i < REGISTER_COUNT; i++)
        memcpy(&registers.value[i], (char *)&context + arch_signal_frame_offset(i), sizeof(__u64));
    stack_copy_of_sleeper(&copy, process, &registers);

    g_autoptr(Trace) trace = trace_unwind(process, &copy, NULL);

    stack_copy_clear(&copy);
    return trace_resolve(trace);
}

UNIT_TEST(unwinds_and_names_itself)
{
    g_autoptr(GPtrArray) notes = notes_create();
    struct image_cache *images = image_cache_create(notes);
    struct process *process = process_create((struct process_id){getpid(), 0}, images);

    process->reader = &live_memory_reader;
    assert_true(process_read_maps(process));

    const struct stack *stack = own_stack(process);
    name_t name = process_name_at(process, (uintptr_t)&table_of_this_test[2]);

    assert_false(stack->truncated);
    assert_string_equal(stack->frames[1].function, __func__);
    assert_string_equal(stack->frames[1].file, "test_process.c");
    assert_string_equal(stack->frames[stack->depth - 1].function, "_start");
    assert_string_equal(name, "table_of_this_test+0x10");
    assert_null(process_name_at(process, (uintptr_t)process));
    name_unref(name);
    stack_unref(stack);
    process_destroy(process);
    image_cache_destroy(images);
}

static void *own_tid(void *unused G_GNUC_UNUSED)
{
    return GINT_TO_POINTER(gettid());
}

UNIT_TEST(a_process_is_read_though_the_thread_that_it_was_seen_by_has_ended)
{
    g_autoptr(GPtrArray) notes = notes_create();
    struct image_cache *images = image_cache_create(notes);
    struct process *process = process_create((struct process_id){getpid(), 0}, images);
    int ended = GPOINTER_TO_INT(g_thread_join(g_thread_new("brief", own_tid, NULL)));
    long value;

    process->reader = &live_memory_reader;
    process->live_tid = ended;
    assert_true(process_read_maps(process));
    assert_int_not_equal(process->modules->len, 0);

    process->live_tid = ended;
    process->reader->follow_look(process);
    assert_true(process_read(process, (uintptr_t)table_of_this_test, &value, sizeof value));
    process_destroy(process);
    image_cache_destroy(images);
}

UNIT_TEST(opens_nothing_but_regular_files)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *fifo = g_build_filename(folder, "fifo", NULL);
    struct root *root = root_of_host();

    assert_int_equal(mkfifo(fifo, 0600), 0);
    assert_int_equal(root_open(root, fifo), -1);
    assert_int_equal(root_open(root, folder), -1);
    assert_int_equal(root_open(root, "/dev/null"), -1);
    assert_int_equal(root_open(root, "/proc/self/exe"), -1); /* such links lead out of a root */

    auto_close int program = open_regular_file("/proc/self/exe");

    assert_true(program >= 0);
    root_unref(root);
    unlink(fifo);
    rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(demangles_c_cplusplus_and_both_rust_schemes),
        cmocka_unit_test(cuts_a_name_that_doubles_at_every_step),
        cmocka_unit_test(unwinds_and_names_itself),
        cmocka_unit_test(a_process_is_read_though_the_thread_that_it_was_seen_by_has_ended),
        cmocka_unit_test(opens_nothing_but_regular_files),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
