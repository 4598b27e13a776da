"""Fixtures that make a module's tests run in an arm64 guest. The module adds one for `shell`."""
import os
import subprocess
from contextlib import closing

import pytest

import harness
from harness import ROOT
from remote import RemoteBuilder, RemoteLab, Shell

# `make test-arm64` names its build. Otherwise an unoptimised one is made, which is quicker.
BUILD = ROOT / os.environ.get("ARM64_BUILD", "build/quick")
KERNELS = {"6.1": "linux-image-cloud-arm64", "current-16k": "linux-image-arm64-16k@sid"}
AS_OWNER = ROOT / "tools" / "as-owner"


def boot(kernel, *packages, release="arm64", files=()):
    """A shell in a guest that has these packages of Debian's."""
    if "ARM64_BUILD" not in os.environ:
        environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
        subprocess.run(["make", "-s", "-j2", "BUILD=build/quick", "CFLAGS=-O0", "arm64-tests"],
                       cwd=ROOT, check=True, env=environment)
    subprocess.run([AS_OWNER, "mkdir", "-p", ROOT / "build" / "kernels"], check=True)
    root = subprocess.check_output([AS_OWNER, ROOT / "tools" / "sysroot", release, "busybox-static",
                                    "libstdc++6", *packages], text=True).strip()
    image = os.environ.get("ARM64_KERNEL") or KERNELS[kernel]
    return closing(Shell(image, BUILD / "static-arm64" / "lockbpf", root, files, seconds=7200))


@pytest.fixture
def lab(shell, tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "DEADLINE", 4 * harness.DEADLINE)  # emulation is slow
    with closing(RemoteLab(tmp_path, shell)) as lab:
        yield lab


@pytest.fixture(scope="module")
def build(shell, tmp_path_factory):
    """Every program signs its return addresses."""
    return RemoteBuilder(tmp_path_factory.mktemp("programs"), shell, "aarch64-linux-gnu",
                         "-mbranch-protection=standard")
