"""The frame rules on the libraries that are too large for `make test`."""
import subprocess

import pytest

from environments import environment
from harness import PROGRAMS, needs_root
from library_load import check_locks, check_spinning, check_total, run_load, share_of

pytestmark = needs_root

MANIFEST = f"""
[package]
name = "locks"
version = "0.0.0"
edition = "2021"
[[bin]]
name = "locks"
path = "{PROGRAMS}/parking_lot_locks.rs"
[dependencies]
parking_lot = "*"
"""


def with_folly(build, lock):
    folder = environment("folly")
    return build("library_locks.cpp", f"-DFOLLY={lock}", "-std=c++20", "-DGLOG_USE_GLOG_EXPORT",
                 "-isystem", f"{folder}/include", f"-L{folder}/lib", f"-Wl,-rpath,{folder}/lib",
                 "-lfolly", "-lglog")


@pytest.mark.parametrize("lock", ["SharedMutex", "MicroLock"])
def test_folly(lab, build, lock):
    check_locks(run_load(lab, with_folly(build, lock))[0], "folly-mutex")


def test_a_lock_without_an_address_is_named_after_its_caller(lab, build):
    first = run_load(lab, with_folly(build, "DistributedMutex"))[0].report["locks"][0]
    assert (first["type"], first["name"]) == ("folly-mutex", "settle")


def test_onetbb_rw_mutex(lab, build):
    outcome, _ = run_load(lab, build("library_locks.cpp", "-DONETBB=rw_mutex", "-ltbb"))
    assert outcome.report["locks"][0]["type"] == "tbb-mutex"


def test_libomp(lab, build):
    program = build("library_locks.cpp", "-fopenmp", "-DSTEADY", compiler="clang++")
    check_spinning(*run_load(lab, program))


def test_libomp_when_it_sleeps(lab, build):
    program = build("library_locks.cpp", "-fopenmp", compiler="clang++")
    outcome, _ = run_load(lab, program, KMP_LOCK_KIND="futex")
    first = outcome.report["locks"][0]
    assert first["type"] == "openmp"
    assert share_of(first["waiters"], "settle") > 0.9
    assert share_of(first["holders"], "settle") > 0.9


def test_parking_lot(lab):
    (lab.folder / "Cargo.toml").write_text(MANIFEST)
    subprocess.run(["cargo", "build", "--quiet", "--offline", "--release",
                    "--config", "source.crates-io.replace-with='debian'",
                    "--config", "source.debian.directory='/usr/share/cargo/registry'"],
                   cwd=lab.folder, check=True)
    outcome, waited_ns = run_load(lab, lab.folder / "target/release/locks")
    check_locks(outcome, "parking-lot")
    check_total(outcome, waited_ns)


@pytest.mark.parametrize("library, lock_type", [("libjemalloc.so.2", "jemalloc"),
                                                ("libtcmalloc_minimal.so.4", "tcmalloc")])
def test_allocator(lab, build, library, lock_type):
    outcome = lab.run("-d", 2, "--", "env", f"LD_PRELOAD={library}", "MALLOC_CONF=narenas:1",
                      build("allocating.c"))
    first = outcome.report["locks"][0]
    assert first["type"] == lock_type
    assert share_of(first["waiters"], "churn") > 0.9
    assert share_of(first["holders"], "churn") > 0.6
