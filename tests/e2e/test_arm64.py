"""The core cases on arm64, in a guest with pointer authentication. tests/arm64 has the rest."""
import json
import re

import pytest

import test_contention
import test_hangs
from arm64_guest import BUILD, boot, build, lab  # noqa: F401 (fixtures)
from harness import functions

# flake8: noqa: F811 (a fixture is named again by each test that takes it)

UNIT_TESTS = ["test_arch", "test_probe_points"]


@pytest.fixture(scope="module")
def shell():
    with boot("6.1", "libcmocka0",
              files=[BUILD / "arm64" / "plain" / name for name in UNIT_TESTS]) as shell:
        assert b" paca " in shell.run("cat /proc/cpuinfo")
        yield shell


@pytest.mark.parametrize("name", UNIT_TESTS)
def test_unit(lab, name):
    outcome = lab.start(name).finish()
    assert outcome.status == 0, outcome.stdout + outcome.stderr


@pytest.mark.parametrize("name", [
    "mutex_ab_ba", "stdio_lock_vs_mutex", "malloc_in_signal_handler", "join_holding_lock",
    "fork_with_lock_held", "healthy_idle_pool"])
def test_hung_before_we_came(lab, build, name):
    test_hangs.look_at_case(lab, build, name)


def look_as_user(lab, build, name):
    lab.shell.run(f"mkdir -p {lab.folder} && chmod 777 {lab.folder}")
    lab.wrapper = ["nsenter", "-S", "1000", "-G", "1000"]
    test_hangs.look_at_case(lab, build, name)


def test_without_root_a_leafs_caller_is_recovered(lab, build):
    look_as_user(lab, build, "rwlock_writer_vs_mutex")


def test_deep_probes_entries_and_returns(lab, build):
    test_hangs.watch_case(lab, build, "semaphore_ab_ba", "--deep")


def test_convoy_agrees_with_the_programs_own_figures(lab, build):
    outcome = lab.run("--", build("workloads/convoy.c"), 3)
    own = json.loads(re.search(r"\{.*\}", outcome.stdout)[0])
    lock = outcome.report["locks"][0]
    print(f"lockbpf has {lock['wait_ns']} ns, and the program {own['wait_ns']}")
    assert (lock["name"], lock["type"]) == ("journal_lock", "mutex")
    assert lock["wait_ns"] == pytest.approx(own["wait_ns"], rel=0.02)
    assert outcome.report["lost"]["truncated_stacks"] == 0
    assert functions(lock["waiters"][0]["stack"]).count("descend") == 24
    assert test_contention.share(lock["holders"], "slow_flush") > 0


def test_tail_calls_through_a_slot(lab, build):
    test_contention.test_inlined_frames_lines_and_tail_calls(lab, build, None, ("-fno-plt",))
