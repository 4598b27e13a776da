"""A driver's lock against Julia's collector, as in CUDA.jl #2261. The driver is a stand-in."""
import signal

import pytest

from altered import altered, overwrite, with_copies
from harness import LOCKBPF, functions, needs_root

pytestmark = needs_root


def incident(julia, build, mode, *flags, wait=False):
    driver = build("julia/driver.c", "-shared", "-fPIC", *flags)
    return julia.command("hang.jl", driver, mode, *(["wait"] if wait else []))


def by_wait(finding):
    return {thread["waits_for"]["type"]: thread for thread in finding["threads"]}


def in_order(stack, *names):
    remaining = iter(functions(stack))
    return all(name in remaining for name in names)


def check_deadlock(outcome, mode, evidence="proven"):
    finding = outcome.finding
    assert (outcome.status, finding["kind"], finding["evidence"]) == (3, "deadlock", evidence)
    threads = by_wait(finding)
    collector, blocked = threads["safepoint"], threads["rwlock"]
    holder = threads["pause"] if mode == "hang" else collector
    assert len(finding["threads"]) == (3 if mode == "hang" else 2)
    assert collector["waits_for"]["held_by"] == [blocked["tid"]]
    assert blocked["waits_for"]["held_by"] == [holder["tid"]]
    assert blocked["waits_for"]["name"] == "driver_lock"
    assert in_order(collector["stack"], "ijl_gc_collect", "collector")
    assert in_order(blocked["stack"], "drv_take_lock", "take_unsafe", "waiter")
    assert in_order(holder["stack"], "block_size_callback", "drv_call_with_lock", "holder")
    if mode == "hang":
        assert holder["waits_for"]["held_by"] == [collector["tid"]]
        assert in_order(holder["stack"], "<signal handler>", "block_size_callback")
    assert "make the call to drv_take_lock GC-safe" in finding["hint"]
    assert "in a foreign call that is not GC-safe" in outcome.stdout


def look_at_hung(lab, command):
    target = lab.start(*command).wait_for("READY")
    return lab.look_until(target.pid, lambda seen: "deadlock" in seen.kinds)


@pytest.mark.parametrize("mode", ["hang", "selfgc"])
def test_hung_before_we_came(lab, build, julia, mode):
    outcome = look_at_hung(lab, incident(julia, build, mode))
    check_deadlock(outcome, mode)
    assert outcome.report["lost"]["truncated_stacks"] == 0
    caller = next(frame for frame in by_wait(outcome.finding)["rwlock"]["stack"]
                  if frame["function"] == "take_unsafe")
    assert (caller["file"], caller["line"]) == ("hang.jl", 30)


def test_a_reader_is_inferred(lab, build, julia):
    check_deadlock(look_at_hung(lab, incident(julia, build, "hang", "-DREADER")), "hang",
                   "inferred")


def test_a_gc_callback_wants_the_lock(lab, build, julia):
    threads = by_wait(look_at_hung(lab, incident(julia, build, "callback")).finding)
    assert set(threads) == {"rwlock", "pause"}
    assert in_order(threads["rwlock"]["stack"], "drv_take_lock", "ijl_gc_collect")


def test_hangs_while_we_watch(lab, build, julia):
    outcome = lab.run("--exit-on-deadlock", "--", *incident(julia, build, "hang"))
    check_deadlock(outcome, "hang")


def test_a_gc_safe_call_raises_no_alarm(lab, build, julia):
    outcome = lab.run("--safepoint", "1m", "--", *incident(julia, build, "fixed"))
    assert (outcome.status, outcome.kinds) == (0, [])
    assert "finished" in outcome.stdout


def safepoints(outcome):
    return outcome.lock("Julia GC")


def test_times_a_slow_safepoint_as_julia_does(lab, build, julia):
    target, tracer = lab.start_watched(incident(julia, build, "slow", wait=True),
                                       "--safepoint", "10ms")
    own_ns = int(target.finish().stdout.split()[-1])
    outcome = tracer.finish()
    assert (outcome.status, set(outcome.kinds)) == (0, {"safepoint"})
    longest_ns = max(finding["duration_ns"] for finding in outcome.report["findings"])
    assert longest_ns == pytest.approx(own_ns, rel=0.05)
    lock = safepoints(outcome)
    assert (lock["type"], lock["max_wait_ns"]) == ("safepoint", longest_ns)
    assert sum(bucket["waits"] for bucket in lock["histogram"]) == lock["waits"] >= 2
    assert "ijl_gc_collect" in functions(lock["waiters"][0]["stack"])
    assert any(event["type"] == "safepoint" and event["duration_ns"] == longest_ns
               for event in outcome.report["events"])


def test_times_a_collection_that_is_called_off(lab, build, julia):
    target, tracer = lab.start_watched(incident(julia, build, "disable", wait=True))
    own_ns = int(target.finish().stdout.split()[-1])
    assert safepoints(tracer.finish())["max_wait_ns"] == pytest.approx(own_ns, rel=0.05)


