#include "unit.h"

#include "collectors/safepoint_target.h"
#include "records/safepoints.h"
#include "report/report.h"
#include "runtimes/runtimes.h"

#define COORDINATOR  42
#define REQUESTED_MS 1000

/* A made-up process with one late thread. No safepoint is slow enough for its stack to be read. */
struct scene {
    struct settings settings;
    struct run run;
    struct process process;
    struct thread coordinator;
    struct safepoint safepoint;
    struct safepoint_target *target;
};

static void set_up(struct scene *scene)
{
    static const struct safepoint_runtime runtime = {.name = "stand-in"};

    *scene = (struct scene){
        .settings.safepoint_ns = INT64_MAX,
        .run.settings = &scene->settings,
        .run.tracker = tracker_create(&(struct tracker_settings){.stall_ns = INT64_MAX}),
        .run.profile = profile_create(),
        .run.look.processes.processes = g_hash_table_new(NULL, NULL),
        .process.probed_since_ns[ACCOUNT_SAFEPOINTS] = 1,
        .coordinator = {.actor.tid = COORDINATOR, .process = &scene->process},
        .safepoint = {&runtime, .serial = 7, .since_ns = REQUESTED_MS * NS_PER_MS,
                      .coordinator = &scene->coordinator, .late = g_ptr_array_new()},
        .target = g_new0(struct safepoint_target, 1),
    };
    scene->target->requests = g_hash_table_new(NULL, NULL);
    g_ptr_array_add(scene->safepoint.late, NULL);
}

static void send_record(struct scene *scene, uint32_t edge, uint64_t at_ms)
{
    struct safepoint_record record = {
        .header = {RECORD_SAFEPOINT, .tid = COORDINATOR},
        .edge = edge,
        .requested_ns = REQUESTED_MS * NS_PER_MS,
        .now_ns = at_ms * NS_PER_MS,
    };

    while (!runtimes_safepoints_at(record.runtime))
        record.runtime++;
    safepoint_target_take_record(&scene->run, scene->target, &record.header);
}

enum sight {
    SEEN,
    MISSED,
    UNREADABLE
};

static void look(struct scene *scene, enum sight sight, uint64_t at_ms)
{
    scene->run.look.now_ns = at_ms * NS_PER_MS;
    if (sight == SEEN)
        safepoint_target_follow(&scene->run, scene->target, &scene->process, &scene->safepoint);
    safepoint_target_end_if_over(&scene->run, scene->target, sight == UNREADABLE);
}

static void finish_with(struct scene *scene, uint64_t waits, uint64_t total_ms)
{
    g_autoptr(Report) report = report_create();

    report->duration_ns = 10 * NS_PER_S;
    profile_report(scene->run.profile, 0, false, report);
    assert_int_equal(report->locks->len, 1);

    const struct report_lock *lock = report->locks->pdata[0];

    assert_int_equal(lock->waits, waits);
    assert_int_equal(lock->wait_ns, total_ms * NS_PER_MS);
    safepoint_target_destroy(scene->target);
    g_ptr_array_unref(scene->safepoint.late);
    g_hash_table_unref(scene->run.look.processes.processes);
    profile_destroy(scene->run.profile);
    tracker_destroy(scene->run.tracker);
}

UNIT_TEST(a_look_between_the_last_arrival_and_the_record_makes_no_second_safepoint)
{
    struct scene scene;

    set_up(&scene);
    send_record(&scene, SAFEPOINT_REQUESTED, REQUESTED_MS);
    look(&scene, SEEN, 4000);
    look(&scene, MISSED, 4400);
    send_record(&scene, SAFEPOINT_REACHED, 4410);
    finish_with(&scene, 1, 3410);
}

UNIT_TEST(a_safepoint_whose_record_is_lost_ends_where_it_was_last_seen)
{
    struct scene scene;

    set_up(&scene);
    send_record(&scene, SAFEPOINT_REQUESTED, REQUESTED_MS);
    look(&scene, SEEN, 4000);
    look(&scene, MISSED, 4400);
    look(&scene, MISSED, 4800);
    finish_with(&scene, 1, 3000);
}

UNIT_TEST(without_probes_no_record_is_awaited)
{
    struct scene scene;

    set_up(&scene);
    look(&scene, SEEN, 4000);
    look(&scene, MISSED, 4400);
    finish_with(&scene, 1, 3000);
}

UNIT_TEST(a_safepoint_that_was_lost_from_sight_has_its_time_counted_once)
{
    struct scene scene;

    set_up(&scene);
    send_record(&scene, SAFEPOINT_REQUESTED, REQUESTED_MS);
    look(&scene, SEEN, 4000);
    look(&scene, UNREADABLE, 4400);
    look(&scene, SEEN, 4800);
    send_record(&scene, SAFEPOINT_REACHED, 5000);
    finish_with(&scene, 2, 4000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_look_between_the_last_arrival_and_the_record_makes_no_second_safepoint),
        cmocka_unit_test(a_safepoint_whose_record_is_lost_ends_where_it_was_last_seen),
        cmocka_unit_test(without_probes_no_record_is_awaited),
        cmocka_unit_test(a_safepoint_that_was_lost_from_sight_has_its_time_counted_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
