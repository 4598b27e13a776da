"""--core: what one instant can show, where the files are, and cores that are not whole."""
import gzip
import json
import lzma
import os
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

import test_cpython
from cores import NT_FILE, NT_PRSTATUS, CoreFile, alarms
from environments import DEBIAN_PYTHON
from harness import (LOCKBPF, child_of, first_right_look, functions, needs_root,
                     wait_until)

both_makers = pytest.mark.parametrize("maker", ["gcore", "kernel"])


@pytest.fixture
def start(cores, build):
    return lambda scenario, **variables: cores.start(build("instants.c"), scenario, **variables)


@pytest.fixture
def cycle(cores, start):
    """The kernel's core of a deadlock of two threads."""
    return cores.by_kernel(start("cycle").wait_for("READY").pid)


def waits(outcome):
    return {group["waits_for"]["name"]: group["waits_for"] for group in outcome.report["snapshot"]
            if group["waits_for"]}


def lead_kinds(outcome):
    return [lead["kind"] for lead in outcome.report["leads"]]


def check_cycle(outcome):
    assert (outcome.kinds, outcome.finding["evidence"]) == (["deadlock"], "proven")
    stacks = {thread["waits_for"]["name"]: functions(thread["stack"])
              for thread in outcome.finding["threads"]}
    assert "cycle" in stacks["second_lock"] and "take_in_reverse" in stacks["first_lock"]


@both_makers
def test_a_deadlock_has_no_times_and_the_notes_say_why(cores, start, maker, tmp_path):
    target = start("cycle", RANK="7").wait_for("READY")
    outcome = cores.read(cores.by(maker, target.pid), "--flamegraph", tmp_path / "threads.svg",
                         "--html", tmp_path / "page.html")
    check_cycle(outcome)
    assert re.match(rf"DEADLOCK in \w+ \(pid {target.pid}\): 2 threads\n", outcome.stdout)
    assert set(re.findall(r'"(?:duration|waited|blocked)_ns": (\d+)',
                          json.dumps(outcome.report))) == {"0"}
    assert outcome.report["threads"] == 3 and outcome.report["processes"][0]["rank"] == "7"
    assert outcome.report["lost"]["truncated_stacks"] == 0
    assert "take_in_reverse" in (tmp_path / "threads.svg").read_text()
    assert re.search(r'(?s)"chain cycle".*take_in_reverse', (tmp_path / "page.html").read_text())
    cause, limits = outcome.report["notes"]
    assert "does not show how long" in limits
    assert cause.startswith("No signal") if maker == "gcore" else cause == (
        f"SIGABRT made this core, in thread {target.pid}; pid {os.getpid()} sent it.")


def test_a_crash_is_named_with_its_thread(cores, start):
    target = start("crash").wait_for("READY")
    outcome = cores.read(cores.by_kernel(target.pid, target.tell))
    assert outcome.has_note(
        f"SIGSEGV made this core, in thread {target.pid}, which crashed at address 0x1234.")
    [group] = outcome.report["snapshot"]
    assert (group["state"], group["stack"][0]["function"]) == ("running", "crash")


def test_frame_rules_apply(cores, start):
    core = cores.by_kernel(start("held").wait_for("READY").pid)

    def is_idle(*options):
        return next(group["waiting_for_work"] for group in cores.read(core, *options).report[
            "snapshot"] if "run_scenario" in functions(group["stack"]))
    assert not is_idle() and is_idle("--idle-frame", "run_scen*")


def test_a_held_lock_is_a_lead_and_no_stall(cores, start):
    outcome = cores.read(cores.by_kernel(start("held").wait_for("READY").pid), "--stall", "1ms")
    [lead] = outcome.report["leads"]
    assert (outcome.kinds, lead["kind"]) == ([], "held-lock")
    assert lead["tids"] == waits(outcome)["first_lock"]["held_by"]


