"""Builds programs, runs them under lockbpf, and ends everything that it started."""
import json
import os
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
LOCKBPF = str((ROOT / os.environ.get("LOCKBPF", "build/lockbpf")).resolve())
DEADLINE = 90  # seconds; only a failing test ever waits this long

# The kinds of finding that fail a build, with the word that announces each.
ALARMS = {"deadlock": "DEADLOCK", "abandoned": "ABANDONED"}
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|\.[ch]:\d+:\d+: runtime error: ")

# Runs its arguments as most users' machines would: without libc's debug symbols.
WITHOUT_DEBUG_SYMBOLS = [
    "unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /usr/lib/debug && exec "$@"', "-"]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="tracing needs root")


def wait_until(condition, what):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return value


def functions(stack):
    return [frame["function"] for frame in stack]


def members(outcome):
    return sorted((thread["name"], (thread["waits_for"] or {}).get("type"))
                  for thread in outcome.finding["threads"])


def scratch(lab):
    return {"env": {**os.environ, "SCRATCH": str(lab.folder)}}


def child_of(target):
    return int(re.search(r"CHILD (\d+)", target.wait_for("CHILD").stdout)[1])


@dataclass
class Outcome:
    status: int
    report: dict
    stdout: str
    stderr: str

    @property
    def kinds(self):
        return [finding["kind"] for finding in self.report["findings"]]

    @property
    def finding(self):
        """The only finding."""
        assert len(self.report["findings"]) == 1, self.stdout
        return self.report["findings"][0]

    @property
    def claims(self):
        """What it says that stays true in a hung target: who is stuck for good, and behind whom."""
        claims = set()
        for finding in self.report["findings"]:
            if finding["kind"] in ALARMS:
                claims |= {f"{finding['kind']} of {thread['tid']}" for thread in finding["threads"]}
            for thread in finding["threads"] + finding["blocked_behind"]:
                awaited = thread["waits_for"] or {"held_by": []}
                claims |= {f"{thread['tid']} waits for {holder}" for holder in awaited["held_by"]}
        return claims

    def has_note(self, text):
        return any(text in note for note in self.report["notes"])

    def thread(self, name):
        """The first member of a finding with this name."""
        return next(thread for finding in self.report["findings"]
                    for thread in finding["threads"] if thread["name"] == name)

    def lock(self, name, among="locks"):
        found = [lock for lock in self.report[among] if lock["name"] == name]
        assert len(found) == 1, self.stdout
        return found[0]


def first_right_look(look, condition):
    """Calls look() until condition(outcome) holds, and returns that outcome.

    Only "not there yet" is waited out. An earlier look may have seen less than the last one, but
    an alarm or a holder that the last one does not confirm was a wrong answer.
    """
    outcomes = []

    def is_there():
        outcomes.append(look())
        assert outcomes[-1].report and outcomes[-1].status in (0, 3), outcomes[-1].stderr
        return condition(outcomes[-1])
    try:
        wait_until(is_there, "a look shows what is expected")
    finally:
        print(*(outcome.stdout for outcome in outcomes[-1:]))
    *earlier, last = outcomes
    for outcome in earlier:
        wrong = sorted(outcome.claims - last.claims)
        assert not wrong, f"an earlier look was wrong about {wrong}:\n{outcome.stdout}"
    return last


def whole_lines(text):
    """A line may take several writes, so the last one of a running process may be cut short."""
    return text[:text.rfind("\n") + 1]


class Running:
    """A process in a session of its own. Its input is a pipe, and its output goes to files."""

    def __init__(self, argv, prefix, **options):
        self.paths = {suffix: prefix.with_suffix(suffix) for suffix in (".out", ".err")}
        self.report_path = prefix.with_suffix(".json")
        with self.paths[".out"].open("w") as out, self.paths[".err"].open("w") as err:
            self.process = subprocess.Popen([str(word) for word in argv], stdin=subprocess.PIPE,
                                            stdout=out, stderr=err, start_new_session=True,
                                            **options)
        self.pid = self.process.pid
        self.awaited = []  # every text that the test has waited for

    def printed(self, suffix):
        return self.paths[suffix].read_text(errors="replace")

    @property
    def stdout(self):
        return whole_lines(self.printed(".out"))

    @property
    def stderr(self):
        return whole_lines(self.printed(".err"))

    def wait_for(self, text):
        """Waits until it has printed `text`, and the rest of that line, on either stream."""
        def has_printed():
            has_ended = self.process.poll() is not None
            found = text in self.stdout + self.stderr
            assert found or not has_ended, f"it ended without {text!r}:\n{self.stdout}{self.stderr}"
            return found
        wait_until(has_printed, f"{text!r} is printed")
        self.awaited.append(text)
        return self

    def tell(self, line="go"):
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()

    def finish(self):
        """Waits for it to end by itself."""
        status = self.process.wait(DEADLINE)
        report = json.loads(self.report_path.read_text()) if self.report_path.exists() else {}
        outcome = Outcome(status, report, self.printed(".out"), self.printed(".err"))
        if report:
            self.check_alarms(outcome)
        return outcome

    def check_alarms(self, outcome):
        """An alarm that lockbpf took back is only a stall in its report, so look at the text.

        A test that expects one says so by waiting for its headline.
        """
        printed = outcome.stdout + outcome.stderr
        for kind, headline in ALARMS.items():
            was_raised = re.search(f"^{headline} ", printed, re.MULTILINE)
            is_expected = kind in outcome.kinds or any(headline in text for text in self.awaited)
            assert is_expected or not was_raised, f"a false alarm was taken back:\n{printed}"

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.finish()

    def kill(self):
        # Once it has been reaped, a process with its number is somebody else's.
        is_reused = self.process.returncode is not None and Path(f"/proc/{self.pid}").exists()
        try:
            if not is_reused:
                os.killpg(self.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        self.process.stdin.close()
        self.process.wait()


class Lab:
    """What one test has started."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []
        self.prefix = []  # put before lockbpf, such as WITHOUT_DEBUG_SYMBOLS

    def next_name(self):
        return self.folder / f"process{len(self.started)}"

    def start(self, *argv, **options):
        self.started.append(Running(argv, self.next_name(), **options))
        return self.started[-1]

    def start_lockbpf(self, *arguments, **options):
        report = self.next_name().with_suffix(".json")
        return self.start(*self.prefix, LOCKBPF, "-o", report, *arguments, **options)

    def watch(self, *arguments, **options):
        """Starts lockbpf, and returns once its probes are live."""
        return self.start_lockbpf(*arguments, **options).wait_for("lockbpf: watching")

    def start_watched(self, command, *options):
        """For a program that says LOADED and waits for a line. Returns it and its lockbpf."""
        target = self.start(*command).wait_for("LOADED")
        tracer = self.watch("-p", target.pid, *options)
        target.tell()
        return target, tracer

    def run(self, *arguments, **options):
        """Runs lockbpf to its end."""
        return self.start_lockbpf(*arguments, **options).finish()

    def look_until(self, pid, condition, *arguments):
        """Runs `lockbpf --once` until condition(outcome) holds, for a target that will hang."""
        return first_right_look(lambda: self.run("--once", "-p", pid, *arguments), condition)

    def close(self):
        for running in reversed(self.started):
            running.kill()
        for running in self.started:
            errors = running.printed(".err")
            assert not SANITIZER_REPORT.search(errors), errors


class Builder:
    """Compiles the sources under tests/programs, each once for a set of flags."""

    FLAGS = ["-O2", "-g", "-pthread", "-Wall", "-Wextra", "-Werror"]
    COMPILERS = {".c": ["gcc", *FLAGS], ".cpp": ["g++", *FLAGS],
                 ".rs": ["rustc", "-O", "-g", "-D", "warnings"]}

    def __init__(self, folder):
        self.folder = folder
        self.built = {}

    def __call__(self, source, *flags, compiler=None):
        key = (source, flags, compiler)
        if key not in self.built:
            path = PROGRAMS / source
            output = self.folder / str(len(self.built)) / path.stem
            output.parent.mkdir(mode=0o755, exist_ok=True)
            usual, *options = self.COMPILERS[path.suffix]
            subprocess.run([compiler or usual, *options, path, *flags, "-o", output], check=True)
            self.built[key] = output
        return self.built[key]
