"""What `make` does on a machine that lacks a package, or has one that is too old."""
import os
import subprocess

import pytest

from harness import ROOT


def test_make_names_a_missing_package_and_installs_nothing(tmp_path):
    stand_in = tmp_path / "apt-get"
    stand_in.write_text(f"#!/bin/sh\ntouch {tmp_path}/installed\n")
    stand_in.chmod(0o755)
    result = subprocess.run(
        ["make", f"BUILD={tmp_path}/build"], cwd=ROOT, text=True, capture_output=True,
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}", "PKG_CONFIG_LIBDIR": str(tmp_path)})
    assert result.returncode != 0 and "libbpf-dev" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["apt-get"]


def script(folder, name, body):
    (folder / name).write_text(f"#!/bin/sh\n{body}\n")
    (folder / name).chmod(0o755)


def check_setup(folder, **variables):
    """With the stand-ins for programs and .pc files that are in `folder`."""
    return subprocess.run([ROOT / "tools" / "setup", "check", "build"], text=True,
                          capture_output=True, env={"PATH": f"{folder}:{os.environ['PATH']}",
                                                    "PKG_CONFIG_PATH": folder, **variables})


@pytest.mark.parametrize("library, version, is_enough", [
    ("libbpf", "0.5.0", False), ("libbpf", "1.10.0", True),
    ("glib-2.0", "2.56.4", False), ("glib-2.0", "2.68.0", True)])
def test_an_old_library_is_named_with_the_version_needed(tmp_path, library, version, is_enough):
    (tmp_path / f"{library}.pc").write_text(f"Name: x\nDescription: x\nVersion: {version}\n")
    result = check_setup(tmp_path)
    assert (result.returncode == 0) == is_enough
    assert is_enough or f"{library} is version {version}, and lockbpf needs" in result.stderr
    assert is_enough or "make static" in result.stderr


def test_an_old_clang_is_named(tmp_path):
    script(tmp_path, "clang", "echo 11.0.1")
    assert "clang is version 11.0.1, and lockbpf needs 14" in check_setup(tmp_path).stderr


def test_dnf_is_given_names_that_it_knows(tmp_path):
    script(tmp_path, "dnf", "exit 1")
    hint = check_setup(tmp_path, PKG_CONFIG_LIBDIR=tmp_path, CC="false").stderr
    assert "sudo dnf install" in hint and "'pkgconfig(libbpf)'" in hint and "binutils-devel" in hint


def test_a_bpftool_that_only_complains_is_passed_over(tmp_path):
    """A stand-in for Ubuntu's, on a kernel whose tools are not installed."""
    script(tmp_path, "bpftool", "echo 'WARNING: bpftool not found for kernel' >&2; exit 2")
    found = subprocess.check_output([ROOT / "tools" / "find-bpftool"], text=True,
                                    env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}).strip()
    assert found.endswith("/bpftool") and not found.startswith(str(tmp_path))