def test_the_reports_of_a_jobs_cores_show_the_odd_rank(lab, cores, start, tmp_path):
    reports = [tmp_path / f"rank{rank}.json" for rank in range(4)]
    for rank, report in enumerate(reports):
        core = cores.by_kernel(start("rank", RANK=str(rank)).wait_for("READY").pid)
        report.write_text(json.dumps(cores.read(core).report))
    merged = lab.start(LOCKBPF, "report", *reports).finish()
    assert re.search(r"^Lead: rank 2 .* the other 3 ranks are in await_peers", merged.stdout, re.M)
    assert merged.stderr == ""


def is_in_state(pid, letter):
    return all(f"State:\t{letter}" in (task / "status").read_text()
               for task in Path(f"/proc/{pid}/task").iterdir())


@pytest.mark.parametrize("was_stopped", [False, True])
def test_a_cycle_with_a_timeout_is_no_deadlock(cores, start, was_stopped):
    target = start("timed_cycle").wait_for("READY")
    if was_stopped:  # it goes on in restart_syscall
        for number, letter in (signal.SIGSTOP, "T"), (signal.SIGCONT, "S"):
            os.kill(target.pid, number)
            wait_until(lambda: is_in_state(target.pid, letter), "the signal has had its effect")
    outcome = cores.read(cores.by_kernel(target.pid))
    assert outcome.kinds == []
    assert {name: (wait["timed"], len(wait["held_by"])) for name, wait in waits(outcome).items()} \
        == {"first_lock": (False, 1), "second_lock": (True, 1)}


@pytest.mark.parametrize("offset, value", [(0, 0), (0, 1), (8, 0)],
                         ids=["released", "taken again", "being released"])
def test_a_lock_that_is_changing_hands_is_no_deadlock(cores, cycle, offset, value):
    address = waits(cores.read(cycle))["first_lock"]["address"]
    CoreFile(cycle).set_word(int(address, 16) + offset, value)
    assert cores.read(cycle).kinds == []


def test_a_gil_that_is_changing_hands_is_no_deadlock(cores):
    target = cores.start(DEBIAN_PYTHON, test_cpython.GIL_VS_MUTEX).wait_for("READY")
    before = first_right_look(lambda: cores.read(cores.by_gcore(target.pid)), alarms)
    core = cores.folder / f"gcore.{target.pid}"
    CoreFile(core).set_word(int(waits(before)["GIL"]["address"], 16) + 80, 1)  # its mutex
    assert cores.read(core).kinds == []


@pytest.mark.parametrize("scenario", ["crash_handler", "restarting_crash_handler"])
def test_the_wait_below_a_crash_handler_counts(cores, start, scenario):
    outcome = cores.read(cores.by_kernel(start(scenario).wait_for("READY").pid))
    if scenario == "crash_handler" and os.uname().machine == "aarch64":
        assert outcome.kinds == []  # EINTR has overwritten the address of the word
    else:
        check_cycle(outcome)
    assert outcome.has_note("shown where its signal handler interrupted it")


def test_a_deadlock_beside_a_ticking_timer(cores, start):
    target = start("ticking").wait_for("READY")
    check_cycle(first_right_look(lambda: cores.read(cores.by_gcore(target.pid)), alarms))


@pytest.mark.parametrize("scenario, reason", [("vfork_child", "not in the core"),
                                              ("held_by_other_process", "shared between")])
def test_an_owner_in_another_process_has_not_abandoned_its_lock(cores, start, scenario, reason):
    outcome = cores.read(cores.by_gcore(child_of(start(scenario))))
    assert outcome.kinds == []
    assert any(reason in lead["text"] for lead in outcome.report["leads"]), outcome.stdout


@needs_root
@pytest.mark.parametrize("scenario, kinds", [("cycle", ["deadlock"]), ("held", []),
                                             ("abandoned", ["abandoned"])])
def test_gcore_from_outside_a_pid_namespace(cores, build, scenario, kinds):
    outer = cores.start("unshare", "--pid", "--fork", "--mount-proc", build("instants.c"),
                        scenario).wait_for("READY")
    pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    outcome = cores.read(cores.by_gcore(pid))
    assert outcome.kinds == kinds
    assert all(str(holder) in os.listdir(f"/proc/{pid}/task")
               for wait in waits(outcome).values() for holder in wait["held_by"])


