"""What a process, most often lockbpf, takes of the machine."""
import os
import re
import shutil
import subprocess
from pathlib import Path

BPFTOOL = shutil.which("bpftool", path=os.environ["PATH"] + ":/usr/sbin")


def mebibytes(pid, field="VmRSS"):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+) kB", status)[1]) / 1024


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def read_each(folder, read):
    found = []
    for path in Path(folder).iterdir():
        try:
            found.append(read(path))
        except OSError:
            pass  # closed since the listing
    return found


def open_files(pid):
    return read_each(f"/proc/{pid}/fd", os.readlink)


def descriptor_details(pid):
    return "".join(read_each(f"/proc/{pid}/fdinfo", Path.read_text))


def bpf_objects(pid):
    """The kind and id of each program, map and link that the process has open."""
    return set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", descriptor_details(pid), re.M))


def still_loaded(objects):
    """Those of bpf_objects() that the kernel has yet."""
    loaded = set()
    for kind in {kind for kind, _ in objects}:
        listing = subprocess.run([BPFTOOL, kind, "show"], text=True, capture_output=True)
        if listing.returncode != 0:
            return objects  # as when one goes away in mid-listing
        loaded.update((kind, number) for number in re.findall(r"^(\d+):", listing.stdout, re.M))
    return objects & loaded
