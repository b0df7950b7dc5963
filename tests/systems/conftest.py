"""Other systems' code is compiled by the `ziglang` package, which the rest of the tests do without."""

import importlib.util
import subprocess
from pathlib import Path

import pytest

from artifact import harness


@pytest.fixture(autouse=True, scope="module")
def zig():
    path = Path(importlib.util.find_spec("ziglang").origin).with_name("zig")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENON_ZIG", str(path))
        yield path


@pytest.fixture(scope="module")
def wine():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WINEPREFIX", str(harness.BUILD / "wine"))
        patch.setenv("WINEDEBUG", "-all")
        patch.setenv("LC_ALL", "C.UTF-8")
        # Started first, so that Wine's services inherit no test's pipes.
        subprocess.run(["wine", "wineboot"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        yield ["wine"]