@needs_root
def test_it_needs_no_root_and_reads_no_live_process(lab, cores, start, tmp_path):
    target = start("cycle").wait_for("READY")
    core = cores.by_gcore(target.pid)
    core.chmod(0o644)
    with open(LOCKBPF, "rb") as program, open(core, "rb") as file:
        run = lab.start("strace", "-f", "-u", "nobody", "-o", tmp_path / "calls",
                        "-e", "trace=%file,process_vm_readv,bpf",
                        f"/proc/self/fd/{program.fileno()}", "--core", f"/dev/fd/{file.fileno()}",
                        pass_fds=[program.fileno(), file.fileno()],
                        env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}).finish()
    assert run.status == 3 and "take_in_reverse" in run.stdout, run.stderr
    assert not re.search(rf"/proc/{target.pid}\b|process_vm_readv\(|\bbpf\(",
                         (tmp_path / "calls").read_text())


@pytest.fixture
def moved(cores, build, tmp_path):
    """A core, the path that its program had, and the program in a folder of its own."""
    def make(maker, *flags):
        path, folder = tmp_path / "server", tmp_path / "files"
        shutil.copy(build("instants.c", *flags), path)
        core = cores.by(maker, cores.start(path, "cycle").wait_for("READY").pid)
        folder.mkdir()
        return core, path, path.rename(folder / "server")
    return make


@both_makers
def test_a_file_that_differs_is_not_used_and_sysroot_finds_the_right_one(cores, build, moved,
                                                                         maker):
    core, path, program = moved(maker)
    header = subprocess.run(["readelf", "-n", program], capture_output=True, text=True).stdout
    build_id = re.search(r"Build ID: (\w+)", header)[1]
    for trouble in "was not found", "is not the file that the core had":
        outcome = cores.read(core)
        assert any(f"{path} {trouble}" in note and build_id in note
                   for note in outcome.report["notes"]), outcome.stdout
        assert outcome.kinds == ["deadlock"] and "take_in_reverse" not in outcome.stdout
        shutil.copy(build("instants.c", "-Wl,--build-id=0x1234"), path)
    check_cycle(cores.read(core, "--sysroot", program.parent))

    inside = program.parent / path.relative_to("/")
    inside.parent.mkdir(parents=True)
    program.rename(inside)
    outcome = cores.read(core, "--sysroot", program.parent)
    check_cycle(outcome)
    assert len(outcome.report["notes"]) == 2


def test_a_file_without_a_build_id_is_checked_by_its_headers(cores, build, moved):
    core, path, program = moved("kernel", "-Wl,--build-id=none")
    outcome = cores.read(core, "--sysroot", program.parent)
    check_cycle(outcome)
    assert outcome.has_note("taken to be unchanged: server.")
    shutil.copy(build("hangs/mutex_ab_ba.c", "-Wl,--build-id=none"), path)
    assert cores.read(core).has_note(f"{path} is not the file")


def test_a_library_whose_program_headers_were_moved_is_known_by_its_build_id(cores, build, lab):
    """They are put at the file's end, as patchelf has done to many wheels and conda packages."""
    library = lab.folder / "patched.so"
    data = bytearray(build("unloading.c", "-DPLUGIN", "-shared", "-fPIC").read_bytes())
    [offset], (size, count) = struct.unpack_from("Q", data, 32), struct.unpack_from("HH", data, 54)
    struct.pack_into("Q", data, 32, len(data))
    library.write_bytes(data + data[offset:offset + size * count])
    target = cores.start(build("instants.c"), "cycle", LD_PRELOAD=library).wait_for("READY")
    assert library.name in Path(f"/proc/{target.pid}/maps").read_text()
    outcome = cores.read(cores.by_kernel(target.pid))
    check_cycle(outcome)
    assert not outcome.has_note(library.name)


def test_a_core_that_was_cut_short_anywhere_says_so_and_invents_nothing(lab, cores, cycle):
    whole = cores.read(cycle)
    cuts = {segment.offset + 100 for segment in CoreFile(cycle).segments if segment.flags & 2}
    cuts |= {note.offset + 50 for note in CoreFile(cycle).notes(NT_PRSTATUS)}
    cuts |= {30, 100, cycle.stat().st_size - 1}
    statuses = set()
    for cut in sorted(cuts, reverse=True):
        os.truncate(cycle, cut)
        outcome = lab.run("--core", cycle)
        assert "cut short" in outcome.stdout + outcome.stderr
        assert outcome.status == 1 or outcome.claims <= whole.claims, outcome.stdout
        statuses.add(outcome.status)
    assert statuses == {0, 1, 3}


