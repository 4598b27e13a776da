"""Mutexes of every kind, and joins."""
import re
import signal

import pytest

from harness import WITHOUT_DEBUG_SYMBOLS, child_of, functions, needs_root, wait_until

pytestmark = needs_root


def diagnose(lab, *command, kind="deadlock", stall="1h"):
    target = lab.start(*command)
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds, "--stall", stall)
    assert outcome.kinds == [kind]
    return outcome


def assert_two_way_cycle(outcome, evidence="proven"):
    left, right = outcome.thread("leftward"), outcome.thread("rightward")
    assert (outcome.status, outcome.finding["evidence"]) == (3, evidence)
    assert left["waits_for"]["held_by"] == [right["tid"]]
    assert right["waits_for"]["held_by"] == [left["tid"]]
    assert left["waits_for"]["type"] == right["waits_for"]["type"] == "mutex"


@pytest.mark.parametrize("scenario", ["plain", "recursive", "errorcheck", "adaptive", "robust",
                                      "shareable", "main_exited"])
def test_cycle(lab, build, scenario):
    lab.prefix = WITHOUT_DEBUG_SYMBOLS
    outcome = diagnose(lab, build("mutexes.c"), scenario)
    assert_two_way_cycle(outcome)
    assert outcome.thread("leftward")["waits_for"]["name"] == "left"
    assert functions(outcome.thread("leftward")["stack"]).count("take_both") == 1


def test_a_joiner_is_only_blocked_behind(lab, build):
    behind = diagnose(lab, build("mutexes.c"), "plain").finding["blocked_behind"]
    assert [(thread["name"], thread["waits_for"]["type"]) for thread in behind] == [
        ("main", "join")]


def test_static_program(lab, build):
    assert_two_way_cycle(diagnose(lab, build("mutexes.c", "-static"), "plain"))


def test_stripped_static_program(lab, build):
    outcome = diagnose(lab, build("mutexes.c", "-static", "-s"), "plain")
    assert_two_way_cycle(outcome, "inferred")
    assert [thread["name"] for thread in outcome.finding["blocked_behind"]] == ["main"]
    assert outcome.report["lost"]["truncated_stacks"] == 0


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_musl_has_waits_and_stacks_but_no_guessed_owner(lab, build, flags):
    target = lab.start(build("mutexes.c", *flags, compiler="musl-gcc"), "recursive")
    outcome = lab.look_until(target.pid, lambda seen: len(seen.kinds) == 2, "--stall", "400ms")
    assert (outcome.status, outcome.kinds) == (0, ["stall", "stall"])
    thread = outcome.thread("leftward")
    assert thread["waits_for"]["held_by"] == []
    assert (thread["waits_for"]["type"], thread["waits_for"]["name"]) == ("mutex", "left")
    assert {"take_both", "run_named"} <= set(functions(thread["stack"]))
    assert "does not use glibc" in outcome.stdout


def test_in_a_pid_namespace(lab, build):
    assert_two_way_cycle(diagnose(lab, "unshare", "--pid", "--fork", build("mutexes.c"), "plain"))


def test_signals_do_not_hide_a_deadlock(lab, build):
    assert_two_way_cycle(lab.run("--exit-on-deadlock", "--", build("mutexes.c"), "ticking"))


def test_a_lock_inside_a_variable_is_named_by_its_offset(lab, build):
    thread = diagnose(lab, build("mutexes.c"), "in_a_struct").thread("main")
    assert thread["waits_for"]["name"] == "registry+0x28"
    assert thread["waits_for"]["held_by"] == [thread["tid"]]


@pytest.mark.parametrize("prefix", [[], WITHOUT_DEBUG_SYMBOLS], ids=["symbols", "none"])
def test_taking_the_mutex_back_after_a_condition_wait(lab, build, prefix):
    lab.prefix = prefix
    awaited = diagnose(lab, build("mutexes.c"), "after_condition_wait").thread("sleeper")
    assert (awaited["waits_for"]["type"], awaited["waits_for"]["name"]) == ("mutex", "right")


def test_a_cancelled_owner_abandons_its_lock(lab, build):
    outcome = diagnose(lab, build("mutexes.c"), "cancelled", kind="abandoned")
    assert (outcome.status, outcome.thread("main")["waits_for"]["name"]) == (3, "left")


