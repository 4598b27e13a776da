"""Java's own locks, in real JVMs."""
import re
import subprocess
import time

import pytest

from harness import DEADLINE, functions, needs_root, wait_until
from jdk import RELEASES, VERSIONS, Jdk, between, case, marked_line

pytestmark = needs_root

# For each thread of Deadlocks.java: the type and name of what it waits for, and who has that.
LONG_NAME = "monitor: a name longer than the kernel's"
WAITS = {
    LONG_NAME: ("monitor", "Deadlocks.journal", "monitor: β"),
    "monitor: β": ("monitor", "Deadlocks.accounts", LONG_NAME),
    "lock: 1": ("ReentrantLock", "Deadlocks.stock", "lock: 2"),
    "lock: 2": ("ReentrantLock", "Deadlocks.orders", "lock: 1"),
    "gate: north": ("synchronizer", "Deadlocks$Gate", "gate: south"),
    "gate: south": ("synchronizer", "Deadlocks.north", "gate: north"),
    "gate: twice": ("synchronizer", "Deadlocks$GuardedGate", "gate: twice"),
    "rwlock: writer": ("monitor", "Deadlocks.cache", "rwlock: reader"),
    "rwlock: reader": ("ReentrantReadWriteLock", "Deadlocks.index", "rwlock: writer"),
    "join: parent": ("join", "join: child", "join: child"),
    "join: child": ("monitor", "Deadlocks.registry", "join: parent"),
    "class: left": ("class-init", "Deadlocks$Right", "class: right"),
    "class: right": ("class-init", "Deadlocks$Left", "class: left"),
    "native: in Java": ("monitor", "Deadlocks.bridge", "native: in C"),
    "native: in C": ("mutex", "native_mutex", "native: in Java"),
    "notify: receiver": ("monitor", "Deadlocks$Mailbox", "notify: sender"),
    "notify: sender": ("monitor", "Deadlocks$Mailbox.class", "notify: receiver"),
    "abandoned: waiter": ("ReentrantLock", "Deadlocks.forgotten", None),
}
KINDS = ["abandoned"] + ["deadlock"] * 9

# Each changes how objects or locks are laid out. With the versions that have it.
ZGC = "-XX:+UnlockExperimentalVMOptions -XX:+UseZGC -Xmx1g"
LAYOUTS = {
    "-XX:+UseG1GC": RELEASES,
    "-XX:+UseParallelGC -XX:-UseCompressedOops": RELEASES,
    "-XX:+UseSerialGC -XX:-UseCompressedClassPointers -Xmx20g": RELEASES,
    "-XX:+UseConcMarkSweepGC": between(8, 11),
    "-XX:+UseShenandoahGC -XX:ShenandoahGCHeuristics=compact": between(17),
    "-XX:+UnlockExperimentalVMOptions -XX:LockingMode=2": between(21, 22),
    "-XX:LockingMode=1": between(23),
    "-XX:+UnlockExperimentalVMOptions -XX:+UseCompactObjectHeaders": between(24),
    ZGC: between(17),
    f"{ZGC} -XX:+ZGenerational -XX:LockingMode=2": between(21, 22),
    f"{ZGC} -XX:-ZGenerational": (23,),
    f"{ZGC} -XX:+UseCompactObjectHeaders": between(24),
}


@pytest.fixture(scope="module", params=VERSIONS)
def jdk(request, tmp_path_factory):
    return Jdk(request.param, tmp_path_factory.mktemp("classes"))


@pytest.fixture
def start_deadlocks(lab, build, jdk):
    library = build("hotspot/native_mutex.c", "-shared", "-fPIC")
    return lambda *options: lab.start(*jdk.java(*options, "Deadlocks", library)).wait_for("LOADED")


def on_each_that_has(table):
    return pytest.mark.parametrize(
        "jdk, options", [case(version, options) for options in table for version in table[options]],
        indirect=["jdk"])


def waits(outcome):
    """As in WAITS. An object without a variable is named by its class, and "@" and a number."""
    threads = [thread for finding in outcome.report["findings"] for thread in finding["threads"]]
    names = {thread["tid"]: thread["name"] for thread in threads}
    return {thread["name"]: (awaited["type"], (awaited["name"] or "").split("@")[0],
                             names[awaited["held_by"][0]] if awaited["held_by"] else None)
            for thread in threads if (awaited := thread["waits_for"])}


