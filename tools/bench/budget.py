"""What the agent costs under its default budget, and how far its scaled totals are from exact ones.

Timing a server is noisy, so the kernel's own count of the time in BPF programs stands beside it.
That count is steady, but misses what the programs do to the server's caches, and includes their
runs for other processes.
"""
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

from running import Tracer, attached, lockbpf, tracer_seconds
from servers import Load
from switching import (added_by, empty_probes, kernel_count, lockbpf_probes, switched_on,
                       timing_programs)

SETTLING_SECONDS = 8  # lets symbols load, and the budget take hold
SCRAPE_SECONDS = 15
FLOOR_SECONDS = 3
TOTALS_SECONDS = 60

SERVER_COLUMNS = ["Work", "Measured", "Probes, by the kernel", "Probes, timed", "Its process",
                  "Both, by the kernel", "Both, timed"]


def agent_of(build: Path, *options: str) -> Tracer:
    return replace(lockbpf(build, "agent", "--listen", "127.0.0.1:0", *options),
                   name=" ".join(["lockbpf agent", *options]), ready="lockbpf: serving")


def fetch(agent_pid: int, page: str) -> str:
    port = re.findall(r"http://127.0.0.1:(\d+)/", Path(f"/proc/{agent_pid}/fd/2").read_text())[0]
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/{page}") as answer:
        return str(answer.read().decode())


def measured_share(agent_pid: int) -> str:
    ratio = re.findall(r"^lockbpf_measured_ratio (\S+)", fetch(agent_pid, "metrics"), re.M)[0]
    return f"1 in {1 / float(ratio):.0f}"


def server_row(build: Path, load: Load, turns: int) -> list[str]:
    """Each figure is beyond what empty probes cost."""
    with empty_probes() as floor, lockbpf_probes(build, agent_of(build), load.pid) as ours:
        with switched_on(floor), timing_programs():
            time.sleep(FLOOR_SECONDS)
        with switched_on(ours):
            time.sleep(SETTLING_SECONDS)
            fetch(ours.pid, "metrics")
            own, server = tracer_seconds(ours.pid), load.cpu_seconds()
            with timing_programs():
                time.sleep(SCRAPE_SECONDS)
                share = measured_share(ours.pid)
            server = load.cpu_seconds() - server
            own = (tracer_seconds(ours.pid) - own) / server
        empty_ns = kernel_count(floor, "run_time_ns") / kernel_count(floor, "run_cnt")
        added_ns = kernel_count(ours, "run_time_ns") - kernel_count(ours, "run_cnt") * empty_ns
        # The agent runs on in both rounds, since it would misjudge its cost if it were stopped.
        [timed] = added_by([ours._replace(pid=0)], load, turns, floor, warming_seconds=0.5)
    by_kernel = added_ns / 1e9 / server
    return [share, f"{by_kernel:.2%}", str(timed), f"{own:.2%}", f"{by_kernel + own:.2%}",
            f"{timed.share + own:.1%}"]


def totals_rows(build: Path, load: Load) -> list[list[str]]:
    """Two agents watch the same minute. Some locks are only ever estimated, by both."""
    def record(agent_pid: int) -> Any:
        return json.loads(fetch(agent_pid, f"report?seconds={TOTALS_SECONDS}"))

    def totals(report: Any) -> dict[str, int]:
        parts = {"counted locks": [row for row in report["locks"] if row["type"] not in estimated],
                 "estimated locks": [row for row in report["locks"] if row["type"] in estimated],
                 "blocked time": report["blocked"]}
        return {f"`{field}` of {part}": sum(row[field] for row in rows)
                for part, rows in parts.items() for field in ("wait_ns", "waits")}

    with attached(agent_of(build, "--budget", "100"), load.pid) as exact_pid, \
            attached(agent_of(build), load.pid) as scaled_pid, ThreadPoolExecutor() as pool:
        time.sleep(SETTLING_SECONDS)
        reports = list(pool.map(record, [exact_pid, scaled_pid]))
        share = measured_share(scaled_pid)
    estimated = {row["type"] for row in reports[0]["locks"] if row["estimated_ns"]}
    exact, scaled = map(totals, reports)
    return [[name, share, f"{exact[name]:,}", f"{scaled[name]:,}",
             f"{scaled[name] / exact[name] - 1:+.1%}"] for name in exact if exact[name]]
