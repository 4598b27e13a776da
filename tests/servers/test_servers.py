"""Debian's stripped servers under load: lockbpf's first row against their own statistics."""
import os
import re
import socket
from collections import Counter
from pathlib import Path

import pytest

import real_servers
from harness import functions, needs_root, wait_until
from library_load import share_of

pytestmark = needs_root

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
SECONDS = 40  # some totals come from samples, and those of a shorter run can be a tenth off
TOLERANCE = 0.1

# PostgreSQL keeps no times, so this samples what its backends say that they wait for.
SAMPLE_BACKENDS = f"""
CREATE FUNCTION pg_temp.waits() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE ending timestamptz = clock_timestamp() + interval '{SECONDS} s';
BEGIN
    WHILE clock_timestamp() < ending LOOP
        RETURN NEXT 'samples';
        RETURN QUERY SELECT wait_event FROM pg_stat_activity
            WHERE wait_event_type IN ('LWLock', 'Lock');
        PERFORM pg_stat_clear_snapshot(), pg_sleep(0.02);
    END LOOP;
END $$;
SELECT waits, count(*) FROM pg_temp.waits() GROUP BY waits"""

INSTRUMENTED_LOCKS = """
SELECT event_name, sum_timer_wait / 1e12
FROM performance_schema.events_waits_summary_global_by_event_name
WHERE event_name RLIKE '^wait/synch/(mutex|rwlock|sxlock)'"""


def first_lines(outcome):
    """Those of the ranking, wherever the command's own output has put it."""
    return outcome.stdout[outcome.stdout.index("CONTENTION"):].splitlines()[:8]


def rows_named(outcome, name):
    return [lock for lock in outcome.report["locks"] if lock["name"] == name]


def blames(outcome, name, role):
    return [blame for lock in rows_named(outcome, name) for blame in lock[role]]


def check_first(outcome, name, own_seconds):
    """Returns our time for it."""
    seconds = sum(lock["wait_ns"] for lock in rows_named(outcome, name)) / 1e9
    lines = first_lines(outcome)
    print("", *lines, f"{name}: {seconds:.2f} s; by its own count {own_seconds:.2f} s", sep="\n")
    header = next(index for index, line in enumerate(lines) if line.startswith("LOCK"))
    assert lines[header + 1].startswith(name)
    assert outcome.report["lost"]["samples"] == 0
    return seconds


def under_pgbench(lab, *options):
    """Gives the outcome, and the wait event that PostgreSQL puts first."""
    with real_servers.postgresql(BUILD) as server:
        load = lab.start(*server.load, *options, "--time=600", "--progress=1")
        load.wait_for("progress:")
        tracer = lab.watch("-p", server.pid)
        counts = Counter({event: int(count) for event, count in server.ask(SAMPLE_BACKENDS)})
        outcome = tracer.stop()
    samples = counts.pop("samples")
    event, count = counts.most_common(1)[0]
    check_first(outcome, event, outcome.report["duration_ns"] / 1e9 * count / samples)
    return outcome, event


def test_postgresql_waits_for_its_log(lab):
    outcome, event = under_pgbench(lab, "-N", "-c", 48)
    assert event == "WALWrite"
    assert "XLogFlush" in "\n".join(first_lines(outcome))
    assert share_of(blames(outcome, event, "holders"), "XLogFlush") > 0.6


def test_postgresql_waits_for_rows(lab):
    """Every transaction updates one of two rows."""
    outcome, event = under_pgbench(lab, "-c", 16)
    assert {lock["type"] for lock in rows_named(outcome, event)} == {"pg-lock"}
    if outcome.report["source"] == "sched":
        assert share_of(blames(outcome, event, "holders"), "LockRelease") > 0.6


def take_spin_lock(pid, pointer):
    """Sets the lock that an exported pointer of the server leads to, and returns its address."""
    symbols = real_servers.run("nm", "--dynamic", f"/proc/{pid}/exe")
    offset = int(re.search(rf"^(\w+) B {pointer}\b", symbols, re.MULTILINE)[1], 16)
    start = int(Path(f"/proc/{pid}/maps").read_text().split("-")[0], 16)
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        address = int.from_bytes(os.pread(memory.fileno(), 8, start + offset), "little")
        os.pwrite(memory.fileno(), b"\1", address)
    return address


