#include "unit.h"

#include "analysis/bottlenecks.h"
#include "report/merge.h"
#include "report/team_sums.h"
#include "sample_report.h"

/* Each report is of five seconds. */
static struct team *add_team(struct report *report, int pid, const char *loop, uint32_t threads)
{
    struct team *team = teams_add(report->teams);

    team->id = (struct team_id){pid, name_new("bank"), name_new(loop)};
    team->command = name_new("bank");
    team->threads = threads;
    team->processors = 64;
    team->duration_ns = report->duration_ns;
    return team;
}

/* The result lasts until the team's next span. Every wait is taken to have been sampled. */
static struct span *add_span(struct team *team, const char *type, const char *stack,
                             uint64_t time_ms, uint64_t waits)
{
    struct span span = {
        sample_stack(stack), name_new(type),          .time_ns = time_ms * NS_PER_MS,
        .waits = waits,      .samples = waits ?: 100, .seen_in = 1};

    g_array_append_val(team->spans, span);
    return &g_array_index(team->spans, struct span, team->spans->len - 1);
}

static void end_by(struct span *span, const struct team *waker, const char *release)
{
    span_set_waker(span, waker->id, span->time_ns);
    span->release = release ? sample_stack(release) : NULL;
}

static char *conclude(struct report *report)
{
    bottlenecks_conclude(report);
    return sample_render(render_text, report, NULL);
}

static const struct bottleneck *first_of(const struct report *report)
{
    assert_int_equal(report->workload, WORKLOAD_WAITING);
    return report->bottlenecks->pdata[0];
}

/* Its workers always have an order, so none is ever seen to wait for one. */
static struct report *small_pool(void)
{
    struct report *report = sample_empty_report();
    struct team *workers = add_team(report, 41, "work", 16);

    end_by(add_span(workers, "condvar", "~wait borrow:8 order:20 work:30", 70000, 2000), workers,
           "~signal give_back:12 order:22 work:30");
    add_span(workers, "sleep", "~nanosleep pay:15 order:21 work:30", 10000, 2000);
    add_span(add_team(report, 41, "mail", 40), "condvar", "~wait take:3 await:4 mail:5", 200000, 0);
    return report;
}

UNIT_TEST(a_pool_that_peers_give_back_to_is_a_wait_inside_work)
{
    g_autoptr(Report) report = small_pool();
    g_autofree char *text = conclude(report);

    assert_contains(text, "16 threads spent 88% of their working time");
    assert_contains(text, "Waiting in:  borrow (bank.c:8) < order");
    assert_contains(text, "Because of:  pay (bank.c:15) < order < work, which sleeps for 100%");
    assert_contains(text, "Without it:  at most 8.0 times the work");
    assert_int_equal(report->bottlenecks->len, 1);
}

UNIT_TEST(only_what_is_done_under_the_lock_is_its_cause)
{
    g_autoptr(Report) report = sample_empty_report();
    struct team *workers = add_team(report, 41, "work", 8);
    struct span *wait = add_span(workers, "mutex", "~lock put:20 work:30", 20000, 1000);

    wait->is_lock = true;
    end_by(wait, workers, "~unlock put:22 work:30");
    add_span(workers, "disk", "~read load:5 put:19 work:30", 9000, 1000);
    add_span(workers, "disk", "~fsync journal:9 put:21 work:30", 5000, 1000);
    add_span(workers, "disk", "~write reply:7 put:23 work:30", 6000, 1000);

    g_autofree char *text = conclude(report);

    assert_contains(text, "Because of:  journal (bank.c:9)");
}

UNIT_TEST(locks_that_share_a_place_or_a_name_are_one_wait)
{
    g_autoptr(Report) report = sample_empty_report();
    struct team *workers = add_team(report, 41, "work", 8);

    for (int i = 0; i < 20; i++) {
        struct span *wait = add_span(workers, "mutex",
                                     i ? "~lock put:20 work:30" : "~lock get:5 work:31", 1000, 50);

        wait->is_lock = true;
        wait->name = name_printf("stripes+%d", i % 19);
    }
    add_span(workers, SPAN_RUNNING, "work:32", 20000, 0);
    bottlenecks_conclude(report);
    assert_float_equal(first_of(report)->share, 0.5, 0.001);
    assert_null(first_of(report)->name);
}

