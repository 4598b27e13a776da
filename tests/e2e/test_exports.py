"""Each export, opened by the program that it is for."""
import json
import re
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import pytest

from saved import (CONVOY, DEADLOCK, HOSTILE, HOSTILE_SHOWN, hostile_report, load, output_of,
                   render, save, total)

FLAMEGRAPH_PL = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
SVG = "{http://www.w3.org/2000/svg}"
VIEWS = ["waiters", "holders", "all"]


@pytest.fixture
def hostile(tmp_path):
    return save(hostile_report(), tmp_path / "hostile.json")


def flamegraph_pl(folded):
    """The tooltips of the graph that flamegraph.pl draws."""
    if not FLAMEGRAPH_PL.exists():
        pytest.skip("flamegraph.pl is not installed")
    svg = output_of("perl", FLAMEGRAPH_PL, input=folded)
    return [title.text for title in ElementTree.fromstring(svg).iter(SVG + "title")]


def pprof(tmp_path, source, view, *arguments):
    render(source, "--view", view, "--pprof", tmp_path / "profile.pb.gz")
    return output_of("go", "tool", "pprof", *arguments, tmp_path / "profile.pb.gz")


def timeline(source):
    return json.loads(render(source, "--timeline", "-"))


def graphviz(source):
    return json.loads(output_of("dot", "-Tjson", input=render(source, "--dot", "-")))


def drawn_text(node):
    return [step["text"] for step in node["_ldraw_"] if step["op"] == "T"]


@pytest.mark.parametrize("view", VIEWS)
def test_flamegraph_pl_finds_the_reports_total_in_folded_stacks(view):
    titles = flamegraph_pl(render(CONVOY, "--view", view, "--folded", "-"))
    assert f"all ({total(load(CONVOY), view) // 1000:,} samples, 100%)" in titles
    assert any(title.startswith("journal_lock [mutex] (") for title in titles)


def test_flamegraph_pl_reads_a_difference(tmp_path):
    slower = save(load(CONVOY) | {"duration_ns": 2 * load(CONVOY)["duration_ns"]}, tmp_path / "a")
    titles = flamegraph_pl(render(CONVOY, "--diff", slower, "--folded", "-"))
    assert any(re.match(r"journal_lock \[mutex\] \(.*; \+\d", title) for title in titles)


@pytest.mark.parametrize("view", VIEWS)
def test_pprof_finds_the_reports_totals(tmp_path, view):
    delay = pprof(tmp_path, CONVOY, view, "-top", "-unit=ns")
    count = pprof(tmp_path, CONVOY, view, "-top", "-sample_index=contentions")
    assert "Type: delay" in delay
    assert f"of {total(load(CONVOY), view)}ns total" in delay
    assert f"of {total(load(CONVOY), view, 'waits')} total" in count


def test_pprof_shows_the_lock_as_the_leaf_and_callers_with_lines(tmp_path):
    traces = pprof(tmp_path, CONVOY, "holders", "-traces", "-lines", "-tagfocus=lock=journal_lock")
    assert re.search(r"s +journal_lock \[mutex\]\n(.*\n)+? +slow_flush \S*convoy.c:\d+", traces)


def test_a_huge_flame_graph_keeps_its_widest_frames(tmp_path):
    def waiter(name, wait_ns):
        return {"wait_ns": wait_ns, "stack": [{"function": f"{name}_{i}"} for i in range(30)]}

    waiters = [waiter("hot", 1000)] + [waiter(f"cold{i}", 1) for i in range(1000)]
    lock = {"type": "mutex", "waits": 1, "wait_ns": 2000, "waiters": waiters}
    svg = render(save(load(CONVOY) | {"locks": [lock]}, tmp_path / "report"), "--flamegraph", "-")
    assert "hot_0" in svg and "cold" not in svg
    assert "Branches below 0.08% are not drawn (1000)" in svg