def test_postgresql_waits_for_a_spin_lock(lab):
    """So many advisory locks make their table grow, which takes ShmemLock."""
    with real_servers.postgresql(BUILD) as server:
        address = take_spin_lock(server.pid, "ShmemLock")
        lab.start(*server.client, "-c", "SELECT pg_advisory_lock(generate_series(1, 9000))")
        lab.look_until(server.pid, lambda seen: "pg-spinlock" in seen.stdout)
        outcome = lab.run("-d", 10, "-p", server.pid)
    print(outcome.stdout)
    lock = outcome.report["locks"][0]
    assert (lock["type"], int(lock["address"], 16)) == ("pg-spinlock", address)
    assert lock["wait_ns"] == pytest.approx(outcome.report["duration_ns"], rel=2 * TOLERANCE)


def test_mariadb(lab):
    with real_servers.mariadb("--performance-schema",
                              "--performance-schema-instrument=wait/synch/%=ON") as server:
        def own_seconds():
            (_, row_lock_ms), = server.ask("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_time'")
            times = {name: float(seconds) for name, seconds in server.ask(INSTRUMENTED_LOCKS)}
            return Counter({**times, "row locks": int(row_lock_ms) / 1000})
        tracer = lab.watch("-p", server.pid)
        before = own_seconds()
        real_servers.run(*server.load, "--threads=32", f"--time={SECONDS}", "--rand-type=pareto",
                         "oltp_write_only", "run")
        name, seconds = (own_seconds() - before).most_common(1)[0]
        outcome = tracer.stop()
    assert check_first(outcome, name, seconds) == pytest.approx(seconds, rel=TOLERANCE)
    assert any(lock["type"] == "innodb-latch" for lock in outcome.report["locks"])


@pytest.mark.parametrize("name, engine, holding", [
    ("metadata locks", "InnoDB", "LOCK TABLES turns WRITE; DO SLEEP(0.05); UNLOCK TABLES;"),
    ("table locks", "MyISAM", "UPDATE turns SET turn = turn + 1 + SLEEP(0.05);")])
def test_mariadb_waits_for_a_table(lab, name, engine, holding):
    with real_servers.mariadb() as server:
        server.ask(f"CREATE TABLE sbtest.turns ENGINE={engine} SELECT 0 AS turn")
        tracer = lab.watch("-p", server.pid)
        for client in [lab.start(*server.client, "sbtest", "-e", holding * 10) for _ in range(4)]:
            assert client.finish().status == 0
        assert tracer.stop().report["locks"][0]["name"] == name


def test_rocksdb(lab):
    """It prints the times of one of its like threads, and would count their spinning too."""
    threads = 8
    with real_servers.own_folder() as folder:
        outcome = lab.run("--", "db_bench", f"--db={folder}", "--benchmarks=fillrandom", "--sync",
                          f"--threads={threads}", f"--duration={SECONDS}", "--perf_level=5",
                          "--enable_write_thread_adaptive_yield=false")
    waits = {name: int(ns) for name, ns in re.findall(
        r"(\w+_(?:wait|lock)_(?:nanos|time)) = (\d+)", outcome.stdout)}
    assert max(waits, key=waits.get) == "write_thread_wait_nanos"
    seconds = threads * waits["write_thread_wait_nanos"] / 1e9
    assert check_first(outcome, "write queue", seconds) == pytest.approx(seconds, rel=TOLERANCE)
    assert share_of(blames(outcome, "write queue", "holders"), "WriteImpl") > 0.9


def test_apache_children_that_take_turns_to_accept_are_idle(lab):
    ports = real_servers.free_port(), real_servers.free_port()
    with real_servers.apache(ports) as server:
        tracer = lab.watch("-p", server.pid)
        for _ in range(3000):  # enough for stacks to be sampled
            with socket.create_connection(("127.0.0.1", ports[0])) as client:
                client.sendall(b"GET / HTTP/1.0\r\n\r\n")
                assert client.recv(4) == b"HTTP"
        outcome = tracer.stop()
    assert outcome.report["locks"] == []
    assert sum(wait["waits"] for wait in outcome.report["idle"] if wait["type"] == "idle") > 10


@pytest.mark.parametrize("start", [real_servers.redis, real_servers.apache])
def test_an_idle_server_has_no_finding_and_no_contention(lab, start):
    def parked(outcome):
        return sum(len(group["threads"]) for group in outcome.report["snapshot"]
                   if "pthread_mutex_lock" in str(functions(group["stack"])))
    with start() as server:
        wait_until(lambda: parked(lab.run("--once", "-p", server.pid)) >= 3, "workers are parked")
        outcome = lab.run("-d", 3, "--stall", "1s", "--threads", "-p", server.pid)
    assert parked(outcome) >= 3
    assert outcome.kinds == []
    assert outcome.report["locks"] == []
    assert outcome.report["leads"] == []
