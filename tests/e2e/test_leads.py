"""The leads that need the living process."""
import os

import pytest

from harness import functions, needs_root

pytestmark = needs_root

# What the first lead says, and the names of the threads that it points at.
LEADS = {
    "spin_lock": ("spins in push_packet", ["worker"]),
    "spin_on_flag": ("spins in poll_flag", ["worker"]),
    "spin_and_yield": ("spins in yield_until_ready", ["worker"]),
    "lost_wake_up": ("a wake-up may have been lost", ["main"]),
    "forked_child": ("a child of fork()", ["child"]),
    "stopped_child": ("is stopped", ["child"]),
    "killed_child": ("is a zombie: it was killed by SIGKILL", ["child", "main"]),
    "unowned_lock": ("Its holder cannot be named", ["worker"]),
    "unowned_locks": ("as they would in a deadlock", ["other", "worker"]),
}


def group_of(outcome, name):
    return next(group for group in outcome.report["snapshot"]
                if name in (thread["name"] for thread in group["threads"]))


def look_until_main_is_long_asleep(lab, target):
    return lab.look_until(target.pid, lambda seen: group_of(seen, "main")["blocked_ns"] > 1.2e9)


@pytest.mark.parametrize("scenario", LEADS)
def test_lead(lab, build, scenario):
    target = lab.start(build("stuck.c"), scenario).wait_for("STANDING")
    outcome = lab.look_until(target.pid, lambda seen: seen.report["leads"], "--stall", "1h")
    names = {thread["tid"]: thread["name"]
             for group in outcome.report["snapshot"] for thread in group["threads"]}
    lead = outcome.report["leads"][0]
    text, threads = LEADS[scenario]
    assert (outcome.status, outcome.kinds) == (0, [])
    assert text in lead["text"] and text in outcome.stdout.replace("\n", " ")
    assert sorted(names[tid] for tid in lead["tids"]) == threads


def test_a_thread_that_computes_is_running_and_no_lead(lab, build):
    outcome = look_until_main_is_long_asleep(
        lab, lab.start(build("stuck.c"), "compute").wait_for("STANDING"))
    worker = group_of(outcome, "worker")
    assert (outcome.report["leads"], worker["state"]) == ([], "running")
    assert "count_up" in functions(worker["stack"])


def test_a_child_that_ended_well_is_shown_and_no_lead(lab, build):
    outcome = look_until_main_is_long_asleep(
        lab, lab.start(build("stuck.c"), "finished_child").wait_for("STANDING"))
    assert (outcome.report["leads"], group_of(outcome, "child")["state"]) == ([], "zombie")


@pytest.mark.parametrize("variables, rank", [
    ({"RANK": "41"}, "41"), ({"SLURM_PROCID": "7", "PMI_RANK": "3"}, "3"),
    ({"RANK": "hunter2"}, None)])
def test_only_a_rank_is_kept_of_the_environment(lab, build, variables, rank):
    target = lab.start(build("stuck.c"), "unowned_lock",
                       env={**os.environ, "TOKEN": "hunter2", **variables}).wait_for("STANDING")
    outcome = lab.run("--once", "-p", target.pid)
    [process] = outcome.report["processes"]
    assert str(process.get("rank")) == str(rank) and "hunter2" not in str(outcome.report)
