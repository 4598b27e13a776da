"""usage: bench.py BUILD [PART...]

Measures lockbpf beside its peers, and prints Markdown tables. docs/cost.md has the method.
The parts are: micro servers budget agent once python training growth tasks, the short
pingpong busy million, and deep, which boots a guest and runs only when it is named. TURNS, 9 by
default, sets how long most of them take.
"""
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from budget import SERVER_COLUMNS, agent_of, server_row, totals_rows
from running import (BPFTRACE, OFFCPUTIME, UNTRACED, Process, Tracer, Usage, ask, attached,
                     cpu_seconds, environment, floor_of, lockbpf, lockbpf_on, resident_mib,
                     sources, started, tracer_seconds, usage_of)
from servers import Load, loads, sysbench
from switching import (NO_PROBES, added_by, empty_probes, lockbpf_probes, stopwatch_probes,
                       switched_on)
from tasks import COUNTS, Crowd, crowds

TURNS = int(os.environ.get("TURNS", 9))
ROUNDS = 12
TRAINING_ROUNDS = 4
SERVER_ROUNDS = 25
BUDGET_ROUNDS = 16
SHARE_SECONDS = 6
SETTLING_SECONDS = 1  # so that no wait is too young to judge; a peer's ptrace starts it afresh
BUILD = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else Path("build")
HERE = Path(__file__).parent
HANDOFF = BUILD / "bench/handoff"
BYSTANDER = BUILD / "bench/bystander"
CROWD = BUILD / "bench/crowd"
THRONG = BUILD / "bench/throng"
IDLE_THREADS = [str(BUILD / "bench/fleet"), "100", "99"]
BRIEF_PROCESSES = ["sh", "-c", 'while "$0"; do :; done', str(BUILD / "bench/brief")]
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


def against_untraced(rounds: dict[str, list[Round]]) -> dict[str, float]:
    return {name: steady_cost(own) / steady_cost(rounds[UNTRACED.name])
            for name, own in rounds.items()}


def take_turns(tracers: Sequence[Tracer], turn: Turn) -> dict[str, float]:
    """The cost under each tracer, against the untraced one."""
    rounds: dict[str, list[Round]] = defaultdict(list)
    for _ in range(TURNS):
        for tracer in [UNTRACED, *tracers]:
            rounds[tracer.name] += turn(tracer)
    return against_untraced(rounds)


def ratio_row(work: str, ratios: dict[str, float], tracers: Sequence[Tracer]) -> list[str]:
    return [work, *(f"{ratios[tracer.name]:.2f}×" for tracer in tracers)]


def operation_rounds(yardstick: Process, subject: Process) -> list[Round]:
    """Neighbours share the yardstick's round that lies between them."""
    marks = [float(ask(yardstick))]
    rounds = []
    for _ in range(ROUNDS):
        cost = float(ask(subject))
        marks.append(float(ask(yardstick)))
        rounds.append(Round(mean(marks[-2:]), cost))
    return rounds


def operation_rows(tracers: Sequence[Tracer], works: dict[str, list[object]]) -> list[list[str]]:
    """The first work is traced, and the others stand by. Only one runs at a time."""
    rounds: dict[str, dict[str, list[Round]]] = {work: defaultdict(list) for work in works}
    with started(HANDOFF, "uncontended") as yardstick, ExitStack() as stack:
        subjects = [stack.enter_context(started(*argv)) for argv in works.values()]
        for tracer in [UNTRACED, *tracers] * TURNS:
            with attached(tracer, subjects[0].pid):
                for _ in range(ROUNDS):  # lets sampling settle, and symbols load
                    ask(subjects[0])
                for work, subject in zip(works, subjects):
                    rounds[work][tracer.name] += operation_rounds(yardstick, subject)
    return [ratio_row(f"{work} ({min(one.cost for one in own[UNTRACED.name]):,.0f} ns)",
                      against_untraced(own), tracers) for work, own in rounds.items()]


def micro() -> None:
    def table(title: str, tracers: Sequence[Tracer], works: dict[str, list[object]]) -> None:
        print_table(title, ["Work", *(tracer.name for tracer in tracers)],
                    operation_rows(tracers, works))
    ours = [make(BUILD, source) for source in sources() for make in (floor_of, lockbpf_on)]
    table("Time of one operation, against untraced", [AGAIN, *ours, OFFCPUTIME, BPFTRACE],
          {"`handoff pingpong`": [HANDOFF, "pingpong"],
           "A bystander's `getppid`": [BYSTANDER, "syscalls"],
           "A bystander that only switches": [BYSTANDER, "switches"]})
    table("A lock that nobody else wants", [lockbpf(BUILD)],
          {"Lock and unlock": [HANDOFF, "uncontended"]})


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


