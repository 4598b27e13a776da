"""A driver's lock against Julia's collector, as in CUDA.jl #2261. The driver is a stand-in."""
import pytest

from harness import functions, needs_root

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
    assert (caller["file"], caller["line"]) == ("hang.jl", 28)


def test_a_reader_is_inferred(lab, build, julia):
    check_deadlock(look_at_hung(lab, incident(julia, build, "hang", "-DREADER")), "hang",
                   "inferred")


def test_hangs_while_we_watch(lab, build, julia):
    outcome = lab.run("--exit-on-deadlock", "--", *incident(julia, build, "hang"))
    check_deadlock(outcome, "hang")


def test_a_gc_safe_call_raises_no_alarm(lab, build, julia):
    outcome = lab.run("--safepoint", "1m", "--", *incident(julia, build, "fixed"))
    assert (outcome.status, outcome.kinds) == (0, [])
    assert "finished" in outcome.stdout
