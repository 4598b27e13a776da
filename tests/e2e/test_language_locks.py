"""libc++'s locks, which sleep on condition variables, and Rust's Once."""
import subprocess

import pytest

from environments import environment
from harness import WITHOUT_DEBUG_SYMBOLS, members, needs_root

pytestmark = needs_root

# The members of each deadlock, with the type of what each waits for, and the name of main's lock.
DEADLOCKS = {
    "guard_against_mutex": ([("main", "static-guard"), ("starter", "mutex")], "guard variable"),
    "once_against_mutex": ([("main", "once"), ("starter", "mutex")], "first_once"),
    "once_reentry": ([("main", "once")], "first_once"),
    "reader_against_mutex": ([("main", "rwlock"), ("reader", "mutex")], "table_lock"),
    "writer_against_mutex": ([("main", "rwlock"), ("writer", "mutex")], ""),
    "recursive_read": ([("main", "rwlock"), ("writer", "rwlock")], "table_lock"),
}


@pytest.fixture
def program(build):
    return build("libcxx_locks.cpp", "-std=c++17", "-stdlib=libc++", compiler="clang++")


def threads_of(outcome):
    return [thread for finding in outcome.report["findings"]
            for thread in finding["threads"] + finding["blocked_behind"]]


def holders_by_name(outcome):
    """For each name of a waiting thread, the names of those that hold what it waits for."""
    names = {thread["tid"]: thread["name"] for thread in threads_of(outcome)}
    holders = {}
    for thread in threads_of(outcome):
        if thread["waits_for"] and thread["waits_for"]["type"] != "park":
            holders.setdefault(thread["name"], set()).update(
                names[tid] for tid in thread["waits_for"]["held_by"])
    return holders


@pytest.mark.parametrize("scenario", DEADLOCKS)
def test_a_deadlock_on_a_lock_of_libcxx(lab, program, scenario):
    expected, name = DEADLOCKS[scenario]
    lab.prefix = WITHOUT_DEBUG_SYMBOLS
    target = lab.start(program, scenario)
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds and members(seen) == expected,
                             "--stall", "1h")
    assert (outcome.kinds, outcome.finding["evidence"]) == (["deadlock"], "inferred")
    assert (outcome.thread("main")["waits_for"]["name"] or "").startswith(name)


@pytest.mark.parametrize("scenario, holders", [
    ("two_guards", {"main": {"starter"}, "latecomer": {"starter"}, "bystander": {"main"},
                    "crowd": {"bystander"}}),
    ("nested_once", {"main": {"starter"}}),
    ("hidden_reader", {"main": set(), "bystander": {"main"}})])
def test_a_look_alike_is_only_a_stall(lab, program, scenario, holders):
    target = lab.start(program, scenario)
    outcome = lab.look_until(target.pid, lambda seen: holders_by_name(seen) == holders,
                             "--stall", "500ms")
    assert (outcome.status, set(outcome.kinds)) == (0, {"stall"})


def test_a_condition_wait_inside_call_once_stays_idle(lab, program):
    target = lab.start(program, "idle_in_routine").wait_for("PARKED")
    outcome = lab.run("--stall", "100ms", "-d", "0.6", "-p", target.pid)
    assert (outcome.kinds, outcome.report["locks"]) == ([], [])
    assert [wait["type"] for wait in outcome.report["idle"]] == ["condvar"]


def test_waiting_for_a_shared_mutex_is_contention(lab, program):
    outcome = lab.watch("--stall", "300ms", "--", program, "hidden_reader").wait_for("STALL").stop()
    assert outcome.lock("table_lock")["type"] == "rwlock"


def test_deep_shows_where_a_guard_of_libcxx_was_taken(lab, program):
    outcome = lab.run("--deep", "--exit-on-deadlock", "--", program, "guard_against_mutex")
    [guard] = outcome.thread("starter")["holds"]
    assert guard["type"] == "static-guard" and guard["acquired_at"]
    assert [held["name"] for held in outcome.thread("main")["holds"]] == ["log_lock"]


@pytest.fixture(params=["installed", pytest.param("newest", marks=pytest.mark.versions)])
def rust_program(request, build):
    rustc = environment("rust") / "bin" / "rustc" if request.param == "newest" else "rustc"
    version = subprocess.check_output([rustc, "--version"], text=True).split()[1]
    if int(version.split(".")[1]) < 70:
        pytest.skip(f"Rust {version} has no OnceLock")
    return build("std_once.rs", "-C", "linker=gcc", compiler=rustc)


def test_a_cycle_of_rusts_once(lab, rust_program):
    target = lab.start(rust_program, "cycle")
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds, "--stall", "1h")
    assert (outcome.kinds, outcome.finding["evidence"]) == (["deadlock"], "inferred")
    assert members(outcome) == [("loader", "rust-once"), ("std_once", "rust-once")]


def test_a_nested_once_of_rust_is_only_a_stall(lab, rust_program):
    target = lab.start(rust_program, "nested")
    outcome = lab.look_until(
        target.pid, lambda seen: holders_by_name(seen) == {"std_once": {"loader"}},
        "--stall", "500ms")
    assert (outcome.status, outcome.kinds) == (0, ["stall"])