@pytest.mark.parametrize("field, value", [(8, 0x7777), (4, 0xffffffff)], ids=["type", "size"])
def test_a_thread_that_damage_hides_has_not_abandoned_its_lock(cores, start, field, value):
    core = CoreFile(cores.by_kernel(start("held").wait_for("READY").pid))
    core.write(list(core.notes(NT_PRSTATUS))[1].offset + field, struct.pack("<I", value))
    outcome = cores.read(core.path)
    assert (outcome.kinds, outcome.report["threads"]) == ([], 1)
    assert outcome.has_note("may lack threads") and "unknown-holder" in lead_kinds(outcome)


def peak_kibibytes(core):
    run = subprocess.run(["/usr/bin/time", "-q", "-f", "%M", LOCKBPF, "--core", core],
                         capture_output=True, text=True)
    assert run.returncode == 3, run.stderr
    return int(run.stderr)


def test_a_core_of_20_gb_takes_no_more_memory(cycle):
    small = peak_kibibytes(cycle)
    CoreFile(cycle).add_segments(20, 1 << 30)
    assert peak_kibibytes(cycle) < small + 2048


@pytest.mark.parametrize("flags", [(), ("-static",), ("-no-pie",)], ids=str)
def test_more_segments_than_the_header_can_count(cores, build, flags):
    """The kernel then leaves out the list of files, and puts the count at the very end."""
    target = cores.start(build("instants.c", *flags), "cycle").wait_for("READY")
    core = CoreFile(cores.by_kernel(target.pid))
    core.write(next(core.notes(NT_FILE)).offset + 8, struct.pack("<I", 0x7777))
    core.add_segments(70000, 4096)
    outcome = cores.read(core.path)
    check_cycle(outcome)
    assert outcome.has_note("does not list its mapped files") and not outcome.has_note("missing")


def header(elf_class=2, order=1, machine=62):
    return struct.pack("<4sBB10xHH34xH8x", b"\x7fELF", elf_class, order, 4, machine, 56)


NOT_CORES = {
    "it is empty": b"",
    "zstd -d": b"\x28\xb5\x2f\xfd" + bytes(100),
    "lz4 -d": b"\x04\x22\x4d\x18" + bytes(100),
    "xz -d": lzma.compress(header()),
    "gzip -d": gzip.compress(header()),
    "apport-unpack": b"ProblemType: Crash\nArchitecture: amd64\n",
    "not an ELF file": b"#!/bin/sh\n",
    "32-bit program": header(elf_class=1),
    "big-endian": header(order=2),
    "it is from RISC-V": header(machine=243),
}


@pytest.mark.parametrize("cause", NOT_CORES)
def test_what_is_no_core_is_named(lab, tmp_path, cause):
    (tmp_path / "file").write_bytes(NOT_CORES[cause])
    outcome = lab.run("--core", tmp_path / "file")
    assert (outcome.status, outcome.report) == (1, {}) and cause in outcome.stderr


@pytest.mark.parametrize("arguments, status, cause", [
    ([LOCKBPF], 1, "a program or a library"), (["/dev/stdin"], 1, "it is a pipe"),
    (["/"], 1, "it is a folder"), (["/dev/zero"], 1, "it is a device"),
    (["/nowhere"], 1, "No such file"), (["core", "-d", "1"], 2, "cannot go with --duration"),
    (["core", "--source", "procfs"], 2, "cannot go with --source")])
def test_other_mistakes(lab, arguments, status, cause):
    outcome = lab.run("--core", *arguments)
    assert outcome.status == status and cause in outcome.stderr


def test_a_sysroot_that_is_no_folder(lab, cycle):
    outcome = lab.run("--core", cycle, "--sysroot", cycle)
    assert outcome.status == 1 and "--sysroot: Not a directory" in outcome.stderr
