"""How a run starts and ends, and what it says to bad input."""
import os
import pwd
import signal
import subprocess
from pathlib import Path

import pytest

from footprint import bpf_objects, still_loaded
from harness import LOCKBPF, needs_root, wait_until

pytestmark = needs_root

NOBODY = pwd.getpwnam("nobody")


def refusal(lab, *arguments):
    outcome = lab.run(*arguments)
    assert (outcome.status, outcome.stdout, outcome.stderr.count("\n")) == (1, "", 1)
    return outcome.stderr


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except OSError:
        return True


def test_no_such_pid(lab):
    unused = int(Path("/proc/sys/kernel/pid_max").read_text())
    assert f"there is no process {unused}" in refusal(lab, "-p", unused)


def test_a_tid_for_a_pid(lab, build):
    target = lab.start(build("stacks.c"), "already_waiting").wait_for("READY")
    tid = max(os.listdir(f"/proc/{target.pid}/task"), key=lambda tid: tid != str(target.pid))
    assert f"use -p {target.pid}" in refusal(lab, "-p", tid)


def test_a_bpf_source_needs_root(lab):
    with open(LOCKBPF) as program:  # the checkout may be out of that user's reach
        result = subprocess.run([f"/proc/self/fd/{program.fileno()}", "--source", "futex", "--",
                                 "true"], text=True, user=NOBODY.pw_uid,
                                pass_fds=[program.fileno()], capture_output=True)
    assert (result.returncode, result.stderr) == (
        1, "lockbpf: BPF needs root; run lockbpf with sudo\n")


def test_no_btf(lab):
    lab.prefix = ["unshare", "--mount", "sh", "-c",
                  'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "-"]
    assert "CONFIG_DEBUG_INFO_BTF" in refusal(lab, "--source", "futex", "--", "true")
    assert lab.run("--", "true").has_note("Read from /proc, since this kernel has no BTF")


def test_no_such_command(lab):
    assert "no such file" in refusal(lab, "--", lab.folder / "missing")


def test_an_unwritable_output_is_found_before_the_command_runs(lab):
    witness = lab.folder / "ran"
    assert "missing" in refusal(lab, "--folded", lab.folder / "missing" / "out", "--", "touch",
                                witness)
    assert not witness.exists()


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -KILL $$", 137)])
def test_a_commands_status_is_passed_on(lab, script, status):
    assert lab.run("--", "sh", "-c", script).status == status


def test_a_command_has_no_blocked_signals_and_no_descriptors_of_ours(lab):
    outcome = lab.run("--", "sh", "-c", "exec <&-; ls /proc/$$/fd; grep SigBlk /proc/self/status")
    assert outcome.stdout.startswith("1\n2\nSigBlk:\t0000000000000000\n")


def test_the_duration_ends_a_command_and_its_descendants(lab):
    outcome = lab.run("-d", "500ms", "--", "sh", "-c", "sleep 1000 & wait")
    assert outcome.status == 0 and outcome.report["duration_ns"] >= 500e6
    assert all(has_ended(process["pid"]) for process in outcome.report["processes"])


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP", "target"])
def test_every_ending_gives_the_full_report(lab, build, ending):
    target = lab.start(build("mutexes.c"), "on_demand").wait_for("READY")
    tracer = lab.watch("-p", target.pid)
    target.tell()
    tracer.wait_for("DEADLOCK")
    if ending == "target":
        target.process.kill()
    outcome = tracer.finish() if ending == "target" else tracer.stop(signal.Signals[ending])
    assert (outcome.status, outcome.kinds) == (3, ["deadlock"])
    assert {lock["name"] for lock in outcome.report["locks"]} >= {"left", "right"}
    assert "CONTENTION" in outcome.stdout
    assert ending == "target" or target.process.poll() is None


def test_descendants_from_before_are_followed_and_strangers_are_not(lab, build):
    stranger = lab.start(build("mutexes.c"), "in_a_struct")
    lab.look_until(stranger.pid, lambda seen: seen.kinds)
    parent = lab.start("sh", "-c", '("$0" plain; true); true', build("mutexes.c"))
    outcome = lab.look_until(parent.pid, lambda seen: seen.kinds)
    assert outcome.finding["pid"] not in (parent.pid, stranger.pid)
    both = lab.run("--once", "-p", f"{parent.pid},{stranger.pid}")
    assert both.kinds == ["deadlock", "deadlock"]


def test_under_sudo_the_command_and_the_files_are_the_users(lab):
    environment = {**os.environ, "SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid)}
    tracer = lab.start_lockbpf("--", "sh", "-c", "id -u; id -G; echo $USER", env=environment)
    assert tracer.finish().stdout.split()[:3] == [str(NOBODY.pw_uid), str(NOBODY.pw_gid), "nobody"]
    assert tracer.report_path.stat().st_uid == NOBODY.pw_uid


def test_killing_lockbpf_leaves_the_target_running_and_nothing_loaded(lab, build):
    target = lab.start(build("stacks.c"), "already_waiting").wait_for("READY")
    tracer = lab.watch("--deep", "-p", target.pid)
    programs = {each for each in bpf_objects(tracer.pid) if each[0] == "prog"}
    assert programs
    tracer.stop(signal.SIGKILL)
    target.tell()
    assert target.finish().status == 0
    wait_until(lambda: not still_loaded(programs), "the programs are unloaded")
