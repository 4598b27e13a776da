"""A return whose probe is on the conditional jump before it."""
from harness import needs_root

pytestmark = needs_root

MS = 1_000_000


def test_the_jump_ends_a_call_only_when_it_leads_to_the_return(lab, build):
    outcome = lab.run("--", build("cuda/stub_stand_in.c", "-rdynamic"))
    [call] = outcome.report["calls"]
    assert (call["function"], call["count"]) == ("cuStreamSynchronize", 20)
    assert call["time_ns"] >= 20 * MS + 4 * 50 * MS
    assert not outcome.has_note("was not seen")
