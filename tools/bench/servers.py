"""Real servers under a steady load, for measuring what a tracer adds to each unit of their work.

Connections and threads last throughout, as they do in production.
"""
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import real_servers
from running import cpu_seconds, started

WARMING_SECONDS = 2
FOREVER = 100_000  # seconds


@dataclass(frozen=True)
class Load:
    pid: int  # of the server
    work_done: Callable[[], int]

    def processes(self) -> list[int]:
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        return [self.pid, *map(int, children)]

    def threads(self) -> list[int]:
        return [int(tid) for pid in self.processes() for tid in os.listdir(f"/proc/{pid}/task")]

    def cpu_seconds(self) -> float:
        return sum(map(cpu_seconds, self.processes()))


@contextmanager
def loading(*argv: object) -> Iterator[int]:
    """Gives its pid."""
    with subprocess.Popen([str(word) for word in argv], start_new_session=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        try:
            time.sleep(WARMING_SECONDS)
            if process.poll() is not None:
                raise SystemExit(f"failed: {argv}")
            yield process.pid
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def counter(statement: str, *client: str) -> Iterator[Callable[[], int]]:
    """Asks over one lasting connection, and takes the answer's last word."""
    with started(*client) as process:
        def ask() -> int:
            assert process.stdin and process.stdout
            process.stdin.write(f"{statement};\n")
            return int(process.stdout.readline().split()[-1])
        yield ask


@contextmanager
def pgbench(build: Path) -> Iterator[Load]:
    with real_servers.postgresql(build, "--autovacuum=off") as server, \
            counter("SELECT txid_current()", *server.client) as transactions, \
            loading(*server.load, "-N", "-c", 48, "-T", FOREVER):
        yield Load(server.pid, transactions)


@contextmanager
def sysbench() -> Iterator[Load]:
    with real_servers.mariadb() as server, \
            counter("SHOW GLOBAL STATUS LIKE 'Questions'", *server.client) as statements, \
            loading(*server.load, "--threads=16", f"--time={FOREVER}", "oltp_read_write",
                    "run"):
        yield Load(server.pid, statements)


@contextmanager
def memcached() -> Iterator[Load]:
    port = real_servers.free_port()
    with real_servers.memcached(port) as server, \
            socket.create_connection(("127.0.0.1", port)) as connection, \
            connection.makefile() as answers, \
            loading("sh", "-c", 'while "$@"; do :; done', "-", *server.load, "--concurrency=8",
                    "--execute-number=20000", "--test=set"):
        def stores() -> int:
            connection.sendall(b"stats\r\n")
            statistics = dict(line.split()[1:3] for line in iter(answers.readline, "END\n"))
            return int(statistics["cmd_set"])
        yield Load(server.pid, stores)


@contextmanager
def db_bench() -> Iterator[Load]:
    """Its tables are small, so that every round has its share of flushes and compactions."""
    with real_servers.own_folder() as folder, \
            loading("db_bench", f"--db={folder}", "--benchmarks=fillrandom", "--threads=4",
                    "--num=10000", "--write_buffer_size=1048576", f"--duration={FOREVER}") as pid:
        def bytes_written() -> int:
            lines = Path(f"/proc/{pid}/io").read_text().splitlines()
            return int(dict(line.split(": ") for line in lines)["wchar"])
        yield Load(pid, bytes_written)


def loads(build: Path) -> dict[str, AbstractContextManager[Load]]:
    return {
        "PostgreSQL under `pgbench -N -c 48`": pgbench(build),
        "MariaDB under `sysbench oltp_read_write`": sysbench(),
        "memcached under `memcslap`": memcached(),
        "`db_bench fillrandom`": db_bench(),
    }
