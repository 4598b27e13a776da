"""Stripped programs, and a stand-in for a debuginfod server that has their debug files."""
import http.server
import os
import re
import shutil
import subprocess
import threading

from harness import DEADLINE


def build_id(path):
    notes = subprocess.run(["readelf", "--notes", path], text=True, capture_output=True).stdout
    return re.search(r"Build ID: (\w+)", notes)[1]


class Stripped:
    """A copy of a program without symbols, and its debug file in a folder apart."""

    def __init__(self, whole, folder):
        self.program = folder / whole.name
        self.debug = folder / "debug" / (whole.name + ".debug")
        self.build_id = build_id(whole)
        self.debug.parent.mkdir(exist_ok=True)
        subprocess.run(["objcopy", "--only-keep-debug", whole, self.debug], check=True)
        subprocess.run(["objcopy", "--strip-all", whole, self.program], check=True)

    def share_with_dwz(self):
        """Moves most of its DWARF to a second file, which it returns."""
        twin, shared = self.debug.with_name("twin"), self.debug.with_name("shared")
        shutil.copy(self.debug, twin)
        subprocess.run(["dwz", "-m", shared, "-M", "/nowhere/shared", self.debug, twin], check=True)
        twin.unlink()
        return shared


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        wanted = re.fullmatch(r"/buildid/(\w+)/debuginfo", self.path)[1]
        self.server.asked.append(wanted)
        if wanted not in self.server.files:
            self.send_error(404)
            return
        self.server.answers.wait(DEADLINE)
        contents = self.server.files[wanted].read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", len(contents))
        self.end_headers()
        self.wfile.write(contents)

    def log_message(self, *_):
        pass


class DebugServer(http.server.ThreadingHTTPServer):
    """On loopback. While `answers` is clear, it keeps a client waiting for a file that it has."""

    def __init__(self, cache):
        super().__init__(("127.0.0.1", 0), Handler)
        self.cache = cache
        self.files = {}
        self.asked = []
        self.answers = threading.Event()
        self.answers.set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def add(self, path):
        self.files[build_id(path)] = path

    @property
    def environment(self):
        kept = {name: value for name, value in os.environ.items()
                if not re.match("SUDO_|DEBUGINFOD_|XDG_|.*_proxy$", name, re.IGNORECASE)}
        return {**kept, "DEBUGINFOD_URLS": f"http://127.0.0.1:{self.server_port}",
                "DEBUGINFOD_CACHE_PATH": str(self.cache), "DEBUGINFOD_TIMEOUT": str(2 * DEADLINE)}

    def handle_error(self, *_):
        """A client may have left."""

    def close(self):
        self.answers.set()
        self.shutdown()
        self.server_close()
