"""The wheel that `scripts/release` builds needs nothing of the machine: no compiler, and no library but libc."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from artifact.harness import ROOT, call

pytestmark = pytest.mark.systems
SMOKE = Path(__file__).with_name("smoke.py")


@pytest.fixture(scope="module")
def wheel():
    call(ROOT / "scripts/release", "linux")
    return max(ROOT.glob("dist/*manylinux_2_28*.whl"), key=os.path.getmtime)


def test_it_compiles_with_an_empty_path(wheel, tmp_path):
    call(sys.executable, "-m", "venv", tmp_path)
    bare = {name: value for name, value in os.environ.items() if not name.startswith(("TENON_", "PYTHON"))}
    call(tmp_path / "bin/pip", "install", f"{wheel}[cc]", "onnx", "onnxruntime", env=bare)
    empty = {"PATH": "", "HOME": str(tmp_path), "ORT_DISABLE_TELEMETRY": "1"}
    assert "ziglang/zig compiles a model" in call(tmp_path / "bin/tenon", "doctor", env=empty)
    assert call(tmp_path / "bin/python", SMOKE, env=empty).endswith("Tenon works\n")


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("debootstrap"), reason="needs root and debootstrap")
def test_it_runs_in_a_minimal_root_of_another_debian(wheel, tmp_path):
    mirror = call("apt-get", "indextargets", "--format", "$(REPO_URI)").split()[0]
    call("debootstrap", "--variant=minbase", "--include=python3", "--no-check-gpg", "trixie", tmp_path, mirror)
    only = ["--only-binary", ":all:", "--python-version", "3.13", "--target", tmp_path / "packages"]
    call(sys.executable, "-m", "pip", "install", *only, f"{wheel}[cc]", "onnx", "onnxruntime")
    shutil.copy(SMOKE, tmp_path)
    assert not list(tmp_path.glob("usr/bin/*cc"))
    inside = {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root", "PYTHONPATH": "/packages", "ORT_DISABLE_TELEMETRY": "1"}
    # zig finds itself through /proc, which is not mounted.
    (tmp_path / "proc/self").mkdir()
    (tmp_path / "proc/self/exe").symlink_to("/packages/ziglang/zig")
    assert call("chroot", tmp_path, "python3", "/smoke.py", env=inside).endswith("Tenon works\n")