UNIT_TEST(a_holder_in_another_process_is_the_cause_until_it_releases)
{
    g_autoptr(Report) report = sample_empty_report();
    struct team *holder = add_team(report, 42, "main", 1);
    struct span *wait =
        add_span(add_team(report, 41, "main", 3), "mutex", "~lock count:12 main:23", 14000, 600);

    wait->is_lock = true;
    end_by(wait, holder, "~unlock checkpoint:7 main:26");
    add_span(holder, "sleep", "~nanosleep checkpoint:6 main:26", 2000, 200);
    add_span(holder, "sleep", "~nanosleep checkpoint:8 main:26", 3000, 200);

    g_autofree char *text = conclude(report);

    assert_contains(text, "Because of:  checkpoint (bank.c:6)");
}

UNIT_TEST(the_outermost_wait_is_for_work_and_one_beneath_it_is_inside)
{
    g_autoptr(Report) report = sample_empty_report();
    struct team *workers = add_team(report, 41, "work", 8);

    add_span(workers, "condvar", "~wait work:29", 30000, 500);
    add_span(workers, "network", "~recv query:5 serve:20 work:30", 9000, 500);
    add_span(workers, SPAN_RUNNING, "serve:21 work:30", 1000, 0);
    bottlenecks_conclude(report);
    assert_string_equal(first_of(report)->type, "network");
    assert_float_equal(first_of(report)->share, 0.9, 0.001);
    assert_float_equal(first_of(report)->gain_at_most, 10, 0.001);

    workers->processors = 1;
    bottlenecks_conclude(report);
    assert_float_equal(first_of(report)->gain_at_most, 5, 0.001);

    g_autoptr(GPtrArray) idle = g_ptr_array_new();

    g_ptr_array_add(idle, "quer?");
    teams_apply_patterns(report->teams, NULL, idle);
    bottlenecks_conclude(report);
    assert_int_equal(report->bottlenecks->len, 0);
}

UNIT_TEST(no_gain_is_stated_from_a_rest_that_is_not_known)
{
    g_autoptr(Report) few_samples = small_pool();
    g_autoptr(Report) unmeasured = small_pool();
    struct team *workers = few_samples->teams->pdata[0];

    g_array_index(workers->spans, struct span, 1).samples = 4;
    add_span(unmeasured->teams->pdata[0], SPAN_UNMEASURED, "", 1000, 0);
    bottlenecks_conclude(few_samples);
    bottlenecks_conclude(unmeasured);
    assert_true(first_of(few_samples)->gain_at_most == 0);
    assert_true(first_of(unmeasured)->gain_at_most == 0);
}

UNIT_TEST(idle_look_alikes_are_idle)
{
    g_autoptr(Report) report = sample_empty_report();
    struct team *timer = add_team(report, 41, "tick", 1);
    struct team *pool = add_team(report, 41, "work", 8);
    struct team *followers = add_team(report, 41, "follow", 4);
    struct team *others = add_team(report, 41, "start", 2);

    /* A seldom timer beneath another, and work from it that is taken deep in a call. */
    add_span(timer, "sleep", "~nanosleep tick:3", 2500, 5);
    add_span(timer, "sleep", "~nanosleep pause:1 check:2 tick:4", 2500, 5);
    end_by(add_span(pool, "condvar", "~wait pop:1 next:2 work:3", 39000, 20), timer, NULL);
    add_span(pool, "sleep", "~nanosleep work:4", 100, 20);
    /* Followers whose leader waits for a request. */
    end_by(add_span(followers, "condvar", "~wait follow:1", 15000, 10), followers, "follow:3");
    add_span(followers, "poll", "~epoll_wait follow:2", 5000, 10);
    /* Two threads with one start function, each in a loop of its own. */
    add_span(others, "sleep", "~nanosleep start:1", 5000, 60);
    add_span(others, "sleep", "~nanosleep nap:2 start:2", 5000, 60)->seen_in = 2;

    g_autofree char *text = conclude(report);

    assert_int_equal(report->workload, WORKLOAD_IDLE);
    assert_contains(text, "IDLE in bank");
}

#define IN_QUEUE "~java.util.concurrent.DelayedWorkQueue.take"
#define IN_POOL  " ~ThreadPoolExecutor.runWorker:9 run:80"

/* The release is under the same call of the program's as all else that the pool's workers do. */
UNIT_TEST(a_pool_that_once_released_a_lock_still_waits_for_work)
{
    g_autoptr(Report) report = sample_empty_report();
    struct team *pool = add_team(report, 41, "run", 2);
    struct team *other = add_team(report, 41, "compile", 1);
    struct span *lock = add_span(other, "mutex", "~lock compile:1", 1, 1);

    lock->is_lock = true;
    end_by(lock, pool, "~unlock" IN_POOL);
    add_span(pool, "park", "~await " IN_QUEUE IN_POOL, 10000, 10);
    bottlenecks_conclude(report);
    assert_int_equal(report->workload, WORKLOAD_IDLE);
}

