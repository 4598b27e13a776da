"""`doctor` and tracing give one account of what a host allows."""
import errno
import os
import re
import shutil
import subprocess

import pytest

from harness import DEADLINE, LOCKBPF, needs_root
from saved import invoke

pytestmark = needs_root


def run(*argv, **options):
    return subprocess.run([*map(str, argv)], capture_output=True, text=True, timeout=DEADLINE,
                          **options)


def row(result, name):
    return re.search(f"^(\\w+) +{name} +(.*)", result.stdout, re.MULTILINE).groups()


def test_it_names_the_source_that_tracing_takes():
    has_scheduler = invoke("--source", "sched", "--", "true").returncode == 0
    assert f"Source: {'sched' if has_scheduler else 'futex'}. " in invoke("doctor").stdout


def test_it_judges_multi_uprobes_as_tracing_does():
    result = invoke("doctor", env={**os.environ, "LOCKBPF_NO_MULTI_LINKS": "1"})
    assert (result.returncode, row(result, "multi-uprobes")[0]) == (0, "warn")


def test_it_tells_an_ordinary_user_what_works(bank):
    copy = shutil.copy(LOCKBPF, bank.parent)  # where another user can reach it
    result = run(copy, "doctor", user=65534, group=65534, extra_groups=[], cwd="/")
    assert result.returncode == 1 and "Source: procfs. " in result.stdout
    assert [row(result, name)[0] for name in ("privileges", "BPF programs", "other users")] == [
        "FAIL", "skip", "warn"]


@pytest.mark.parametrize("guard, cause", [(errno.EPERM, "seccomp"), (errno.ENOSYS, "seccomp"),
                                          ("unshare", "user namespace")])
def test_a_refused_load_names_its_cause(build, guard, cause):
    if guard == "unshare":
        prefix = ["unshare", "--user", "--map-root-user"]
    else:
        prefix = [build("without_bpf.c"), guard]
    result = run(*prefix, LOCKBPF, "doctor")
    outcome, message = row(result, "BPF programs")
    assert outcome == "FAIL" and cause in message and "Source: procfs. " in result.stdout
    assert message in run(*prefix, LOCKBPF, "--source", "futex", "--", "true").stderr
