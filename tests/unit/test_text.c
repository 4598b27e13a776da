#include "unit.h"

#include "output/commentary.h"
#include "output/label.h"
#include "output/text.h"
#include "sample_report.h"
#include "util/escape.h"

static char *shorten(const char *words, bool full)
{
    const struct stack *stack = sample_stack(words);
    struct render_options options = {.full_stacks = full};
    struct pen pen = pen_on(g_string_new(NULL), &options);
    g_autoptr(GRegex) places = g_regex_new("(?<=\\S)  +\\S+$|^  ", G_REGEX_MULTILINE, 0, NULL);

    text_stack(&pen, stack, 0);
    stack_unref(stack);

    g_autofree char *text = g_string_free(pen.out, false);

    return g_strchomp(g_strdelimit(g_regex_replace(places, text, -1, 0, "", 0, NULL), "\n", '|'));
}

UNIT_TEST(a_deadlock_reads_verdict_first)
{
    g_autoptr(Report) report = sample_report();
    g_autofree char *text = sample_render(render_text, report, NULL);

    assert_contains(text, "DEADLOCK in bank (pid 41): 2 threads, stuck for at least 12.0 s\n"
                          "\n"
                          "  42 (teller) waits for mutex journal_lock, held by 43\n"
                          "  43 (teller) waits for mutex ledger_lock, held by 42\n"
                          "\n"
                          "thread 42 (teller): holds ledger_lock\n"
                          "    pthread_mutex_lock       libc.so.6\n"
                          "  > pay                      bank.c:17\n"
                          "    worker                   bank.c:30\n"
                          "  it took mutex ledger_lock at:\n"
                          "      pthread_mutex_lock       libc.so.6\n"
                          "    > pay                      bank.c:15\n"
                          "thread 43 (teller): holds journal_lock\n");
    assert_contains(text, "Blocked behind this: 1 thread\n"
                          "  44 (teller) waits for mutex ledger_lock, held by 42\n"
                          "      in pay (bank.c:15)\n"
                          "\n"
                          "Evidence (proven): each mutex names its owner.\n"
                          "Hint: take the locks in one order.\n");
    assert_true(g_str_has_prefix(text, "DEADLOCK"));
    assert_lacks(text, "\033");
}

UNIT_TEST(a_finding_without_threads_says_so)
{
    g_autoptr(Report) report = sample_report();
    struct finding *finding = report->findings->pdata[0];

    finding->kind = FINDING_SAFEPOINT;
    g_ptr_array_set_size(finding->threads, 0);

    g_autofree char *text = sample_render(render_text, report, NULL);

    assert_contains(text, "SLOW SAFEPOINT in bank (pid 41): its threads were not caught, late by");
}

UNIT_TEST(a_task_shows_its_address_once)
{
    g_autoptr(Report) report = sample_empty_report();
    struct snapshot_group *group = snapshot_add_group(report->snapshot);
    struct snapshot_thread task = {.pid = 41, .tid = 42, .task = 0x7f40};

    group->state = STATE_SLEEPING;
    snapshot_add_thread(group, &task)->name = name_new("task 0x7f40");

    g_autofree char *text = sample_render(render_text, report, NULL);

    assert_contains(text, "1 task 0x7f40: sleeping");
}

UNIT_TEST(the_summary_ranks_locks_and_keeps_idle_waits_apart)
{
    g_autoptr(Report) report = sample_report();
    g_autofree char *text = sample_render(render_text, report, NULL);

    assert_contains(text,
                    "CONTENTION in bank (pid 41) over 5.0 s: threads waited 4.0 s for 2 locks");
    assert_contains(text, "    waiter  75%  pay (bank.c:17) < worker\n"
                          "    waiter  25%  audit (bank.c:24) < worker\n"
                          "    holder  90%  flush (bank.c:9) < worker\n"
                          "    holder  10%  (stack not sampled)\n"
                          "0x4080 ");
    assert_contains(strstr(text, "Idle waits, which are not contention: 8.0 s"), "work_ready");
    assert_contains(text, "10     1.0 s    100 ms    200 ms  journal_lock in flush (bank.c:5)\n");
    assert_contains(text, "12   90.0 ms    7.5 ms  cuStreamSynchronize\n");
    assert_contains(text, "Note: the stack of thread 45 could not be read.\n");
}

UNIT_TEST(every_loss_is_mentioned)
{
    for (size_t i = 0; i < LOSS_KINDS; i++) {
        g_autoptr(Report) report = sample_empty_report();

        report->lost[i] = 77;

        g_autofree char *text = sample_render(render_text, report, NULL);
        g_autofree char *line = g_strdup_printf("Lost: 77 %s.\n", loss_kinds[i].meaning);

        assert_contains(text, line);
    }
}

