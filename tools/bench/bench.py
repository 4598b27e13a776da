"""usage: bench.py BUILD [PART...]

Measures lockbpf beside its peers, and prints Markdown tables. docs/cost.md has the method.
The parts are: micro programs servers once python training growth, and deep, which boots a guest
and runs only when it is named.
"""
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from running import (UNTRACED, Process, Tracer, Usage, ask, attached, cpu_seconds, environment,
                     futex_tracers, lockbpf, resident_mib, started, usage_of)
from servers import Load, loads

TURNS = int(os.environ.get("TURNS", 9))
ROUNDS = 12
TRAINING_ROUNDS = 4
SERVER_ROUNDS = 5
SETTLING_SECONDS = 2  # so that no wait is too young to judge
BUILD = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else Path("build")
HERE = Path(__file__).parent
HANDOFF = BUILD / "bench/handoff"
CROWD = BUILD / "bench/crowd"
GUEST_KERNEL = "linux-image-6.12-cloud-amd64"
# A second untraced turn shows the noise.
AGAIN = Tracer("untraced again")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


class Round(NamedTuple):
    yardstick_ns: float  # how slow the machine was just before and after
    cost: float


Turn = Callable[[Tracer], Iterable[Round]]


def measure(yardstick: Process, work: Callable[[], float]) -> Round:
    before, cost, after = float(ask(yardstick)), work(), float(ask(yardstick))
    return Round((before + after) / 2, cost)