/* Its condition wait lies between the lock and the unlock, and has let go of the lock. */
UNIT_TEST(a_queue_whose_lock_is_contended_is_still_waited_on_for_work)
{
    g_autoptr(Report) report = sample_empty_report();
    struct team *pool = add_team(report, 41, "work", 8);
    struct team *feeder = add_team(report, 41, "main", 1);
    struct span *lock = add_span(pool, "mutex", "~lock work:9", 400, 6000);

    lock->is_lock = true;
    end_by(lock, pool, "~unlock work:13");
    end_by(add_span(pool, "condvar", "~wait work:11", 38000, 9000), feeder, "~signal main:20");
    add_span(pool, SPAN_RUNNING, "handle:6 work:14", 1600, 0);
    add_span(feeder, "sleep", "~nanosleep main:25", 5000, 2000);

    g_autofree char *text = conclude(report);

    assert_int_equal(report->workload, WORKLOAD_LIGHT);
    assert_contains(text, "LIGHT LOAD in bank");
    assert_contains(text, "worked for 2.0 s in all, and waited for 20% of that");
}

UNIT_TEST(a_lock_inside_one_call_is_not_held_after_that_call)
{
    g_autoptr(Report) report = sample_empty_report();
    struct team *pool = add_team(report, 41, "work", 8);
    struct span *lock = add_span(pool, "mutex", "~lock ~log work:9", 5000, 6000);

    lock->is_lock = true;
    end_by(lock, pool, "~unlock ~log work:9");
    add_span(pool, "sleep", "~nanosleep work:12", 30000, 600);
    add_span(pool, SPAN_RUNNING, "~log work:9", 5000, 0);
    bottlenecks_conclude(report);
    assert_int_equal(report->bottlenecks->len, 1);
    assert_string_equal(first_of(report)->type, "mutex");
    assert_string_equal(first_of(report)->cause.type, SPAN_RUNNING);
}

UNIT_TEST(a_wait_that_the_locks_waiters_end_is_not_made_under_it)
{
    g_autoptr(Report) report = sample_empty_report();
    struct team *pool = add_team(report, 41, "work", 2);
    struct team *feeder = add_team(report, 41, "main", 1);
    struct span *lock = add_span(pool, "mutex", "~lock ~take work:8", 5000, 6000);

    lock->is_lock = true;
    end_by(lock, feeder, "~unlock ~put main:20");
    add_span(pool, SPAN_RUNNING, "work:9", 5000, 0);
    add_span(feeder, SPAN_RUNNING, "~put main:20", 2000, 0);

    struct span *full = add_span(feeder, "condvar", "~wait ~put main:20", 3000, 6000);

    full->is_output = true;
    end_by(full, pool, "~signal ~take work:8");
    bottlenecks_conclude(report);
    assert_string_equal(first_of(report)->cause.type, SPAN_RUNNING);
}

UNIT_TEST(a_program_with_a_lead_is_not_called_idle)
{
    g_autoptr(Report) report = sample_empty_report();

    add_span(add_team(report, 41, "main", 1), "condvar", "~wait await_reply:1", 5000, 1);
    bottlenecks_conclude(report);
    assert_int_equal(report->workload, WORKLOAD_IDLE);
    leads_add(report->leads, LEAD_ALL_WAITING, "every thread waits");
    bottlenecks_conclude(report);
    assert_int_equal(report->workload, WORKLOAD_UNKNOWN);
}

UNIT_TEST(a_sample_that_lacks_the_interpreters_frames_is_no_outer_wait)
{
    g_autoptr(Report) report = sample_empty_report();
    struct team *poller = add_team(report, 41, "watch", 1);

    add_span(poller, "sleep", "~nanosleep ~start_thread", 200, 10);
    add_span(poller, "sleep", "~nanosleep watch:app.py ~start_thread", 4800, 240);
    bottlenecks_conclude(report);
    assert_int_equal(report->bottlenecks->len, 0);
}