UNIT_TEST(a_blind_spot_withholds_the_all_clear)
{
    g_autoptr(Report) report = sample_empty_report();
    g_autofree char *clear = sample_render(render_text, report, NULL);

    report_add_note(report, "2 threads wait on futexes of an unknown kind.");

    g_autofree char *unsure = sample_render(render_text, report, NULL);

    assert_contains(clear, "no abandoned lock or stall.\nNot checked: ");
    assert_contains(clear, "Not measured: ");
    assert_lacks(unsure, "no abandoned lock");
    assert_contains(unsure, "as far as lockbpf could see");
}

UNIT_TEST(a_crowd_is_grouped_and_its_holder_still_shown)
{
    g_autoptr(Report) report = sample_empty_report();
    struct finding *stall = finding_create(FINDING_STALL);

    g_ptr_array_add(report->findings, stall);
    for (int tid = 100; tid < 600; tid++) {
        g_autofree char *stack = g_strdup_printf("~pthread_mutex_lock serve:%d", tid % 20 + 1);

        sample_thread(stall->threads, tid, "wal_lock", 99, stack);
    }
    sample_thread(stall->threads, 99, NULL, 0, "~read sync_wal:8");

    g_autofree char *text = sample_render(render_text, report, NULL);

    assert_contains(text, "  100, 101, 102, 103 and 496 more (teller) wait for mutex wal_lock");
    assert_contains(text, "threads 100, 120, 140, 160 and 21 more (teller):");
    assert_contains(text, "> sync_wal");
    assert_contains(text, "... and 225 more threads");
}

/* Tells of a stall of wal_lock, whose waiter is another thread each time. */
static char *comment(struct commentary *commentary, int tid, bool active, uint64_t seconds)
{
    struct finding *stall = finding_create(FINDING_STALL);

    sample_thread(stall->threads, tid, "wal_lock", 99, "serve");
    stall->identity = name_new("wal_lock");
    stall->active = active;
    stall->duration_ns = seconds * NS_PER_S;

    GString *piece = commentary_on(commentary, stall);

    finding_unref(stall);
    return g_string_free(piece, false);
}

UNIT_TEST(a_finding_is_told_in_full_only_once)
{
    struct render_options options = {0};
    struct commentary commentary;

    commentary_init(&commentary, &options);

    g_autofree char *begins = comment(&commentary, 1, true, 5);
    g_autofree char *clears = comment(&commentary, 1, false, 7);
    g_autofree char *recurs = comment(&commentary, 2, true, 5);
    g_autofree char *no_news = comment(&commentary, 2, false, 5);

    commentary_deinit(&commentary);
    assert_contains(begins, "> serve");
    assert_string_equal(clears,
                        "\nSTALL in a process: 1 thread, a wait of at least 7.0 s (now over)\n");
    assert_string_equal(recurs, "\nSTALL in a process: 1 thread, a wait of at least 5.0 s\n");
    assert_string_equal(no_news, "");
}