def servers() -> None:
    def own_share(load: Load) -> float:
        with attached(lockbpf(BUILD), load.pid) as pid:
            time.sleep(SHARE_SECONDS)  # lets sampling settle, and symbols load
            server, own = load.cpu_seconds(), tracer_seconds(pid)
            time.sleep(SHARE_SECONDS)
            return (tracer_seconds(pid) - own) / (load.cpu_seconds() - server)

    def row(name: str, starting: AbstractContextManager[Load]) -> list[str]:
        with starting as load:
            own = own_share(load)
            with empty_probes() as floor, stopwatch_probes(BUILD, load) as stopwatch, \
                    lockbpf_probes(BUILD, lockbpf_on(BUILD, "sched"), load.pid) as ours:
                added = added_by([NO_PROBES, floor, stopwatch, ours], load, TURNS * SERVER_ROUNDS)
        return [name, *map(str, added), f"{own:.1%}", f"{added[-1].share + own:.1%}"]
    if "sched" not in sources():
        print("\nThe servers are left out, since this kernel has no scheduler source.")
        return
    print_table("What is added to a server's processor time for the same work",
                ["Work", "Again", "Floor", "Stopwatch", "lockbpf's probes", "Its process", "Both"],
                (row(name, starting) for name, starting in loads(BUILD).items()))


def agent_cost(source: str, command: Sequence[str], seconds: int = 30) -> str:
    return subprocess.run([HERE.parent / "agent-cost", str(seconds), *command], check=True,
                          text=True,
                          env={**os.environ, "LOCKBPF": f"{BUILD}/lockbpf", "SOURCE": source},
                          stdout=subprocess.PIPE).stdout.strip()


def agent() -> None:
    print_table("The agent", ["Source", "Cost"],
                ([source, agent_cost(source, IDLE_THREADS)] for source in sources()))


def budgeted_pingpong() -> list[str]:
    """The agent stays on, since it takes seconds to find that it is over its budget."""
    rounds: dict[str, list[Round]] = defaultdict(list)
    with started(HANDOFF, "uncontended") as yardstick, started(HANDOFF, "pingpong") as subject, \
            empty_probes() as floor, lockbpf_probes(BUILD, agent_of(BUILD), subject.pid) as ours:
        sets = {UNTRACED.name: NO_PROBES, "floor": floor, "agent": ours}
        with switched_on(ours):
            for _ in range(ROUNDS * 20):
                ask(subject)
        own, work = tracer_seconds(ours.pid), cpu_seconds(subject.pid)
        for name in list(sets) * TURNS * 2:
            with switched_on(sets[name]):
                rounds[name] += operation_rounds(yardstick, subject)
        own = (tracer_seconds(ours.pid) - own) / (cpu_seconds(subject.pid) - work)
    ratios = against_untraced(rounds)
    return [f"{ratios['floor']:.3f}×", f"{ratios['agent']:.3f}×", f"{own:.3f}",
            f"{ratios['agent'] + own - ratios['floor']:.3f}"]


def budget() -> None:
    """The agent under its default budget. It takes eight minutes."""
    def row(name: str, starting: AbstractContextManager[Load]) -> list[str]:
        with starting as load:
            return [name, *server_row(BUILD, load, TURNS * BUDGET_ROUNDS)]
    if "sched" not in sources():
        print("\nThe budget is left out, since this kernel has no scheduler source.")
        return
    print_table("What the agent adds to a server's processor time, beyond empty probes",
                SERVER_COLUMNS, (row(name, starting) for name, starting in loads(BUILD).items()))
    print_table("`handoff pingpong`, against untraced",
                ["Empty probes", "The agent's probes", "Its process", "Beyond empty probes"],
                [budgeted_pingpong()])
    with sysbench() as load:
        print_table("A minute's totals for MariaDB",
                    ["Total", "Measured", "Exact", "Scaled", "Off by"], totals_rows(BUILD, load))
    commands = {"10,000 mostly idle threads": IDLE_THREADS,
                "One 50 ms process after another": BRIEF_PROCESSES}
    print_table("The agent's own process", ["Load", "Cost"],
                ([name, agent_cost("auto", command)] for name, command in commands.items()))


LOOK_COLUMNS = ["Process", "Tool", "Time", "On a processor", "Waiting", "Peak resident"]


def look_rows(target: str, pid: int, tools: dict[str, list[object]]) -> list[list[str]]:
    """The tools take turns, and each is given the pid last."""
    tools = {"lockbpf --once": [BUILD / "lockbpf", "--once", "-p"], **tools}
    runs: dict[str, list[Usage]] = {name: [] for name in tools}
    for _ in range(TURNS):
        time.sleep(SETTLING_SECONDS)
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
            return look_rows(target, process.pid, tools)
    print_table("One look", LOOK_COLUMNS,
                [*rows("3 idle threads", peers, CROWD, 1, 3, 0),
                 *rows("3 threads, deadlocked", peers, BUILD / "demo/mutex_ab_ba"),
                 *rows("10,000 idle threads", {}, CROWD, 1, 10_000, 0)])


