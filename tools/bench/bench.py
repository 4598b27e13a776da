"""usage: bench.py BUILD [PART...]

Measures lockbpf beside its peers, and prints Markdown tables. docs/cost.md has the method.
The parts are: micro deep programs once growth
"""
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median

from running import (UNTRACED, Process, Tracer, ask, attached, cpu_seconds, futex_tracers, lockbpf,
                     resident_mib, started)

TURNS = int(os.environ.get("TURNS", 5))
ROUNDS = 12
BUILD = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else Path("build")
HANDOFF = BUILD / "bench/handoff"
CROWD = BUILD / "bench/crowd"
# A second untraced turn shows the noise.
AGAIN = Tracer("untraced again")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def take_turns(tracers: Sequence[Tracer], turn: Callable[[Tracer], float]) -> dict[str, float]:
    """The median cost under each tracer, against the untraced one."""
    costs: dict[str, list[float]] = {tracer.name: [] for tracer in [UNTRACED, *tracers]}
    for _ in range(TURNS):
        for tracer in [UNTRACED, *tracers]:
            costs[tracer.name].append(turn(tracer))
    return {name: median(values) / median(costs[UNTRACED.name]) for name, values in costs.items()}


def steady_round(subject: Process, yardstick: Process) -> float:
    """The machine's speed drifts, so each round is measured against those around it."""
    before, cost, after = (float(ask(process)) for process in (yardstick, subject, yardstick))
    return 2 * cost / (before + after)


def compare_rounds(tracers: Sequence[Tracer], *argv: object,
                   bystander: bool = False) -> tuple[dict[str, float], float]:
    """Also gives the untraced nanoseconds of one operation."""
    with started(HANDOFF, "uncontended") as yardstick, started(*argv) as subject, \
            started(HANDOFF, "uncontended") as idle:
        def turn(tracer: Tracer) -> float:
            with attached(tracer, idle.pid if bystander else subject.pid):
                for _ in range(ROUNDS):  # lets sampling settle, and symbols load
                    ask(subject)
                return median(steady_round(subject, yardstick) for _ in range(ROUNDS))
        return take_turns(tracers, turn), median(float(ask(subject)) for _ in range(ROUNDS))


def ratio_row(work: str, ratios: dict[str, float], tracers: Sequence[Tracer]) -> list[str]:
    return [work, *(f"{ratios[tracer.name]:.2f}×" for tracer in tracers)]


def micro() -> None:
    tracers = [AGAIN, *futex_tracers(BUILD)]

    def row(work: str, *argv: object, bystander: bool = False) -> list[str]:
        ratios, untraced_ns = compare_rounds(tracers, *argv, bystander=bystander)
        return ratio_row(f"{work} ({untraced_ns:,.0f} ns)", ratios, tracers)
    print_table("Time of one operation, against untraced",
                ["Work", *(tracer.name for tracer in tracers)],
                [row("Uncontended lock and unlock", HANDOFF, "uncontended"),
                 row("`handoff pingpong`", HANDOFF, "pingpong"),
                 row("A bystander's `getppid`", BUILD / "bench/syscalls", bystander=True)])


def deep() -> None:
    tracers = [Tracer("empty entry uprobes", [str(BUILD / "bench/floor")]),
               lockbpf(BUILD, "--deep")]
    ratios, untraced_ns = compare_rounds(tracers, HANDOFF, "uncontended")
    print_table("An uncontended lock and unlock", ["Tracer", "Against untraced", "Time"],
                ([name, f"{ratio:.0f}×", f"{ratio * untraced_ns:,.0f} ns"]
                 for name, ratio in ratios.items()))


def batch_cost(tracer: Tracer, command: str) -> float:
    """The processor time of a fixed job, and of its tracer meanwhile."""
    with started("sh", "-c", f"read go; exec {command} >/dev/null 2>&1") as job, \
            attached(tracer, job.pid) as tracer_pid:
        before = cpu_seconds(tracer_pid)
        ask(job)
        os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)
        cost = cpu_seconds(job.pid) + cpu_seconds(tracer_pid) - before
        if job.wait() != 0:
            raise SystemExit(f"failed: {command}")
        return cost


