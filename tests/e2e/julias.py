"""Starts the real Julias of tools/environments."""
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from altered import altered
from environments import environment
from harness import PROGRAMS

SCRIPTS = PROGRAMS / "julia"
VERSIONS = ["1.10", "1.12"]


@dataclass
class Julia:
    version: str
    folder: Path

    def library(self, name):
        return (self.folder / "lib" / "julia" / name).resolve()

    def stripped(self, folder):
        """Copies without debug information, for with_copies()."""
        return [altered(self.library(name), folder, "--strip-debug")
                for name in ("libjulia-internal.so", "libjulia-codegen.so")]

    def command(self, script, *arguments, threads=3):
        # From 1.12 on, there would be an interactive thread as well.
        count = str(threads) if self.version == "1.10" else f"{threads},0"
        return [self.folder / "bin" / "julia", "--startup-file=no", "--threads", count,
                SCRIPTS / script, *arguments]


@pytest.fixture(params=VERSIONS)
def julia(request, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("JULIA_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("JULIA_DEPOT_PATH", f"{tmp_path / 'depot'}:")
    return Julia(request.param, environment(f"julia-{request.param}"))
