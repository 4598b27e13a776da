"""Stripped programs: debug files that are downloaded, and frames that are named later."""
import json
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from debug_server import DebugServer, Stripped
from fleet import Agent, blamed
from harness import DEADLINE, LOCKBPF, WITHOUT_DEBUG_SYMBOLS, functions, needs_root, wait_until
from saved import invoke, refusal, render

pytestmark = needs_root


@pytest.fixture
def server(tmp_path):
    server = DebugServer(tmp_path / "cache")
    yield server
    server.close()


@pytest.fixture
def stripped(bank, tmp_path):
    return Stripped(bank, tmp_path)


def deadlock_of(lab, program):
    """The pid of a new process that has hung, and the path and outcome of a report on it."""
    pid = lab.start(program).pid
    outcome = lab.look_until(pid, lambda seen: seen.kinds == ["deadlock"])
    return pid, lab.started[-1].report_path, outcome


def own_frames(report):
    """Those of each deadlocked thread, without what only a stripped file's frames have."""
    return {thread["name"]: [(frame["function"], frame["file"], frame["line"], frame["offset"])
                             for frame in thread["stack"] if frame["module"] == "mutex_ab_ba"]
            for finding in report["findings"] for thread in finding["threads"]}


def is_named(report):
    frames = own_frames(report).get("payer", [])
    return [frame[:3] for frame in frames[:1]] == [("post_payment", "mutex_ab_ba.c", 14)]


def symbol_notes(report):
    return [note for note in report["notes"] if note.startswith("No symbols for ")]


def named_later(saved, *arguments, **options):
    return json.loads(render(saved, "--json", *arguments, **options))


def start_agent(lab, server, pid):
    variables = [f"{name}={value}" for name, value in server.environment.items()]
    return Agent(lab, "-p", pid, program=["env", "-i", *variables, LOCKBPF])


def downloaders(stripped):
    found = subprocess.run(["pgrep", "-f", f"^lockbpf-download {stripped.build_id} .*"
                            f"{stripped.program.parent.name}"], text=True, stdout=subprocess.PIPE)
    return found.stdout.split()


def test_a_stripped_file_is_named_once_with_the_remedy(lab, stripped):
    lab.prefix = WITHOUT_DEBUG_SYMBOLS
    shell = lab.start("sh", "-c", '"$0"; exit', stripped.program)  # which is stripped too
    outcome = lab.look_until(shell.pid, lambda seen: seen.kinds == ["deadlock"])
    [note] = outcome.report["notes"]
    assert note.startswith("No symbols for mutex_ab_ba. ") and "DEBUGINFOD_URLS" in note
    assert outcome.stdout.count("No symbols") == 1
    frame = next(frame for frame in outcome.thread("payer")["stack"] if not frame.get("system"))
    assert (frame["build_id"], frame["stripped"]) == (stripped.build_id, True)


def test_report_names_frames_as_a_live_run_would(lab, stripped, bank):
    _, saved, _ = deadlock_of(lab, stripped.program)
    _, _, whole = deadlock_of(lab, bank)
    assert whole.report["notes"] == [] and is_named(whole.report)
    for given in stripped.debug, lab.folder, bank:
        report = named_later(saved, "--symbols", given)
        assert own_frames(report) == own_frames(whole.report) and report["notes"] == []
    assert "post_payment" in {name for group in report["snapshot"]
                              for name in functions(group["stack"])}

    installed = f".build-id/{stripped.build_id[:2]}/{stripped.build_id[2:]}.debug"
    script = 'install -D "$1" "/usr/lib/debug/$2" && "$0" report "$3"'
    text = subprocess.run([*WITHOUT_DEBUG_SYMBOLS, "sh", "-c", script, LOCKBPF, stripped.debug,
                           installed, saved], text=True, stdout=subprocess.PIPE).stdout
    assert "mutex_ab_ba.c:14" in text


def test_report_takes_no_names_from_another_build(lab, stripped, build):
    _, saved, outcome = deadlock_of(lab, stripped.program)
    report = named_later(saved, "--symbols", build("hangs/mutex_ab_ba.c", "-O1"))
    assert own_frames(report) == own_frames(outcome.report) and len(symbol_notes(report)) == 1
    assert "No such file" in refusal(1, "report", saved, "--symbols", lab.folder / "absent")


def test_a_build_id_in_a_report_is_no_path(lab, stripped, server):
    _, saved, _ = deadlock_of(lab, stripped.program)
    saved.write_text(saved.read_text().replace(stripped.build_id, "../debug"))
    assert not is_named(named_later(saved, env=server.environment))
    assert server.asked == []


def test_contention_is_named_later_and_keeps_its_sums(lab, build):
    convoy = Stripped(build("workloads/convoy.c"), lab.folder)
    before = lab.run("--", convoy.program, 1).report["locks"][0]
    after = named_later(lab.started[-1].report_path, "--symbols", convoy.debug)["locks"][0]
    assert {"slow_flush", "hold"} <= blamed(after, "holders") - blamed(before, "holders")
    for role in "waiters", "holders":
        assert sum(blame["wait_ns"] for blame in after[role]) == before["wait_ns"]


