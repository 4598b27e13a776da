"""Hosts that are set up as older clusters are, in a guest."""
import json
import subprocess

import pytest

from fleet import CONTAINER, POD, check_bank_deadlock
from harness import LOCKBPF, ROOT

pytestmark = pytest.mark.versions
CGROUP = f"/kubepods/burstable/pod{POD}/{CONTAINER}"


@pytest.fixture(scope="module")
def results(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    (folder / "script").write_text(f"old_cgroups.sh {CGROUP}")
    subprocess.run([ROOT / "tools" / "guest", "-o", folder, "linux-image-cloud-amd64",
                    folder / "script", f"{LOCKBPF}:/bin/lockbpf", build("hangs/mutex_ab_ba.c"),
                    ROOT / "tests" / "guest" / "old_cgroups.sh"], check=True)
    return folder


def test_the_agent_labels_a_container_under_cgroup_v1(results):
    finding = json.loads((results / "agent.log").read_text().splitlines()[0])
    check_bank_deadlock(finding)
    assert (finding["cgroup"], finding["container"], finding["pod"]) == (CGROUP, CONTAINER, POD)
    assert f'container_id="{CONTAINER[:12]}"' in (results / "metrics.txt").read_text()


def test_a_load_that_lockdown_refuses_says_so(results):
    assert "lockdown=confidentiality" in (results / "lockdown.txt").read_text()
