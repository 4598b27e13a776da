"""Locks that store no owner: what is inferred when attached late, and what --deep observes."""
import pytest

from harness import WITHOUT_DEBUG_SYMBOLS, functions, members, needs_root, scratch

pytestmark = needs_root

# The members of each deadlock, with the type of what each waits for.
DEADLOCKS = {
    "readers": [("main", "rwlock"), ("reader", "mutex"), ("reader", "mutex")],
    "shared_mutex": [("main", "rwlock"), ("reader", "mutex")],
    "upgrade": [("main", "rwlock")],
    "behind_a_writer": [("main", "rwlock"), ("reader", "mutex"), ("writer", "rwlock")],
    "once_against_mutex": [("main", "once"), ("starter", "mutex")],
    "once_by_pointer": [("main", "once")],
    "guard_against_mutex": [("main", "static-guard"), ("starter", "mutex")],
    "time_zone_in_handler": [("stamper", "libc-lock")],
}
LOOK_ALIKES = {"hidden_reader": "reader", "former_reader": "reader", "nested_once": "starter"}


# Unoptimised, std::shared_mutex has a path that takes no lock, which spoils the evidence.
@pytest.mark.parametrize("scenario, flag", [
    (scenario, flag) for scenario in DEADLOCKS for flag in ("-O2", "-O0", "-s")
    if (scenario, flag) != ("shared_mutex", "-O0")])
def test_inferred_when_late(lab, build, scenario, flag):
    lab.prefix = WITHOUT_DEBUG_SYMBOLS if flag != "-O2" else []
    target = lab.start(build("ownerless.cpp", flag), scenario, **scratch(lab))
    outcome = lab.look_until(
        target.pid, lambda seen: seen.kinds and members(seen) == DEADLOCKS[scenario],
        "--stall", "1h")
    assert (outcome.status, outcome.finding["evidence"]) == (3, "inferred")


@pytest.mark.parametrize("scenario", sorted(set(DEADLOCKS) - {"time_zone_in_handler"}))
def test_observed_under_deep(lab, build, scenario):
    outcome = lab.run("--deep", "--exit-on-deadlock", "--", build("ownerless.cpp", "-O2"), scenario)
    assert (outcome.kinds, outcome.finding["evidence"]) == (["deadlock"], "observed")
    assert members(outcome) == DEADLOCKS[scenario]
    taken = [held for thread in outcome.finding["threads"] for held in thread["holds"]]
    assert taken and all(held["acquired_at"] for held in taken)


@pytest.mark.parametrize("scenario", LOOK_ALIKES)
def test_a_look_alike_is_only_a_stall(lab, build, scenario):
    target = lab.start(build("ownerless.cpp", "-O2"), scenario)
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds, "--stall", "700ms")
    assert (outcome.status, set(outcome.kinds)) == (0, {"stall"})


@pytest.mark.parametrize("scenario", LOOK_ALIKES)
def test_deep_names_the_real_holder_of_a_look_alike(lab, build, scenario):
    tracer = lab.watch("--deep", "--stall", "700ms", "--", build("ownerless.cpp", "-O2"), scenario)
    outcome = tracer.wait_for(f"({LOOK_ALIKES[scenario]})").stop()
    holder = outcome.thread(LOOK_ALIKES[scenario])
    assert (outcome.status, outcome.kinds) == (130, ["stall"])
    assert outcome.thread("main")["waits_for"]["held_by"] == [holder["tid"]]


@pytest.mark.parametrize("scenario, name", [("writer_exited", "table_lock"),
                                            ("stream_left_locked", "stderr")])
def test_a_thread_that_exited_abandons_its_lock(lab, build, scenario, name):
    lab.prefix = WITHOUT_DEBUG_SYMBOLS
    target = lab.start(build("ownerless.cpp", "-O2"), scenario)
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds, "--stall", "1h")
    assert outcome.kinds == ["abandoned"]
    assert outcome.thread("main")["waits_for"]["name"] == name


def test_a_barrier_stalls_and_is_no_contention(lab, build):
    outcome = lab.watch("--stall", "300ms", "--", build("ownerless.cpp", "-O2"),
                        "barrier_short_of_one").wait_for("STALL").stop()
    assert members(outcome) == [("main", "barrier"), ("runner", "barrier")]
    assert outcome.lock("finish_line", among="idle")["waits"] == 2


def test_one_thread_never_deadlocks_on_a_semaphore(lab, build):
    outcome = lab.run("--deep", "--stall", "100ms", "-d", "1.5", "--",
                      build("ownerless.cpp", "-O2"), "semaphore_taken_twice")
    assert (outcome.status, outcome.kinds) == (0, [])
    assert outcome.lock("tickets", among="idle")["wait_ns"] > 5e8, "it waited long enough to judge"


def test_rust_locks_are_named_and_have_no_guessed_owner(lab, build):
    tracer = lab.watch("--stall", "300ms", "--", build("std_locks.rs"))
    outcome = tracer.wait_for("(teller)").wait_for("(router)").stop()
    teller, router = outcome.thread("teller"), outcome.thread("router")
    assert outcome.kinds == ["stall", "stall"]
    assert (teller["waits_for"]["type"], teller["waits_for"]["held_by"]) == ("rust-mutex", [])
    assert teller["waits_for"]["name"].startswith("std_locks::ACCOUNTS")
    assert router["waits_for"]["type"] == "rust-rwlock"
    assert "std_locks::deposit" in functions(teller["stack"])
    assert {"condvar", "park"} <= {wait["type"] for wait in outcome.report["idle"]}


def leads(outcome):
    return [lead["kind"] for lead in outcome.report["leads"]]


def test_a_wait_that_cannot_be_judged_is_not_called_healthy(lab, build):
    target = lab.start(build("hangs/ownerless_futex_ab_ba.c"))
    outcome = lab.look_until(target.pid, lambda seen: "possible-cycle" in leads(seen),
                             "--stall", "1h")
    assert outcome.kinds == []
    assert "whose holder is unknown" in outcome.stdout
    assert "does not rule out a hang" in outcome.stdout


def test_a_process_that_only_sleeps_earns_a_lead(lab, build):
    target = lab.start(build("hangs/healthy_sem_worker.c"))
    outcome = lab.look_until(target.pid, leads)
    assert (outcome.kinds, leads(outcome)) == ([], ["all-waiting"])
