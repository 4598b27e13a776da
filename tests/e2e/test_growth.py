"""Ten times the hang costs at most twenty times the processor time."""
import pytest

from harness import needs_root

pytestmark = needs_root


def involved(outcome):
    return sum(len(finding["threads"]) + len(finding["blocked_behind"])
               for finding in outcome.report["findings"])


def cost(lab, build, scenario, count):
    target = lab.start(build("queues.c"), scenario, count).wait_for("STANDING")
    outcome = lab.look_until(target.pid, lambda seen: involved(seen) >= count, "--stall", "300ms")
    target.kill()
    return outcome.report["cpu_ns"]


@pytest.mark.parametrize("scenario, count", [
    ("shared_mutex", 60), ("file_lock", 60), ("joins", 500), ("one_ring", 500), ("pairs", 500)])
def test_cost_grows_with_the_size(lab, build, scenario, count):
    assert cost(lab, build, scenario, 10 * count) <= 20 * cost(lab, build, scenario, count)
