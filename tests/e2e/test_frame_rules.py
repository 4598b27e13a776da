"""Locks that are known by their frames. `make test-servers` has more libraries, and the servers."""
import re
import shlex
import shutil

import pytest

from environments import DEBIAN_PYTHON
from harness import PROGRAMS, needs_root
from library_load import check_locks, check_spinning, check_total, run_load, share_of

pytestmark = needs_root


@pytest.mark.parametrize("source", ["auto", "futex"])
def test_abseil_mutexes_are_told_apart_though_a_thread_sleeps_on_one_word(lab, build, source):
    program = build("library_locks.cpp", "-DABSEIL", "-labsl_synchronization")
    outcome, waited_ns = run_load(lab, program, "--source", source)
    check_locks(outcome, "absl-mutex")
    check_total(outcome, waited_ns)
    assert any(wait["type"] == "idle" and share_of(wait["waiters"], "await_work") == 1
               for wait in outcome.report["idle"])


def test_onetbb(lab, build):
    """Its mutex yields before it sleeps, so on a busy machine few waits are sleeps."""
    outcome, _ = run_load(lab, build("library_locks.cpp", "-DONETBB=mutex", "-ltbb"))
    ledger = outcome.lock("ledger_lock")
    assert ledger["type"] == "tbb-mutex"
    assert share_of(ledger["waiters"], "settle") > 0.9


def test_libgomp(lab, build):
    outcome, waited_ns = run_load(lab, build("library_locks.cpp", "-fopenmp"), GOMP_SPINCOUNT=0)
    check_locks(outcome, "openmp")
    check_total(outcome, waited_ns)


def test_libgomp_when_it_only_spins(lab, build):
    program = build("library_locks.cpp", "-fopenmp", "-DSTEADY")
    check_spinning(*run_load(lab, program, GOMP_SPINCOUNT="infinite"))


def test_an_unknown_lock_is_ranked_by_the_option_that_lockbpf_offers(lab, build):
    program = build("library_locks.cpp")
    unranked, _ = run_load(lab, program)
    assert not any(lock["name"] == "ledger_lock" for lock in unranked.report["locks"])
    option = shlex.split(re.search(r"--lock-frame .*", unranked.stdout)[0])
    assert option == ["--lock-frame", "Lock::lock"]

    outcome, waited_ns = run_load(lab, program, *option, "--lock-frame", "no_such_*")
    check_locks(outcome, "lock")
    check_total(outcome, waited_ns)
    assert "no rule knows" not in outcome.stdout
    assert outcome.has_note("--lock-frame 'no_such_*' matched no function")
    assert not outcome.has_note("Lock::lock")


@pytest.mark.parametrize("source", ["auto", "futex"])
def test_a_lock_frame_ranks_sleeps_outside_futexes(lab, build, source):
    outcome, waited_ns = run_load(lab, build("library_locks.cpp", "-DPOLLING"), "--source", source,
                                  "--lock-frame", "Lock::lock")
    first = outcome.report["locks"][0]
    assert (first["type"], first["name"]) == ("lock", "Lock::lock")
    assert waited_ns / 4 < first["wait_ns"] < waited_ns * 4


@pytest.mark.parametrize("flags", [[], ["-DPTHREAD"]], ids=["unknown", "mutex"])
def test_waits_under_an_idle_frame_are_neither_ranked_nor_offered(lab, build, flags):
    outcome, _ = run_load(lab, build("library_locks.cpp", *flags), "--idle-frame", "sett?e")
    assert not any(lock["name"] == "ledger_lock" for lock in outcome.report["locks"])
    assert outcome.lock("settle", among="idle")["type"] == "idle"
    if flags:
        assert outcome.lock("index_lock")["type"] == "mutex"


@pytest.mark.parametrize("option, among, wait_type",
                         [("--lock-frame", "locks", "lock"), ("--idle-frame", "idle", "idle")])
def test_a_pattern_matches_a_python_function(lab, option, among, wait_type):
    target, tracer = lab.start_watched([DEBIAN_PYTHON, PROGRAMS / "cpython/pool.py"], option,
                                       "get_connection")
    target.wait_for("DONE")
    outcome = tracer.stop()
    assert outcome.lock("get_connection", among)["type"] == wait_type
    assert "no rule knows" not in outcome.stdout


@pytest.mark.parametrize("name, stalled", [("redis-server", ["clients"]),
                                           ("other-server", ["clients", "parking"])])
def test_only_redis_parks_its_workers_and_only_on_one_mutex(lab, build, name, stalled):
    def waits(outcome):
        return [group["waits_for"] for group in outcome.report["snapshot"]
                if group["waits_for"] and group["blocked_ns"] > 400_000_000]
    target = lab.start(shutil.copy(build("parked_workers.c"), lab.folder / name))
    lab.look_until(target.pid, lambda outcome: len(waits(outcome)) == 2)
    outcome = lab.run("-d", 0.5, "--stall", "200ms", "-p", target.pid)
    threads = outcome.finding["threads"] + outcome.finding["blocked_behind"]
    assert sorted(thread["waits_for"]["name"] for thread in threads
                  if thread["waits_for"]) == stalled
    assert sorted(lock["name"] for lock in outcome.report["locks"]) == stalled
