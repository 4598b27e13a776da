"""A cycle with a deadline in it is no deadlock, though it stands far longer than one needs to."""
import re

import pytest

from harness import DEADLINE, needs_root
from sources import on_both_sources, source  # noqa: F401 (a fixture)

pytestmark = needs_root

WAYS = {"timedlock", "clocklock", "inheriting", "timedrdlock", "timedwrlock", "timedjoin"}


def waits_by_way(outcome):
    return {thread["name"]: thread["waits_for"] for finding in outcome.report["findings"]
            for thread in finding["threads"] + finding["blocked_behind"] if thread["name"] in WAYS}


@pytest.mark.parametrize("options", [(), ("--deep",)], ids=["plain", "deep"])
def test_cycles_that_stand_for_seconds_while_we_watch(lab, build, options):
    outcome = lab.run(*options, "--exit-on-deadlock", "--stall", "1h", "--",
                      build("timed_cycles.c"), 3)
    stood_ms = dict(re.findall(r"STOOD (\w+) (\d+) ms", outcome.stdout))
    assert (outcome.status, outcome.kinds) == (0, [])
    assert set(stood_ms) == WAYS and min(map(int, stood_ms.values())) > 2900
    assert sum(lock["max_wait_ns"] > 2.9e9 for lock in outcome.report["locks"]) >= len(WAYS)


def test_cycles_that_stood_before_we_came_are_stalls(lab, build):
    target = lab.start(build("timed_cycles.c"), 2 * DEADLINE)
    outcome = lab.look_until(target.pid, lambda seen: set(waits_by_way(seen)) == WAYS,
                             "--stall", "2s")
    assert (outcome.status, set(outcome.kinds)) == (0, {"stall"})
    for awaited in waits_by_way(outcome).values():
        assert awaited["timed"] and awaited["held_by"]


def test_without_their_deadlines_the_same_cycles_are_deadlocks(lab, build):
    target = lab.start(build("timed_cycles.c"), 0)
    outcome = lab.look_until(target.pid, lambda seen: len(seen.kinds) >= len(WAYS), "--stall", "1h")
    assert outcome.kinds == ["deadlock"] * len(WAYS)
    assert not any(awaited["timed"] for awaited in waits_by_way(outcome).values())


@on_both_sources
def test_timeouts_with_a_back_off_between_them_are_no_stall(lab, build):
    outcome = lab.run("--stall", "2s", "--", build("timed_retries.c"), "backs_off")
    assert (outcome.status, outcome.kinds) == (0, [])
    assert outcome.lock("wanted")["wait_ns"] > 3.9e9


@on_both_sources
def test_timeouts_with_nothing_between_them_are_a_stall(lab, build):
    tracer = lab.watch("--stall", "500ms", "--", build("timed_retries.c"), "never_has_it")
    outcome = tracer.wait_for("STALL").stop()
    assert outcome.thread("trying")["waits_for"]["name"] == "wanted"
