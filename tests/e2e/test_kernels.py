"""The core cases on the kernels that we promise, and --all, which is tested only in a guest."""
import json
import os
import re
import shutil
import subprocess

import pytest

from fleet import CONTAINER, DEPLOY, blamed, check_bank_deadlock
from harness import LOCKBPF, ROOT, functions

KERNELS = {"6.1": "linux-image-cloud-amd64", "6.12": "linux-image-6.12-cloud-amd64",
           "current": "linux-image-amd64@sid"}
PREEMPTED_RUNS = int(os.environ.get("PREEMPTED_RUNS", 1))
PREEMPTED_SECONDS = int(os.environ.get("PREEMPTED_SECONDS", 10))
PROGRAMS = ["hangs/mutex_ab_ba.c", "workloads/convoy.c", "brief.c"]


class Guest:
    def __init__(self, release, folder):
        self.release = release
        self.folder = folder

    def text(self, name):
        return (self.folder / name).read_text()

    def version(self):
        return tuple(map(int, re.findall(r"\d+", self.text("release.txt"))[:2]))

    def report(self, name):
        return json.loads(self.text(name + ".json"))


def boot(release, folder, script, *files, seconds=600):
    (folder / "script").write_text(script)
    subprocess.run([ROOT / "tools" / "as-owner", "mkdir", "-p", ROOT / "build" / "kernels"])
    subprocess.run([ROOT / "tools" / "guest", "-o", folder, "-t", str(seconds), KERNELS[release],
                    folder / "script", f"{LOCKBPF}:/bin/lockbpf", *files], check=True)
    return Guest(release, folder)


@pytest.fixture(scope="module", params=KERNELS)
def guest(request, build, tmp_path_factory):
    unit = (DEPLOY / "lockbpf-agent.service").read_text()
    capabilities = ",".join("+" + name.lower() for name in re.findall(r"\bCAP_(\w+)", unit))
    return boot(request.param, tmp_path_factory.mktemp("guest"),
                f"CONTAINER={CONTAINER} CAPABILITIES={capabilities} core.sh",
                ROOT / "tests" / "guest" / "core.sh", f"{shutil.which('setpriv')}:/opt/setpriv",
                *map(build, PROGRAMS))


@pytest.fixture(scope="module")
def preempting_guest(build, tmp_path_factory):
    driver = build("cuda/instant_stand_in.c", "-shared", "-fPIC")
    guest = boot("current", tmp_path_factory.mktemp("guest"),
                 f"preempted.sh {PREEMPTED_RUNS} {PREEMPTED_SECONDS}",
                 ROOT / "tests" / "guest" / "preempted.sh", build("preempted.c", driver),
                 seconds=PREEMPTED_RUNS * (600 + 2 * PREEMPTED_SECONDS))
    assert guest.version() >= (6, 13) and "PREEMPT" in guest.text("build.txt")
    return guest


def test_doctor_is_content(guest):
    if guest.release != "current":
        assert guest.text("release.txt").startswith(guest.release + ".")
    assert guest.text("doctor.status") == "0\n", guest.text("doctor.txt")


@pytest.mark.parametrize("case", ["late", "live", "all-once"])
def test_a_deadlock(guest, case):
    [finding] = guest.report(case)["findings"]
    check_bank_deadlock(finding)


def test_the_scheduler_is_the_source_where_it_can_be(guest):
    is_new = guest.version() >= (6, 16)
    assert guest.report("contention")["source"] == ("sched" if is_new else "futex")
    assert guest.text("sched.status") == ("0\n" if is_new else "1\n")
    assert is_new or "needs the tracepoint sched_exit_tp" in guest.text("sched.txt")


def test_contention_has_stacks(guest):
    lock = guest.report("contention")["locks"][0]
    assert (lock["name"], lock["type"]) == ("journal_lock", "mutex")
    for role in "waiters", "holders":
        assert {"slow_flush", "quick_append", "worker_main"} <= blamed(lock, role)


def test_deep_sees_where_locks_were_taken(guest):
    [finding] = guest.report("deep")["findings"]
    check_bank_deadlock(finding)
    taken_in = {function for thread in finding["threads"] for held in thread["holds"]
                for function in functions(held["acquired_at"])}
    assert {"post_payment", "audit_journal"} <= taken_in


def test_an_agent_on_the_whole_host_with_the_units_capabilities(guest):
    assert guest.text("gave-up.txt") == ""
    early, late, cleared = map(json.loads, guest.text("agent.log").splitlines())
    check_bank_deadlock(early)
    check_bank_deadlock(late)
    assert (early["host"], early["container"]) == ("guest", CONTAINER)
    assert late["cgroup"] == "/"
    assert (cleared["event"], cleared["id"]) == ("cleared", late["id"])

    report = guest.report("all")
    [lock] = [lock for lock in report["locks"] if lock["name"] == "brief_lock"]
    assert [(process["command"], process["cgroup"]) for process in report["processes"]
            if process["pid"] == lock["pid"]] == [("brief", "/brief.service")]
    assert "wait_briefly" in blamed(lock, "waiters")


def rounds_made(guest, case):
    assert guest.text(case + ".status") == "0\n", guest.text(case + ".txt")
    [rounds] = re.findall(r"made (\d+) rounds", guest.text(case + ".txt"))
    assert int(rounds) > 100
    return int(rounds)


@pytest.mark.parametrize("run", range(PREEMPTED_RUNS))
def test_calls_are_counted_exactly_under_preemption(preempting_guest, run):
    rounds = rounds_made(preempting_guest, f"cuda-{run}")
    report = preempting_guest.report(f"cuda-{run}")
    assert [(call["function"], call["count"]) for call in report["calls"]] == [
        ("cuStreamSynchronize", rounds)]
    assert report["notes"] == []
    assert report["findings"] == [] and report["lost"]["damaged_records"] == 0


@pytest.mark.parametrize("run", range(PREEMPTED_RUNS))
def test_deep_finds_nothing_under_preemption(preempting_guest, run):
    rounds = rounds_made(preempting_guest, f"locks-{run}")
    report = preempting_guest.report(f"locks-{run}")
    assert report["findings"] == [] and report["lost"]["damaged_records"] == 0
    assert sum(hold["holds"] for hold in report["holds"]
               if (hold["name"] or "").startswith("pairs")) == 2 * rounds
