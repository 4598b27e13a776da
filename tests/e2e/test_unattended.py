"""Hangs that nobody is watching for: the finding, the past, and what a CI's log gets."""
import os
import re
import signal
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from fleet import Agent
from harness import DEADLINE, needs_root, wait_until
from pane import Pane

pytestmark = needs_root

PROGRAM = ["/usr/bin/python3", Path(__file__).parents[1] / "programs/unattended.py"]
WORKERS = 3
LIMIT = 1
HANG = f"--hang={LIMIT}s"


@pytest.fixture
def sockets():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def back_end(sockets):
    listener = sockets.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.settimeout(DEADLINE)
    return listener


def start_server(lab, *scene):
    server = lab.start(*PROGRAM, *scene).wait_for("PORT")
    return server, int(server.stdout.split()[1])


def ask(sockets, port):
    client = sockets.enter_context(socket.create_connection(("127.0.0.1", port), DEADLINE))
    client.send(b"price")
    return client


def answer(back_end):
    with back_end.accept()[0] as query:
        query.recv(10)
        query.send(b"9.99")


@pytest.mark.parametrize("scene, clients, demand, source", [
    ("accepting_workers", WORKERS + 2, "unaccepted", "auto"),
    ("accepting_workers", WORKERS + 2, "unaccepted", "procfs"),
    ("accepting_workers", WORKERS, "pool", "auto"),
    ("pooled_workers", WORKERS + 2, "unread|pool", "auto"),  # the unread ones are the youngest
])
def test_a_service_hangs_until_its_back_end_answers(lab, sockets, back_end, scene, clients, demand,
                                                    source):
    server, port = start_server(lab, scene, back_end.getsockname()[1])
    threads = Path(f"/proc/{server.pid}/task")
    wait_until(lambda: scene == "pooled_workers" or len(list(threads.iterdir())) > WORKERS,
               "the workers have started")
    tracer = lab.watch("-p", server.pid, HANG, f"--source={source}")
    lab.run("--once", "-p", server.pid)  # meanwhile, a look finds the workers at rest
    for _ in range(clients):
        ask(sockets, port)
    tracer.wait_for("HANG")
    for _ in range(clients):
        answer(back_end)
    tracer.wait_for("(now over)")
    outcome = tracer.stop()
    hang = outcome.finding
    assert (outcome.status, hang["kind"], hang["active"]) == (0, "hang", False)
    assert re.fullmatch(demand, hang["demand"]) and f"All {WORKERS} workers" in hang["summary"]
    assert hang["chain"][0]["site"] == "fetch_price"
    assert len(hang["threads"]) + len(hang["blocked_behind"]) == WORKERS


@pytest.mark.parametrize("source", ["auto", "procfs"])
def test_a_hang_ends_with_its_queue_though_the_main_thread_stays(lab, sockets, source):
    server, port = start_server(lab, "paused_acceptor")
    tracer = lab.watch("-p", server.pid, HANG, f"--source={source}")
    client = ask(sockets, port)
    tracer.wait_for("HANG")
    assert "(now over)" not in tracer.stdout + tracer.stderr
    server.process.send_signal(signal.SIGUSR1)
    assert client.recv(10) == b"ok"
    hang = tracer.wait_for("(now over)").stop().finding
    assert (hang["kind"], hang["demand"], hang["active"]) == ("hang", "unaccepted", False)


def hang_server(lab, sockets, back_end):
    server, port = start_server(lab, "accepting_workers", back_end.getsockname()[1])
    for _ in range(WORKERS + 1):
        ask(sockets, port)
    return server


def test_the_agent_raises_a_hang_and_clears_it(lab, sockets, back_end):
    agent = Agent(lab, "-p", hang_server(lab, sockets, back_end).pid, HANG)
    wait_until(lambda: agent.total("lockbpf_findings_active", kind="hang") == 1, "it is raised")
    for _ in range(WORKERS + 1):
        answer(back_end)
    wait_until(lambda: agent.total("lockbpf_findings_active", kind="hang") == 0, "it clears")


def test_top_shows_a_hang(lab, sockets, back_end, tmp_path):
    with Pane(tmp_path) as pane:
        pane.run("lockbpf", "top", "-p", hang_server(lab, sockets, back_end).pid, HANG)
        pane.wait_for("HANG in python3")
        pane.press("f")
        pane.wait_for("fetch_price")


def test_a_saturated_server_is_no_hang(lab, sockets):
    server, port = start_server(lab, "slow_server")
    tracer = lab.watch("-p", server.pid, HANG)
    clients = [ask(sockets, port) for _ in range(10)]
    for client in clients:
        assert client.recv(10) == b"ok"
        ask(sockets, port)
    assert tracer.stop().kinds == []


