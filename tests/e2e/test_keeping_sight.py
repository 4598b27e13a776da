"""A deadlock is found, and stays found, when the target moves or changes, or a look fails."""
import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from environments import DEBIAN_PYTHON
from fleet import Agent, check_bank_deadlock
from harness import DEADLINE, LOCKBPF, child_of, functions, needs_root, wait_until

pytestmark = needs_root


def move(process, cgroup):
    (cgroup.path / "cgroup.procs").write_text(str(process.pid))


def test_a_cgroup_that_is_made_again_is_still_watched(lab, cgroup, bank):
    service = cgroup / "bank.service"
    tracer = lab.watch("--cgroup", service, "--exit-on-deadlock")
    service.remove()
    lab.start(*(cgroup / "bank.service").enter, bank)
    outcome = tracer.finish()
    check_bank_deadlock(outcome.finding)
    assert outcome.has_note("was made again")


def test_the_agent_follows_a_service_through_its_restarts(lab, cgroup, bank):
    agent = Agent(lab, "--cgroup", cgroup / "bank.service")
    for _ in range(2):
        service = cgroup / "bank.service"
        lab.start(*service.enter, bank)
        agent.wait_for_deadlocks(1)
        service.remove()
        agent.wait_for_deadlocks(0)
    assert f"The cgroup {service} was removed." in agent.json("/report")["notes"]


def test_a_deadlock_that_leaves_the_cgroup_is_found_again_on_its_return(lab, cgroup, bank):
    inside, outside = cgroup / "inside", cgroup / "outside"
    agent = Agent(lab, "--cgroup", inside)
    targets = [lab.start(*inside.enter, bank) for _ in range(6)]
    agent.wait_for_deadlocks(len(targets))
    for target in targets:
        move(target, outside)
    agent.wait_for_deadlocks(0)
    # An absent process is first taken for ended, and later forgotten. Some return at each stage.
    for target in targets:
        move(target, inside)
        time.sleep(0.4)
    agent.wait_for_deadlocks(len(targets))
    for finding in agent.json("/findings")["active"]:
        check_bank_deadlock(finding)


def test_a_lock_that_was_released_outside_the_cgroup_is_not_held_on_return(lab, cgroup, build):
    inside, outside = cgroup / "inside", cgroup / "outside"
    target = lab.start(*inside.enter, build("roaming_reader.c")).wait_for("LOADED")
    agent = Agent(lab, "--cgroup", inside, "--deep", "--stall", "500ms")
    target.tell()
    target.wait_for("READING")
    move(target, outside)
    agent.get("/report?seconds=1")  # a report takes a look, which finds it gone
    target.tell()
    target.wait_for("PASSED")
    move(target, inside)
    agent.get("/report?seconds=1")
    target.tell()
    assert wait_until(lambda: agent.log, "the wait is logged")[0]["kind"] == "stall"


@contextmanager
def held_after_its_search(lab, *arguments):
    """A full pipe holds lockbpf in its first message, which comes before its first look."""
    pipe = lab.folder / "messages"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as messages:
        size = messages.write(bytes(1 << 20))
        lab.prefix = ["sh", "-c", 'exec "$@" 2>"$0"', pipe]
        tracer = lab.start_lockbpf(*arguments)
        wait_until(lambda: sleeps_in(tracer.pid, "pipe_write"), "lockbpf is held")
        yield tracer
        messages.read(size)
        tracer.process.wait(DEADLINE)


def sleeps_in(pid, kernel_function):
    return kernel_function in Path(f"/proc/{pid}/wchan").read_text()


CHANGING = """
import os, sys
print("LOADED", flush=True)
change = input()
for _ in range(2 if change == "fork" else 0):
    os.fork() and os.wait()
print("CHILD", os.getpid(), flush=True)
if change != "dlopen":
    os.execl(sys.argv[1], "mutexes", "on_demand")
import ctypes
ctypes.CDLL(None).getchar()
"""


@pytest.mark.parametrize("source", ["auto", "procfs"])
@pytest.mark.parametrize("change, commands, function", [
    ("fork", ["main", "python3", "python3"], "on_demand"), ("exec", ["main"], "on_demand"),
    ("dlopen", ["python3"], "ffi_call")], ids=["fork", "exec", "dlopen"])
def test_once_keeps_up_with_the_target(lab, build, source, change, commands, function):
    target = lab.start(DEBIAN_PYTHON, "-c", CHANGING, build("mutexes.c")).wait_for("LOADED")
    with held_after_its_search(lab, "--once", "--source", source, "-p", target.pid) as tracer:
        target.tell(change)
        changed = child_of(target)
        wait_until(lambda: sleeps_in(changed, "pipe_read"), "it has changed")
    report = tracer.finish().report
    assert sorted(process["command"] for process in report["processes"]) == commands
    assert any(function in functions(group["stack"]) for group in report["snapshot"])


class FailingLooks:
    """Runs lockbpf with the stand-in that fails its looks, once start() is called."""

    def __init__(self, lab, library):
        self.lab, self.library = lab, library
        self.tally = lab.folder / "failures"

    def lockbpf(self, *arguments, first=1, last=10**9):
        return self.lab.start_lockbpf(*arguments, env={
            **os.environ, "LD_PRELOAD": str(self.library), "FAIL_WHILE": str(self.tally),
            "FAIL_FROM": str(first), "FAIL_TO": str(last),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"})

    def start(self):
        self.tally.touch()

    def stop_after(self, count):
        wait_until(lambda: self.tally.stat().st_size >= count, f"{count} looks have failed")
        self.tally.unlink()


@pytest.fixture
def failing(lab, build):
    with open(LOCKBPF, "rb") as program:
        if b"/ld-linux" not in program.read(4096):
            pytest.skip("nothing can be preloaded into a static lockbpf")
    return FailingLooks(lab, build("failing_looks.c", "-shared", "-fPIC"))


@pytest.fixture
def hung(lab, bank):
    target = lab.start(bank)
    lab.look_until(target.pid, lambda seen: seen.kinds)
    return target


@pytest.mark.parametrize("options", [[], ["--deep"]], ids=["default", "deep"])
def test_failed_looks_neither_end_the_run_nor_clear_a_finding(failing, hung, options):
    tracer = failing.lockbpf("-p", hung.pid, *options).wait_for("DEADLOCK")
    failing.start()
    failing.stop_after(10)
    assert tracer.process.poll() is None
    outcome = tracer.stop(signal.SIGTERM)
    assert (outcome.finding["active"], outcome.finding["occurrences"]) == (True, 1)
    assert outcome.report["lost"]["threads"] >= 10 and outcome.has_note("A look failed")


@pytest.mark.parametrize("failed_pass", [1, 2, 3, 4])
def test_once_finds_a_deadlock_whichever_look_fails(failing, hung, failed_pass):
    failing.start()
    outcome = failing.lockbpf("--once", "-p", hung.pid, first=failed_pass,
                              last=failed_pass).finish()
    check_bank_deadlock(outcome.finding)
    assert (outcome.status, outcome.report["lost"]["threads"]) == (3, 1)


@pytest.mark.parametrize("first", [1, 3, 4])
def test_once_gives_no_verdict_if_looks_keep_failing(failing, hung, first):
    failing.start()
    outcome = failing.lockbpf("--once", "-p", hung.pid, first=first).finish()
    assert (outcome.status, outcome.stdout, outcome.report) == (1, "", {})
    assert "cannot read the target's threads: Cannot allocate memory" in outcome.stderr
