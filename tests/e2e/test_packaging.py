"""Each way to install lockbpf ends in one that finds a deadlock."""
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from fleet import DEPLOY, Agent, check_bank_deadlock
from harness import ROOT, needs_root

UNIT = "lockbpf-agent.service"


def make(folder, *arguments, owner=(ROOT / "tools" / "as-owner",)):
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    subprocess.run([*owner, "make", "-s", "-j2", *arguments], cwd=folder, check=True,
                   env=environment)


def check_main_job(lab, program, bank):
    running = lab.start(program, "-o", lab.next_name().with_suffix(".json"), "--exit-on-deadlock",
                        "--", bank, cwd="/")
    check_bank_deadlock(running.finish().finding)
    Agent(lab, "--", bank, program=[program]).wait_for_deadlocks(1)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    root = tmp_path_factory.mktemp("unpacked")
    make(ROOT, "deb")
    package = max((ROOT / "build").glob("lockbpf_*.deb"), key=os.path.getmtime)
    subprocess.run(["dpkg-deb", "--raw-extract", package, root], check=True)
    return root


@pytest.fixture(scope="module")
def static():
    make(ROOT, "static")
    return ROOT / "build" / "static" / "lockbpf"


@needs_root
def test_the_package(unpacked, lab, bank):
    assert re.search(r"^Depends: .*libbpf", (unpacked / "DEBIAN" / "control").read_text(), re.M)
    check_main_job(lab, unpacked / "usr" / "bin" / "lockbpf", bank)


def test_the_packages_scripts_enable_the_agent_and_purge_it(unpacked):
    link = unpacked / "etc" / "systemd" / "system" / "multi-user.target.wants" / UNIT
    for script, action, is_enabled in ("postinst", "configure", True), ("postrm", "purge", False):
        subprocess.run([unpacked / "DEBIAN" / script, action], check=True,
                       env={**os.environ, "DPKG_ROOT": str(unpacked)})
        assert link.is_symlink() == is_enabled


def test_systemd_accepts_the_unit(unpacked, tmp_path):
    text = (unpacked / "lib" / "systemd" / "system" / UNIT).read_text()
    (tmp_path / UNIT).write_text(text.replace("=/usr/bin/", f"={unpacked}/usr/bin/"))
    verdict = subprocess.run(["systemd-analyze", "verify", "--man=no", tmp_path / UNIT],
                             text=True, capture_output=True)
    assert verdict.returncode == 0 and "lockbpf" not in verdict.stderr, verdict.stderr


@needs_root
def test_a_clone_installs(lab, bank, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this tree is no git checkout")
    (tmp_path / "gitconfig").write_text("[safe]\ndirectory = *\n")
    subprocess.run(["git", "clone", "-q", ROOT, tmp_path / "clone"], check=True,
                   env={**os.environ, "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")})
    make(tmp_path / "clone", "install", f"PREFIX={tmp_path}/prefix", "CFLAGS=-O0", owner=())
    (tmp_path / "clone").rename(tmp_path / "gone")
    check_main_job(lab, tmp_path / "prefix" / "bin" / "lockbpf", bank)


@needs_root
def test_the_static_binary_needs_no_other_file(static, lab, bank, cgroup, tmp_path):
    """As in the container image: its root holds only itself, /proc and /sys."""
    (tmp_path / "root").mkdir()
    agent = Agent(lab, "--cgroup", cgroup, program=["unshare", "--mount", "sh", "-ec", f"""
        cd "$0"; mkdir proc sys; cp {static} .
        mount --rbind /proc proc; mount --rbind /sys sys
        exec chroot . /lockbpf "$@" """, tmp_path / "root"])
    lab.start(*cgroup.enter, bank)
    agent.wait_for_deadlocks(1)
    check_bank_deadlock(agent.json("/findings")["active"][0])


def test_the_static_binary_serves_an_ordinary_user_on_linux_5_10(static, bank, tmp_path):
    (tmp_path / "script").write_text("user.sh")
    subprocess.run([ROOT / "tools" / "as-owner", "mkdir", "-p", ROOT / "build" / "kernels"])
    subprocess.run([ROOT / "tools" / "guest", "-o", tmp_path, "linux-image-cloud-amd64@bullseye",
                    tmp_path / "script", ROOT / "tests" / "guest" / "user.sh", static, bank,
                    f"{shutil.which('setpriv')}:/opt/setpriv"],
                   check=True)
    text = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert text["release.txt"].startswith("5.10.") and text["command.status"] == "3\n"
    for case in "command", "once", "root", "all":
        [finding] = json.loads(text[case + ".json"])["findings"]
        check_bank_deadlock(finding)
    seen = [process["command"] for process in json.loads(text["all.json"])["processes"]]
    assert seen == ["main"], "--all means one's own"
    assert "since Linux 5.10" in text["root.json"]
    assert {lock["name"] for lock in json.loads(text["contention.json"])["locks"]} == {
        "journal_lock", "accounts_lock"}
    assert "Source: procfs" in text["doctor.txt"] and "Source: procfs" in text["root-doctor.txt"]


def test_the_daemonset_agrees_with_the_unit_and_the_agent(static):
    _, daemonset = yaml.safe_load_all((DEPLOY / "daemonset.yaml").read_text())
    pod = daemonset["spec"]["template"]["spec"]
    [agent] = pod["containers"]
    mounts = {Path(mount["mountPath"]): mount["name"] for mount in agent["volumeMounts"]}
    options = dict(word.split("=") for word in agent["args"] if "=" in word)
    assert pod["hostPID"]
    assert set(mounts.values()) == {volume["name"] for volume in pod["volumes"]}
    assert {Path(options["--spool"]), Path(options["--token-file"]).parent} <= set(mounts)
    assert options["--listen"].endswith(f":{agent['ports'][0]['containerPort']}")
    assert agent["securityContext"]["capabilities"]["add"] == re.search(
        "^CapabilityBoundingSet=(.*)", (DEPLOY / UNIT).read_text(), re.M)[1].replace(
            "CAP_", "").split()
    # --help stops it once its options are parsed.
    subprocess.run([static, *agent["args"], "--help"], check=True, stdout=subprocess.DEVNULL)