@pytest.mark.parametrize("parts", ["whole", "dwz"])
def test_report_downloads_and_the_next_look_uses_the_cache(lab, stripped, server, parts):
    if parts == "dwz":
        server.add(stripped.share_with_dwz())
    server.add(stripped.debug)
    pid, saved, _ = deadlock_of(lab, stripped.program)
    assert is_named(named_later(saved, env=server.environment))
    assert sorted(server.asked) == sorted(server.files)

    server.answers.clear()
    outcome = lab.run("--once", "-p", pid, env=server.environment)
    assert is_named(outcome.report) and outcome.report["notes"] == []
    assert outcome.thread("payer")["waits_for"]["name"] == "journal_lock"


def test_a_silent_server_delays_no_verdict_and_leaves_nothing(lab, stripped, server):
    server.add(stripped.debug)
    server.answers.clear()
    outcome = lab.run("--exit-on-deadlock", "--", stripped.program, env=server.environment)
    assert outcome.kinds == ["deadlock"]
    assert ["still under way" in note for note in symbol_notes(outcome.report)] == [True]
    wait_until(lambda: not downloaders(stripped), "the downloader has gone")
    assert list(server.cache.glob(f"{stripped.build_id}/*")) == []
    server.answers.set()
    assert is_named(named_later(lab.started[-1].report_path, env=server.environment))


@pytest.mark.parametrize("parts", ["whole", "dwz"])
def test_a_late_download_names_old_findings_and_new_ones(lab, stripped, server, parts):
    if parts == "dwz":
        server.add(stripped.share_with_dwz())
    server.add(stripped.debug)
    server.answers.clear()
    shell = lab.start("sh", "-c", '"$0" & read line; "$0"', stripped.program)
    agent = start_agent(lab, server, shell.pid)
    agent.wait_for_deadlocks(1)
    assert not is_named({"findings": agent.log})
    [downloader] = wait_until(lambda: stripped.build_id in server.asked and downloaders(stripped),
                              "the server is asked")
    assert "CapPrm:\t0000000000000000" in Path(f"/proc/{downloader}/status").read_text()

    server.answers.set()
    wait_until(lambda: is_named(agent.json("/snapshot")), "the first deadlock is named")
    shell.tell()
    wait_until(lambda: len(agent.log) == 2, "the second deadlock is logged")
    assert is_named({"findings": agent.log[1:]})
    assert {thread["waits_for"]["name"] for thread in agent.log[1]["threads"]} == {
        "journal_lock", "accounts_lock"}
    assert server.asked.count(stripped.build_id) == 1


def test_a_late_download_names_a_lock_that_is_ranked_already(lab, build, server):
    convoy = Stripped(build("workloads/convoy.c"), lab.folder)
    server.add(convoy.debug)
    server.answers.clear()
    agent = start_agent(lab, server, lab.start(convoy.program, DEADLINE).pid)
    locks = wait_until(lambda: agent.json("/report")["locks"], "the lock is ranked")
    assert locks[0]["name"] is None
    server.answers.set()
    wait_until(lambda: "journal_lock" in [lock["name"] for lock in agent.json("/report")["locks"]],
               "the lock is named")


@pytest.mark.parametrize("fault, words", [("absent", "no server has it"), ("wrong", "another file"),
                                          ("dead", "Connection refused")])
def test_a_failed_download_says_why(lab, stripped, server, build, fault, words):
    _, saved, _ = deadlock_of(lab, stripped.program)
    if fault == "wrong":
        server.files[stripped.build_id] = build("brief.c")
    if fault == "dead":
        server.shutdown()
        server.socket.shutdown(0)  # the port stays ours, and refuses
    report = named_later(saved, env=server.environment)
    assert not is_named(report) and [words in note for note in symbol_notes(report)] == [True]


def test_under_sudo_the_invoker_downloads(lab, stripped, server):
    user = pwd.getpwnam("nobody")
    sudo = {"SUDO_UID": str(user.pw_uid), "SUDO_GID": str(user.pw_gid)}
    server.add(stripped.debug)
    _, saved, _ = deadlock_of(lab, stripped.program)
    assert "--preserve-env" in invoke("report", saved, env=sudo).stdout

    home = Path(tempfile.mkdtemp(prefix="lockbpf-"))
    try:
        os.chown(home, user.pw_uid, user.pw_gid)
        environment = {**server.environment, **sudo, "XDG_CACHE_HOME": str(home)}
        del environment["DEBUGINFOD_CACHE_PATH"]
        assert is_named(named_later(saved, env=environment))
        assert (home / "debuginfod_client" / stripped.build_id).is_dir()
        assert {path.stat().st_uid for path in home.rglob("*")} == {user.pw_uid}
    finally:
        shutil.rmtree(home)
