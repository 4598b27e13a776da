"""File locks, pipes and waitpid."""
import re
import time
from pathlib import Path

import pytest

from harness import child_of, functions, members, needs_root, scratch, wait_until

pytestmark = needs_root

DEADLOCKS = {
    "open_file_locks": [("child", "fcntl"), ("main", "fcntl")],
    "fcntl_against_waitpid": [("child", "fcntl"), ("main", "waitpid")],
    "flock_twice": [("main", "flock")],
    "full_pipe": [("child", "pipe"), ("main", "waitpid")],
    "unclosed_pipe": [("child", "pipe"), ("main", "waitpid")],
    "mixed": [("child", "pipe"), ("drainer", "mutex"), ("main", "waitpid")],
}

# The system call in which each one's main thread comes to rest.
READ, WAIT4, FLOCK = "0", "61", "73"
LOOK_ALIKES = {"flock_with_alarm": FLOCK, "flock_shared_with_child": FLOCK,
               "pipe_with_slow_reader": WAIT4, "self_pipe": READ}


@pytest.mark.parametrize("scenario", DEADLOCKS)
def test_deadlock(lab, build, scenario):
    target = lab.start(build("processes.c"), scenario, **scratch(lab))
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds, "--stall", "1h")
    assert (outcome.status, outcome.kinds) == (3, ["deadlock"])
    assert members(outcome) == DEADLOCKS[scenario]


def test_a_pipe_leads_to_a_process_outside_the_target(lab, build):
    target = lab.start(build("processes.c"), "full_pipe")
    outcome = lab.watch("--exit-on-deadlock", "-p", child_of(target)).finish()
    assert members(outcome) == DEADLOCKS["full_pipe"]
    assert outcome.thread("main")["pid"] == target.pid
    assert "full_pipe" in functions(outcome.thread("main")["stack"])


@pytest.mark.parametrize("scenario", LOOK_ALIKES)
def test_a_cycle_that_can_be_broken_is_no_deadlock(lab, build, scenario):
    tracer = lab.watch("--stall", "1h", "--", build("processes.c"), scenario, **scratch(lab))
    pid = int(re.search(r"watching .*?pid (\d+)", tracer.stderr)[1])
    wait_until(lambda: Path(f"/proc/{pid}/syscall").read_text().split()[0] == LOOK_ALIKES[scenario],
               "the cycle is closed")
    time.sleep(1.2)  # several times what lockbpf needs to call a deadlock
    assert tracer.stop().kinds == []


def test_time_on_a_file_lock_joins_the_profile(lab, build):
    tracer = lab.watch("--stall", "500ms", "--", build("processes.c"), "flock_on_demand",
                       **scratch(lab))
    tracer.wait_for("STALL").tell()
    outcome = tracer.finish()
    lock = outcome.lock(str(lab.folder / "index"))
    assert (lock["type"], lock["waits"]) == ("flock", 1)
    assert outcome.finding["duration_ns"] <= lock["wait_ns"] <= outcome.report["duration_ns"]
    assert "flock" in functions(lock["waiters"][0]["stack"])
    assert "await_go" in functions(lock["holders"][0]["stack"])
