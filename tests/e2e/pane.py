"""A real terminal: a shell in a private tmux server."""
import os
import shlex
import time

from harness import DEADLINE, LOCKBPF
from saved import output_of


class Pane:
    def __init__(self, directory, shell="bash --norc --noprofile"):
        self.socket = directory / "tmux"
        self.environment = {"PATH": f"{os.path.dirname(LOCKBPF)}:{os.environ['PATH']}",
                            "LANG": "C.UTF-8", "HOME": str(directory)}
        self.tmux("new-session", "-d", "-x", 120, "-y", 50, "-c", directory,
                  f"PS1='ready> ' exec {shell}")

    def __enter__(self):
        self.wait_for("ready>")
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")

    def tmux(self, *arguments):
        return output_of("tmux", "-f", "/dev/null", "-S", self.socket, *arguments,
                         env=self.environment)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def run(self, *argv):
        """Starts a command. "status=N" shows when it has ended."""
        self.press(f"clear; {shlex.join(map(str, argv))}; echo status=$?", "Enter")

    def text(self, *options):
        return self.tmux("capture-pane", "-p", "-J", *options)

    def wait_until(self, condition):
        deadline = time.monotonic() + DEADLINE
        while not condition(text := self.text()):
            assert time.monotonic() < deadline, f"the terminal still shows:\n{text}"
            time.sleep(0.05)
        return text

    def wait_for(self, part):
        return self.wait_until(lambda text: part in text)
