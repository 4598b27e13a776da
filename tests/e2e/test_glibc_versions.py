"""The C cases of test_hangs on other releases of glibc, whose locks are laid out differently."""
import functools
import re
import shutil
import subprocess

import pytest

import test_hangs
from environments import environment
from harness import PROGRAMS, functions, needs_root

pytestmark = needs_root

OLDEST, NEWEST = "2.17", "sid"  # sid has 2.43 or later, and trixie 2.41
BETWEEN = ["2.28", "2.34", "2.39", "trixie"]
C_CASES = [name for name in test_hangs.CASES if (PROGRAMS / "hangs" / f"{name}.c").exists()]


def versions(*in_every_run):
    return [pytest.param(version, marks=[] if version in in_every_run else pytest.mark.versions)
            for version in (OLDEST, *BETWEEN, NEWEST)]


def flags_to_run_on(libraries):
    return [f"-Wl,--dynamic-linker={next(libraries.glob('ld-linux*'))}",
            f"-Wl,--disable-new-dtags,-rpath={libraries}"]


def libraries_of(version):
    return next(environment(f"glibc-{version}").glob("**/libc.so.6")).parent


@functools.cache
def flags_for(version):
    """A program that is linked with this machine's glibc runs on any newer one, but on no older."""
    flags = flags_to_run_on(libraries_of(version))
    for root in environment(f"glibc-{version}").glob("*/sysroot"):
        flags += [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", "-ldl"]
    return flags


def builder_for(build, version):
    return lambda source, *flags: build(source, *flags, *flags_for(version))


@pytest.mark.parametrize("version", versions(OLDEST, NEWEST))
@pytest.mark.parametrize("name", C_CASES)
def test_hung_before_we_came(lab, build, name, version):
    test_hangs.look_at_case(lab, builder_for(build, version), name)


@pytest.mark.parametrize("version", versions())
@pytest.mark.parametrize("name", C_CASES)
def test_hangs_while_we_watch(lab, build, name, version):
    test_hangs.watch_case(lab, builder_for(build, version), name)


def test_deep_counts_the_readers_of_an_old_rwlock(lab, build):
    outcome = test_hangs.watch_case(lab, builder_for(build, OLDEST), "rwlock_recursive_read",
                                    "--deep")
    assert outcome.finding["evidence"] == "observed"


@pytest.mark.parametrize("version", versions())
@pytest.mark.parametrize("name", C_CASES)
def test_hangs_under_deep(lab, build, name, version):
    test_hangs.watch_case(lab, builder_for(build, version), name, "--deep")


@pytest.mark.parametrize("version", versions(OLDEST, NEWEST))
def test_a_condition_variable_is_idle_whatever_value_it_waits_on(lab, build, version):
    program = builder_for(build, version)("signalled.c")
    target = lab.start(program).wait_for("PARKED")
    outcome = lab.run("--stall", "100ms", "-d", "0.6", "-p", target.pid)
    assert (outcome.kinds, outcome.report["locks"]) == ([], [])
    queues = [wait for wait in outcome.report["idle"] if wait["type"] == "condvar"]
    assert {wait["name"] for wait in queues} == {"queues"} | {
        f"queues+{48 * index:#x}" for index in range(1, 8)}


def test_an_unknown_layout_names_no_owner(lab, build, tmp_path):
    """The stand-in for a future glibc is today's, with a field of its condition variables moved."""
    libraries = tmp_path / "lib"
    libraries.mkdir()
    for name in ("libc.so.6", "ld-linux-x86-64.so.2"):
        shutil.copy(libraries_of(NEWEST) / name, libraries)
    move_first_field_read(libraries / "libc.so.6", "pthread_cond_signal")
    target = lab.start(build("hangs/rwlock_writer_vs_mutex.c", *flags_to_run_on(libraries)))
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds and seen.has_note("layout"),
                             "--stall", "400ms")
    assert (outcome.status, set(outcome.kinds)) == (0, {"stall"})
    awaited = outcome.thread("query")["waits_for"]
    assert (awaited["type"], awaited["held_by"]) == ("rwlock", [])
    assert "run_query" in functions(outcome.thread("query")["stack"])


def move_first_field_read(library, function):
    listing = subprocess.check_output(["nm", "--dynamic", library], text=True)
    start = int(re.search(rf"^(\w+) T {function}@@", listing, re.MULTILINE)[1], 16)
    code = bytearray(library.read_bytes())  # its code lies at the same offsets as its addresses
    load = re.compile(rb"\x8b[\x47\x4f\x57\x5f\x6f\x77](.)", re.DOTALL)  # mov N(%rdi), REGISTER
    code[load.search(code, start).start(1)] = 44
    library.write_bytes(code)
