"""Full-size models on other systems."""

import numpy as np
import pytest

import tenon
from artifact import harness
from common import ZOO, exported
from support import assert_close, reference
from systems import browser, cross, javascript
from workload import example_feeds

pytestmark = [pytest.mark.systems, pytest.mark.slow]


@pytest.mark.parametrize("name", ZOO)
def test_under_node(name, tmp_path):
    path = exported(name)
    javascript.check(javascript.compiled(path, tmp_path), path, [example_feeds(path)], threads=2)


@pytest.mark.parametrize("name", ZOO)
def test_under_wine(name, zig, wine, tmp_path):
    path = exported(name)
    tenon.compile_to_file(path, tmp_path / "model.so", target="llvm -mtriple=x86_64-windows-gnu -mcpu=native")
    harness.check([*wine, cross.windows_runner(zig)], tmp_path / "model.so", path, [example_feeds(path)], threads=2)


def test_mobilenet_is_small_and_right_in_chromium(tmp_path):
    path = exported("mobilenet_v2")
    module = javascript.compiled(path, tmp_path)
    assert module.read_bytes().index(b"\x05tenon\x01\0\0\0") + module.with_suffix(".mjs").stat().st_size < 150_000
    feed = example_feeds(path)
    (expected,) = reference(path, feed).values()
    assert_close(np.float32(browser.run(tmp_path, feed, is_isolated=False)["data"]), expected.ravel())
