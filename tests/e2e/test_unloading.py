"""What a target has let go of, lockbpf lets go of too: its mounts and its addresses."""
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from fleet import blamed
from harness import functions, needs_root, wait_until

pytestmark = needs_root

TOO_LARGE_TO_COPY = 17 << 20
POLL_SYSCALLS = {"7", "219", "271"}  # poll, its restart after a stop, and ppoll
RECVMSG = "47"


@pytest.fixture
def unloading(build):
    return build("unloading.c")


@pytest.fixture
def plugin(build):
    return build("unloading.c", "-DPLUGIN", "-shared", "-fPIC")


@pytest.fixture
def files(lab):
    """What is put here appears on the mount."""
    (lab.folder / "files").mkdir()
    return lab.folder / "files"


def start_on_a_mount(lab, where, command, name, *options):
    """Runs `command` with the path of `name` on a tmpfs, in a private mount namespace."""
    mount = lab.folder / "mount"
    mount.mkdir()
    mounted = ["unshare", "--mount", "sh", "-ec",
               f'mount -t tmpfs none {mount}; cp -r {lab.folder}/files/. {mount}; exec "$@"', "-"]
    lab.prefix = mounted if where == "inside" else []
    return lab.watch(*options, "--", *([] if lab.prefix else mounted), *command, mount / name)


def is_polling(tracer):
    return Path(f"/proc/{tracer.pid}/syscall").read_text().split()[0] in POLL_SYSCALLS


def suspend(tracer):
    tracer.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: "State:\tT" in Path(f"/proc/{tracer.pid}/status").read_text(), "it stops")


def holds_no_file(helper):
    """One that reads keeps the file of its last read for a moment, and then waits in recvmsg().

    One that takes probes off exits, and stays a zombie for as long as lockbpf is stopped."""
    return ("State:\tZ" in (helper / "status").read_text()
            or (helper / "syscall").read_text().split()[0] == RECVMSG)


def helpers_are_idle(tracer):
    children = Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text().split()
    return all(holds_no_file(child) for child in (Path("/proc", pid) for pid in children)
               if (child / "comm").read_text() == "lockbpf helper\n")


def go_on_from(tracer, line):
    """Lets the target go on once lockbpf has taken in its records and gone back to sleep."""
    wait_until(lambda: tracer.wait_for(line) and is_polling(tracer), "lockbpf sleeps")
    tracer.tell()


def unmounted(tracer):
    """lockbpf is held between two of its steps, so only a file that it keeps can be in the way."""
    def stops_asleep():
        tracer.process.send_signal(signal.SIGCONT)
        wait_until(lambda: is_polling(tracer), "lockbpf sleeps")
        suspend(tracer)
        return is_polling(tracer)
    tracer.wait_for("DONE")
    wait_until(stops_asleep, "lockbpf is stopped in its sleep")
    wait_until(lambda: helpers_are_idle(tracer), "its helpers are idle")
    tracer.tell()
    tracer.wait_for("UNMOUNTED").process.send_signal(signal.SIGCONT)
    outcome = tracer.finish()
    assert outcome.status == 0 and "RELEASED" in outcome.stdout, outcome.stderr
    return outcome


def check_waiter(lock, function, source):
    assert any(frame["function"] == function and frame["file"] == source and frame["line"]
               for blame in lock["waiters"] for frame in blame["stack"]), blamed(lock, "waiters")


def split_debug_information(program):
    debug = program.with_suffix(".debug")
    subprocess.run(["objcopy", "--only-keep-debug", program, debug], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program], check=True)


@pytest.mark.parametrize("where", ["inside", "outside"])
@pytest.mark.parametrize("kind", ["plain", "stripped", "large", "chroot"])
def test_umount_after_a_program_has_exited(lab, build, unloading, files, where, kind):
    flags = ["-static", "-DAWAITS_GO"] if kind == "chroot" else []
    program = Path(shutil.copy(build("brief.c", *flags), files))
    if kind in ("stripped", "chroot"):
        split_debug_information(program)
    if kind == "large":
        os.truncate(program, TOO_LARGE_TO_COPY)
    scenario = "after_chroot" if kind == "chroot" else "after_exit"
    tracer = start_on_a_mount(lab, where, [unloading, scenario], program.name)
    if kind == "chroot":  # a root of its own can be reached only while the program lives
        go_on_from(tracer, "STARTED")
    outcome = unmounted(tracer)
    assert "LATE" not in outcome.stdout
    check_waiter(outcome.lock("brief_lock"), "wait_briefly", "brief.c")


@pytest.mark.parametrize("where", ["inside", "outside"])
@pytest.mark.parametrize("size", [0, TOO_LARGE_TO_COPY], ids=["small", "large"])
def test_umount_after_dlclose(lab, unloading, plugin, files, where, size):
    os.truncate(shutil.copy(plugin, files), max(size, plugin.stat().st_size))
    tracer = start_on_a_mount(lab, where, [unloading, "after_dlclose"], plugin.name)
    go_on_from(tracer, "LOADED")
    go_on_from(tracer, "USED")
    outcome = unmounted(tracer)
    assert "LATE" not in outcome.stdout
    check_waiter(outcome.lock("plugin_lock"), "wait_in_plugin", "unloading.c")


@pytest.mark.parametrize("where", ["inside", "outside"])
def test_umount_after_dlclose_of_a_probed_library(lab, build, unloading, files, where):
    library = build("unloading.c", "-DPLUGIN", "-DPROBED", "-shared", "-fPIC")
    shutil.copy(library, files / "libcuda.so.1")
    tracer = start_on_a_mount(lab, where, [unloading, "after_dlclose"], "libcuda.so.1")
    go_on_from(tracer, "LOADED")
    go_on_from(tracer, "USED")
    outcome = unmounted(tracer)
    assert [(call["function"], call["count"]) for call in outcome.report["calls"]] == [
        ("cuCtxSynchronize", 1)]


def test_a_file_that_went_before_it_could_be_read_earns_a_note(lab, build, files):
    program = shutil.copy(build("brief.c"), files)
    tracer = lab.watch("--", "sh", "-c", f"read _; {program}; rm {program}; echo DONE; read _")
    suspend(tracer)
    tracer.tell()
    tracer.wait_for("DONE").process.send_signal(signal.SIGCONT)
    tracer.tell()
    assert tracer.finish().has_note("brief was gone or out of reach")


def test_umount_of_the_cgroup_file_system(lab):
    lab.prefix = ["unshare", "--mount"]
    outcome = lab.run("--", "sh", "-c", "umount $(findmnt -nfo TARGET -t cgroup2)")
    assert outcome.status == 0, outcome.stderr


def test_a_deadlock_where_a_library_was(lab, unloading, plugin):
    tracer = lab.watch("--exit-on-deadlock", "--", unloading, "in_its_place", plugin)
    go_on_from(tracer, "LOADED")
    outcome = tracer.finish()
    [thread] = outcome.finding["threads"]
    assert outcome.kinds == ["deadlock"] and "plugin_lock" not in outcome.stdout
    caller = thread["stack"][functions(thread["stack"]).index("relock") + 1]
    assert (caller["function"], caller["module"]) == (None, None)
