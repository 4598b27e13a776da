"""A core gives the deadlocks and abandoned locks that `--once` found just before it was taken."""
import time

import pytest

import julias
import test_cpython
import test_cpython_locks
import test_glibc_versions
import test_hangs
import test_hotspot_locks
import test_julia_gc
import test_without_root
from cores import alarms
from environments import PYTHONS, PYTHONS_WITH_GIL, python, rarely
from harness import ALARMS, WITHOUT_DEBUG_SYMBOLS, first_right_look, needs_root
from test_hotspot_locks import jdk  # noqa: F401 (a fixture)

pytestmark = needs_root

# Their other party is a process that the core does not have.
BEYOND_ONE_CORE = {"flock_cycle", "shared_mutex_dead_owner"}

# gcore writes out all that a JVM has reserved.
SMALL_JVM = ["-Xmx32m", "-Xss256k", "-XX:CompressedClassSpaceSize=8m",
             "-XX:ReservedCodeCacheSize=8m"]


def mostly_rarely(names, *in_every_run):
    return [*in_every_run, *rarely(*(name for name in names if name not in in_every_run))]


def compare(cores, live, makers=("gcore", "kernel")):
    """Returns the outcome of the last core."""
    assert alarms(live)
    for maker in makers:
        outcome = cores.read(cores.by(maker, live.report["findings"][0]["pid"]))
        if maker == "gcore" and outcome.has_note("gdb could not read those stacks"):
            assert outcome.claims <= live.claims, outcome.stdout
        else:
            assert alarms(outcome) == alarms(live), outcome.stdout
    return outcome


def check_case(lab, cores, build, name):
    kind = test_hangs.expected_kind(name, deep=False)
    target = cores.start(*test_hangs.command(build, name))
    if kind == "none":
        live = lab.look_until(target.pid, lambda seen: seen.report["threads"] > 1, "--stall", "1h")
    else:
        live = lab.look_until(target.pid, lambda seen: kind in seen.kinds and
                              test_hangs.names_everybody(seen, name), "--stall", "400ms")
    if kind in ALARMS and name not in BEYOND_ONE_CORE:
        compare(cores, live)
        return
    pids = [process["pid"] for process in live.report["processes"]]
    for maker, pid in [*(("gcore", pid) for pid in pids), ("kernel", pids[-1])]:
        outcome = cores.read(cores.by(maker, pid))
        assert outcome.kinds == [] and outcome.report["snapshot"], outcome.stdout


@pytest.mark.parametrize("name", mostly_rarely(
    test_hangs.CASES, "join_holding_lock", "stdio_lock_vs_mutex", "malloc_in_signal_handler",
    "pi_mutex_cycle", "fork_with_lock_held", "inherited_lock_still_held"))
def test_the_cases_of_hangs(lab, cores, build, name):
    lab.prefix = WITHOUT_DEBUG_SYMBOLS
    check_case(lab, cores, build, name)


@pytest.mark.parametrize("version", test_glibc_versions.versions(
    test_glibc_versions.OLDEST, test_glibc_versions.NEWEST))
@pytest.mark.parametrize("name", mostly_rarely(test_glibc_versions.C_CASES, "join_holding_lock"))
def test_on_other_releases_of_glibc(lab, cores, build, name, version):
    check_case(lab, cores, test_glibc_versions.builder_for(build, version), name)


@pytest.mark.parametrize("version", mostly_rarely(
    [getattr(version, "values", [version])[0] for version in PYTHONS], "debian"))
@pytest.mark.parametrize("name", mostly_rarely(test_cpython_locks.EXPECTED, "locks", "fork_rlock"))
def test_pythons_locks_under_its_crash_handler(lab, cores, version, name):
    target = cores.start(python(version), "-X", "faulthandler", test_cpython_locks.HANGS, name)
    compare(cores, lab.look_until(target.pid, lambda seen: seen.kinds))


@pytest.mark.parametrize("version", PYTHONS_WITH_GIL)
def test_the_gil(lab, cores, version):
    """Its waiter wakes every 5 ms, and a core that catches it awake shows no cycle."""
    target = cores.start(python(version), test_cpython.GIL_VS_MUTEX).wait_for("READY")
    outcome = first_right_look(lambda: cores.read(cores.by_gcore(target.pid)),
                               lambda seen: seen.kinds)
    test_cpython.check_gil_vs_mutex(outcome, version)


def test_a_python_wait_that_an_alarm_could_end_gets_a_note(lab, cores):
    target = cores.start(python("debian"), "-c", test_without_root.PYTHON_LOCKS)
    lab.look_until(target.pid, lambda seen: seen.kinds)
    outcome = cores.read(cores.by_kernel(target.pid))
    assert outcome.kinds == ["deadlock"]
    assert outcome.has_note(f"would end the wait of thread {target.pid}")


def test_javas_locks(lab, cores, build, jdk):  # noqa: F811
    library = build("hotspot/native_mutex.c", "-shared", "-fPIC")
    target = cores.start(*jdk.java(*SMALL_JVM, "Deadlocks", library)).wait_for("LOADED")
    target.tell("")
    live = test_hotspot_locks.look_until_all_hang(lab, target.wait_for("MOVED"))
    assert test_hotspot_locks.waits(compare(cores, live)) == test_hotspot_locks.WAITS


@pytest.mark.parametrize("julia, hang", [
    pytest.param(version, hang, marks=() if (version, hang) == ("1.12", "abandoned") else
                 pytest.mark.versions)
    for version in julias.VERSIONS for hang in ("cycle", "abandoned", "collector")
], indirect=["julia"])
def test_julias_tasks_and_collector(lab, cores, build, julia, hang):
    if hang == "collector":
        target = cores.start(*test_julia_gc.incident(julia, build, "hang"))
    else:
        target = cores.start(*julia.command("tasks.jl", hang, threads=2))
    live = lab.look_until(target.wait_for("READY").pid, alarms)
    compare(cores, live, ["kernel"])


def check_instants(cores, start, count):
    """Each core is of another run, which it ends at another moment."""
    for moment in range(count):
        target = start()
        time.sleep(0.01 * (moment % 20))
        core = cores.by_kernel(target.pid)
        target.kill()
        outcome = cores.read(core)
        assert outcome.kinds == [], outcome.stdout
        core.unlink()


@pytest.mark.parametrize("load, count", [
    ("back_off", 3), *(pytest.param(load, 40, marks=pytest.mark.versions)
                       for load in ("contend", "back_off", "churn", "reuse", "fork_child"))])
def test_no_instant_of_a_healthy_load_is_an_alarm(cores, build, load, count):
    program = build("stress/healthy.c")
    check_instants(cores, lambda: cores.start(program, load).wait_for("READY"), count)


@pytest.mark.versions
@pytest.mark.parametrize("load", ["convoy", "busy", "backoff"])
def test_nor_is_any_of_a_healthy_python(cores, load):
    check_instants(cores, lambda: cores.start(python("debian"), test_cpython.WORKLOADS, load)
                   .wait_for("READY"), 20)


@pytest.mark.versions
def test_nor_is_any_of_a_healthy_jvm(cores, jdk):  # noqa: F811
    check_instants(cores, lambda: cores.start(*jdk.java(*SMALL_JVM, "NoDeadlock", "cycles"))
                   .wait_for("LOADED"), 10)
