"""The ways to ask for a snapshot: --timeout, --threads, --once, the agent, and saved reports."""
import json
import os
import subprocess

from fleet import Agent
from harness import LOCKBPF, functions, needs_root

pytestmark = needs_root

PYTHON = "/usr/bin/python3"
SLEEPER = ["sh", "-c", "echo READY; read _"]

STARVED_POOL = """
import concurrent.futures
pool = concurrent.futures.ThreadPoolExecutor(1)
def fetch_file():
    return pool.submit(int).result()
pool.submit(fetch_file).result()
"""

RANK = """
import os, threading
def read_shard():
    os.read(0, 1)
def all_reduce():
    threading.Event().wait()
read_shard() if os.environ["RANK"] == "2" else all_reduce()
"""


def tids(report):
    return [thread["tid"] for group in report["snapshot"] for thread in group["threads"]]


def test_timeout_shows_the_threads_and_ends_the_command(lab):
    outcome = lab.run("--timeout", "300ms", "--", "sleep", "1000")
    [process] = outcome.report["processes"]
    assert outcome.status == 124 and "timed out after" in outcome.stderr
    assert tids(outcome.report) == [process["pid"]] and "main thread of " in outcome.stdout
    assert not os.path.exists(f"/proc/{process['pid']}")


def test_a_command_that_beats_the_timeout_keeps_its_status(lab):
    outcome = lab.run("--timeout", "1h", "--", "sh", "-c", "exit 7")
    assert outcome.status == 7 and "timed out" not in outcome.stderr


def test_a_timeout_leaves_a_running_target_alone(lab):
    target = lab.start(*SLEEPER).wait_for("READY")
    outcome = lab.run("--timeout", "100ms", "-p", target.pid)
    assert outcome.status == 124 and tids(outcome.report) == [target.pid]
    assert target.process.poll() is None


def test_a_timed_run_takes_a_snapshot_only_if_asked(lab):
    target = lab.start(*SLEEPER).wait_for("READY")
    plain = lab.run("-d", "100ms", "-p", target.pid)
    asked = lab.run("-d", "100ms", "-p", target.pid, "--threads")
    assert tids(plain.report) == [] and "Not checked: " in plain.stdout
    assert asked.status == 0 and tids(asked.report) == [target.pid]


def test_the_agent_serves_a_snapshot(lab):
    target = lab.start(*SLEEPER).wait_for("READY")
    agent = Agent(lab, "-p", target.pid)
    assert tids(agent.json("/snapshot")) == [target.pid]
    assert f"main thread of sh (pid {target.pid})".encode() in agent.get("/snapshot.txt")


def test_a_python_pool_that_waits_for_itself_is_a_lead(lab):
    target = lab.start(PYTHON, "-c", STARVED_POOL)
    outcome = lab.look_until(target.pid, lambda seen: "every worker of a pool" in seen.stdout)
    assert outcome.status == 0 and outcome.report["leads"][0]["kind"] == "starved-pool"
    assert "fetch_file" in functions(outcome.report["snapshot"][0]["stack"])


def test_a_straggler_shows_only_once_the_reports_are_merged(lab):
    paths = []
    targets = [lab.start(PYTHON, "-c", RANK, env={**os.environ, "RANK": str(rank)})
               for rank in range(4)]
    for target in targets:
        outcome = lab.look_until(
            target.pid, lambda seen: seen.report["snapshot"][0]["blocked_ns"] > 1e9)
        paths.append(lab.folder / f"{target.pid}.json")
        paths[-1].write_text(json.dumps(outcome.report))
    merged = json.loads(subprocess.check_output([LOCKBPF, "report", "--json", *paths]))
    assert merged["leads"][0]["tids"] == [targets[2].pid]
    assert merged["leads"][0]["text"].startswith(f"rank 2 (pid {targets[2].pid}) is in read_shard")
