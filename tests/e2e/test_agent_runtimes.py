"""The agent leaves idle threads unread, and must miss no hang by that, in any runtime."""
import os

import pytest

from fleet import Agent
from harness import needs_root, wait_until
from test_cuda import Caller
from test_hangs import CASES, command, expected_kind
from test_julia_gc import incident

pytestmark = needs_root

HANGS = [name for name in CASES if expected_kind(name, deep=False) != "none"]


def test_one_agent_tells_every_hang_apart(lab, cgroup, build):
    agent = Agent(lab, "--cgroup", cgroup, "--stall", "400ms")
    for name in HANGS:
        lab.start(*(cgroup / f"{name}.service").enter, *command(build, name))
    expected = {(f"{name}.service", expected_kind(name, deep=False)) for name in HANGS}
    seen = set()

    def has_all():
        seen.update((labels["unit"], labels["kind"])
                    for labels, value in agent.series("lockbpf_findings_active") if value)
        return expected <= seen
    try:
        wait_until(has_all, "each hang has raised its gauge")
    finally:
        print("missing:", expected - seen)
    # The counter also has the findings that came and went between two scrapes.
    seen.update((labels["unit"], labels["kind"])
                for labels, value in agent.series("lockbpf_findings_total") if value)
    assert {kind for _, kind in seen - expected} <= {"stall"}


def test_julias_deadlock_and_time_to_safepoint(lab, cgroup, build, julia):
    agent = Agent(lab, "--cgroup", cgroup)
    slow = lab.start(*(cgroup / "slow.service").enter, *incident(julia, build, "slow", wait=True))
    slow.wait_for("LOADED")
    agent.get("/report?seconds=1")  # the agent has had its turn to attach
    slow.tell()
    own_seconds = int(slow.finish().stdout.split()[-1]) / 1e9
    wait_until(lambda: agent.total("lockbpf_safepoint_seconds_sum") >= own_seconds * 0.95,
               "the histogram has the slow safepoint")
    assert agent.total("lockbpf_findings_total", kind="safepoint", unit="slow.service") >= 1

    lab.start(*cgroup.enter, *incident(julia, build, "hang"))
    agent.wait_for_deadlocks(1)
    assert len(agent.json("/findings")["active"][0]["threads"]) == 3


def test_only_blocking_cuda_calls_count_as_blocked(lab, build):
    stand_in = build("cuda/stand_in.cpp", "-shared", "-fPIC", "-s")
    caller = Caller(lab, build, stand_in,
                    env={**os.environ, "LD_LIBRARY_PATH": str(stand_in.parent)})
    caller.do("load")
    agent = Agent(lab, "-p", caller.pid, "--stall", "400ms")
    caller.do("cuLaunchKernel 1 300000")
    seconds = caller.do("cuEventSynchronize 2 100000") / 1e9
    agent.get("/report?seconds=1")
    assert agent.series("lockbpf_cuda_blocked_seconds_total") == [
        ({"command": "caller"}, pytest.approx(seconds, rel=0.2))]
    caller.begin("cuEventSynchronize 1 600000000")
    wait_until(lambda: agent.total("lockbpf_findings_active", kind="stall"), "it is a stall")
