"""What the scheduler shows beyond futex waits, and the waits that are hard to count."""
import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from footprint import BPFTOOL, bpf_objects, descriptor_details
from harness import ROOT, child_of, functions, needs_root, scratch, wait_until
from sources import needs_scheduler, on_both_sources, source  # noqa: F401 (a fixture)

pytestmark = needs_root


def run(lab, build, scenario, *options, folder=None):
    outcome = lab.run(*options, "--", build("blocked.c"), scenario, cwd=folder or lab.folder)
    assert outcome.status == 0, outcome.stderr
    return outcome


def time_under(function, rows, role="waiters"):
    return sum(blame["wait_ns"] for row in rows for blame in row[role]
               if function in functions(blame["stack"]))


def rows_of(outcome, *kinds):
    return [row for row in outcome.report["blocked"] if row["type"] in kinds]


def programs_of(pid):
    """The name and type of each BPF program that the process has loaded."""
    listings = (subprocess.run([BPFTOOL, "-j", "prog", "show", "id", number], check=True,
                               stdout=subprocess.PIPE).stdout
                for kind, number in bpf_objects(pid) if kind == "prog")
    return {program["name"]: program["type"] for program in map(json.loads, listings)}


def test_only_the_futex_source_can_slow_system_calls(lab, build, source):  # noqa: F811
    target = lab.start(build("blocked.c"), "await_input").wait_for("READY")
    tracer = lab.watch("--deep", "-p", target.pid)
    programs = programs_of(tracer.pid)
    on_syscalls = {name for name, kind in programs.items()
                   if kind == "tracepoint" or name.startswith(("late_after_sys", "signal_wait"))}
    links = descriptor_details(tracer.pid)
    assert "waking" in programs and "sched_waking" in links
    assert bool(on_syscalls) == (source == "futex")
    assert source == "futex" or "sys_e" not in links
    assert tracer.stop().report["source"] == source


@needs_scheduler
def test_a_handler_that_unlocks_is_told_from_one_that_does_not(lab, build):
    healthy, stuck = (lab.start(build("cycles.c"), scenario, **scratch(lab)).wait_for("STANDING")
                      for scenario in ("handler_unlocks", "ticking_relock"))
    outcome = lab.look_until(f"{healthy.pid},{stuck.pid}", lambda seen: seen.kinds, "--stall", "1h",
                             "--source", "sched")
    assert (outcome.kinds, outcome.finding["pid"]) == (["deadlock"], stuck.pid)


@needs_scheduler
@pytest.mark.parametrize("options", [[], ["--deep"]], ids=["plain", "deep"])
def test_a_rwlock_that_a_handler_releases_is_no_finding(lab, build, options):
    outcome = run(lab, build, "handler_stops_reading", "--stall", "1s", *options)
    assert outcome.kinds == [] and outcome.lock("table_lock")["wait_ns"] > 1e9


@needs_scheduler
def test_a_rwlock_that_a_handler_leaves_alone_is_a_deadlock(lab, build):
    outcome = lab.run("--deep", "--exit-on-deadlock", "--stall", "1h", "--", build("blocked.c"),
                      "handler_goes_on_reading")
    assert outcome.kinds == ["deadlock"]


@needs_scheduler
def test_an_interrupt_in_another_threads_wake_releases_nothing(lab, build):
    report = lab.run("-d", "1", "--", build("blocked.c"), "ticking_beside_wakes").report
    released_by = [event["released_by"] for event in report["events"]]
    assert len(released_by) >= 5 and not any(released_by)


@needs_scheduler
def test_each_kind_of_sleep_agrees_with_the_programs_own_clock(lab, build):
    outcome = run(lab, build, "kinds")
    own_ns = {name: int(ns) for name, ns in map(str.split, outcome.stdout.splitlines()[:5])}
    for function, kind in [("poll_nothing", "poll"), ("take_nap", "sleep"), ("read_pipe", "pipe"),
                           ("read_socket", "network"), ("reap_child", "child")]:
        asleep_ns = time_under(function, rows_of(outcome, kind))
        preempted_ns = sum(row["wait_ns"] for row in rows_of(outcome, "cpu"))
        assert 0.9 * own_ns[function] - preempted_ns <= asleep_ns <= 1.01 * own_ns[function], kind
        assert asleep_ns >= 90e6
    assert outcome.report["locks"] == []
    assert {row["command"] for row in outcome.report["blocked"]} == {"blocked"}


@needs_scheduler
def test_disk(lab, build):
    # The folder for temporary files may be in memory.
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        rows = rows_of(run(lab, build, "flush_log", folder=folder), "disk")
    assert time_under("flush_log", [row for row in rows if row["name"] == "fsync"]) > 0


@needs_scheduler
@pytest.mark.parametrize("ends", [True, False], ids=["ends", "goes_on"])
def test_a_sleep_from_before_counts_for_its_part_of_the_window(lab, build, ends):
    target = lab.start(build("blocked.c"), "await_input").wait_for("READY")
    tracer = lab.watch("-p", target.pid, *([] if ends else ["-d", "0.3"]))
    if ends:
        target.tell()
    outcome = tracer.finish()
    [row] = rows_of(outcome, "pipe")
    assert (row["name"], row["waits"], row["waiting"]) == ("read", 1, 0 if ends else 1)
    assert 0 < time_under("await_input", [row]) == row["wait_ns"] <= outcome.report["duration_ns"]


