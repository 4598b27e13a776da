"""Hangs in the shape of public bug reports, and healthy programs that look like them.

tests/programs/hangs/expected.json is model-labelled, and was confirmed with gdb.
"""
import json

import pytest

from harness import ALARMS, PROGRAMS, WITHOUT_DEBUG_SYMBOLS, functions, needs_root

pytestmark = needs_root

CASES = json.loads((PROGRAMS / "hangs" / "expected.json").read_text())
HEADLINES = {**ALARMS, "stall": "STALL", "lock-order": "LOCK ORDER"}

# Where a lock stores no owner, the stacks are evidence enough in these cases.
INFERRED = {"malloc_in_signal_handler", "once_reentry", "pi_mutex_cycle"}


def expected_kind(name, deep):
    case = CASES[name]
    if case.get("deep_only") and not deep:
        return "none"
    blind = case.get("owner_unknowable") or (case["needs_history"] and not deep)
    return "stall" if blind and name not in INFERRED else case["kind"]


def command(build, name):
    source = "hangs/" + next((PROGRAMS / "hangs").glob(name + ".c*")).name
    plugin = [build(source, "-DPLUGIN", "-shared", "-fPIC")] if CASES[name].get("plugin") else []
    return [build(source), *plugin]


def names_everybody(outcome, name):
    named = {thread["name"] for finding in outcome.report["findings"]
             for thread in finding["threads"]}
    return named and named >= set(CASES[name]["threads"])


def check(outcome, name, kind, status_without_alarm=0):
    case = CASES[name]
    assert set(outcome.kinds) == {kind} - {"none"}, outcome.stdout
    assert outcome.status == (3 if kind in ALARMS else status_without_alarm)
    if kind == "none":
        return
    threads = [thread for finding in outcome.report["findings"] for thread in finding["threads"]]
    frames = {function for thread in threads for function in functions(thread["stack"])}
    assert set(case["functions"]) <= frames
    if kind == "stall":
        assert names_everybody(outcome, name)
        return
    assert sorted(thread["name"] for thread in threads) == sorted(case["threads"])
    assert set(case["locks"]) <= {thread["waits_for"]["name"] for thread in threads}
    assert (outcome.finding["evidence"] == "proven") == (not case["needs_history"])
    if kind == "deadlock":
        members = {thread["tid"] for thread in threads}
        assert all(members & set(thread["waits_for"]["held_by"]) for thread in threads)


def look_at_case(lab, build, name):
    kind = expected_kind(name, deep=False)
    target = lab.start(*command(build, name))
    if kind == "none":
        outcome = lab.look_until(target.pid, lambda seen: seen.report["threads"] > 1,
                                 "--stall", "1h")
    else:
        outcome = lab.look_until(
            target.pid, lambda seen: kind in seen.kinds and names_everybody(seen, name),
            "--stall", "400ms")
    check(outcome, name, kind)


@pytest.mark.parametrize("symbols", ["with_debug_symbols", "without"])
@pytest.mark.parametrize("name", CASES)
def test_hung_before_we_came(lab, build, name, symbols):
    lab.prefix = WITHOUT_DEBUG_SYMBOLS if symbols == "without" else []
    look_at_case(lab, build, name)


def watch_case(lab, build, name, *options):
    kind = expected_kind(name, deep="--deep" in options)
    if kind == "none":
        outcome = lab.run(*options, "--stall", "1h", "-d", "1", "--", *command(build, name))
    else:
        tracer = lab.watch(*options, "--stall", "400ms", "--", *command(build, name))
        for text in (HEADLINES[kind], *(f"({thread}" for thread in CASES[name]["threads"])):
            tracer.wait_for(text)
        outcome = tracer.stop()
    check(outcome, name, kind, status_without_alarm=0 if kind == "none" else 130)
    return outcome


@pytest.mark.parametrize("name", CASES)
def test_hangs_while_we_watch(lab, build, name):
    watch_case(lab, build, name)
