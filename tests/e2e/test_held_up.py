"""No read of one process may hold up a run, whatever that process waits for in the kernel."""
import re
import subprocess
from pathlib import Path

import pytest

from fleet import Agent
from harness import DEADLINE, LOCKBPF, child_of, functions, needs_root, wait_until
from sources import HAS_SCHEDULER
from test_without_root import USER, lockbpf, user  # noqa: F401 (fixtures)

pytestmark = needs_root

SOURCES = ["futex", "procfs"] + ["sched"] * HAS_SCHEDULER
LOCKED = "The address space of slow_mount (pid %d) stayed locked"


class SlowMount:
    """tests/programs/slow_mount.c, which serves a program that deadlocks."""

    def __init__(self, lab, build, *prefix, uid=None, served=None):
        argv = self.command(build, served)
        self.running = lab.start(*prefix, *argv, *([uid] if uid else [])).wait_for("LOADED")
        self.pid = self.running.pid
        self.program = argv[0]

    @staticmethod
    def command(build, served=None):
        folder = build.folder / "mount"
        folder.mkdir(exist_ok=True)
        return [build("slow_mount.c", "-static"), folder,
                served or build("hangs/mutex_ab_ba.c", "-static")]

    def do(self, *lines):
        for line in lines:
            done = self.running.stdout.count("DONE")
            self.running.tell(line)
            wait_until(lambda: self.running.stdout.count("DONE") > done, f"it has done {line}")
        return self

    @property
    def is_probed(self):
        """Whether a breakpoint has made its code differ from its file's."""
        symbols = subprocess.run(["nm", self.program], text=True, stdout=subprocess.PIPE).stdout
        address = int(re.search(r"(\w+) . pthread_mutex_lock$", symbols, re.M)[1], 16)
        with open(f"/proc/{self.pid}/mem", "rb") as memory:
            memory.seek(address)
            return memory.read(256) not in self.program.read_bytes()

    @property
    def is_stuck(self):
        """The stand-in gives up in the end, which a run must not have waited for."""
        return any("State:\tD" in status.read_text()
                   for status in Path(f"/proc/{self.pid}/task").glob("*/status"))


def snapshot_functions(outcome):
    return {name for group in outcome.report["snapshot"]
            for name in functions(group["stack"] or [])}


def check_what_the_kernel_shows(outcome, target):
    assert target.is_stuck
    assert outcome.has_note(LOCKED % target.pid), outcome.stdout
    assert outcome.kinds == []
    states = [group["state"] for group in outcome.report["snapshot"] for _ in group["threads"]]
    assert len(states) == 4 and "uninterruptible" in states


@pytest.mark.parametrize("source", SOURCES)
def test_once_answers_while_an_address_space_is_locked(lab, build, source):
    target = SlowMount(lab, build).do("lock")
    outcome = lab.run("--once", "--stall", "1ms", "--source", source, "-p", target.pid)
    check_what_the_kernel_shows(outcome, target)
    assert outcome.status == 0


def test_an_ordinary_user_gets_an_answer_too(lab, user, build):  # noqa: F811
    target = SlowMount(lab, build, uid=USER).do("lock")
    check_what_the_kernel_shows(user.run("--once", "-p", target.pid), target)


def test_its_pipes_close_while_a_read_still_waits(lab, build):
    target = SlowMount(lab, build).do("lock")
    done = subprocess.run([LOCKBPF, "--once", "-p", str(target.pid)], capture_output=True,
                          text=True, timeout=DEADLINE)
    assert target.is_stuck and LOCKED % target.pid in " ".join(done.stdout.split())


def test_many_locked_processes_cost_little_more_than_one(lab, build):
    """At the first one's deadline each, they would outlast their mounts."""
    targets = [SlowMount(lab, build) for _ in range(60)]
    for target in targets:
        target.running.tell("lock")
    for target in targets:
        target.running.wait_for("DONE lock")
    outcome = lab.run("--once", *(word for target in targets for word in ("-p", target.pid)))
    assert all(target.is_stuck and outcome.has_note(LOCKED % target.pid) for target in targets)


@pytest.mark.parametrize("source", SOURCES)
def test_a_deadlock_stands_when_the_lock_sticks_in_mid_run(lab, build, source):
    target = SlowMount(lab, build).do("deadlock")
    tracer = lab.watch("--threads", "--source", source, "-p", target.pid).wait_for("DEADLOCK")
    target.do("lock")
    outcome = tracer.stop()
    assert target.is_stuck and outcome.has_note(LOCKED % target.pid)
    assert (outcome.status, outcome.kinds, outcome.finding["active"]) == (3, ["deadlock"], True)


def test_a_timeout_ends_a_command_whose_lock_has_stuck(lab, build):
    tracer = lab.start_lockbpf("--timeout", "4s", "--", *SlowMount.command(build))
    tracer.tell("lock")
    outcome = tracer.wait_for("DONE lock").finish()
    assert outcome.status == 124 and outcome.has_note("stayed locked")


@pytest.mark.parametrize("source", ["auto", "procfs"])
def test_a_process_is_taken_up_again_once_it_recovers(lab, build, source):
    target = SlowMount(lab, build).do("deadlock", "lock")
    tracer = lab.watch("--source", source, "-p", target.pid)
    assert target.is_stuck
    target.do("free")
    outcome = tracer.wait_for("DEADLOCK").stop()
    assert all("take_both" in functions(thread["stack"]) for thread in outcome.finding["threads"])
    assert outcome.has_note(LOCKED % target.pid)