@needs_scheduler
def test_a_parent_in_vfork_waits_for_its_child_and_is_not_frozen(lab, build):
    target = lab.start(build("blocked.c"), "in_vfork").wait_for("READY")
    outcome = lab.run("-d", "0.3", "--threads", "-p", target.pid)
    assert [row["name"] for row in rows_of(outcome, "child", "stopped")] == ["vfork"]
    assert "in vfork" in outcome.stdout and "frozen" not in outcome.stdout


def test_nor_is_a_parent_that_has_yet_to_run_after_vfork(lab, build):
    target = lab.start(build("blocked.c"), "after_vfork").wait_for("READY")
    for _ in range(5):
        outcome = lab.run("-d", "0.1", "--threads", "-p", target.pid)
        assert "frozen" not in [group["state"] for group in outcome.report["snapshot"]]


@needs_scheduler
@pytest.mark.parametrize("scenario, name, kind, function", [
    ("one_file", "file journal", "inode-lock", "write_block"),
    ("one_address_space", "address space", "mmap-lock", "map_buffers")])
def test_a_kernel_lock_is_ranked_with_the_stacks_that_met_it(lab, build, scenario, name, kind,
                                                             function):
    lock = run(lab, build, scenario).lock(name)
    assert lock["type"] == kind
    for role in "waiters", "holders":
        assert time_under(function, [lock], role) > 0.5 * lock["wait_ns"]


@needs_scheduler
def test_a_lack_of_processors(lab, build):
    outcome = run(lab, build, "one_processor", "--view", "all")
    rows = rows_of(outcome, "cpu")
    assert time_under("compute", rows) > 2e9
    assert all(row["run_queue_ns"] == row["wait_ns"] for row in rows)
    assert outcome.stdout.strip().splitlines()[1].startswith("LACK OF CPU: threads waited")


@pytest.fixture
def limited_cgroup():
    """One that may use a twentieth of a processor."""
    version_1 = Path("/sys/fs/cgroup/cpu")
    path = (version_1 if version_1.exists() else version_1.parent) / f"lockbpf-test-{os.getpid()}"
    path.mkdir()
    try:
        (path / ("cpu.cfs_quota_us" if version_1.exists() else "cpu.max")).write_text("5000")
        yield path
    finally:
        path.rmdir()


@needs_scheduler
def test_a_throttled_cgroup(limited_cgroup, lab, build):
    outcome = lab.run("--", "sh", "-c", 'echo $$ >"$1/cgroup.procs" && exec "$0" one_thread',
                      build("blocked.c"), limited_cgroup)
    assert time_under("compute", rows_of(outcome, "throttled")) > 1e8
    assert outcome.stdout.strip().splitlines()[1].startswith("THROTTLED: ")


def test_view_all_shows_a_sleep_or_says_why_not(lab, build, source):  # noqa: F811
    folded = lab.folder / "folded"
    outcome = run(lab, build, "kinds", "--view", "all", "--folded", folded)
    for seen, text in [("read: read_socket", outcome.stdout), ("[network]", folded.read_text())]:
        assert (seen in text) == (source == "sched"), text
    assert ("The futex source sees only" in outcome.stdout) == (source == "futex")


@on_both_sources
def test_a_thread_that_loses_again_has_one_whole_wait(lab, build):
    lock = run(lab, build, "starved").lock("busy_lock")
    assert lock["waits"] == 20 and lock["wait_ns"] >= 20 * 10e6
    assert 0 < lock["run_queue_ns"] <= lock["wait_ns"] - 20 * 10e6
    assert [bucket["waits"] for bucket in lock["whole_histogram"]] == [1]
    assert lock["max_wait_ns"] < lock["max_whole_wait_ns"] == lock["wait_ns"]


@on_both_sources
def test_waits_that_were_won_stay_apart(lab, build):
    lock = lab.run("--", build("stacks.c"), "counted").lock("store_lock")
    assert lock["whole_histogram"] == lock["histogram"]
    assert lock["max_whole_wait_ns"] == lock["max_wait_ns"]


@on_both_sources
@pytest.mark.parametrize("was_waiting", [False, True], ids=["command", "pid"])
def test_a_shared_mutex_is_one_lock_and_its_holder_is_blamed(lab, build, was_waiting):
    command = [build("blocked.c"), "shared"]
    target = (lab.start(*command) if was_waiting else lab.watch("--", *command)).wait_for("READY")
    tracer = lab.watch("-p", target.pid) if was_waiting else target
    target.tell()
    [lock] = tracer.finish().report["locks"]
    assert (lock["type"], lock["waits"]) == ("mutex", 3)
    assert time_under("count_request", [lock]) == lock["wait_ns"] >= 3 * 5e8
    assert time_under("checkpoint", [lock], "holders") >= 0.99 * 3 * 5e8


@on_both_sources
def test_a_holder_outside_the_target_is_named(lab, build):
    target = lab.start(build("blocked.c"), "shared").wait_for("READY")
    tracer = lab.watch("-p", child_of(target))
    target.tell()
    [lock] = tracer.finish().report["locks"]
    assert functions(lock["holders"][0]["stack"]) == ["[blocked, outside the target]"]


def test_a_shared_mutex_does_not_stay_with_a_process_that_has_ended(lab, build):
    tracer = lab.watch("--", "sh", "-c", '"$0" shared; sleep 1000', build("blocked.c"))

    def homes():
        for kind, number in bpf_objects(tracer.pid):
            ask = [BPFTOOL, "-j", kind]
            if kind == "map" and b"homes_by_place" in subprocess.check_output(
                    [*ask, "show", "id", number]):
                return len(json.loads(subprocess.check_output([*ask, "dump", "id", number])))

    tracer.wait_for("READY")
    assert homes() == 1
    tracer.tell()
    wait_until(lambda: homes() == 0, "the next waiter would be the mutex's home")
