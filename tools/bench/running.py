"""Starts programs and tracers, and reads what they have used."""
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

Process = subprocess.Popen[str]

FOUND_DEADLOCK = 3  # lockbpf's exit status

BPFTRACE_SCRIPT = """
interval:ms:50 /!@ready/ { @ready = 1; printf("attached\\n"); }
tracepoint:syscalls:sys_enter_futex /pid == $1/ { @start[tid] = nsecs; }
tracepoint:syscalls:sys_exit_futex /@start[tid]/ {
    @waited[ustack] = sum(nsecs - @start[tid]);
    delete(@start[tid]);
}"""


@dataclass(frozen=True)
class Tracer:
    name: str
    argv: Sequence[str] = ()  # the target's pid follows, unless `takes_pid` is false
    ready: str = "attached"  # what it prints then; if empty, its BPF link shows it
    takes_pid: bool = True


UNTRACED = Tracer("untraced")


def lockbpf(build: Path, *options: str) -> Tracer:
    return Tracer(" ".join(["lockbpf", *options]), [str(build / "lockbpf"), *options, "-p"],
                  "lockbpf: watching")


def sources() -> list[str]:
    """Those that this kernel has."""
    has_scheduler = b"btf_trace_sched_exit_tp\0" in Path("/sys/kernel/btf/vmlinux").read_bytes()
    return ["sched", "futex"] if has_scheduler else ["futex"]


def lockbpf_on(build: Path, source: str) -> Tracer:
    return replace(lockbpf(build, "--source", source), name=f"lockbpf, {source}")


def floor_of(build: Path, source: str) -> Tracer:
    return Tracer(f"floor, {source}", [str(build / "bench/floor"), source], takes_pid=False)


OFFCPUTIME = Tracer("offcputime", ["offcputime", "-p"], ready="")
BPFTRACE = Tracer("bpftrace", ["bpftrace", "-B", "none", "-e", BPFTRACE_SCRIPT])


@contextmanager
def started(*argv: object) -> Iterator[Process]:
    """With pipes to its input and from its output."""
    with subprocess.Popen([str(word) for word in argv], text=True, bufsize=1,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def ask(process: Process) -> str:
    """Sends it a line, and returns its answer."""
    assert process.stdin and process.stdout
    process.stdin.write("\n")
    return process.stdout.readline()


def has_bpf_link(pid: int) -> bool:
    try:
        return any("link" in os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir())
    except OSError:
        return False


@contextmanager
def attached(tracer: Tracer, pid: int) -> Iterator[int]:
    """Gives the tracer's pid, or 0 if there is no tracer."""
    if not tracer.argv:
        yield 0
        return
    argv = [*tracer.argv, str(pid)] if tracer.takes_pid else tracer.argv
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process:
        try:
            deadline = time.monotonic() + 60
            while True:
                said = Path(log.name).read_text(errors="replace")
                if tracer.ready in said and (tracer.ready or has_bpf_link(process.pid)):
                    break
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{tracer.name} did not start:\n{said}")
                time.sleep(0.01)
            yield process.pid
        finally:
            process.send_signal(signal.SIGKILL)


def cpu_seconds(pid: int) -> float:
    """Of all its threads, also after it has exited and before it is reaped."""
    process_clock = (~pid << 3) | 2
    return time.clock_gettime(process_clock) if pid else 0.0


def tracer_seconds(pid: int) -> float:
    """With its helper processes. A pid of 0 stands for no tracer."""
    tasks = Path(f"/proc/{pid}/task").iterdir() if pid else ()
    children = [int(child) for task in tasks for child in (task / "children").read_text().split()]
    return sum(map(cpu_seconds, [pid, *children]))


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    resident_mib: float


def usage_of(*argv: object) -> Usage:
    """Of one run to its end. A child of ours would count our memory as its own; time's does not."""
    with tempfile.NamedTemporaryFile("r") as log:
        start = time.monotonic()
        process = subprocess.Popen(["time", "-q", "-f", "%M", "-o", log.name, *map(str, argv)],
                                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                                   stderr=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, FOUND_DEADLOCK):
            raise SystemExit(f"failed: {argv}")
        return Usage(seconds, used.ru_utime + used.ru_stime, int(log.read()) / 1024)


def environment(name: str) -> Path:
    """Installs it first, if need be."""
    conda = Path(__file__).parents[1] / "conda"
    subprocess.run([conda, "install", name], check=True, stdout=sys.stderr)
    found = subprocess.run([conda, "path", name], text=True, stdout=subprocess.PIPE)
    if found.returncode != 0:
        raise SystemExit(f"this part needs the environment {name}; see tools/conda")
    return Path(found.stdout.strip())


def resident_mib(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024
