"""--deep: lock orders, hold times, and targets that leave calls in unusual ways."""
import json
import os
import re
import subprocess

import pytest

from harness import WITHOUT_DEBUG_SYMBOLS, functions, needs_root
from test_hangs import CASES, watch_case

pytestmark = needs_root


def orders(lab, build, scenario, **options):
    outcome = lab.run("--deep", "--", build("orders.cpp"), scenario, **options)
    assert outcome.status == 0
    return outcome


@pytest.mark.parametrize("name", CASES)
def test_hangs(lab, build, name):
    lab.prefix = WITHOUT_DEBUG_SYMBOLS
    watch_case(lab, build, name, "--deep")


@pytest.mark.parametrize("links", [{}, {"LOCKBPF_NO_MULTI_LINKS": "1"}], ids=["multi", "single"])
def test_an_inversion_has_both_stacks_of_both_threads(lab, build, links):
    outcome = orders(lab, build, "inversion", env={**os.environ, **links})
    assert (outcome.kinds, outcome.finding["evidence"]) == (["lock-order"], "observed")
    for name, first, second, caller in [("main", "users", "groups", "add_user"),
                                        ("janitor", "groups", "users", "delete_group")]:
        thread = outcome.thread(name)
        [held] = thread["holds"]
        assert (held["name"], thread["waits_for"]["name"]) == (first, second)
        lines = [stack[functions(stack).index("take_both")]["line"]
                 for stack in (held["acquired_at"], thread["stack"])]
        assert lines[1] == lines[0] + 1
        assert caller in functions(held["acquired_at"]) and caller in functions(thread["stack"])


@pytest.mark.parametrize("scenario, threads, evidence", [
    ("three_way", 3, "observed"), ("under_a_read_lock", 2, "observed"),
    ("on_the_heap", 2, "inferred")])
def test_other_inversions(lab, build, scenario, threads, evidence):
    finding = orders(lab, build, scenario).finding
    assert (finding["kind"], finding["evidence"]) == ("lock-order", evidence)
    assert len({thread["tid"] for thread in finding["threads"]}) == threads


@pytest.mark.parametrize("scenario", [
    "gated", "with_try_lock", "with_timed_lock", "after_failed_try", "one_thread",
    "reused_after_init", "reused_on_the_heap", "recursion", "condition_wait", "readers_only"])
def test_no_false_alarm(lab, build, scenario):
    outcome = orders(lab, build, scenario)
    assert (outcome.kinds, outcome.report["notes"]) == ([], [])
    assert outcome.report["holds"] and not any(outcome.report["lost"].values())


def test_locks_on_a_stack_earn_only_a_note(lab, build):
    outcome = orders(lab, build, "reused_on_the_stack")
    assert outcome.kinds == [] and "different locks each time" in outcome.stdout


def test_a_guard_taken_before_we_came_still_guards(lab, build):
    target = lab.start(build("orders.cpp"), "gated_before_we_came").wait_for("READY")
    tracer = lab.watch("--deep", "-p", target.pid)
    target.tell()
    outcome = tracer.finish()
    assert outcome.kinds == []
    assert {"users", "groups"} <= {hold["name"] for hold in outcome.report["holds"]}


def test_too_many_held_locks_are_counted_and_raise_no_alarm(lab, build):
    outcome = orders(lab, build, "too_many")
    assert outcome.kinds == []
    assert outcome.report["lost"]["held_locks"] == 41 - 16
    assert "not tracked" in outcome.stdout


def test_hold_times_by_call_site(lab, build):
    outcome = orders(lab, build, "holding")
    own = json.loads(re.search(r"\{.*\}", outcome.stdout)[0])

    def from_site(function):
        [hold] = [hold for hold in outcome.report["holds"] if function in functions(hold["stack"])]
        return hold
    assert (from_site("hold_long")["name"], from_site("hold_long")["holds"]) == ("users", 5)
    assert own["long_ns"] <= from_site("hold_long")["hold_ns"] <= outcome.report["duration_ns"]
    assert from_site("hold_briefly")["holds"] == 500
    assert from_site("wait_then_hold")["hold_ns"] <= own["after_wait_ns"]


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_throw_longjmp_cancel_and_coroutines(lab, build, flags):
    program = build("unruly.cpp", *flags)
    untraced = subprocess.run([program], check=True, text=True, stdout=subprocess.PIPE).stdout
    assert untraced == "caught 50\ncancelled 50\njumped 50\nswitched 50\n"
    outcome = lab.run("--deep", "--", program)
    assert (outcome.status, outcome.kinds) == (0, [])
    assert outcome.stdout.startswith(untraced) and outcome.report["holds"]


def test_a_libc_that_cannot_be_probed_is_noted(lab, build):
    outcome = lab.run("--deep", "--", build("stacks.c", compiler="musl-gcc"), "plain")
    assert outcome.report["holds"] == [] and "--deep" in " ".join(outcome.report["notes"])
