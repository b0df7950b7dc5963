"""Other systems' code is compiled by the `ziglang` package, which the rest of the tests do without."""

import importlib.util
from pathlib import Path

import pytest


@pytest.fixture(autouse=True, scope="module")
def zig():
    path = Path(importlib.util.find_spec("ziglang").origin).with_name("zig")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENON_ZIG", str(path))
        yield path
