"""usage: run.py LOCKBPF SCENES

Runs the scenes of scenes.cu under lockbpf, on a GPU. It needs only Python's standard library.
"""
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

DEADLINE = 60  # seconds
ROUNDS = 100
LONG_KERNEL_NS = 4e9


def total(report, prefix, field):
    """Over all variants, since the runtime chooses among them."""
    return sum(call[field] for call in report["calls"] if call["function"].startswith(prefix))


class OnGpu(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="lockbpf-gpu-")
        self.addCleanup(folder.cleanup)
        self.log = Path(folder.name) / "log"
        self.report = Path(folder.name) / "report.json"
        self.log.touch()

    def start(self, *argv):
        with self.log.open("a") as log:
            process = subprocess.Popen([str(word) for word in argv], stdin=subprocess.PIPE,
                                       stdout=log, stderr=log, start_new_session=True, bufsize=0)
        self.addCleanup(self.end, process)
        return process

    def end(self, process):
        try:
            os.killpg(process.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        process.stdin.close()
        process.wait()

    @property
    def printed(self):
        return self.log.read_text(errors="replace")

    def check(self, condition):
        self.assertTrue(condition, "\n" + self.printed)

    def wait_for(self, text):
        deadline = time.monotonic() + DEADLINE
        while text not in self.printed:
            self.check(time.monotonic() < deadline)
            time.sleep(0.02)

    def start_scene(self, name):
        scene = self.start(SCENES, name)
        self.wait_for("READY")
        return scene

    def watch(self, *target):
        tracer = self.start(LOCKBPF, "-o", self.report, "--stall", "1s", *target)
        self.wait_for("lockbpf: watching")
        return tracer

    def finish(self, tracer):
        self.check(tracer.wait(DEADLINE) == 0)
        return json.loads(self.report.read_text())

    def play(self, name):
        """Watches a scene to its end, which it reaches only if its results are right."""
        scene = self.start_scene(name)
        tracer = self.watch("-p", scene.pid)
        scene.stdin.write(b"\n")
        self.check(scene.wait(DEADLINE) == 0)
        return self.finish(tracer)

    def check_work(self, report):
        self.check(report["findings"] == [])
        for prefix, least in [("cuLaunchKernel", ROUNDS), ("cuStreamSynchronize", ROUNDS + 1),
                              ("cuMemcpy", 3), ("cuMemAlloc", 1), ("cuMemFree", 1),
                              ("cufftPlan1d", 1), ("cufftExecC2C", 1)]:
            with self.subTest(prefix):
                self.check(total(report, prefix, "count") >= least)
                self.check(total(report, prefix, "time_ns") > 0)

    def check_gpu_stall(self, report, call="cuStreamSynchronize"):
        self.check([finding["kind"] for finding in report["findings"]] == ["stall"])
        thread = report["findings"][0]["threads"][0]
        self.check(thread["waits_for"]["type"] == "cuda")
        self.check(thread["waits_for"]["name"].startswith(call))
        return report["findings"][0]

    def check_long_synchronize(self, way):
        report = self.play(way)
        thread = self.check_gpu_stall(report)["threads"][0]
        self.check(thread["call"].startswith("cuStreamSynchronize"))
        profiled = sum(blame["wait_ns"] for wait in report["locks"] + report["idle"]
                       for blame in wait["waiters"]
                       if any(frame["function"] == "wait_for_long_kernel"
                              for frame in blame["stack"]))
        for measured in (total(report, "cuStreamSynchronize", "time_ns"), profiled):
            self.check(0.9 < measured / LONG_KERNEL_NS < 1.2)

    def test_real_kernels(self):
        self.check_work(self.play("work"))

    def test_real_kernels_in_a_command(self):
        """Here the runtime loads libcuda while we watch."""
        tracer = self.watch("--", SCENES, "work")
        self.wait_for("READY")
        tracer.stdin.write(b"\n")
        self.check_work(self.finish(tracer))

    def test_hot_launches_lose_their_probes(self):
        self.check(any("launches" in note and "taken off" in note
                       for note in self.play("hot")["notes"]))

    def test_a_long_synchronize_that_spins(self):
        self.check_long_synchronize("spin")

    def test_a_long_synchronize_that_yields(self):
        self.check_long_synchronize("yield")

    def test_a_long_synchronize_that_sleeps(self):
        self.check_long_synchronize("sleep")

    def test_a_synchronize_that_began_before_we_came(self):
        scene = self.start_scene("spin")
        scene.stdin.write(b"\n")
        self.wait_for("WAITING")
        self.check_gpu_stall(self.finish(self.watch("-p", scene.pid)))

    def test_an_asynchronous_copy_that_blocks(self):
        self.check_gpu_stall(self.play("copy"), "cuMemcpy")

    def test_a_launch_into_a_full_queue(self):
        self.check_gpu_stall(self.play("queue"), "cuLaunchKernel")

    def test_a_loop_that_spins_on_an_event(self):
        self.check_gpu_stall(self.play("event"), "cuEventQuery")

    def test_a_loop_that_polls_a_stream(self):
        self.check_gpu_stall(self.play("stream"), "cuStreamQuery")

    def test_a_loop_that_works_between_queries(self):
        self.check(self.play("busy")["findings"] == [])

    def test_a_host_callback_deadlocks_against_a_lock(self):
        scene = self.start_scene("callback")
        tracer = self.watch("-p", scene.pid)
        scene.stdin.write(b"\n")
        self.wait_for("a host callback waits for a lock")
        tracer.send_signal(signal.SIGINT)
        stall = self.check_gpu_stall(self.finish(tracer))
        self.check("app_lock" in [thread["waits_for"]["name"]
                                  for thread in stall["blocked_behind"]])


def require(argv, what):
    try:
        result = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    except OSError as error:
        sys.exit(f"test-gpu needs {what}: {error}")
    if result.returncode != 0:
        sys.exit(f"test-gpu needs {what}: {result.stdout.strip()}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    LOCKBPF, SCENES = (os.path.abspath(path) for path in sys.argv[1:])
    for name in ("SUDO_UID", "SUDO_GID"):  # or lockbpf would run a COMMAND as that user
        os.environ.pop(name, None)
    require([LOCKBPF, "doctor"], "a lockbpf that works here, as root")
    require([SCENES, "check"], "an NVIDIA GPU and its driver")
    unittest.main(argv=sys.argv[:1], verbosity=2)
