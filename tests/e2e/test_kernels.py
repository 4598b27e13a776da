"""The core cases on the kernels that we promise, and --all, which is tested only in a guest."""
import json
import re
import shutil
import subprocess

import pytest

from fleet import CONTAINER, DEPLOY, blamed, check_bank_deadlock
from harness import LOCKBPF, ROOT, functions

KERNELS = {"6.1": "linux-image-cloud-amd64", "6.12": "linux-image-6.12-cloud-amd64"}
PROGRAMS = ["hangs/mutex_ab_ba.c", "workloads/convoy.c", "brief.c"]


class Guest:
    def __init__(self, release, folder):
        self.release = release
        self.folder = folder

    def text(self, name):
        return (self.folder / name).read_text()

    def report(self, name):
        return json.loads(self.text(name + ".json"))


@pytest.fixture(scope="module", params=KERNELS)
def guest(request, build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    unit = (DEPLOY / "lockbpf-agent.service").read_text()
    capabilities = ",".join("+" + name.lower() for name in re.findall(r"\bCAP_(\w+)", unit))
    (folder / "script").write_text(f"CONTAINER={CONTAINER} CAPABILITIES={capabilities} core.sh")
    subprocess.run([ROOT / "tools" / "as-owner", "mkdir", "-p", ROOT / "build" / "kernels"])
    subprocess.run([ROOT / "tools" / "guest", "-o", folder, KERNELS[request.param],
                    folder / "script", ROOT / "tests" / "guest" / "core.sh",
                    f"{LOCKBPF}:/bin/lockbpf", f"{shutil.which('setpriv')}:/opt/setpriv",
                    *map(build, PROGRAMS)], check=True)
    return Guest(request.param, folder)


def test_doctor_is_content(guest):
    assert guest.text("release.txt").startswith(guest.release + ".")
    assert guest.text("doctor.status") == "0\n", guest.text("doctor.txt")


@pytest.mark.parametrize("case", ["late", "live", "all-once"])
def test_a_deadlock(guest, case):
    [finding] = guest.report(case)["findings"]
    check_bank_deadlock(finding)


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
