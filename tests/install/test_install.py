"""Tenon works once installed, from a wheel or from a git URL, with no checkout in sight."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import assert_close, make_model, node, random

pytestmark = pytest.mark.install

ROOT = Path(__file__).resolve().parents[2]
X, W = random(2, 8), random(8, 4)


def run(*command, folder):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("TENON_", "PYTHON"))}
    environment["TENON_CACHE_DIR"] = str(folder / "cache")
    return subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, folder=folder)
    (built,) = folder.glob("tenon-*.whl")
    return built


def git_url(_folder):
    """The last commit: changes that are not committed are not in it."""
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(scope="module", params=[wheel, git_url])
def home(request, tmp_path_factory):
    """A folder with a model, its input, and a new environment in which Tenon is installed."""
    folder = tmp_path_factory.mktemp(request.param.__name__)
    run(sys.executable, "-m", "venv", "env", folder=folder)
    run("env/bin/pip", "install", request.param(folder), folder=folder)
    onnx.save(make_model([node("MatMul", ["x", "w"], ["y"])], {"x": X}, ["y"], {"w": W}), folder / "model.onnx")
    np.save(folder / "x.npy", X)
    return folder


def test_the_package_compiles_and_runs(home):
    script = (
        "import importlib.metadata, numpy, tenon; assert tenon.__version__ == importlib.metadata.version('tenon');"
        "numpy.save('y.npy', tenon.compile('model.onnx')(numpy.load('x.npy')))"
    )
    run("env/bin/python", "-c", script, folder=home)
    assert_close(np.load(home / "y.npy"), X @ W)


def test_the_command_compiles_and_runs(home):
    run("env/bin/tenon", "compile", "model.onnx", "-o", "model.so", folder=home)
    run("env/bin/tenon", "run", "model.so", "--input", "x.npy", "-o", "out.npz", folder=home)
    assert_close(np.load(home / "out.npz")["y"], X @ W)


def test_the_c_example_needs_only_the_runtime(home):
    (package,) = home.glob("env/lib/python*/site-packages/tenon")
    runtime = home / "runtime"
    runtime.mkdir()
    shutil.copy(package / "lib" / "libtenon_runtime.so", runtime)
    link = [f"-L{runtime}", f"-Wl,-rpath,{runtime}", "-ltenon_runtime"]
    run("cc", ROOT / "examples" / "run_model.c", f"-I{package / 'include'}", *link, "-o", "example", folder=home)
    libraries = {
        line.split()[0].partition(".")[0] for line in run("ldd", "example", folder=home).splitlines() if "=>" in line
    }
    assert libraries <= {"libtenon_runtime", "libc", "libm", "libpthread", "libdl"}

    run("env/bin/tenon", "compile", "model.onnx", "-o", "example.so", folder=home)
    printed = run("./example", "example.so", folder=home)
    assert printed.splitlines() == ["input x: float32[2x8]", "output y: float32[2x4]", "y [2, 4] 0 0 0 0 0 ..."]
