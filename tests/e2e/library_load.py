"""Runs tests/programs/library_locks.cpp, or a program like it, and checks the ranking."""
import re

import pytest

from harness import functions


def run_load(lab, program, *options, **environment):
    """Gives lockbpf's outcome, and the time that the program itself waited for `ledger_lock`."""
    settings = [f"{name}={value}" for name, value in environment.items()]
    target, tracer = lab.start_watched(["env", *settings, program], *options)
    waited_ns = int(re.search(r"WAITED (\d+)", target.wait_for("WAITED").stdout)[1])
    return tracer.stop(), waited_ns


def share_of(blames, function):
    def time_in(some):
        return sum(blame["wait_ns"] for blame in some)
    return time_in(blame for blame in blames if any(
        function in (name or "") for name in functions(blame["stack"]))) / time_in(blames)


def check_locks(outcome, lock_type):
    """Each of the two locks has its own waiters and its own holders."""
    assert outcome.kinds == []
    for name, function in ("ledger_lock", "settle"), ("index_lock", "reindex"):
        lock = outcome.lock(name)
        assert lock["type"] == lock_type
        assert share_of(lock["waiters"], function) > 0.9, outcome.stdout
        assert share_of(lock["holders"], function) > 0.8, outcome.stdout
    for lock in outcome.report["locks"]:
        assert share_of(lock["waiters"], "await_work") == 0, outcome.stdout


def check_spinning(outcome, waited_ns):
    """For the STEADY load. A handful of looks measure it, so this is rough."""
    lock = outcome.lock("critical sections")
    assert lock["type"] == "openmp-spin"
    assert waited_ns / 4 < lock["wait_ns"] < waited_ns * 4
    assert share_of(lock["waiters"], "settle") > 0
    assert share_of(lock["holders"], "settle") > 0
    assert share_of(lock["holders"], "omp_set_lock") == 0


def check_total(outcome, waited_ns):
    """For a lock that does not spin for long first."""
    assert outcome.lock("ledger_lock")["wait_ns"] == pytest.approx(waited_ns, rel=0.2)
