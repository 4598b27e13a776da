"""A live target on a terminal: `top`, findings as they happen, progress and `doctor`."""
import json
import re
import subprocess
from xml.etree import ElementTree

import pytest

from harness import DEADLINE, LOCKBPF, needs_root
from pane import Pane
from saved import invoke, load, output_of

pytestmark = needs_root

SHOWN_NAME = r'\x1b[2J\xff;"<a>\x0a'
HEADLINE = "DEADLOCK in tellers"


@pytest.fixture
def tellers(build):
    return build("tellers.c")


@pytest.fixture
def pid(tellers, tmp_path):
    """A running `tellers`, which deadlocks once the file `trigger` exists."""
    with subprocess.Popen([tellers, tmp_path / "trigger"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process.pid
        process.kill()


@pytest.fixture
def pane(tmp_path):
    with Pane(tmp_path) as terminal:
        yield terminal


def terminal_state(pane):
    modes = pane.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")
    return modes, output_of("stty", "-g", "-F", pane.tmux("display", "-p", "#{pane_tty}").strip())


def traced_for(text):
    return re.search(r"traced for (.*\S)", text)[1]


def test_top_ranks_filters_and_opens_a_lock(pane, pid):
    pane.run("lockbpf", "top", "-p", pid, "--refresh", "100ms")
    pane.wait_until(lambda text: re.search(r"till_lock .* count_cash \(tellers.c", text))
    pane.press("Enter")
    pane.wait_until(lambda text: re.search(r"Holder: .*> count_cash.*Waiter: ", text, re.DOTALL))
    pane.press("Left", "s")
    pane.wait_for("*LOST/s")
    pane.press("/", "vault", "Enter")
    pane.wait_for("Nothing matches")
    pane.press("Escape")
    pane.wait_for("till_lock")
    pane.press("?")
    pane.wait_for("sort by the next column")
    pane.press("q")
    assert "CONTENTION in tellers" in pane.wait_for("status=0")


def test_a_deadlock_raises_the_banner_of_a_paused_top(pane, pid, tmp_path):
    pane.run("lockbpf", "top", "-p", pid, "--refresh", "10ms", "-o", "report.json")
    pane.wait_for("till_lock")
    pane.press("p")
    paused_at = traced_for(pane.wait_for("PAUSED"))
    (tmp_path / "trigger").touch()
    assert traced_for(pane.wait_for(HEADLINE)) == paused_at
    pane.press("f")
    pane.wait_for(f"({SHOWN_NAME}) waits for mutex vault_lock")
    pane.press("p")
    pane.wait_until(lambda text: traced_for(text) != paused_at)
    pane.press("q")
    pane.wait_for("status=3")
    assert [f["kind"] for f in load(tmp_path / "report.json")["findings"]] == ["deadlock"]


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_top_survives_resizing_and_restores_the_terminal(pane, pid, key):
    # cat shows the terminal as programs get it, without the shell's line editing.
    pane.run("sh", "-c", f"trap : INT; echo before; read _; lockbpf top -p {pid}; echo after; cat")
    pane.wait_until(lambda text: text.startswith("before"))
    before = terminal_state(pane)
    pane.press("Enter")
    pane.wait_for("till_lock")
    assert terminal_state(pane) != before

    for width, height in [(3, 2), (60, 9), (150, 70)]:
        pane.tmux("resize-window", "-x", width, "-y", height)
        pane.wait_until(lambda text: height < 5 or "Enter stacks" in text.splitlines()[height - 1])
    pane.press(key)
    pane.wait_for("after")
    assert terminal_state(pane) == before


def test_top_keeps_a_commands_output_for_later(pane, tellers):
    pane.run("lockbpf", "top", "--", tellers, "never")
    assert "the bank is open" not in pane.wait_for("till_lock")
    pane.press("q")
    assert "the bank is open" in pane.wait_for("status=143")


def test_progress_gives_way_to_a_finding_which_is_printed_once(pane, pid, tmp_path):
    pane.run("lockbpf", "-p", pid, "-d", "1h")
    pane.wait_for("of 1 h 0 min; Ctrl-C")
    (tmp_path / "trigger").touch()
    pane.wait_for("Evidence")
    pane.press("C-c")
    pane.wait_for("CONTENTION")
    text = pane.text("-S", "-")
    assert f"\n{HEADLINE}" in text and text.count("Evidence") == 1
    assert "Ctrl-C" not in text


def test_json_has_standard_output_to_itself(tellers, tmp_path):
    result = invoke("--json", "--exit-on-deadlock", "--dot", tmp_path / "graph.dot", "--timeline",
                    tmp_path / "timeline.json", "--", tellers, "/")
    thread = json.loads(result.stdout)["findings"][0]["threads"][0]
    assert result.returncode == 3
    assert thread["name"] == '\x1b[2J\\xff;"<a>\n'
    assert "the bank is open" in result.stderr and SHOWN_NAME in result.stderr
    assert result.stderr.replace("\n", "").isprintable()

    drawing = ElementTree.fromstring(output_of("dot", "-Tsvg", tmp_path / "graph.dot"))
    assert f"{SHOWN_NAME} {thread['tid']}" in drawing.itertext()
    assert load(tmp_path / "timeline.json")["traceEvents"]


def test_doctor_passes_where_tracing_works():
    result = invoke("doctor")
    assert result.returncode == 0
    assert re.search(r"^ok +BPF programs", result.stdout, re.MULTILINE)


@pytest.mark.parametrize("prelude, failure", [
    ("mount -t tmpfs none /sys/kernel/btf; exec", "BTF .*CONFIG_DEBUG_INFO_BTF"),
    ("mount -t tmpfs none /sys/kernel; mkdir /sys/kernel/security;"
     "echo none integrity [confidentiality] > /sys/kernel/security/lockdown; exec",
     "lockdown .*lockdown=integrity"),
    ("exec setpriv --bounding-set=-all", "privileges .*privileged container"),
], ids=["btf", "lockdown", "privileges"])
def test_doctor_gives_the_fix(prelude, failure):
    result = subprocess.run(["unshare", "--mount", "sh", "-ec", f'{prelude} "$0" doctor', LOCKBPF],
                            capture_output=True, text=True, timeout=DEADLINE)
    assert result.returncode == 1
    assert re.search(f"^FAIL +{failure}", result.stdout, re.MULTILINE)
