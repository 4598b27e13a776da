"""CPython and HotSpot on arm64: the host's tests, with Debian's builds in the guest."""
from pathlib import Path

import pytest

import test_cpython
import test_cpython_locks
import test_hotspot
import test_hotspot_locks
from arm64_guest import boot, build, lab  # noqa: F401 (fixtures)
from jdk import Jdk

# flake8: noqa: F811 (a fixture is named again by each test that takes it)

# The kernel, Debian's release and its JVM. Its `python3` is 3.11 in the first.
SYSTEMS = {"bookworm": ("6.1", 17), "sid": ("current-16k", 25)}


@pytest.fixture(scope="module", params=SYSTEMS)
def system(request):
    return request.param


@pytest.fixture(scope="module")
def shell(system):
    kernel, java = SYSTEMS[system]
    with boot(kernel, "python3", f"openjdk-{java}-jre-headless",
              release=f"arm64@{system}") as shell:
        print(shell.run("uname -r; python3 -V").decode())
        yield shell


@pytest.fixture(scope="module")
def jdk(system, shell, tmp_path_factory):
    """The host compiles the classes."""
    jdk = Jdk(17, tmp_path_factory.mktemp("classes"))
    jdk.version = SYSTEMS[system][1]
    jdk.home = Path(f"/usr/lib/jvm/java-{jdk.version}-openjdk-arm64")
    for path in jdk.classes.iterdir():
        shell.send(path)
    return jdk


def test_python_gil_vs_mutex(lab):
    test_cpython.test_gil_vs_mutex_hung_before_we_came(lab, "debian")


@pytest.mark.parametrize("name", test_cpython_locks.EXPECTED)
def test_python_locks(lab, name):
    test_cpython_locks.test_a_hang_is_found_and_its_locks_are_named(lab, "debian", name)


def test_python_convoy(lab):
    test_cpython_locks.test_a_convoy_is_ranked_and_blamed_with_python_frames(lab, "debian")


def test_python_look_alikes(lab):
    test_cpython_locks.test_look_alikes_are_idle_or_stalls(lab, "debian")


def test_java_deadlocks(lab, build, jdk):
    library = build("hotspot/native_mutex.c", "-shared", "-fPIC")

    def start(*options):
        return lab.start(*jdk.java(*options, "Deadlocks", library)).wait_for("LOADED")
    test_hotspot_locks.test_finds_each_kind_of_deadlock(lab, jdk, start, "-XX:+UseG1GC")


@pytest.mark.parametrize("compiler, code", [("-XX:-TieredCompilation", "kept"),
                                            ("-XX:TieredStopAtLevel=1", "discarded")])
def test_java_compiled_frames(lab, jdk, compiler, code):
    test_hotspot_locks.test_shows_inlined_methods_with_their_lines(lab, jdk, compiler, code)


def test_java_safepoint(lab, jdk):
    test_hotspot.test_names_the_late_thread(lab, jdk.java("-Xlog:safepoint"))