def look_until_all_hang(lab, target):
    return lab.look_until(target.pid, lambda outcome: sorted(outcome.kinds) == KINDS,
                          "--stall", "1h")


def frame_of(thread, function):
    return next(frame for frame in thread["stack"] if frame["function"] == function)


@on_each_that_has(LAYOUTS)
def test_finds_each_kind_of_deadlock(lab, jdk, start_deadlocks, options):
    target = start_deadlocks(*options.split())
    target.tell("")
    outcome = look_until_all_hang(lab, target.wait_for("MOVED"))
    assert waits(outcome) == WAITS
    for name, method in ("monitor: β", "nest"), ("lock: 1", "nestLocks"):
        frame = frame_of(outcome.thread(name), f"Deadlocks.{method}")
        assert frame["file"] == "Deadlocks.java"
        assert frame["line"] == marked_line("Deadlocks.java", f"{method} waits here")
        assert f"> Deadlocks.{method} " in outcome.stdout
    assert all("java.lang.Thread.run" in functions(outcome.thread(name)["stack"]) for name in WAITS)


def test_a_deadlock_stays_one_finding_when_the_heap_moves(lab, start_deadlocks):
    target = start_deadlocks("-XX:+UseSerialGC")
    tracer = lab.watch("-p", target.pid, "--stall", "1h", "--safepoint", "1h")
    wait_until(lambda: (tracer.stdout + tracer.stderr).count("Evidence") == len(KINDS),
               "each is reported")
    target.tell("")
    target.wait_for("MOVED")
    findings = tracer.stop().report["findings"]
    assert sorted(finding["kind"] for finding in findings) == KINDS
    assert {(finding["occurrences"], finding["active"]) for finding in findings} == {(1, True)}


@pytest.mark.parametrize("jdk", [8, *(case(version) for version in between(9))], indirect=True)
def test_finds_every_cycle_that_jstack_does(lab, jdk, start_deadlocks):
    target = start_deadlocks()
    found = waits(look_until_all_hang(lab, target))
    assert found == WAITS
    dump = subprocess.run([jdk.tool("jstack"), str(target.pid)], check=True, timeout=DEADLINE,
                          stdout=subprocess.PIPE, encoding="utf-8", errors="replace").stdout
    holders = dict(re.findall(r'^"(.*)":\n  waiting .*\n  which is held by "(.*)"', dump, re.M))
    assert {"gate: north", "lock: 1", LONG_NAME} <= set(holders)
    assert holders.items() <= {name: holder for name, (_, _, holder) in found.items()}.items()


@pytest.mark.parametrize("jdk", [case(version) for version in between(24)], indirect=True)
def test_follows_what_zgcs_young_collections_move(lab, jdk, start_deadlocks):
    """A full collection mends most references, so here there are none on request."""
    target = start_deadlocks(*ZGC.split(), "-XX:+UseCompactObjectHeaders", "-Xmx40m",
                             "-XX:+DisableExplicitGC", "-XX:ZYoungCompactionLimit=0",
                             "-XX:ZFragmentationLimit=0")
    look_until_all_hang(lab, target)
    for moves in range(1, 6):
        target.tell("")
        wait_until(lambda: target.stdout.count("MOVED") == moves, "the heap has moved")
        assert waits(lab.run("--once", "-p", target.pid, "--stall", "1h")) == WAITS


@pytest.mark.parametrize("jdk", [case(11)], indirect=True)
def test_reads_the_first_zgc_until_its_references_are_stale(lab, jdk, start_deadlocks):
    target = start_deadlocks(*ZGC.split())
    assert waits(look_until_all_hang(lab, target)) == WAITS
    target.tell("")
    outcome = lab.run("--once", "-p", target.wait_for("MOVED").pid, "--stall", "1h")
    # A name that cannot be read is the kernel's, which has 15 bytes.
    found, every = ({(name[:15], (holder or "")[:15]) for name, (_, _, holder) in table.items()}
                    for table in (waits(outcome), WAITS))
    assert ("native: in Java", "native: in C") in found and found <= every
    assert found == every or outcome.has_note("runs ZGC")