def python() -> None:
    folder = environment("bench") / "bin"
    with started(folder / "python", HERE / "gil_deadlock.py") as process:
        ask(process)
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
            job_before, tracer_before = cpu_seconds(job.pid), tracer_seconds(tracer_pid)
            if not ask(job):
                raise SystemExit("the training failed")
            job_cost = cpu_seconds(job.pid) - job_before
            tracer_cost = tracer_seconds(tracer_pid) - tracer_before
            if tracer_pid:
                own_shares.append(tracer_cost / job_cost)
            return job_cost + tracer_cost

        def turn(tracer: Tracer) -> list[Round]:
            with attached(tracer, job.pid) as pid:
                for _ in range(TRAINING_ROUNDS):  # lets sampling settle, and symbols load
                    ask(job)
                before = tracer_seconds(pid)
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
                before = tracer_seconds(pid)
                time.sleep(6)
                return [f"{processes:,}", f"{processes * threads:,}", f"{processes * locks:,}",
                        f"{(tracer_seconds(pid) - before) / 6:.1%}",
                        f"{resident_mib(pid):.0f} MiB"]
    print_table("lockbpf's own cost as the target grows",
                ["Processes", "Threads", "Locks", "Of one processor", "Peak resident"],
                (row(*size) for size in [(10, 100, 100), (10, 1000, 100), (10, 100, 1000),
                                         (100, 10, 10)]))


def pingpong() -> None:
    """The first row of `micro`, without the peers."""
    tracers = [AGAIN, floor_of(BUILD, sources()[0]), lockbpf(BUILD, "-d", "10m")]
    print_table("Time of one operation, against untraced",
                ["Work", *(tracer.name for tracer in tracers)],
                operation_rows(tracers, {"`handoff pingpong`": [HANDOFF, "pingpong"]}))


def busy() -> None:
    with started(THRONG, "threads", 1000) as throng:
        ask(throng)
        with attached(lockbpf(BUILD, "-d", "10m"), throng.pid) as pid:
            time.sleep(SHARE_SECONDS)  # lets sampling settle, and symbols load
            own, work = tracer_seconds(pid), cpu_seconds(throng.pid)
            time.sleep(2 * SHARE_SECONDS)
            shares = [used / (2 * SHARE_SECONDS)
                      for used in (cpu_seconds(throng.pid) - work, tracer_seconds(pid) - own)]
            print_table("1,000 busy threads, in parts of one processor",
                        ["The target", "lockbpf's process", "Its peak resident"],
                        [[*(f"{share:.1%}" for share in shares), f"{resident_mib(pid):.0f} MiB"]])


def million() -> None:
    """The peak is that of lockbpf or of its target, which takes 40 MiB."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.json"
        usage = usage_of(BUILD / "lockbpf", "-d", "10m", "-o", path, "--", THRONG, "mutexes", 10**6)
        report = json.loads(path.read_text())
        print_table("A wait for each of a million mutexes",
                    ["Waits counted", "Counted as lost", "Peak resident", "The report"],
                    [[f"{sum(lock['waits'] for lock in report['locks']):,}",
                      f"{report['lost']['locks']:,}", f"{usage.resident_mib:.0f} MiB",
                      f"{path.stat().st_size / 1e6:.0f} MB"]])


def tasks() -> None:
    """--once reads tasks twice, a second apart, to date their sleeps. That is its waiting."""
    def rows(crowd: Crowd, count: int) -> list[list[str]]:
        with started(*crowd.argv, count) as process:
            ask(process)
            return look_rows(f"{count:,} {crowd.noun}", process.pid, crowd.peers)

    def agent_row(crowd: Crowd) -> list[str]:
        """So many tasks are read only about once a minute."""
        command = [*map(str, crowd.argv), str(COUNTS[-1])]
        return [f"{COUNTS[-1]:,} {crowd.noun}", agent_cost("auto", command, seconds=240)]
    every = list(crowds(BUILD))
    print_table("One look at many tasks", LOOK_COLUMNS,
                (row for crowd in every for count in COUNTS for row in rows(crowd, count)))
    print_table("The agent beside many tasks", ["Process", "Cost"], map(agent_row, every))


def main() -> None:
    parts = {part.__name__: part
             for part in (micro, deep, servers, budget, agent, once, python, training, growth,
                          tasks, pingpong, busy, million)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        raise SystemExit(__doc__)
    for name in sys.argv[2:] or [name for name in parts if name != "deep"]:
        parts[name]()


if __name__ == "__main__":
    main()