def test_clients_that_wait_by_design_are_no_hang(lab, sockets, back_end):
    server, port = start_server(lab, "long_polls", back_end.getsockname()[1])
    for _ in range(3):
        ask(sockets, port)
    assert lab.run("-p", server.pid, HANG, f"--duration={3 * LIMIT}").kinds == []


def test_a_back_end_that_computes_is_only_slow(lab, sockets, back_end):
    server, port = start_server(lab, "accepting_workers", back_end.getsockname()[1])
    for _ in range(WORKERS + 2):
        ask(sockets, port)
    tracer = lab.watch("-p", server.pid, HANG, f"--duration={3 * LIMIT}")
    while tracer.process.poll() is None:
        pass
    assert tracer.finish().kinds == []


def run_to_hang(lab, *scene):
    outcome = lab.run(HANG, "--exit-on-hang", "--", *PROGRAM, *scene)
    assert (outcome.status, outcome.finding["demand"]) == (124, "command"), outcome.stdout
    assert "which hung" in outcome.stderr and outcome.report["snapshot"]
    return outcome.finding["chain"]


def test_a_chain_tells_of_a_waker_that_has_exited(lab):
    step, = run_to_hang(lab, "producer", "gone")
    assert step["site"] == "take_frame"
    assert re.search(r"last signalled .* ago by thread .* from post_frame, which has since exited",
                     step["doing"])


def test_a_chain_goes_on_to_the_last_waker(lab):
    chain = run_to_hang(lab, "producer", "stuck")
    assert [step["site"] for step in chain] == ["take_frame", "await_camera"]
    assert "(decoder) from post_frame" in chain[0]["doing"]


def test_a_chain_tells_who_last_woke_an_event_loop(lab):
    assert "read_sensor, which has since exited" in run_to_hang(lab, "fed_loop")[-1]["doing"]


def test_a_chain_tells_of_a_child_that_was_killed(lab):
    step, = run_to_hang(lab, "killed_child")
    assert re.search(r"its child .* was killed by SIGKILL", step["doing"])


def test_quiet_work_is_no_hang_and_adds_nothing_to_the_log(lab):
    outcome = lab.run(HANG, "--exit-on-hang", "--quiet", "--", *PROGRAM, "quiet_work")
    assert (outcome.status, outcome.stdout, outcome.stderr) == (0, "", "")


def test_sending_to_a_peer_is_progress(lab, back_end):
    outcome = lab.run(HANG, "--exit-on-hang", "--", *PROGRAM, "trickle", back_end.getsockname()[1])
    assert (outcome.status, outcome.kinds) == (0, [])


def test_a_deadlock_stops_exit_on_hang_too(lab, build):
    assert lab.run("--exit-on-hang", "--", build("hangs/mutex_ab_ba.c")).status == 3


def test_exit_on_hang_needs_a_limit(lab):
    outcome = lab.run("--hang=0", "--exit-on-hang", "--", "true")
    assert outcome.status == 2 and "--hang 0" in outcome.stderr


def test_sigterm_ends_the_output_with_where_the_command_was(lab):
    tracer = lab.start_lockbpf("--quiet", "--", *PROGRAM, "await_for_ever")
    wait_until(lambda: tracer.printed(".err"), "the program writes")
    outcome = tracer.stop(signal.SIGTERM)
    assert outcome.status == 143 and "await_for_ever" in "".join(outcome.stdout.splitlines()[-8:])
    assert outcome.stderr.startswith("half a line\nlockbpf: ended the COMMAND")


def test_sigterm_to_the_group_shows_a_command_that_died_first(lab, back_end):
    """A hang is raised only after looks that have kept a snapshot of the same wait."""
    tracer = lab.watch(HANG, "--", *PROGRAM, "accepting_workers", back_end.getsockname()[1])
    port = int(tracer.wait_for("PORT").stdout.split()[1])
    with ExitStack() as sockets:
        for _ in range(WORKERS + 1):
            ask(sockets, port)
        tracer.wait_for("HANG")
        command = int(re.search(r"pid (\d+)", tracer.stderr)[1])
        tracer.process.send_signal(signal.SIGSTOP)
        os.killpg(tracer.pid, signal.SIGTERM)
        wait_until(lambda: ") Z" in Path(f"/proc/{command}/stat").read_text(), "the COMMAND dies")
        tracer.process.send_signal(signal.SIGCONT)
        outcome = tracer.finish()
    assert outcome.status == 143 and outcome.has_note("as they were")
    assert "fetch_price" in outcome.stdout.split("as they were")[1]