def test_timed_waits_and_object_wait_close_no_cycle(lab, jdk):
    target = lab.start(*jdk.java("-Xmx32m", "NoDeadlock", "cycles")).wait_for("LOADED")
    tracer = lab.watch("-p", target.pid, "--stall", "1s", "--safepoint", "1h")
    for name in "trying", "joining", "waiting":
        tracer.wait_for(f"({name})")
    outcome = tracer.stop()
    assert set(outcome.kinds) == {"stall"}
    assert waits(outcome)["trying"] == ("ReentrantLock", "", "patient")
    assert waits(outcome)["joining"] == ("join", "joined", "joined")
    assert waits(outcome)["waiting"] == ("Object.wait", "", None)


def test_ranks_contention_and_blames_the_holder(lab, jdk):
    target = lab.start(*jdk.java("-Xmx32m", "NoDeadlock", "convoys")).wait_for("LOADED")
    # The seconds count from when lockbpf is ready, which -d does not.
    tracer = lab.watch("-p", target.pid, "--stall", "1h", "--safepoint", "1h")
    time.sleep(3)
    outcome = tracer.stop()
    assert outcome.kinds == []
    for name, method in ("ledger", "post"), ("queue", "enqueue"):
        lock = outcome.lock(f"NoDeadlock.{name}")
        # Three of its four threads wait at any time.
        assert 1.5 * 3e9 < lock["wait_ns"] < 5 * outcome.report["duration_ns"]
        for role in "waiters", "holders":
            worst = max(lock[role], key=lambda blame: blame["wait_ns"])
            assert f"NoDeadlock.{method}" in functions(worst["stack"])
    ranked, idle = ({function for lock in outcome.report[among] for blame in lock["waiters"]
                     for function in functions(blame["stack"])} for among in ("locks", "idle"))
    assert "java.util.concurrent.ThreadPoolExecutor.getTask" in idle - ranked


@pytest.mark.parametrize("code", ["kept", "discarded"])
@pytest.mark.parametrize("compiler", ["-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"])
def test_shows_inlined_methods_with_their_lines(lab, jdk, compiler, code):
    target = lab.start(*jdk.java(compiler, "-Xbatch", "Inlined", code)).wait_for("LOADED")
    outcome = lab.look_until(target.pid, lambda outcome: outcome.kinds, "--stall", "10ms")
    for method in "inner", "middle", "outer":
        frame = frame_of(outcome.thread("compiled"), f"Inlined.{method}")
        assert frame["line"] == marked_line("Inlined.java", f"{method} waits here")
        assert frame.get("inlined", False) == (method != "outer")


def test_a_snapshot_shows_the_program_and_folds_the_jvm(lab, jdk):
    target = lab.start(*jdk.java("Inlined")).wait_for("LOADED")
    outcome = lab.look_until(target.pid, lambda outcome: "> Inlined.inner " in outcome.stdout,
                             "--stall", "1h")
    groups = {thread["name"]: group for group in outcome.report["snapshot"]
              for thread in group["threads"]}
    assert groups["compiled"]["waits_for"]["name"] == "Inlined.busy"
    assert "Inlined.main" in functions(groups["main"]["stack"])
    assert all(frame.get("system") for frame in groups["java"]["stack"])
    assert groups["Reference Handler"]["idle"] and groups["Signal Dispatcher"]["idle"]
    assert outcome.report["leads"] == []


def test_a_name_that_is_cut_says_so(lab, jdk):
    outcome = lab.run("--once", "-p", lab.start(*jdk.java("LongName")).wait_for("LOADED").pid)
    names = [thread["name"] for group in outcome.report["snapshot"] for thread in group["threads"]]
    assert "a" + "\N{GRINNING FACE}" * 127 + "..." in names


def test_a_java_build_raises_no_finding(lab, jdk, tmp_path):
    outcome = lab.run("--safepoint", "1h", "--", *jdk.javac(tmp_path))
    assert (outcome.status, outcome.kinds) == (0, [])
