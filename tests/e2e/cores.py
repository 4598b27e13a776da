"""Takes cores of a test's programs, and edits them."""
import os
import resource
import signal
import struct
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

from harness import ALARMS, DEADLINE, functions, wait_until

PT_LOAD, PT_NOTE = 1, 4
NT_PRSTATUS, NT_FILE = 1, 0x46494c45
PN_XNUM = 0xffff
SEGMENT = struct.Struct("<IIQQQQQQ")
Segment = namedtuple("Segment", "type flags offset address physical dumped size alignment")
Note = namedtuple("Note", "type offset contents_offset")


def has_ended(pid):
    try:
        return "\nState:\tZ" in Path(f"/proc/{pid}/status").read_text() and \
            len(os.listdir(f"/proc/{pid}/task")) == 1
    except (FileNotFoundError, ProcessLookupError):
        return True


class Cores:
    """The cores of one test. They are large, so none is left behind."""

    def __init__(self, lab):
        self.lab = lab
        self.folder = lab.folder / "cores"
        self.folder.mkdir()

    def start(self, *argv, **variables):
        """The program leaves the kernel's core here, and keeps its heaps few for gcore's sake."""
        return self.lab.start(*argv, cwd=self.folder,
                              env={**os.environ, "MALLOC_ARENA_MAX": "2", **variables})

    def by_gcore(self, pid):
        subprocess.run(["gcore", "-o", self.folder / "gcore", str(pid)], check=True,
                       timeout=DEADLINE, env={**os.environ, "DEBUGINFOD_URLS": ""},
                       capture_output=True)
        return self.folder / f"gcore.{pid}"

    def by_kernel(self, pid, end=None):
        """Ends the process, with SIGABRT or by calling end()."""
        pattern = Path("/proc/sys/kernel/core_pattern").read_text()
        if "/" in pattern or pattern[0] in "|@":
            pytest.skip("kernel.core_pattern does not put cores in the working folder")
        before = set(self.folder.iterdir())
        resource.prlimit(pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
        if end:
            end()
        else:
            os.kill(pid, signal.SIGABRT)
        wait_until(lambda: has_ended(pid), "the core is written")
        [core] = set(self.folder.iterdir()) - before
        return core.rename(self.folder / f"kernel.{pid}")

    def by(self, maker, pid):
        return {"gcore": self.by_gcore, "kernel": self.by_kernel}[maker](pid)

    def read(self, core, *options):
        outcome = self.lab.run("--core", core, *options)
        assert outcome.report, outcome.stderr
        assert outcome.status == (3 if set(outcome.kinds) & set(ALARMS) else 0), outcome.stderr
        return outcome

    def close(self):
        for path in self.folder.iterdir():
            path.unlink()


@pytest.fixture
def cores(lab):
    cores = Cores(lab)
    yield cores
    cores.close()


def alarms(outcome):
    """All that the deadlocks and abandoned locks say which does not depend on time or on names.

    A runtime's own frames at the top of a stack change, as its threads poll.
    """
    def member(thread):
        awaited = thread["waits_for"]
        own = [frame for frame in thread["stack"] if not frame.get("system")]
        return (thread["tid"], awaited["type"], awaited["name"] or "", awaited["held_by"],
                functions(own)[-3:])

    return sorted((finding["kind"], finding["evidence"], sorted(map(member, finding["threads"])))
                  for finding in outcome.report["findings"] if finding["kind"] in ALARMS)


class CoreFile:
    """A core, opened for editing."""

    def __init__(self, path):
        self.path = path
        self.table, = struct.unpack("<Q", self.read(32, 8))
        count, = struct.unpack("<H", self.read(56, 2))
        self.segments = [Segment(*fields) for fields in
                         SEGMENT.iter_unpack(self.read(self.table, count * SEGMENT.size))]

    def read(self, offset, size):
        with open(self.path, "rb") as file:
            return os.pread(file.fileno(), size, offset)

    def write(self, offset, data):
        with open(self.path, "r+b") as file:
            os.pwrite(file.fileno(), data, offset)

    def offset_of(self, address):
        return next(segment.offset + address - segment.address for segment in self.segments
                    if segment.type == PT_LOAD and 0 <= address - segment.address < segment.dumped)

    def set_word(self, address, value):
        self.write(self.offset_of(address), struct.pack("<I", value))

    def notes(self, wanted):
        [segment] = [segment for segment in self.segments if segment.type == PT_NOTE]
        offset = segment.offset
        while offset < segment.offset + segment.dumped:
            name_size, size, kind = struct.unpack("<III", self.read(offset, 12))
            contents = offset + 12 + (name_size + 3) // 4 * 4
            if kind == wanted:
                yield Note(kind, offset, contents)
            offset = contents + (size + 3) // 4 * 4

    def add_segments(self, count, size):
        """Adds memory that is all holes, ahead of the real segments in a new list at the end."""
        start = self.path.stat().st_size
        added = [Segment(PT_LOAD, 6, start + i * size, (1 << 40) + i * size, 0, size, size, 4096)
                 for i in range(count)]
        self.segments = added + self.segments
        self.table = start + count * size
        section = self.table + len(self.segments) * SEGMENT.size
        self.write(self.table, b"".join(SEGMENT.pack(*segment) for segment in self.segments))
        self.write(section, struct.pack("<44xI16x", len(self.segments)))
        self.write(32, struct.pack("<QQ", self.table, section))
        self.write(56, struct.pack("<HHH", min(len(self.segments), PN_XNUM), 64, 1))
