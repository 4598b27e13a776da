"""Cgroups of a test's own, and agents that watch them."""
import http.client
import json
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import DEADLINE, LOCKBPF, ROOT, wait_until

DEPLOY = ROOT / "tools" / "deploy"
CONTAINER = "c0ffee42" * 8
POD = "0d5a6b1c-1111-4222-8333-444455556666"
POD_PATH = (f"kubepods.slice/kubepods-burstable-pod{POD.replace('-', '_')}.slice/"
            f"cri-containerd-{CONTAINER}.scope")


class Cgroup:
    def __init__(self, path):
        self.path = path

    def __truediv__(self, name):
        (self.path / name).mkdir(parents=True, exist_ok=True)
        return Cgroup(self.path / name)

    def __str__(self):
        return str(self.path)

    @property
    def enter(self):
        """Put before a command, runs it in this cgroup."""
        return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self.path]

    def remove(self):
        (self.path / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (self.path / "cgroup.events").read_text(),
                   "the cgroup is empty")
        for procs in sorted(self.path.rglob("cgroup.procs"), key=lambda path: -len(path.parts)):
            procs.parent.rmdir()


@pytest.fixture
def cgroup():
    mounts = subprocess.run(["findmnt", "-nt", "cgroup2", "-o", "TARGET"], text=True,
                            stdout=subprocess.PIPE).stdout.split()
    if not mounts:
        pytest.skip("cgroup v2 is not mounted")
    made = Cgroup(Path(tempfile.mkdtemp(prefix="lockbpf-test-", dir=mounts[0])))
    yield made
    made.remove()


def fetch(port, path, method="GET", **headers):
    """The response from a server on loopback, with its `body` read."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=DEADLINE)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.body = response.read()
        return response
    finally:
        connection.close()


class Agent:
    def __init__(self, lab, *arguments, program=(LOCKBPF,)):
        self.running = lab.start(*program, "agent", "--listen", "127.0.0.1:0", *arguments)
        self.running.wait_for("lockbpf: serving")
        self.port = int(re.search(r"http://127.0.0.1:(\d+)/", self.running.stderr)[1])
        self.deadlocks = 0  # as last waited for

    def get(self, path):
        response = fetch(self.port, path)
        assert response.status == 200, response.body
        return response.body

    def json(self, path):
        return json.loads(self.get(path))

    def series(self, name):
        """Pairs of labels, still escaped, and a value."""
        lines = re.findall(rf"^{name}(?:{{(.*)}})? (\S+)$", self.get("/metrics").decode(), re.M)
        return [(dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
                for labels, value in lines]

    def total(self, name, **wanted):
        return sum(value for labels, value in self.series(name) if wanted.items() <= labels.items())

    def wait_for_deadlocks(self, count):
        """On its way to `count`, the gauge may not pass it, nor may a lock be called abandoned."""
        def is_there():
            shown = self.total("lockbpf_findings_active", kind="deadlock")
            assert shown <= max(count, self.deadlocks)
            assert not self.total("lockbpf_findings_total", kind="abandoned")
            return shown == count
        wait_until(is_there, f"the gauge shows {count} deadlocks")
        self.deadlocks = count

    @property
    def log(self):
        return [json.loads(line) for line in self.running.stdout.splitlines()]


@pytest.fixture
def bank(build):
    return build("hangs/mutex_ab_ba.c")


def check_bank_deadlock(finding):
    assert (finding["kind"], finding["evidence"]) == ("deadlock", "proven")
    threads = {thread["name"]: thread for thread in finding["threads"]}
    for name, other, lock, function in (("payer", "auditor", "journal_lock", "post_payment"),
                                        ("auditor", "payer", "accounts_lock", "audit_journal")):
        assert threads[name]["waits_for"]["name"] == lock
        assert threads[name]["waits_for"]["held_by"] == [threads[other]["tid"]]
        assert function in [frame["function"] for frame in threads[name]["stack"]]


def blamed(lock, role):
    """The functions in a lock's "waiters" or "holders"."""
    return {frame["function"] for blame in lock[role] for frame in blame["stack"]}
