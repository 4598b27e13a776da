"""Finds the conda-forge environments that `make test` installs from tools/environments."""
import subprocess
from pathlib import Path

import pytest

from harness import ROOT


def environment(name):
    """The folder that holds its bin/ and lib/. Skips the test if it is not installed."""
    found = subprocess.run([ROOT / "tools" / "conda", "path", name], stdout=subprocess.PIPE,
                           text=True)
    if found.returncode == 1:
        pytest.skip(f"{name} is not installed: run tools/conda install {name}")
    found.check_returncode()
    return Path(found.stdout.rstrip("\n"))
