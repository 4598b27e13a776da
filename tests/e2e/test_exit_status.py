"""A COMMAND that fails or is cut short never passes for a success, and leaves nothing running."""
import os
import signal

import pytest

from harness import LOCKBPF, needs_root
from pane import Pane

pytestmark = needs_root

ENDED = "lockbpf: ended the COMMAND"
AGENT = ["agent", "--listen", "127.0.0.1:0"]
SLEEP = "echo READY; exec sleep 1000"

in_each_mode = pytest.mark.parametrize("mode", [[], ["--exit-on-deadlock"], AGENT],
                                       ids=["plain", "gate", "agent"])


def start(lab, mode, script):
    return lab.start(LOCKBPF, *mode, "--", "bash", "-c", script)


@in_each_mode
@pytest.mark.parametrize("status", [0, 7])
def test_a_script_that_cleans_up_with_kill_0_keeps_its_status(lab, mode, status):
    # Until its exec, a child has the handlers of bash's trap, and they may swallow the signal.
    start_child = f"read _ < <(exec sh -c '{SLEEP}')"
    script = f"""trap 'trap "" TERM; kill 0' EXIT; {start_child}; exit {status}"""
    assert start(lab, mode, script).finish().status == status


@in_each_mode
@pytest.mark.parametrize("script", [SLEEP, "trap 'exit 0' INT TERM; echo READY; read _"],
                         ids=["dies", "exits 0"])
def test_sigint_to_the_process_group(lab, mode, script):
    tracer = start(lab, mode, script).wait_for("READY")
    os.killpg(tracer.pid, signal.SIGINT)
    assert tracer.finish().status == 130


@in_each_mode
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_to_lockbpf_alone(lab, mode, name):
    outcome = start(lab, mode, SLEEP).wait_for("READY").stop(signal.Signals[name])
    assert outcome.status == 128 + signal.Signals[name] and ENDED in outcome.stderr


@pytest.mark.parametrize("handler, status", [("-", 130), ("exit 0", 130), ("sleep 0.3; exit 5", 5)])
def test_ctrl_c_on_a_terminal(tmp_path, handler, status):
    (tmp_path / "script").write_text(f"trap '{handler}' INT; echo READY; read _")
    with Pane(tmp_path) as pane:
        # An interactive shell might drop the rest of its line after a Ctrl-C.
        pane.run("sh", "-c", "trap : INT; lockbpf -- sh script")
        pane.wait_for("READY")
        pane.press("C-c")
        assert ENDED not in pane.wait_for(f"status={status}\n")


@pytest.mark.parametrize("key, status", [("C-c", 130), ("q", 143)])
def test_leaving_top_cuts_a_command_short(tmp_path, key, status):
    with Pane(tmp_path) as pane:
        pane.run("sh", "-c", "trap : INT; lockbpf top -- sleep 1000")
        pane.wait_for("traced for")
        pane.press(key)
        pane.wait_for(f"status={status}\n")


@pytest.mark.parametrize("mode", [[], AGENT], ids=["plain", "agent"])
def test_the_duration_gives_0_and_says_that_it_ended_the_command(lab, mode):
    outcome = start(lab, [*mode, "-d", "200ms"], SLEEP).finish()
    assert outcome.status == 0 and ENDED in outcome.stderr


def test_the_duration_does_not_hide_an_earlier_failure(lab):
    outcome = start(lab, ["-d", "1"], "sleep 1000 & exit 7").finish()
    assert outcome.status == 7 and "had left running" in outcome.stderr


@pytest.mark.parametrize("handler", ["sleep 1000 & exit", "trap '' TERM; sleep 1000 & wait"],
                         ids=["orphan", "stubborn"])
def test_a_child_that_is_forked_in_the_grace_period_is_ended_too(lab, cgroup, handler):
    script = f'trap "echo FORKING; {handler}" TERM; echo READY; read _'
    tracer = lab.start(*cgroup.enter, LOCKBPF, "--", "bash", "-c", script).wait_for("READY")
    assert "FORKING" in tracer.stop(signal.SIGTERM).stdout
    assert (cgroup.path / "cgroup.procs").read_text() == ""


@pytest.mark.parametrize("mode, name, status", [
    ([], "SIGTERM", 0), (["--exit-on-deadlock"], "SIGTERM", 143),
    (AGENT, "SIGTERM", 0), (AGENT, "SIGINT", 0), (AGENT, "SIGHUP", 129)])
def test_a_signal_without_a_command(lab, mode, name, status):
    target = lab.start("sleep", 1000)
    tracer = lab.start(LOCKBPF, *mode, "-p", target.pid).wait_for("lockbpf: watching")
    assert tracer.stop(signal.Signals[name]).status == status
