"""The long runs of `make stress`, which sets their sizes. Each prints what it measured."""
import array
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from environments import environment
from fleet import Agent
from footprint import bpf_objects, descriptors, mebibytes, still_loaded
from harness import DEADLINE, PROGRAMS, needs_root, wait_until
from julias import VERSIONS, Julia

pytestmark = needs_root

SECONDS, KILLS, PROCESSES = (int(os.environ[f"STRESS_{name}"])
                             for name in ("SECONDS", "KILLS", "PROCESSES"))
LOADS = ["contend", "back_off", "churn", "reuse", "fork_child"]
SCRIPTS = PROGRAMS / "stress"

both_depths = pytest.mark.parametrize("options", [(), ("--deep",)], ids=["plain", "deep"])


def start_load(lab, build, name):
    load = lab.start(build("stress/healthy.c"), name).wait_for("READY")
    # Where the scheduler groups processes by session, `nice` counts only if the group has it too.
    autogroup = Path(f"/proc/{load.pid}/autogroup")
    if autogroup.exists():
        autogroup.write_text(str(os.nice(0)))
    return load


def start_idle_runtimes(lab):
    julias = [Julia(version, environment(f"julia-{version}")) for version in VERSIONS]
    commands = [[sys.executable, SCRIPTS / "idle.py"], ["java", SCRIPTS / "Idle.java"],
                *(julia.command(SCRIPTS / "idle.jl") for julia in julias)]
    variables = {**os.environ, "JULIA_DEPOT_PATH": f"{lab.folder / 'depot'}:"}
    return [lab.start(*command, env=variables).wait_for("READY") for command in commands]


def prove_health(target):
    target.tell()
    outcome = target.finish()
    assert outcome.status == 0, outcome.stdout + outcome.stderr
    return outcome.stdout.split("READY")[1].strip()


def stop_and_continue(target, seconds):
    target.process.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    target.process.send_signal(signal.SIGCONT)


def attach_debugger(target, seconds):
    result = subprocess.run(["gdb", "-nx", "-batch", "-readnever", "-iex", "set auto-load off",
                             "-p", str(target.pid), "-ex", f"shell sleep {seconds}"],
                            capture_output=True, timeout=DEADLINE)
    assert result.returncode == 0, result.stderr


@both_depths
def test_healthy_load_has_no_deadlock(lab, build, options):
    idlers = start_idle_runtimes(lab)
    loads = {name: start_load(lab, build, name) for name in LOADS}
    targets = [*idlers, *loads.values()]
    tracer = lab.watch(*options, "-p", ",".join(str(target.pid) for target in targets))
    chance = random.Random(1)
    pauses = Counter()
    until = time.monotonic() + SECONDS
    while time.monotonic() < until:
        pause, victims = chance.choice([(stop_and_continue, targets),
                                        (attach_debugger, [loads["contend"], loads["back_off"]])])
        pause(chance.choice(victims), chance.uniform(0, 3))
        pauses[pause.__name__] += 1
        time.sleep(chance.uniform(0, 3))
    peak = mebibytes(tracer.pid, "VmHWM")
    outcome = tracer.stop()
    print("\n", {name: prove_health(load) for name, load in loads.items()}, dict(pauses))
    waits = sum(lock["waits"] for lock in outcome.report["locks"])
    print(f"{waits} lock waits, {peak:.0f} MiB at most, findings {dict(Counter(outcome.kinds))}, "
          f"lost {outcome.report['lost']}")
    for idler in idlers:
        prove_health(idler)
    # A paused holder does stall its waiters, and a paused runtime is late for its safepoint.
    assert set(outcome.kinds) <= {"stall", "safepoint"}, outcome.stdout
    assert outcome.status == 0 and waits > 0


def scribble(pid, chance):
    """Puts garbage, and other words of the same page, in a twentieth of the process's data."""
    lines = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    with open(f"/proc/{pid}/mem", "r+b") as memory:
        for span in [line[0] for line in lines if line[1] == "rw-p"]:
            start, end = (int(number, 16) for number in span.split("-"))
            for page in range(start, min(end, start + (2 << 20)), 4096):
                words = array.array("Q", os.pread(memory.fileno(), 4096, page))
                if not any(words):
                    continue
                for index in chance.sample(range(len(words)), len(words) // 20):
                    words[index] = chance.choice([chance.choice(words), chance.getrandbits(64), 1])
                os.pwrite(memory.fileno(), words, page)


def test_garbage_in_runtime_tables(lab):
    chance = random.Random(1)
    runtimes = start_idle_runtimes(lab)
    for runtime in runtimes[1:]:  # all but Python have timers that would wake them, to crash
        runtime.process.send_signal(signal.SIGSTOP)
    for _ in range(5):
        for runtime in runtimes:
            scribble(runtime.pid, chance)
        outcome = lab.run("-d", "1", "--stall", "100ms", "--safepoint", "1ms", "-p",
                          ",".join(str(runtime.pid) for runtime in runtimes))
        assert (outcome.status, len(outcome.report["processes"])) == (0, len(runtimes))
    print("\nfindings in the last round:", outcome.kinds)


def libc_code(pid):
    """As it is in memory, where a uprobe shows as a breakpoint."""
    line = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                if "r-xp" in line and "/libc.so" in line)
    start, end = (int(number, 16) for number in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), end - start, start)


@both_depths
def test_sigkill_harms_nothing_and_leaves_nothing(lab, build, options):
    target = start_load(lab, build, "reuse")
    code = libc_code(target.pid)
    began = time.monotonic()
    tracer = lab.watch(*options, "-p", target.pid)
    start_up = time.monotonic() - began
    assert (libc_code(target.pid) != code) == bool(options)
    tracer.stop()
    chance = random.Random(1)
    objects = set()
    while_watching = 0
    for _ in range(KILLS):
        tracer = lab.start_lockbpf(*options, "-p", target.pid)
        time.sleep(chance.uniform(0, 2 * start_up))
        objects |= bpf_objects(tracer.pid)
        outcome = tracer.stop(signal.SIGKILL)
        assert outcome.status == -signal.SIGKILL, outcome.stderr
        while_watching += "lockbpf: watching" in outcome.stderr
    wait_until(lambda: not still_loaded(objects), "everything is unloaded")
    assert objects and libc_code(target.pid) == code
    print(f"\n{KILLS} kills, {while_watching} after the start; {len(objects)} BPF objects gone; "
          + prove_health(target))


def test_the_agent_stays_flat_through_short_lives(lab, build, cgroup):
    agent = Agent(lab, "--cgroup", cgroup)
    pid = agent.running.pid
    at_rest = descriptors(pid)
    sizes = []
    for _ in range(10):
        subprocess.run([*cgroup.enter, build("stress/brief_lives.c"), str(PROCESSES // 10)],
                       check=True)
        wait_until(lambda: descriptors(pid) <= at_rest + 2, "the agent closes their files")
        agent.get("/metrics")
        sizes.append(round(mebibytes(pid), 1))
    print(f"\nMiB after each tenth: {sizes}; descriptors: {at_rest}, then {descriptors(pid)}")
    assert agent.total("lockbpf_lock_wait_seconds_count") > 0
    assert max(sizes[5:]) <= 1.1 * max(sizes[:5])
