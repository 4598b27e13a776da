"""What `make` does on a machine that lacks a package."""
import os
import subprocess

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