def test_names_a_late_thread_with_the_stack_that_it_had(lab, build, julia):
    target, tracer = lab.start_watched(incident(julia, build, "late", wait=True))
    tracer.wait_for("in drv_await_input")
    target.tell()
    assert "finished" in target.finish().stdout
    outcome = tracer.finish()
    finding = next(finding for finding in outcome.report["findings"]
                   if "drv_await_input" in finding["summary"])
    assert (finding["kind"], finding["active"], finding["occurrences"]) == ("safepoint", False, 1)
    assert in_order(finding["threads"][0]["stack"], "drv_await_input", "late_unsafe", "waiter")
    assert "make the call to drv_await_input GC-safe" in finding["hint"]
    assert any("drv_await_input" in functions(blame["stack"])
               for blame in safepoints(outcome)["holders"])


def test_names_a_late_thread_though_lockbpf_is_held_up(lab, build, julia):
    target = lab.start(*incident(julia, build, "slow", wait=True)).wait_for("LOADED")
    tracer = lab.watch("-p", target.pid, "--safepoint", "10ms")
    tracer.process.send_signal(signal.SIGSTOP)
    target.tell()
    assert target.finish().status == 0
    outcome = tracer.stop(signal.SIGCONT)
    finding = max(outcome.report["findings"], key=lambda finding: finding["duration_ns"])
    # On a busy host others may be late too, for want of a processor. The latest comes first.
    assert "drv_slow_call" in functions(finding["threads"][0]["stack"]), outcome.stdout
    assert "make the call to drv_slow_call GC-safe" in finding["hint"]
    assert any("drv_slow_call" in functions(blame["stack"])
               for blame in safepoints(outcome)["holders"])


@pytest.mark.parametrize("julia", ["1.12"], indirect=True)
def test_a_safepoint_too_short_to_catch_is_still_reported(lab, build, julia, tmp_path):
    target, tracer = lab.start_watched(incident(julia, build, "fixed", wait=True),
                                       "--safepoint", "0.001us", "--stall", "1h")
    target.finish()
    outcome = tracer.finish()
    assert set(outcome.kinds) == {"safepoint"}
    assert (sum(finding["occurrences"] for finding in outcome.report["findings"])
            == safepoints(outcome)["waits"])
    for finding in outcome.report["findings"]:
        assert finding["evidence"] == ("proven" if finding["threads"] else "observed")
    saved = lab.start(LOCKBPF, "report", tracer.report_path, "--dot", tmp_path / "graph.dot")
    assert saved.finish().status == 0


def test_a_loop_without_a_safepoint_is_no_deadlock(lab, julia):
    target = lab.start(*julia.command("spin.jl", threads=2)).wait_for("READY")
    outcome = lab.look_until(target.pid, lambda seen: "in spin" in seen.stdout)
    assert (outcome.status, outcome.kinds) == (0, ["safepoint"])
    assert outcome.finding["active"]
    assert [functions(thread["stack"])[0] for thread in outcome.finding["threads"]] == ["spin"]
    assert "GC.safepoint()" in outcome.finding["hint"]


def test_a_busy_healthy_julia_raises_no_alarm(lab, julia):
    target, tracer = lab.start_watched(julia.command("healthy.jl"), "--safepoint", "1m",
                                       "--stall", "1m")
    target.wait_for("BUSY")
    for _ in range(5):
        assert lab.run("--once", "-p", target.pid, "--safepoint", "1m").kinds == []
    target.tell()
    collections = int(target.wait_for("DONE").stdout.splitlines()[-2])
    idle = lab.run("--once", "-p", target.pid)
    outcome = tracer.stop()
    assert (outcome.kinds, idle.kinds) == ([], [])
    assert not any("not read" in note for note in outcome.report["notes"] + idle.report["notes"])
    # A collection that is called off has its time to safepoint too.
    assert collections <= safepoints(outcome)["waits"] <= collections * 1.2
    target.tell()
    assert target.finish().status == 0


def test_deep_leaves_julia_unharmed(lab, build, julia):
    outcome = lab.run("--deep", "--safepoint", "1m", "--", *incident(julia, build, "fixed"))
    assert outcome.status == 0 and "finished" in outcome.stdout


def test_without_debug_information(lab, build, julia, tmp_path):
    outcome = look_at_hung(lab, with_copies(julia.stripped(tmp_path),
                                            incident(julia, build, "hang")))
    check_deadlock(outcome, "hang")
    assert not any(frame.get("file") for thread in outcome.finding["threads"]
                   for frame in thread["stack"] if frame["function"] == "ijl_gc_collect")


@pytest.mark.parametrize("julia", ["1.12"], indirect=True)
@pytest.mark.parametrize("options, minor, said", [
    (["--strip-debug"], 99, "runs Julia 1.99, but lockbpf does not know that version"),
    (["--strip-all"], None, "lacks the symbols"),
    # It passes for 1.10, whose threads are laid out differently.
    (["--strip-debug", "--redefine-sym", "safepoint_cond_end=safepoint_cond"], 10, "not laid out"),
], ids=["unknown_version", "no_symbols", "other_layout"])
def test_says_what_it_cannot_read(lab, build, julia, tmp_path, options, minor, said):
    pair = altered(julia.library("libjulia-internal.so"), tmp_path, *options)
    if minor:
        overwrite(pair[0], "ijl_ver_minor", 1, bytes([minor]))  # mov $minor, %eax
    target = lab.start(*with_copies([pair], incident(julia, build, "hang"))).wait_for("READY")
    outcome = lab.look_until(target.pid, lambda seen: seen.kinds, "--stall", "400ms")
    assert outcome.kinds == ["stall"]
    assert any(said in note and "the waits of its tasks were not read" in note
               for note in outcome.report["notes"]), outcome.stdout
