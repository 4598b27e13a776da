"""Classes of locks, and short stacks, on real programs."""
from harness import functions, needs_root

pytestmark = needs_root


def share(blames, function):
    return sum(blame["wait_ns"] for blame in blames if function in functions(blame["stack"])) / sum(
        blame["wait_ns"] for blame in blames)


def test_thousands_of_row_locks_outrank_a_global_and_have_their_blame(lab, build):
    outcome = lab.run("--", build("workloads/rows.c"), 3000)
    rows = outcome.report["classes"][0]
    members = [outcome.report["locks"][index] for index in rows["members"]]
    lines = outcome.stdout.strip().splitlines()
    assert (rows["taken_in"], rows["type"], rows["name"]) == ("read_row", "mutex", None)
    assert rows["locks"] == len({lock["address"] for lock in members}) > 1000
    assert rows["wait_ns"] == sum(lock["wait_ns"] for lock in members)
    assert outcome.lock("settings_lock")["wait_ns"] > max(lock["wait_ns"] for lock in members)
    assert share(rows["waiters"], "read_row") > 0.9
    assert share(rows["holders"], "update_row") > 0.9
    assert lines[0].startswith("CONTENTION")
    assert "%  read_row (rows.c:" in lines[1] and "%  update_row (rows.c:" in lines[2]
