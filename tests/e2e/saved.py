"""Saved reports, and `lockbpf report` on them. None of this needs root."""
import json
import os
import shutil
import subprocess

import pytest

from harness import DEADLINE, LOCKBPF, ROOT

CONVOY = ROOT / "tests/reports/schema1-convoy.json"
DEADLOCK = ROOT / "tests/reports/schema1-deadlock.json"

HOSTILE = ("\x1b]0;x\x07\x9b2J</script><script>window.broken=1</script>]]>"
           "\"'&lt;\\N;\n\r\u202e\ufffe%n \u9501 7")
# What must be left of it wherever people read it.
HOSTILE_SHOWN = (r"\x1b]0;x\x07\u009b2J</script><script>window.broken=1</script>]]>"
                 "\"'&lt;" r"\N;\x0a\x0d\u202e\ufffe%n " "\u9501 7")
NAME_KEYS = {"function", "file", "module", "name", "command", "thread", "type", "text", "doing",
             "summary", "reason", "hint", "host"}


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def output_of(*argv, **options):
    return subprocess.run([need(argv[0]), *map(str, argv[1:])], check=True, text=True,
                          stdout=subprocess.PIPE, timeout=DEADLINE, **options).stdout


def invoke(*arguments, **options):
    """Runs lockbpf as if without sudo, however the tests were started."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("SUDO_")}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True,
               "env": environment, **options}
    return subprocess.run([LOCKBPF, *map(str, arguments)], timeout=DEADLINE, **options)


def render(*arguments, **options):
    """The standard output of `lockbpf report`."""
    result = invoke("report", *arguments, **options)
    assert result.returncode in (0, 3), result.stderr
    return result.stdout


def refusal(status, *arguments, **options):
    """The one line with which lockbpf refuses."""
    result = invoke(*arguments, **options)
    assert (result.returncode, result.stdout) == (status, "")
    assert result.stderr.startswith("lockbpf: ") and result.stderr.count("\n") == 1
    return result.stderr


def load(path):
    return json.loads(path.read_text())


def save(report, path):
    path.write_text(json.dumps(report))
    return path


def total(report, view, key="wait_ns"):
    return sum(lock[key] for lock in report["locks"] + (report["idle"] if view == "all" else []))


def hostile_report():
    """A deadlock and contention in which every name is HOSTILE."""
    def spoil(pairs):
        return {key: HOSTILE if key in NAME_KEYS else value for key, value in pairs}

    report = load(CONVOY) | {"findings": load(DEADLOCK)["findings"], "notes": [HOSTILE]}
    return json.loads(json.dumps(report), object_pairs_hook=spoil)
