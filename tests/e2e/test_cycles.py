"""A cycle is a deadlock exactly if nothing that can be read will end it."""
import pytest

from harness import child_of, members, needs_root, scratch, wait_until

pytestmark = needs_root

PIPE = [("child", "pipe"), ("main", "waitpid")]
AB_BA = [("compacter", "mutex"), ("main", "mutex")]
DEADLOCKS = {
    "handler_without_alarm": PIPE,
    "cancelled_alarm": PIPE,
    "ignored_alarm": PIPE,
    "unarmed_posix_timer": PIPE,
    "processor_time_timer": PIPE,
    "ticking_pipe": PIPE,
    "ticking_ab_ba": AB_BA,
    "signalled_ab_ba": AB_BA,
    "ab_ba_under_alarm": AB_BA,
    "ticking_relock": [("main", "mutex")],
    "vfork_under_lock": [("main", "mutex"), ("main", "vfork")],
}
SIGNALLED = ["ticking_pipe", "ticking_ab_ba", "signalled_ab_ba", "ticking_relock"]
HEALTHY = ["alarm_without_handler", "alarm_with_restart", "armed_posix_timer",
           "first_tick_to_come", "handler_unlocks", "shared_mutex_under_alarm", "vfork_mutex",
           "vfork_stream", "pipe_in_flight", "reopened_pipe_in_flight", "flock_in_flight",
           "other_reader", "callee_released"]


def start(lab, build, scenario, *flags):
    return lab.start(build("cycles.c", *flags), scenario, **scratch(lab)).wait_for("STANDING")


def freeze(group, pid):
    (group.path / "cgroup.procs").write_text(str(pid))
    (group.path / "cgroup.freeze").write_text("1")
    wait_until(lambda: "frozen 1" in (group.path / "cgroup.events").read_text(), "it is frozen")


@pytest.mark.parametrize("scenario", DEADLOCKS)
def test_deadlock(lab, build, scenario):
    target = start(lab, build, scenario)
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds, "--stall", "1h")
    assert (outcome.kinds, members(outcome)) == (["deadlock"], DEADLOCKS[scenario])


@pytest.mark.parametrize("scenario", SIGNALLED)
def test_a_signalled_deadlock_is_found_while_watching(lab, build, scenario):
    outcome = lab.run("--exit-on-deadlock", "--stall", "1h", "--", build("cycles.c"), scenario)
    assert (outcome.kinds, members(outcome)) == (["deadlock"], DEADLOCKS[scenario])


@pytest.mark.parametrize("flags", [(), ("-O0",)], ids=["O2", "O0"])
def test_a_reader_is_told_by_the_lock_that_its_code_took(lab, build, flags):
    real, other = (start(lab, build, name, *flags) for name in ("real_reader", "other_reader"))
    outcome = lab.look_until(real.pid, lambda seen: seen.kinds, "--stall", "1h")
    assert members(outcome) == [("main", "mutex"), ("writer", "rwlock")]
    outcome = lab.look_until(other.pid, lambda seen: seen.kinds, "--stall", "700ms")
    assert outcome.kinds == ["stall"]


def test_no_healthy_cycle_is_called_a_deadlock(lab, build):
    targets = {start(lab, build, scenario).pid: scenario for scenario in HEALTHY}
    pids = ",".join(map(str, targets))
    for how in (["-d", "1.5"], ["--once"]):
        outcome = lab.run("--stall", "1h", *how, "-p", pids)
        assert (outcome.status, outcome.kinds) == (0, []), f"{targets}\n{outcome.stdout}"
    assert outcome.has_note("in a message that a socket has yet to deliver")


def test_a_semaphore_that_a_live_thread_may_post_closes_no_cycle(lab, build):
    outcome = lab.run("--deep", "-d", "1.5", "--", build("cycles.c"), "posted_semaphore")
    assert "STANDING" in outcome.stdout and (outcome.status, outcome.kinds) == (0, [])


def test_a_stopped_holder_gets_a_hint_that_says_so(lab, build):
    target = start(lab, build, "flock_held_by_child")
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds, "--stall", "300ms")
    assert "the holder is stopped" in outcome.finding["hint"]


def test_an_unknown_holder_is_no_evidence(lab, build):
    target = start(lab, build, "other_reader")
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds, "--stall", "300ms")
    assert outcome.finding["evidence"] == "none"
    assert "No holder found: " in outcome.stdout and "proven" not in outcome.stdout


def test_a_deadlock_is_found_in_a_frozen_cgroup(lab, build, cgroup):
    target = start(lab, build, "ab_ba")
    lab.look_until(target.pid, lambda seen: seen.kinds)
    freeze(cgroup, target.pid)
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds)
    assert (outcome.kinds, members(outcome)) == (["deadlock"], AB_BA)
    assert outcome.has_note("is frozen") and "frozen" in outcome.thread("main")["doing"]


def test_a_deadlock_stays_found_when_it_is_frozen(lab, build, cgroup):
    target = start(lab, build, "ab_ba")
    tracer = lab.watch("-p", target.pid).wait_for("DEADLOCK")
    freeze(cgroup, target.pid)
    lab.run("-d", "0.6", "-p", target.pid)  # long enough for the first to have lost it
    outcome = tracer.stop()
    assert (outcome.finding["active"], outcome.finding["occurrences"]) == (True, 1)


def test_a_frozen_reader_whose_data_has_come_is_in_no_cycle(lab, build, cgroup):
    target = lab.start(build("cycles.c"), "data_for_frozen_reader")
    freeze(cgroup, child_of(target))
    target.tell()
    outcome = lab.run("-d", "1.2", "-p", target.wait_for("STANDING").pid)
    assert (outcome.status, outcome.kinds) == (0, [])
