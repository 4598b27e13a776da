"""Runs a test on each source of contention."""
from functools import partial
from pathlib import Path

import pytest

HAS_SCHEDULER = b"btf_trace_sched_exit_tp\0" in Path("/sys/kernel/btf/vmlinux").read_bytes()

needs_scheduler = pytest.mark.skipif(not HAS_SCHEDULER, reason="this kernel is older than 6.16")


@pytest.fixture(params=[pytest.param("sched", marks=needs_scheduler), "futex"])
def source(request, lab):
    """Gives every lockbpf of the test this --source."""
    lab.start_lockbpf = partial(lab.start_lockbpf, "--source", request.param)
    return request.param


on_both_sources = pytest.mark.usefixtures("source")
