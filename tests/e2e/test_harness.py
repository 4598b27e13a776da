"""The harness must fail a test on a wrong answer, even if a right one follows."""
import json

import pytest

from harness import Outcome, child_of, first_right_look, wait_until


def finding(kind, holders):
    """`holders` gives, for each member's tid, the tids that it waits for."""
    return {"kind": kind, "blocked_behind": [],
            "threads": [{"tid": tid, "waits_for": {"held_by": held_by}}
                        for tid, held_by in holders.items()]}


def look(*findings, status=0):
    return Outcome(status, {"findings": list(findings)}, "", "")


CYCLE = look(finding("deadlock", {1: [2], 2: [1]}), status=3)
STALL = look(finding("stall", {1: [2]}))


def replay(*looks):
    return first_right_look(iter(looks).__next__, lambda seen: seen is looks[-1])


def test_a_hang_that_is_still_forming_is_waited_for():
    assert replay(look(), look(finding("stall", {1: []})), STALL, CYCLE) is CYCLE


@pytest.mark.parametrize("first, last, complaint", [
    (CYCLE, STALL, "deadlock of 1"),
    (CYCLE, look(), "deadlock of 1"),
    (look(finding("abandoned", {1: []})), CYCLE, "abandoned of 1"),
    (look(finding("deadlock", {3: [3]})), CYCLE, "deadlock of 3"),
    (look(finding("stall", {1: [3]})), STALL, "1 waits for 3"),
    (look(status=-11), CYCLE, None),
])
def test_a_wrong_look_on_the_way_fails(first, last, complaint):
    with pytest.raises(AssertionError, match=complaint):
        replay(first, last)


def test_an_alarm_that_was_taken_back_fails_unless_it_was_awaited(lab):
    stand_in = lab.start("echo", "DEADLOCK in bank (pid 1)")
    stand_in.report_path.write_text(json.dumps(STALL.report))
    with pytest.raises(AssertionError, match="false alarm"):
        stand_in.finish()
    assert stand_in.wait_for("DEADLOCK").finish().kinds == ["stall"]


def test_a_line_is_read_only_once_it_is_whole(lab):
    stand_in = lab.start("sh", "-c", r'printf "first\nCHILD 12"; read _; printf "34\nlast"')
    wait_until(lambda: "12" in stand_in.printed(".out"), "half of the line is written")
    assert stand_in.stdout == "first\n"
    stand_in.tell()
    assert child_of(stand_in) == 1234
    assert stand_in.finish().stdout == "first\nCHILD 1234\nlast"


@pytest.mark.parametrize("line", ["==7==ERROR: LeakSanitizer: detected memory leaks",
                                  "user/a.c:1:2: runtime error: signed integer overflow"])
def test_a_sanitizers_report_fails_whatever_the_status(lab, line):
    lab.start("sh", "-c", 'printf %s "$0" >&2', line).finish()
    with pytest.raises(AssertionError, match=line):
        lab.close()
    lab.started.clear()
