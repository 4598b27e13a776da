import ctypes
import os
import signal
import tempfile
from pathlib import Path

import pytest

from browser import browser  # noqa: F401 (a fixture)
from cores import cores  # noqa: F401 (a fixture)
from fleet import bank, cgroup  # noqa: F401 (fixtures)
from harness import Builder, Lab
from julias import julia  # noqa: F401 (a fixture)
from nodes import node  # noqa: F401 (a fixture)


# Distributions set it to their public server, which lockbpf, gdb and others would then ask.
os.environ.pop("DEBUGINFOD_URLS", None)
# With it, print() makes a write of each word, and the lines of two processes can mingle.
os.environ.pop("PYTHONUNBUFFERED", None)


@pytest.fixture(scope="session", autouse=True)
def signals_as_in_a_terminal():
    """Under nohup or `&`, children would inherit these as ignored. A handler is not inherited.

    Python sets handlers only on its main thread, and xdist may run the tests on another."""
    libc = ctypes.CDLL(None)
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            libc.signal(number, libc.getpid)  # any function that does nothing


@pytest.fixture(scope="session")
def build():
    """build("hangs/mutex_ab_ba.c", FLAG...) gives the path of the compiled program."""
    with tempfile.TemporaryDirectory(prefix="lockbpf-") as folder:
        os.chmod(folder, 0o755)  # some programs run as another user
        yield Builder(Path(folder))


@pytest.fixture
def lab(tmp_path, monkeypatch):
    # Under `sudo make test`, lockbpf would otherwise run each COMMAND as the invoking user.
    for name in ("SUDO_UID", "SUDO_GID"):
        monkeypatch.delenv(name, raising=False)
    lab = Lab(tmp_path)
    yield lab
    lab.close()