UNIT_TEST(short_stacks_keep_what_explains_a_hang)
{
    static const char *const cases[][2] = {
        {"~lll_wait ~pthread_mutex_lock f g ~start_thread ~clone3", "pthread_mutex_lock|> f|g|"},
        {"~lock bye ~__run_exit_handlers ~__GI_exit ~__libc_start_call_main ~__libc_start_main "
         "_start",
         "lock|> bye|__GI_exit|"},
        {"~lock ~malloc on_alarm ! ~_int_malloc ~malloc main",
         "malloc|> on_alarm|<signal handler>|malloc|main|"},
        {"~lock ~tzset ~localtime ~__libc_start_main _start", "lock|tzset|localtime|"},
        {"~lock f f f f main", "lock|> f|... the frame above, 3 more times|main|"},
        {"a b a b a b main", "> a|b|... the 2 frames above, 2 more times|main|"},
        {"a b c d e f g h i j k l m n o p q ~exit r s t u v w x y z",
         "> a|b|c|d|e|f|g|h|i|j|k|l|m|n|... 2 more frames|q|exit|r|... 2 more frames|u|v|w|x|y|z|"},
        {"", "(no stack)|"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = shorten(cases[i][0], false);

        assert_string_equal(text, cases[i][1]);
    }

    g_autofree char *full = shorten("~a ~b f f f ~start_thread", true);

    assert_string_equal(full, "a|b|> f|f|f|start_thread|");
}

UNIT_TEST(a_run_of_nameless_frames_folds)
{
    struct frame frames[6];
    struct render_options options = {0};
    g_autoptr(GString) text = g_string_new(NULL);
    struct pen pen = pen_on(text, &options);
    name_t module = name_new("dash");

    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
        frames[i] = (struct frame){.module = module, .offset = 0x10 * (i + 1)};

    const struct stack *stack = stack_create(frames, G_N_ELEMENTS(frames), false);

    text_whole_stack(&pen, stack, 0);
    assert_string_equal(text->str, "> dash+0x10\n  ... 5 more frames without names in dash\n");
    options.full_stacks = true;
    text_whole_stack(&pen, stack, 0);
    assert_contains(text->str, "dash+0x60");
    stack_unref(stack);
    name_unref(module);
}

UNIT_TEST(long_names_lose_their_template_arguments)
{
    static const char *const cases[][2] = {
        {"std::lock_guard<std::mutex>::lock_guard", "std::lock_guard<std::mutex>::lock_guard"},
        {"Cache<std::basic_string<char, std::char_traits<char> >, int>::operator<<(int)",
         "Cache<...>::operator<<(int)"},
        {"(anonymous namespace)::Pool::operator()(unsigned long, unsigned long, char const*)",
         "(anonymous namespace)::Pool::operator()(...)"},
        {"<alloc::boxed::Box<dyn Fn() -> u8, Global> as core::ops::FnOnce<Args>>::call_once",
         "<alloc::boxed::Box<...> as core::ops::FnOnce<...>>::call_once"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *label = label_function(&(struct frame){.function = cases[i][0]});

        assert_string_equal(label, cases[i][1]);
    }
}

UNIT_TEST(escaping_leaves_only_visible_text)
{
    g_autofree char *text = escape_plain("a\033[2J\n\x7f\xc2\x9b\xff\xe2\x80\xa8 é锁\xe9\x94");

    assert_string_equal(text, "a\\x1b[2J\\x0a\\x7f\\u009b\\xff\\u2028 é锁\\xe9\\x94");
    assert_int_equal(text_columns("é锁"), 3);
}

UNIT_TEST(folded_stacks_add_up_in_each_view)
{
    g_autoptr(Report) report = sample_report();
    g_autofree char *waiters = sample_render(render_folded, report, NULL);
    g_autofree char *holders =
        sample_render(render_folded, report, &(struct render_options){.view = VIEW_HOLDERS});
    g_autofree char *all =
        sample_render(render_folded, report, &(struct render_options){.view = VIEW_ALL});

    assert_string_equal(waiters,
                        "bank;lookup;pthread_rwlock_rdlock;0x4080 [rwlock] 4\n"
                        "bank;worker;audit;pthread_mutex_lock;journal_lock [mutex] 1000000\n"
                        "bank;worker;pay;pthread_mutex_lock;journal_lock [mutex] 3000000\n");
    assert_contains(holders, "bank;[stack not sampled];journal_lock [mutex] 400000\n");
    assert_contains(all, "bank;next_job;pthread_cond_wait;work_ready [idle condvar] 8000000\n");
}

UNIT_TEST(a_pattern_is_offered_for_a_call_that_waits_and_not_for_a_threads_loop)
{
    g_autoptr(Report) report = sample_empty_report();

    sample_waiter(sample_lock(report->idle, "condvar", "queue"), "~wait work:11", 9000, NS_PER_MS);
    sample_waiter(sample_lock(report->idle, "condvar", "turn"), "~wait acquire:3 work:12", 9000,
                  NS_PER_MS);

    g_autofree char *text = sample_render(render_text, report, NULL);

    assert_contains(text, "--lock-frame 'acquire'");
    assert_lacks(text, "--lock-frame 'work'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deadlock_reads_verdict_first),
        cmocka_unit_test(a_finding_without_threads_says_so),
        cmocka_unit_test(a_task_shows_its_address_once),
        cmocka_unit_test(the_summary_ranks_locks_and_keeps_idle_waits_apart),
        cmocka_unit_test(every_loss_is_mentioned),
        cmocka_unit_test(a_blind_spot_withholds_the_all_clear),
        cmocka_unit_test(a_crowd_is_grouped_and_its_holder_still_shown),
        cmocka_unit_test(a_finding_is_told_in_full_only_once),
        cmocka_unit_test(short_stacks_keep_what_explains_a_hang),
        cmocka_unit_test(a_run_of_nameless_frames_folds),
        cmocka_unit_test(long_names_lose_their_template_arguments),
        cmocka_unit_test(escaping_leaves_only_visible_text),
        cmocka_unit_test(folded_stacks_add_up_in_each_view),
        cmocka_unit_test(a_pattern_is_offered_for_a_call_that_waits_and_not_for_a_threads_loop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
