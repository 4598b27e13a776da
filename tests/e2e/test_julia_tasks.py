"""Deadlocks inside Julia that never reach the kernel: among tasks, and in the package loader."""
import json
import shutil
import subprocess

import pytest

from altered import with_copies
from harness import DEADLINE, functions, needs_root
from julias import SCRIPTS

pytestmark = needs_root


def look_at_tasks(lab, command):
    """What lockbpf finds, and the addresses that the program itself gives."""
    target = lab.start(*command).wait_for("READY")
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds)
    assert outcome.status == 3
    return outcome, json.loads(target.stdout.splitlines()[0])


def waits(tasks):
    return {task["name"].split()[1]: (task["waits_for"]["type"], task["waits_for"]["address"])
            for task in tasks}


@pytest.mark.parametrize("copy", ["installed", "stripped"])
def test_a_cycle_of_locks(lab, julia, tmp_path, copy):
    copies = julia.stripped(tmp_path) if copy == "stripped" else []
    outcome, truth = look_at_tasks(
        lab, with_copies(copies, julia.command("tasks.jl", "cycle", threads=2)))
    finding = outcome.finding
    assert (finding["kind"], finding["evidence"]) == ("deadlock", "proven")
    assert waits(finding["threads"]) == {truth["one"]: ("ReentrantLock", truth["lock_b"]),
                                         truth["two"]: ("ReentrantLock", truth["lock_a"])}
    assert list(waits(finding["blocked_behind"]).values()) == [("task", truth["two"])]
    assert ": 2 tasks, stuck" in outcome.stdout and "behind this: 1 task\n" in outcome.stdout
    for task in finding["threads"]:
        assert "slowlock" in functions(task["stack"])
        # The caller of take_both is there once: its adapter does not pass for it.
        assert [frame.get("file") for frame in task["stack"]].count("tasks.jl") == 2


@pytest.mark.parametrize("scenario, says", [("sync", "@sync block is still waiting"),
                                            ("async", "the main task may be waiting")])
def test_a_failed_task_is_a_lead_and_blocked_ones_are_listed(lab, julia, scenario, says):
    target = lab.start(*julia.command("channels.jl", scenario)).wait_for("READY")
    outcome = lab.look_until(
        target.pid, lambda seen: any(says in lead["text"] for lead in seen.report["leads"]))
    [producer] = [group for group in outcome.report["snapshot"]
                  if "task" in group["threads"][0] and "load_batches" in functions(group["stack"])]
    assert producer["waits_for"]["text"] == "room in a full channel"
    assert outcome.kinds == [] and "ErrorException: bad batch" in outcome.stdout


def test_waiting_for_a_task_that_wants_our_lock(lab, julia):
    outcome, truth = look_at_tasks(lab, julia.command("tasks.jl", "join", threads=1))
    assert outcome.finding["kind"] == "deadlock"
    assert waits(outcome.finding["threads"]) == {truth["one"]: ("task", truth["two"]),
                                                 truth["two"]: ("ReentrantLock", truth["lock_a"])}


def test_a_lock_that_a_finished_task_kept(lab, julia, tmp_path):
    outcome, truth = look_at_tasks(
        lab, with_copies(julia.stripped(tmp_path), julia.command("tasks.jl", "abandoned")))
    assert outcome.finding["kind"] == "abandoned"
    assert waits(outcome.finding["threads"]) == {truth["two"]: ("ReentrantLock", truth["lock_a"])}
    assert f"left locked by task {truth['one']}" in outcome.finding["summary"]


def test_a_cycle_while_we_watch(lab, julia):
    outcome = lab.run("--exit-on-deadlock", "--", *julia.command("tasks.jl", "cycle", threads=2))
    assert (outcome.status, outcome.kinds.count("deadlock")) == (3, 1)
    assert outcome.report["findings"][0]["active"]


def test_says_that_copied_stacks_are_not_read(lab, julia, monkeypatch):
    monkeypatch.setenv("JULIA_COPY_STACKS", "1")
    target = lab.start(*julia.command("tasks.jl", "join", threads=1)).wait_for("READY")
    notes = lab.run("--once", "-p", target.pid).report["notes"]
    assert any("JULIA_COPY_STACKS" in note for note in notes)


@pytest.mark.parametrize("julia", ["1.12"], indirect=True)
def test_relays_the_loaders_error(lab, julia, tmp_path, monkeypatch):
    project = shutil.copytree(SCRIPTS / "extension_loader" / "env", tmp_path / "env")
    monkeypatch.setenv("JULIA_PROJECT", str(project))
    subprocess.run([julia.folder / "bin" / "julia", "-e", "using Dnn, Gpu, Host"], check=True,
                   capture_output=True, timeout=DEADLINE)
    target, tracer = lab.start_watched(julia.command("extension_loader/load.jl"),
                                       "--safepoint", "1m")
    ended = target.finish()
    outcome = tracer.finish()
    assert (ended.status, outcome.status, outcome.finding["kind"]) == (0, 0, "runtime-error")
    assert outcome.finding["summary"].startswith("deadlock detected in loading HostGpuExt")
    assert outcome.finding["summary"] in ended.stderr
    stack = functions(outcome.finding["threads"][0]["stack"])
    assert stack[0] == "ijl_throw" and {"canstart_loading", "__init__"} <= set(stack)