def steady_cost(rounds: Sequence[Round]) -> float:
    """The machine has a fast and a slow phase, which slow each kind of work by another factor.
    So only the fastest third of the rounds count, each against its yardstick."""
    fastest = sorted(rounds)[:max(1, len(rounds) // 3)]
    return median(one.cost / one.yardstick_ns for one in fastest)


def take_turns(tracers: Sequence[Tracer], turn: Turn) -> dict[str, float]:
    """The cost under each tracer, against the untraced one."""
    rounds: dict[str, list[Round]] = {tracer.name: [] for tracer in [UNTRACED, *tracers]}
    for _ in range(TURNS):
        for tracer in [UNTRACED, *tracers]:
            rounds[tracer.name] += turn(tracer)
    return {name: steady_cost(own) / steady_cost(rounds[UNTRACED.name])
            for name, own in rounds.items()}


def compare_rounds(tracers: Sequence[Tracer], *argv: object,
                   bystander: bool = False) -> tuple[dict[str, float], float]:
    """Also gives the untraced nanoseconds of one operation."""
    with started(HANDOFF, "uncontended") as yardstick, started(*argv) as subject, \
            started(HANDOFF, "uncontended") as idle:
        def turn(tracer: Tracer) -> list[Round]:
            with attached(tracer, idle.pid if bystander else subject.pid):
                for _ in range(ROUNDS):  # lets sampling settle, and symbols load
                    ask(subject)
                return [measure(yardstick, lambda: float(ask(subject))) for _ in range(ROUNDS)]
        return take_turns(tracers, turn), min(one.cost for one in turn(UNTRACED))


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
    """In a guest, since hosts have restarted under a flood of single-stepped uprobes."""
    tracers = {"untraced": "None", "stepped": "Empty uprobes on first instructions",
               "deep": "`lockbpf --deep`"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "script").write_text(f"deep.sh {TURNS * ROUNDS}")
        subprocess.run([HERE.parent / "guest", "-o", folder, GUEST_KERNEL, folder / "script",
                        HERE / "deep.sh", HANDOFF, BUILD / "bench/floor", BUILD / "lockbpf"],
                       check=True)
        times = {title: median(map(float, (folder / file).read_text().split()))
                 for file, title in tracers.items()}
    print_table("An uncontended lock and unlock, under QEMU", ["Tracer", "Time"],
                ([title, f"{ns:,.0f} ns"] for title, ns in times.items()))


def batch_round(tracer: Tracer, yardstick: Process, command: str) -> Round:
    """The processor time of a fixed job, and of its tracer meanwhile."""
    with started("sh", "-c", f"read go; exec {command} >/dev/null 2>&1") as job, \
            attached(tracer, job.pid) as tracer_pid:
        def work() -> float:
            before = cpu_seconds(tracer_pid)
            ask(job)
            os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)
            cost = cpu_seconds(job.pid) + cpu_seconds(tracer_pid) - before
            if job.wait() != 0:
                raise SystemExit(f"failed: {command}")
            return cost
        return measure(yardstick, work)


def memcached_rounds(tracer: Tracer, yardstick: Process) -> list[Round]:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with started("memcached", "-u", "root", "-t", 4, "-l", "127.0.0.1", "-p", port) as server, \
            attached(tracer, server.pid) as tracer_pid:
        def work() -> float:
            before = cpu_seconds(server.pid) + cpu_seconds(tracer_pid)
            subprocess.run(["memcslap", f"--servers=127.0.0.1:{port}", "--concurrency=8",
                            "--execute-number=3000", "--test=set"], check=True,
                           stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
            return cpu_seconds(server.pid) + cpu_seconds(tracer_pid) - before
        time.sleep(0.2)
        return [measure(yardstick, work) for _ in range(3)]


def programs() -> None:
    tracers = [AGAIN, *futex_tracers(BUILD)]
    with tempfile.TemporaryDirectory() as folder, started(HANDOFF, "uncontended") as yardstick:
        def batch(command: str) -> Turn:
            return lambda tracer: [batch_round(tracer, yardstick, command)]
        turns: dict[str, Turn] = {
            "`sysbench mutex`": batch("sysbench mutex --threads=8 --mutex-num=16 "
                                      "--mutex-locks=400000 --mutex-loops=1000 run"),
            "memcached under `memcslap`": lambda tracer: memcached_rounds(tracer, yardstick),
            "`db_bench fillrandom`": batch(f"db_bench --db={folder} --benchmarks=fillrandom "
                                           "--threads=4 --num=50000"),
        }
        print_table("Processor time of a fixed job and its tracer, against untraced",
                    ["Work", *(tracer.name for tracer in tracers)],
                    (ratio_row(name, take_turns(tracers, turn), tracers)
                     for name, turn in turns.items()))


def servers() -> None:
    tracers = [AGAIN, lockbpf(BUILD)]

    def turn(load: Load, yardstick: Process, tracer: Tracer) -> list[Round]:
        with attached(tracer, load.pid) as pid:
            load.run_for(0.6)  # lets sampling settle, and symbols load
            return [measure(yardstick, lambda: load.cost(pid)) for _ in range(SERVER_ROUNDS)]

    def row(name: str, starting: AbstractContextManager[Load]) -> list[str]:
        with starting as load, started(HANDOFF, "uncontended") as yardstick:
            return ratio_row(name, take_turns(tracers, partial(turn, load, yardstick)), tracers)
    print_table("Processor time of a server and its tracer for the same work, against untraced",
                ["Work", *(tracer.name for tracer in tracers)],
                (row(name, starting) for name, starting in loads(BUILD).items()))


LOOK_COLUMNS = ["Process", "Tool", "Time", "On a processor", "Waiting", "Peak resident"]


def look_rows(target: str, pid: int, tools: dict[str, list[object]]) -> list[list[str]]:
    """The tools take turns, and each is given the pid last."""
    tools = {"lockbpf --once": [BUILD / "lockbpf", "--once", "-p"], **tools}
    runs: dict[str, list[Usage]] = {name: [] for name in tools}
    for _ in range(TURNS):
        for name, argv in tools.items():
            runs[name].append(usage_of(*argv, pid))

    def row(name: str) -> list[str]:
        columns: list[tuple[float, ...]] = list(zip(*runs[name]))
        usual = Usage(*(median(column) for column in columns))
        waiting = median(max(run.seconds - run.cpu_seconds, 0) for run in runs[name])
        times = (usual.seconds, usual.cpu_seconds, waiting)
        return [target, f"`{name}`", *(f"{seconds * 1000:,.0f} ms" for seconds in times),
                f"{usual.resident_mib:.0f} MiB"]
    return [row(name) for name in tools]


def once() -> None:
    peers: dict[str, list[object]] = {
        "eu-stack": ["eu-stack", "-p"],
        "eu-stack -i -s": ["eu-stack", "-i", "-s", "-p"],
        "gdb": ["gdb", "-batch", "-nx", "-ex", "thread apply all bt", "-p"],
    }

    def rows(target: str, tools: dict[str, list[object]], *argv: object) -> list[list[str]]:
        with started(*argv) as process:
            if argv[0] == CROWD:
                ask(process)
            time.sleep(SETTLING_SECONDS)
            return look_rows(target, process.pid, tools)
    print_table("One look", LOOK_COLUMNS,
                [*rows("3 idle threads", peers, CROWD, 1, 3, 0),
                 *rows("3 threads, deadlocked", peers, BUILD / "demo/mutex_ab_ba"),
                 *rows("10,000 idle threads", {}, CROWD, 1, 10_000, 0)])


def python() -> None:
    folder = environment("bench") / "bin"
    with started(folder / "python", HERE / "gil_deadlock.py") as process:
        ask(process)
        time.sleep(SETTLING_SECONDS)
        peer: list[object] = [folder / "py-spy", "dump", "--native", "-p"]
        print_table("One look at Python", LOOK_COLUMNS,
                    look_rows("The GIL and a mutex, deadlocked", process.pid,
                              {"py-spy dump --native": peer}))


def training() -> None:
    """One process trains throughout, and the tracers come and go."""
    tracers = [AGAIN, lockbpf(BUILD)]
    own_shares: list[float] = []
    start_seconds: list[float] = []
    peaks_mib: list[float] = []
    with started(environment("bench") / "bin/python", HERE / "training.py") as job, \
            started(HANDOFF, "uncontended") as yardstick:
        def work(tracer_pid: int) -> float:
            job_before, tracer_before = cpu_seconds(job.pid), cpu_seconds(tracer_pid)
            if not ask(job):
                raise SystemExit("the training failed")
            job_cost = cpu_seconds(job.pid) - job_before
            tracer_cost = cpu_seconds(tracer_pid) - tracer_before
            if tracer_pid:
                own_shares.append(tracer_cost / job_cost)
            return job_cost + tracer_cost

        def turn(tracer: Tracer) -> list[Round]:
            with attached(tracer, job.pid) as pid:
                for _ in range(TRAINING_ROUNDS):  # lets sampling settle, and symbols load
                    ask(job)
                before = cpu_seconds(pid)
                rounds = [measure(yardstick, lambda: work(pid)) for _ in range(TRAINING_ROUNDS)]
                if pid:
                    start_seconds.append(before)
                    peaks_mib.append(resident_mib(pid))
                return rounds
        row = ratio_row("PyTorch on the processor", take_turns(tracers, turn), tracers)
    print_table("Processor time of a training loop and its tracer, against untraced",
                ["Work", *(tracer.name for tracer in tracers), "lockbpf's own share",
                 "Its start", "Its peak resident"],
                [[*row, f"{mean(own_shares):.1%}", f"{median(start_seconds):.2f} s",
                  f"{max(peaks_mib):.0f} MiB"]])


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
    parts = {part.__name__: part
             for part in (micro, deep, programs, servers, once, python, training, growth)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        raise SystemExit(__doc__)
    for name in sys.argv[2:] or [name for name in parts if name != "deep"]:
        parts[name]()


if __name__ == "__main__":
    main()