@pytest.mark.parametrize("scenario, function, doing", [
    ("busy_holder", "crunch", "holds left, running"),
    ("inheriting_stall", "sleep", "holds left, asleep in sleep")])
def test_a_stall_shows_what_the_holder_does(lab, build, scenario, function, doing):
    outcome = diagnose(lab, build("mutexes.c"), scenario, kind="stall", stall="300ms")
    holder = outcome.thread("holder")
    assert outcome.thread("main")["waits_for"]["held_by"] == [holder["tid"]]
    assert {function, "run_named"} <= set(functions(holder["stack"]))
    assert (outcome.status, holder["doing"]) == (0, doing)


def test_a_chain_of_stalls_is_one_finding(lab, build):
    target = lab.start(build("mutexes.c"), "chain")
    finding = lab.look_until(
        target.pid, lambda seen: seen.kinds and seen.report["findings"][0]["blocked_behind"],
        "--stall", "300ms").finding
    assert finding["kind"] == "stall"
    assert [thread["name"] for thread in finding["threads"]] == ["middle", "holder"]
    assert [thread["name"] for thread in finding["blocked_behind"]] == ["main"]


def test_a_shared_mutex_leads_to_a_process_outside_the_target(lab, build):
    target = lab.start(build("mutexes.c"), "across_processes")
    child = child_of(target)
    finding = lab.look_until(child, lambda seen: seen.kinds, "--stall", "1h").finding
    assert (finding["kind"], finding["evidence"]) == ("deadlock", "proven")
    assert {thread["pid"] for thread in finding["threads"]} == {target.pid, child}


def test_a_lock_from_before_a_double_fork_is_not_abandoned(lab, build):
    parent = lab.start(build("mutexes.c"), "daemonised")
    parent.finish()
    wait_until(lambda: "CHILD" in parent.stdout, "the daemon has started")
    daemon = child_of(parent)
    outcome = lab.look_until(daemon, lambda seen: seen.kinds, "--stall", "600ms")
    assert (outcome.status, outcome.kinds) == (0, ["stall"])


def test_a_watched_double_fork_keeps_its_holder(lab, build):
    outcome = lab.watch("--stall", "600ms", "--", build("mutexes.c"),
                        "daemonised").wait_for("STALL").stop()
    assert outcome.kinds == ["stall"]
    assert outcome.thread("waiter")["waits_for"]["held_by"] == [outcome.thread("main")["tid"]]


def test_a_deadlock_that_ends_is_taken_back(lab, build):
    tracer = lab.watch("--", build("mutexes.c"), "handed_over").wait_for("DEADLOCK")
    tracer.tell()
    # An exit is read as it happens, and so could overtake the record of the release.
    tracer.wait_for("this looked permanent").tell()
    outcome = tracer.finish()
    assert (outcome.status, outcome.kinds) == (0, ["stall"])
    assert "then released" in outcome.finding["reason"]


def test_a_stopped_process_is_not_called_healthy(lab, build):
    target = lab.start(build("mutexes.c"), "on_demand").wait_for("READY")
    target.process.send_signal(signal.SIGSTOP)
    assert lab.look_until(target.pid, lambda seen: "is stopped" in seen.stdout).kinds == []


@pytest.mark.parametrize("flags", [(), ("-s",)], ids=["symbols", "stripped"])
def test_exit_under_a_lock(lab, build, flags):
    outcome = diagnose(lab, build("exit_relock.cpp", *flags))
    [thread] = outcome.finding["threads"]
    assert thread["waits_for"]["held_by"] == [thread["tid"]]
    assert "exit" in functions(thread["stack"]) and "exit()" in outcome.finding["hint"]
    assert outcome.report["lost"]["truncated_stacks"] == 0
    if flags:
        assert re.search(r"exit_relock\+0x[0-9a-f]+", outcome.stdout)
    else:
        assert {"Device::freeVariables", "Device::getOrCreateModule"} <= set(
            functions(thread["stack"]))


def test_exit_under_a_recursive_lock_passes_on_its_status(lab, build):
    outcome = lab.run("--", build("exit_relock.cpp", "-DFIXED"))
    assert (outcome.status, outcome.kinds) == (1, [])