def memcached_cost(tracer: Tracer) -> float:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with started("memcached", "-u", "root", "-t", 4, "-l", "127.0.0.1", "-p", port) as server, \
            attached(tracer, server.pid) as tracer_pid:
        time.sleep(0.2)
        before = cpu_seconds(server.pid) + cpu_seconds(tracer_pid)
        subprocess.run(["memcslap", f"--servers=127.0.0.1:{port}", "--concurrency=8",
                        "--execute-number=10000", "--test=set"], check=True,
                       stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        return cpu_seconds(server.pid) + cpu_seconds(tracer_pid) - before


def programs() -> None:
    tracers = [AGAIN, *futex_tracers(BUILD)]
    with tempfile.TemporaryDirectory() as folder:
        jobs: dict[str, Callable[[Tracer], float]] = {
            "`sysbench mutex`": lambda tracer: batch_cost(
                tracer, "sysbench mutex --threads=8 --mutex-num=16 --mutex-locks=400000 "
                "--mutex-loops=1000 run"),
            "memcached under `memcslap`": memcached_cost,
            "`db_bench fillrandom`": lambda tracer: batch_cost(
                tracer, f"db_bench --db={folder} --benchmarks=fillrandom --threads=4 --num=50000"),
        }
        print_table("Processor time of a fixed job and its tracer, against untraced",
                    ["Work", *(tracer.name for tracer in tracers)],
                    (ratio_row(name, take_turns(tracers, job), tracers)
                     for name, job in jobs.items()))


def seconds_to_run(*argv: object) -> float:
    start = time.monotonic()
    status = subprocess.run([str(word) for word in argv], stdin=subprocess.DEVNULL,
                            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
    if status not in (0, 3):
        raise SystemExit(f"failed: {argv}")
    return time.monotonic() - start


def once() -> None:
    def row(target: str, *argv: object, with_gdb: bool = True) -> list[str]:
        with started(*argv) as process:
            time.sleep(1 if with_gdb else 3)
            commands = [[BUILD / "lockbpf", "--once", "-p", process.pid],
                        ["gdb", "-batch", "-nx", "-p", process.pid, "-ex", "thread apply all bt"]]
            times = [median(seconds_to_run(*command) for _ in range(TURNS))
                     for command in commands[:1 + with_gdb]]
        return [target, *(f"{seconds * 1000:,.0f} ms" for seconds in times), "not run"][:3]
    print_table("One look", ["Process", "`lockbpf --once`", "gdb's `thread apply all bt`"],
                [row("10 idle threads", CROWD, 1, 10, 0),
                 row("3 threads, deadlocked", BUILD / "demo/mutex_ab_ba"),
                 row("10,000 idle threads", CROWD, 1, 10_000, 0, with_gdb=False)])


def growth() -> None:
    def row(processes: int, threads: int, locks: int) -> list[str]:
        with started(CROWD, processes, threads, locks) as crowd:
            ask(crowd)
            with attached(lockbpf(BUILD), crowd.pid) as pid:
                time.sleep(2)
                before = cpu_seconds(pid)
                time.sleep(6)
                return [f"{processes:,}", f"{processes * threads:,}", f"{processes * locks:,}",
                        f"{(cpu_seconds(pid) - before) / 6:.1%}", f"{resident_mib(pid):.0f} MiB"]
    print_table("lockbpf's own cost as the target grows",
                ["Processes", "Threads", "Locks", "Of one processor", "Peak resident"],
                (row(*size) for size in [(10, 100, 100), (10, 1000, 100), (10, 100, 1000),
                                         (100, 10, 10)]))


def main() -> None:
    parts = {part.__name__: part for part in (micro, deep, programs, once, growth)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        raise SystemExit(__doc__)
    for name in sys.argv[2:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
