"""A lab whose processes run in a guest of another processor, so that the same tests serve there.

The tests stay on the host, and cross-compile their programs. A shell in the guest takes commands
over a serial line. Files have the same paths on both sides, and are copied when they are needed.
"""
import gzip
import os
import re
import shlex
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

from harness import LOCKBPF, PROGRAMS, ROOT, Builder, Lab, Running, wait_until

END = re.compile(rb"-- end of answer: (\d+)\n")
PAUSE = 0.2  # seconds between questions, each of which takes time from what is being tested


class Shell:
    def __init__(self, kernel, lockbpf, root, files, seconds):
        self.sent = set()
        self.guest = subprocess.Popen(
            [ROOT / "tools" / "guest", "-i", "-r", root, "-t", str(seconds), kernel,
             ROOT / "tests" / "guest" / "serve.sh", f"{lockbpf}:{LOCKBPF}", *files],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.answer()

    def answer(self):
        lines = []
        for line in self.guest.stdout:
            if end := END.fullmatch(line):
                return int(end[1]), b"".join(lines)[:-1]
            lines.append(line)
        raise AssertionError(f"the guest has ended: {b''.join(lines)}")

    def run(self, command, data=b""):
        self.guest.stdin.write(command.encode() + b"\n" + data)
        self.guest.stdin.flush()
        status, output = self.answer()
        assert status == 0, f"{command}: {output}"
        return output

    def write(self, path, data):
        data = gzip.compress(data)
        name = shlex.quote(str(path))
        self.run(f"mkdir -p {path.parent} && head -c {len(data)} | gunzip >{name} && "
                 f"chmod +x {name}", data)

    def send(self, path):
        if path not in self.sent:
            self.write(path, path.read_bytes())
            self.sent.add(path)

    def fetch(self, path):
        """Returns whether the guest has the file."""
        data = self.run(f"[ ! -f {path} ] || gzip -1 <{path}")
        if data:
            path.write_bytes(gzip.decompress(data))
        return bool(data)

    def close(self):
        self.guest.communicate(b"exit 0\n")


class RemoteProcess:
    """As much of subprocess.Popen as Running uses."""

    def __init__(self, shell, argv, files, env=None, cwd="."):
        self.shell = shell
        self.files = files
        self.returncode = None
        added = [f"{name}={value}" for name, value in (env or {}).items()
                 if os.environ.get(name) != value]
        command = shlex.join(["env", *added, *map(str, argv)])
        script = f"echo $$ >{files}.pid; cd {cwd} && exec {command}"
        shell.write(files.with_suffix(".sh"), script.encode())
        self.pid = int(shell.run(f"start {files}"))
        self.stdin = SimpleNamespace(write=self.feed, flush=lambda: None)

    def feed(self, data):
        self.shell.run(f"head -c {len(data)} 1<>{self.files}.in", data)

    def poll(self):
        if self.returncode is None:
            time.sleep(PAUSE)
            status = self.shell.run(f"[ ! -f {self.files}.status ] || cat {self.files}.status")
            self.returncode = int(status) if status else None
        return self.returncode

    def wait(self, _):
        wait_until(lambda: self.poll() is not None, f"{self.files} ends")
        self.shell.fetch(self.files.with_suffix(".json"))
        return self.returncode

    def send_signal(self, number):
        self.shell.run(f"kill -{int(number)} {self.pid}")


class RemoteRunning(Running):
    def __init__(self, shell, argv, prefix, **options):
        self.process = RemoteProcess(shell, argv, prefix, **options)
        self.pid = self.process.pid
        self.report_path = prefix.with_suffix(".json")
        self.awaited = []

    def printed(self, suffix):
        return self.process.shell.run(f"cat {self.process.files}{suffix}").decode(errors="replace")

    def kill(self):
        self.process.shell.run(f"kill -KILL -{self.pid} 2>/dev/null; true")


class RemoteLab(Lab):
    def __init__(self, folder, shell):
        super().__init__(folder)
        self.shell = shell
        self.wrapper = []  # put before every command

    def start(self, *argv, **options):
        argv = [*self.wrapper, *argv]
        for path in map(Path, map(str, argv)):
            if path.is_relative_to(PROGRAMS):
                self.shell.send(path)
        self.started.append(RemoteRunning(self.shell, argv, self.next_name(), **options))
        return self.started[-1]

    def close(self):
        for running in reversed(self.started):
            running.kill()


class RemoteBuilder(Builder):
    def __init__(self, folder, shell, triplet, *flags):
        super().__init__(folder)
        self.shell = shell
        self.COMPILERS = {".c": [f"{triplet}-gcc", *self.FLAGS, *flags],
                          ".cpp": [f"{triplet}-g++", *self.FLAGS, *flags]}

    def __call__(self, source, *flags, compiler=None):
        output = super().__call__(source, *flags, compiler=compiler)
        self.shell.send(output)
        return output
