"""Sockets and FIFOs as edges of the graph, and what the snapshot says that a thread is doing."""
import re
import sys
from pathlib import Path

import pytest

from harness import PROGRAMS, members, needs_root, scratch, wait_until

pytestmark = needs_root

BOTH = [("child", "socket"), ("main", "socket")]
DEADLOCKS = {
    "both_read unix": BOTH,
    "both_read tcp": BOTH,
    "both_read tcp6": BOTH,
    "both_read tcp46": BOTH,
    "both_write unix": BOTH,
    "both_write tcp": BOTH,
    "own_network unix": BOTH,
    "own_network tcp": BOTH,
    "read_with_send_timeout unix": BOTH,
    "write_against_waitpid unix": [("child", "socket"), ("main", "waitpid")],
    "read_in_joined_thread tcp": [("child", "socket"), ("main", "join"), ("reader", "socket")],
    "removed_fifo": [("child", "pipe"), ("main", "waitpid")],
}

# Each has the thread that seems stuck, and what it is doing.
LOOK_ALIKES = {
    "read_timeout unix": ("main", "in read of a Unix socket whose other end is in pid"),
    "read_timeout tcp": ("main", "in read of TCP to 127.0.0.1:"),
    "read_timeout tcp6": ("main", "in read of TCP to [::1]:"),
    "write_timeout unix": ("main", "in write to a Unix socket"),
    "user_timeout tcp": ("main", "in write to TCP"),
    "data_in_flight tcp": ("main", "in read of TCP"),
    "with_alarm unix": ("main", "in read of a Unix socket"),
    "idle_reader_beside_worker unix": ("main", "in read of a Unix socket"),
    "own_end_shared unix": ("main", "in read of a Unix socket"),
    "end_in_flight unix": ("main", "in read of a Unix socket"),
    "not_accepted": ("child", "in read of TCP"),
    "datagrams": ("main", "in read of a Unix socket"),
    "self_wakeup unix": ("main", "in read of a Unix socket"),
    "named_fifo": ("child", "/commands"),
}
NOTES = {"end_in_flight unix": "yet to deliver", "named_fifo": "meant to open the FIFO"}
SETTLED_NS = 800_000_000  # so the waits were old enough for a deadlock before the look began


def activities(outcome):
    return {thread["name"]: group["doing"]
            for group in outcome.report["snapshot"] for thread in group["threads"]}


def has_settled(outcome):
    return all(group["blocked_ns"] >= SETTLED_NS for group in outcome.report["snapshot"])


def has_ipv6_loopback():
    addresses = Path("/proc/net/if_inet6")
    return addresses.exists() and f"{1:032}" in addresses.read_text()


def start(lab, build, scenario):
    if scenario.endswith("6") and not has_ipv6_loopback():
        pytest.skip("this host has no IPv6 loopback")
    return lab.start(build("sockets.c"), *scenario.split(), **scratch(lab))


@pytest.mark.parametrize("scenario", DEADLOCKS)
def test_deadlock(lab, build, scenario):
    outcome = lab.look_until(start(lab, build, scenario).pid, lambda seen: seen.kinds)
    assert (outcome.status, outcome.kinds) == (3, ["deadlock"])
    assert members(outcome) == DEADLOCKS[scenario]


def test_a_watch_follows_a_socket_to_a_process_outside_the_target(lab, build):
    parent = start(lab, build, "both_read tcp").pid
    children = Path(f"/proc/{parent}/task/{parent}/children")
    child = wait_until(children.read_text, "the child has started").strip()
    outcome = lab.watch("--exit-on-deadlock", "-p", child).finish()
    assert members(outcome) == BOTH
    assert outcome.thread("child")["waits_for"]["held_by"] == [parent]


@pytest.mark.parametrize("scenario", LOOK_ALIKES)
def test_a_cycle_that_can_be_broken_is_no_deadlock(lab, build, scenario):
    outcome = lab.look_until(start(lab, build, scenario).pid, has_settled, "--stall", "1h")
    name, doing = LOOK_ALIKES[scenario]
    assert outcome.kinds == []
    assert doing in activities(outcome)[name]
    assert scenario not in NOTES or outcome.has_note(NOTES[scenario])


def test_the_hint_names_a_full_standard_error(lab, build):
    outcome = lab.look_until(start(lab, build, "full_stderr").pid, lambda seen: seen.kinds)
    assert members(outcome) == [("child", "pipe"), ("main", "pipe")]
    assert "standard error" in outcome.finding["hint"]


def test_each_thread_is_described_in_words(lab):
    target = lab.start("/usr/bin/python3", PROGRAMS / "activities.py", **scratch(lab))
    _, listener, server, udp, pipe, child = target.wait_for("\n").stdout.split()
    doing = activities(lab.look_until(target.pid, has_settled))
    expected = {
        "accept": f"in accept on TCP 127.0.0.1:{listener}",
        "recv": f"in recv on a Unix socket whose other end is in pid {target.pid}",
        "udp": f"in recv on UDP 127.0.0.1:{udp}",
        "poll": f"in poll on pipe {pipe} and TCP to 127.0.0.1:{server}",
        "select": f"in select on TCP to 127.0.0.1:{server} and pipe {pipe}",
        "open": "in open of unopened",
        "waitpid": f"in waitpid for process {child} (sleep)",
        "sleep": "sleeping",
        "sigwait": "waiting for a signal",
        "tee": "in tee",
    }
    assert {name: doing[name] for name in expected} == expected
    assert re.fullmatch(r"in epoll_wait on 12 descriptors: (eventfd \d+,? ){3}and others",
                        doing["epoll"])


def test_an_uninterruptible_thread_has_its_wait_channel(lab, build):
    target = lab.start(build("processes.c"), "uninterruptible")
    doing = activities(lab.look_until(target.pid, has_settled))
    channel = Path(f"/proc/{target.pid}/wchan").read_text()
    assert doing["main"] == f"in clone, at {channel} in the kernel"


def test_a_socket_that_the_kernel_does_not_list_says_so(lab):
    target = lab.start(sys.executable, "-c", "from socket import *; "
                       "socket(AF_NETLINK, SOCK_RAW, NETLINK_USERSOCK).recv(1)")
    outcome = lab.look_until(target.pid, lambda seen: "in recv on" in seen.stdout)
    assert "sock_diag does not list it" in outcome.report["snapshot"][0]["doing"]