def test_the_timeline_has_a_slice_for_each_wait_and_an_arrow_for_each_release():
    report, events = load(CONVOY), timeline(CONVOY)["traceEvents"]
    slices = [e for e in events if e["ph"] == "X" and e["cat"] != "handoff"]
    arrows = defaultdict(dict)
    for event in events:
        if event["ph"] in "sf":
            arrows[event["id"]][event["ph"]] = event["tid"]

    assert sorted((e["tid"], round(e["ts"] * 1000)) for e in slices) == \
        sorted((e["tid"], e["start_ns"]) for e in report["events"])
    assert arrows and sorted((a["s"], a["f"]) for a in arrows.values()) == \
        sorted((e["released_by"], e["tid"]) for e in report["events"] if e["released_by"])
    assert {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"} == \
        {e["tid"]: e["thread"] for e in report["events"]}


def with_events(tmp_path, spans):
    events = [{"pid": 1, "tid": 2, "type": kind, "start_ns": start, "duration_ns": length}
              for kind, start, length in spans]
    lost = {"events": 5}
    return timeline(save(load(CONVOY) | {"events": events, "lost": lost}, tmp_path / "report"))


def test_slices_of_one_thread_nest(tmp_path):
    trace = with_events(tmp_path, [("mutex", 1000, 1000), ("cuda", 1000, 5000),
                                   ("safepoint", 5000, 2000)])
    assert [(e["cat"], e["ts"], e["dur"]) for e in trace["traceEvents"] if e["ph"] == "X"] == \
        [("cuda", 1, 5), ("mutex", 1, 1), ("safepoint", 5, 1)]


def test_the_timeline_keeps_the_longest_waits_and_counts_the_rest(tmp_path):
    trace = with_events(tmp_path, [("mutex", i * 10**6, 1000 + i) for i in range(50010)])
    assert trace["otherData"] == {"shown": 50000, "left_out": 15}
    assert min(e["dur"] for e in trace["traceEvents"] if e["ph"] == "X") == 1.01
    assert any("15 were left out" in e["name"] for e in trace["traceEvents"])


def test_graphviz_draws_the_cycle_and_marks_nothing_else():
    finding, graph = load(DEADLOCK)["findings"][0], graphviz(DEADLOCK)
    cycle = {e["tail"]: e["head"] for e in graph["edges"] if e.get("class") == "cycle"}
    names = {drawn_text(graph["objects"][node])[0] for node in cycle}
    assert set(cycle) == set(cycle.values())
    assert names == {name for thread in finding["threads"]
                     for name in (f"{thread['name']} {thread['tid']}", thread["waits_for"]["name"])}


def test_graphviz_closes_a_lock_order_through_the_held_locks(tmp_path):
    threads = [{"tid": tid, "waits_for": {"type": "mutex", "name": second},
                "holds": [{"type": "mutex", "name": first}]}
               for tid, first, second in [(1, "a", "b"), (2, "b", "a")]]
    finding = {"kind": "lock-order", "evidence": "observed", "threads": threads}
    graph = graphviz(save(load(DEADLOCK) | {"findings": [finding]}, tmp_path / "report"))
    assert [edge.get("class") for edge in graph["edges"]] == ["cycle"] * 4
    assert {e["tail"] for e in graph["edges"]} == {e["head"] for e in graph["edges"]}


def test_graphviz_reads_a_report_without_findings():
    assert [drawn_text(node) for node in graphviz(CONVOY)["objects"]] == [
        ["No deadlock, abandoned lock or stall was found"]]


@pytest.mark.parametrize("options", [[], ["--full-stacks"], ["--diff", CONVOY]], ids=len)
def test_hostile_names_in_text(hostile, options):
    text = render(hostile, *options)
    assert HOSTILE_SHOWN in text
    assert text.replace("\n", "").isprintable()


def test_hostile_names_in_json(hostile):
    text = render(hostile, "--json")
    assert text.isascii() and text.rstrip("\n").isprintable()
    assert json.loads(output_of("jq", ".locks[0].name", input=text)) == HOSTILE


def test_hostile_names_in_folded_stacks(hostile):
    folded = render(hostile, "--folded", "-")
    frames = {frame for line in folded.splitlines() for frame in line.split(";")[:-1]}
    assert frames - {"[stack not sampled]", "[truncated]"} == {HOSTILE_SHOWN.replace(";", ":")}
    microseconds = total(load(CONVOY), "waiters") // 1000
    assert f"all ({microseconds:,} samples, 100%)" in flamegraph_pl(folded)


def test_hostile_names_in_pprof(hostile, tmp_path):
    text = pprof(tmp_path, hostile, "waiters", "-raw")
    assert HOSTILE_SHOWN in text
    assert text.replace("\n", "").isprintable()


def test_hostile_names_in_the_timeline(hostile):
    names = {event["name"] for event in timeline(hostile)["traceEvents"]}
    assert HOSTILE_SHOWN in names
    assert all(name.isprintable() for name in names)


def test_hostile_names_in_graphviz(hostile):
    nodes = [node for node in graphviz(hostile)["objects"] if "nodes" not in node]
    assert {drawn_text(node)[0] for node in nodes} == {HOSTILE_SHOWN[:80] + "..."}
