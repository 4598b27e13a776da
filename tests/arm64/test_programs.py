"""C and C++ programs on arm64: the host's tests, on two kernels and two releases of glibc."""
import signal

import pytest

import test_arm64
import test_blocked
import test_contention
import test_cuda
import test_cycles
import test_hangs
import test_leads
import test_ownerless
import test_processes
from arm64_guest import boot, build, lab  # noqa: F401 (fixtures)
from cores import alarms
from harness import ALARMS, members, wait_until
from test_core_hangs import BEYOND_ONE_CORE
from test_cuda import shape, stand_in, watched  # noqa: F401 (fixtures)

# flake8: noqa: F811 (a fixture is named again by each test that takes it)

KERNELS = {"bookworm": "6.1", "sid": "current-16k"}

every_hang = pytest.mark.parametrize("name", test_hangs.CASES)
with_scheduler = pytest.mark.parametrize("shell", ["sid"], indirect=True)


@pytest.fixture(scope="module", params=KERNELS)
def shell(request):
    with boot(KERNELS[request.param], release=f"arm64@{request.param}") as shell:
        yield shell


@every_hang
def test_late(lab, build, name):
    test_hangs.look_at_case(lab, build, name)


@every_hang
def test_live(lab, build, name):
    test_hangs.watch_case(lab, build, name)


@every_hang
def test_deep(lab, build, name):
    test_hangs.watch_case(lab, build, name, "--deep")


@every_hang
def test_without_root(lab, build, name):
    test_arm64.look_as_user(lab, build, name)


@pytest.mark.parametrize("name", [
    name for name in test_hangs.CASES
    if test_hangs.expected_kind(name, deep=False) in ALARMS and name not in BEYOND_ONE_CORE])
def test_core(lab, build, name):
    core = lab.folder / "core"
    lab.shell.run(f"echo {core} >/proc/sys/kernel/core_pattern")
    target = lab.start("sh", "-c", 'ulimit -c unlimited; exec "$@"', "-",
                       *test_hangs.command(build, name))
    live = lab.look_until(target.pid, lambda seen: test_hangs.names_everybody(seen, name),
                          "--stall", "1h")
    pid = live.finding["pid"]
    lab.shell.run(f"kill -{int(signal.SIGABRT)} {pid}")
    wait_until(lambda: not lab.shell.run(f"cat /proc/{pid}/maps 2>/dev/null; true"), "it has ended")
    assert alarms(lab.run("--core", core)) == alarms(live)
    lab.shell.run(f"rm {core}")


def test_convoy(lab, build):
    test_arm64.test_convoy_agrees_with_the_programs_own_figures(lab, build)


@pytest.mark.parametrize("scenario", ["in_handler", "on_alternate_stack"])
def test_signal_frames(lab, build, scenario):
    test_contention.test_across_a_signal_frame(lab, build, scenario, None)


@pytest.mark.parametrize("flags", [(), ("-fno-plt",), ("-march=armv8.5-a",),
                                   ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")])
def test_tail_calls(lab, build, flags):
    test_contention.test_inlined_frames_lines_and_tail_calls(lab, build, None, flags)


@pytest.mark.parametrize("scenario", test_cycles.DEADLOCKS)
def test_cycles_with_signals(lab, build, scenario):
    test_cycles.test_deadlock(lab, build, scenario)


def test_healthy_cycles(lab, build):
    test_cycles.test_no_healthy_cycle_is_called_a_deadlock(lab, build)


def test_frozen(lab, build):
    target = test_cycles.start(lab, build, "ab_ba")
    lab.look_until(target.pid, lambda seen: seen.kinds)
    group = f"/sys/fs/cgroup/{target.pid}"
    lab.shell.run(f"mkdir {group} && echo {target.pid} >{group}/cgroup.procs && "
                  f"echo 1 >{group}/cgroup.freeze")
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds and seen.has_note("is frozen"))
    assert (outcome.kinds, members(outcome)) == (["deadlock"], test_cycles.AB_BA)


@pytest.mark.parametrize("scenario", test_ownerless.DEADLOCKS)
def test_holders_read_from_code(lab, build, scenario):
    test_ownerless.test_inferred_when_late(lab, build, scenario, "-O2")


@pytest.mark.parametrize("scenario", test_ownerless.LOOK_ALIKES)
def test_look_alikes(lab, build, scenario):
    test_ownerless.test_a_look_alike_is_only_a_stall(lab, build, scenario)


@test_cuda.in_both_shapes
def test_the_cuda_stand_in(watched):
    test_cuda.test_blocked_time_is_in_the_profile_once(watched, "asleep")


@pytest.mark.parametrize("scenario", test_leads.LEADS)
def test_lead(lab, build, scenario):
    test_leads.test_lead(lab, build, scenario)


@pytest.mark.parametrize("scenario", test_processes.DEADLOCKS)
def test_cycle_between_processes(lab, build, scenario):
    test_processes.test_deadlock(lab, build, scenario)


@with_scheduler
def test_kinds_of_sleep(lab, build):
    test_blocked.test_each_kind_of_sleep_agrees_with_the_programs_own_clock(lab, build)


@with_scheduler
def test_kernel_lock(lab, build):
    test_blocked.test_a_kernel_lock_is_ranked_with_the_stacks_that_met_it(
        lab, build, "one_address_space", "address space", "mmap-lock", "map_buffers")


@with_scheduler
def test_throttled(lab, build):
    group = "/sys/fs/cgroup/limited"
    lab.shell.run(f"mkdir {group} && echo +cpu >{group}/../cgroup.subtree_control && "
                  f"echo 5000 >{group}/cpu.max")
    test_blocked.test_a_throttled_cgroup(group, lab, build)