def test_the_agent_goes_on_watching_the_others(lab, build, cgroup, bank):
    agent = Agent(lab, "--cgroup", cgroup)
    target = SlowMount(lab, build, *cgroup.enter).do("lock")
    wait_until(lambda: any(LOCKED % target.pid in note for note in agent.json("/report")["notes"]),
               "the agent has met the lock")
    lab.start(*cgroup.enter, bank)
    agent.wait_for_deadlocks(1)
    assert target.is_stuck
    target.do("free", "deadlock")
    agent.wait_for_deadlocks(2)


@pytest.mark.parametrize("source", ["auto", "procfs"])
def test_a_helper_is_no_target(lab, cgroup, source):
    sleeper = lab.start(*cgroup.enter, "sh", "-c", "echo IN; exec sleep 600").wait_for("IN")
    lab.prefix = cgroup.enter
    outcome = lab.run("--once", "--source", source, "--cgroup", cgroup)
    assert [process["pid"] for process in outcome.report["processes"]] == [sleeper.pid]

    lab.prefix = ["sh", "-c", '"$@" -p $$; exit', "-"]
    assert len(lab.run("--once", "--source", source).report["processes"]) == 1


def test_a_page_that_does_not_come_costs_only_that_page(lab, build):
    served = lab.folder / "served"
    served.write_bytes((2).to_bytes(4096, "little"))  # a contended mutex, which lockbpf will read
    target = SlowMount(lab, build, served=served).do("page")
    outcome = lab.run("--once", "-p", target.pid)
    assert outcome.has_note(f"Some memory of slow_mount (pid {target.pid}) could not be read")
    assert not outcome.has_note("stayed locked")
    assert {"wait_on_file", "wait_for_work"} <= snapshot_functions(outcome)


@pytest.mark.parametrize("large", [False, True], ids=["copied", "too large to copy"])
@pytest.mark.parametrize("stop", ["reads", "all"])
def test_a_program_on_a_mount_that_does_not_answer(lab, build, stop, large):
    served = lab.folder / "served"
    served.write_bytes(build("hangs/mutex_ab_ba.c", "-static").read_bytes() + bytes(large << 25))
    target = SlowMount(lab, build, served=served).do("run -")
    child = child_of(target.running)
    healthy = lab.look_until(child, lambda outcome: outcome.kinds == ["deadlock"])
    named = {name for thread in healthy.finding["threads"] for name in functions(thread["stack"])}
    assert "payer_main" in named, named

    target.do(stop)
    assert lab.run("--once", "-p", child).has_note("did not answer")
    tracer = lab.watch("--threads", "-p", child)
    target.do("free")
    outcome = tracer.wait_for("DEADLOCK").stop()
    assert "payer_main" in snapshot_functions(outcome)


@pytest.mark.parametrize("source", ["auto", "procfs"])
def test_a_process_that_stays_inside_exec(lab, build, source):
    """Kernels hold a lock meanwhile, and differ in which files of /proc wait for it."""
    target = SlowMount(lab, build).do("exec")
    child = child_of(target.running)
    outcome = lab.run("--once", "--source", source, "-p", target.pid)
    assert child in [thread["tid"] for group in outcome.report["snapshot"]
                     for thread in group["threads"]]
    assert "wait_for_work" in snapshot_functions(outcome)
    assert "State:\tZ" not in Path(f"/proc/{child}/status").read_text()  # as it is once it has run


@pytest.mark.parametrize("source", ["auto", "procfs"])
def test_waits_for_a_process_that_stays_inside_exec(lab, build, source):
    """kcmp(), pidfd_getfd() and get_robust_list() wait for that lock too."""
    target = SlowMount(lab, build).do("awaited")
    waiters = re.findall(r"WAITER (\d+)", target.running.stdout)
    assert len(waiters) == 2
    for waiter in waiters:
        status = Path(f"/proc/{waiter}/status")
        wait_until(lambda: "State:\tS" in status.read_text(), "it waits")
        assert lab.run("--once", "--source", source, "-p", waiter).kinds == []
        assert "State:\tS" in status.read_text()  # the end of the exec would have ended it


def test_probes_stay_on_until_a_locked_process_recovers(lab, build):
    """Taking them off would wait for the lock, and so would every fork() on the host."""
    target = SlowMount(lab, build)
    tracer = lab.watch("--deep", "-p", target.pid)
    assert target.is_probed
    target.do("lock")
    assert tracer.stop().status == 0
    subprocess.run(["true"], check=True)
    assert target.is_stuck
    target.do("free")
    wait_until(lambda: not target.is_probed, "the probes are off")


def test_probes_go_on_once_a_locked_process_recovers(lab, build):
    target = SlowMount(lab, build)
    other = SlowMount(lab, build)
    target.do("lock")
    tracer = lab.watch("--deep", "-p", target.pid, "-p", other.pid)
    subprocess.run(["true"], check=True)
    assert target.is_stuck
    target.do("free")
    wait_until(lambda: other.is_probed and target.is_probed, "the probes are on")
    assert tracer.stop().has_note("were put off")