UNIT_TEST(a_busy_program_gets_one_line_for_its_small_locks)
{
    g_autoptr(Report) report = sample_empty_report();

    add_span(add_team(report, 41, "main", 2), SPAN_RUNNING, "solve:3 main:9", 10000, 0);
    sample_waiter(sample_lock(report->locks, "mutex", "log_lock"), "note:3 main", 10, NS_PER_MS);

    g_autofree char *text = conclude(report);
    g_autofree char *all =
        sample_render(render_text, report, &(struct render_options){.view = VIEW_ALL});

    assert_contains(text, "BUSY in bank");
    assert_contains(text, "under 1% of the working time");
    assert_lacks(text, "log_lock");
    assert_contains(all, "log_lock");
}

UNIT_TEST(locks_that_only_tasks_wait_for_leave_no_verdict)
{
    g_autoptr(Report) report = sample_empty_report();

    add_span(add_team(report, 41, "main", 2), "poll", "~epoll_wait", 10000, 5);
    sample_waiter(sample_lock(report->locks, "mutex", "table"), "put:3 main", 10, NS_PER_S);
    bottlenecks_conclude(report);
    assert_int_equal(report->workload, WORKLOAD_UNKNOWN);
}

UNIT_TEST(a_pipeline_has_one_cause_however_many_stages_wait)
{
    g_autoptr(Report) report = sample_empty_report();
    struct team *source = add_team(report, 41, "produce", 1);
    struct team *filter = add_team(report, 42, "filter", 1);
    struct team *slow = add_team(report, 43, "locate", 1);
    struct team *sink = add_team(report, 44, "count", 1);
    struct span *span = add_span(source, "pipe", "~write produce:1", 4000, 100);

    span->is_output = true;
    end_by(span, filter, NULL);
    add_span(source, SPAN_RUNNING, "produce:2", 1000, 0);
    span = add_span(filter, "pipe", "~write filter:1", 4900, 100);
    span->is_output = true;
    end_by(span, slow, NULL);
    add_span(filter, SPAN_RUNNING, "filter:2", 100, 0);
    add_span(slow, "sleep", "~nanosleep look_up:4 locate:1", 5000, 100);
    end_by(add_span(sink, "pipe", "~read count:1", 5000, 100), slow, NULL);

    g_autofree char *text = conclude(report);

    assert_int_equal(report->bottlenecks->len, 1);
    assert_int_equal(first_of(report)->cause.pid, 43);
    assert_contains(text, "in look_up (bank.c:4)");
    assert_float_equal(first_of(report)->gain_at_most, 5, 0.001);
}

/* Every rank spends longer in `forward` than the slow one does in `load`. */
static struct report *rank_on_host(const char *rank, bool is_slow)
{
    struct report *report = sample_empty_report();
    struct team *team = add_team(report, 41, "main", 1);

    name_set(&report->host, rank);
    name_set(&g_array_index(report->processes, struct report_process, 0).rank, rank);
    add_span(team, SPAN_RUNNING, "forward:5 main:10", 3000, 0);
    if (is_slow)
        add_span(team, "disk", "~read load:2 main:9", 2000, 50);
    else
        add_span(team, SPAN_RUNNING, "~opal_progress ~MPI_Allreduce main:11", 2000, 0);
    return report;
}

UNIT_TEST(ranks_that_spin_wait_for_the_slow_one_on_another_host)
{
    g_autoptr(Report) first = rank_on_host("0", false);
    g_autoptr(Report) slow = rank_on_host("1", true);
    g_autoptr(Report) last = rank_on_host("2", false);
    g_autoptr(Report) merged = report_merge((const struct report *[]){first, slow, last}, 3);
    g_autofree char *text = conclude(merged);

    assert_string_equal(first_of(merged)->type, "spin");
    assert_contains(text, "2 threads spent 40% of their working time waiting for a slow peer");
    assert_contains(text, "rank 1 (pid 41 on 1), which waits for the disk");
    assert_contains(text, "in load (bank.c:2)");
    assert_contains(text, "rank 1 (pid 41 on 1), which holds the others up\n");
    assert_true(strstr(text, "holds the others up") < strstr(text, "rank 0"));
}

/* As in the agent, or under --timeout. */
UNIT_TEST(a_slow_rank_is_named_without_samples_of_running_threads)
{
    g_autoptr(Report) waiter = sample_empty_report();
    g_autoptr(Report) slow = sample_empty_report();
    struct team *team = add_team(waiter, 41, "main", 1);

    name_set(&slow->host, "far");
    name_set(&g_array_index(waiter->processes, struct report_process, 0).rank, "0");
    name_set(&g_array_index(slow->processes, struct report_process, 0).rank, "1");
    add_span(team, "barrier", "~pthread_barrier_wait all_reduce:3 main:11", 4500, 100);
    add_span(team, SPAN_RUNNING, "", 500, 0);
    add_span(add_team(slow, 41, NULL, 1), SPAN_RUNNING, "", 5000, 0);

    g_autoptr(Report) merged = report_merge((const struct report *[]){waiter, slow}, 2);
    g_autofree char *text = conclude(merged);

    assert_contains(text, "Because of:  rank 1 (pid 41 on far), which computes");
}

UNIT_TEST(a_thread_that_spins_for_the_gpu_is_waiting)
{
    g_autoptr(Report) report = sample_empty_report();
    struct team *team = add_team(report, 41, "main", 1);

    add_span(team, SPAN_RUNNING, "~clock_gettime ~cuStreamSynchronize step:4 main:9", 4000, 0);
    add_span(team, SPAN_RUNNING, "prepare:2 main:8", 1000, 0);
    bottlenecks_conclude(report);
    assert_string_equal(first_of(report)->type, "spin");
    assert_float_equal(first_of(report)->share, 0.8, 0.001);
}

UNIT_TEST(a_saved_report_gives_the_same_verdict_and_wall_view)
{
    g_autoptr(Report) report = small_pool();
    g_autofree char *text = conclude(report);
    g_autofree char *json = sample_render(render_json, report, NULL);
    g_autoptr(Report) saved = report_from_text(json, strlen(json), NULL);
    g_autofree char *as_saved = sample_render(render_text, saved, NULL);
    g_autofree char *again = conclude(saved);
    g_autofree char *folded =
        sample_render(render_folded, saved, &(struct render_options){.view = VIEW_WALL});

    assert_contains(json, "\"share\":0.875,\"threads\":16,\"gain_at_most\":8.0");
    assert_string_equal(as_saved, text);
    assert_string_equal(again, text);
    assert_contains(folded, "work;order;pay;nanosleep;[sleep] 10000000\n");
}

UNIT_TEST(trimming_keeps_the_active_teams_and_all_their_time)
{
    g_autoptr(Report) report = small_pool();

    assert_false(teams_trim(report->teams, 2, 100));
    assert_true(teams_trim(report->teams, 1, 8));

    const struct team *kept = report->teams->pdata[0];
    const struct span *summed = (struct span *)kept->spans->data;

    assert_int_equal(report->teams->len, 1);
    assert_string_equal(kept->id.loop, "work");
    assert_int_equal(summed->stack->depth, 0);
    assert_int_equal(summed[0].time_ns + summed[1].time_ns, 80 * NS_PER_S);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pool_that_peers_give_back_to_is_a_wait_inside_work),
        cmocka_unit_test(only_what_is_done_under_the_lock_is_its_cause),
        cmocka_unit_test(locks_that_share_a_place_or_a_name_are_one_wait),
        cmocka_unit_test(a_holder_in_another_process_is_the_cause_until_it_releases),
        cmocka_unit_test(the_outermost_wait_is_for_work_and_one_beneath_it_is_inside),
        cmocka_unit_test(no_gain_is_stated_from_a_rest_that_is_not_known),
        cmocka_unit_test(idle_look_alikes_are_idle),
        cmocka_unit_test(a_pool_that_once_released_a_lock_still_waits_for_work),
        cmocka_unit_test(a_queue_whose_lock_is_contended_is_still_waited_on_for_work),
        cmocka_unit_test(a_lock_inside_one_call_is_not_held_after_that_call),
        cmocka_unit_test(a_wait_that_the_locks_waiters_end_is_not_made_under_it),
        cmocka_unit_test(a_program_with_a_lead_is_not_called_idle),
        cmocka_unit_test(a_sample_that_lacks_the_interpreters_frames_is_no_outer_wait),
        cmocka_unit_test(a_busy_program_gets_one_line_for_its_small_locks),
        cmocka_unit_test(locks_that_only_tasks_wait_for_leave_no_verdict),
        cmocka_unit_test(a_pipeline_has_one_cause_however_many_stages_wait),
        cmocka_unit_test(ranks_that_spin_wait_for_the_slow_one_on_another_host),
        cmocka_unit_test(a_slow_rank_is_named_without_samples_of_running_threads),
        cmocka_unit_test(a_thread_that_spins_for_the_gpu_is_waiting),
        cmocka_unit_test(a_saved_report_gives_the_same_verdict_and_wall_view),
        cmocka_unit_test(trimming_keeps_the_active_teams_and_all_their_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
