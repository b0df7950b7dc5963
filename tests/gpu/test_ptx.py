"""The PTX that NVRTC makes gives the right answers, for a sample of each schedule. A real GPU needs no such test."""

import numpy as np
import pytest

from gpu.binaries import kernels_of
from gpu.suites import TILES, GpuSuite, gemm_forms, tile_edges
from gpu.test_schedules import SUITES
from gpu.test_tensor_cores import DEEPEST_STEP, check_bytes, check_float16_attention, check_precision, only_tiled
from schedule.harness import read_steps
from support import random

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("make", SUITES)
def test_schedules(ptx, make):
    ptx.check(make())


@pytest.mark.parametrize("precision", ["bfloat16", "tf32"])
def test_tensor_cores(ptx, precision):
    check_precision(ptx, tile_edges([(32, 64)], DEEPEST_STEP, edges=[4]), precision)


def test_bytes(ptx):
    check_bytes(ptx)


def test_float16_attention(ptx):
    check_float16_attention(ptx)


def test_a_pipeline_of_asynchronous_copies(ptx):
    """There are more steps than stages, and the convolution's padding is stored beside the copies."""
    suite, expected = GpuSuite(), []
    x, w = random(130, 200, dtype=np.float16), random(200, 136, dtype=np.float16)
    suite.tiled((128, 128), suite.add("MatMul", suite.input(x), w))
    expected.append(x.astype(np.float64) @ w)
    image, taps = random(1, 20, 32, dtype=np.float16), random(16, 32, 5, dtype=np.float16)
    channels_first = suite.step("Transpose", suite.input(image), perm=[0, 2, 1])
    suite.tiled((32, 64), suite.add("Conv", channels_first, taps, pads=[2, 2]))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, ((0, 0), (2, 2), (0, 0))), 5, axis=1)
    expected.append(np.einsum("nwck,ock->now", windows.astype(np.float64), taps))
    ptx.check(suite, lambda _: [y.astype(np.float16) for y in expected], tolerance=1e-3)
    assert [algorithm[-8:] for _, algorithm in read_steps(ptx.path) if "tile" in algorithm] == ["4 stages", "3 stages"]
    tiled = [kernel for kernel in kernels_of(ptx.path) if "mma" in kernel.ptx]
    assert "cp.async.wait_group 2" in tiled[0].ptx and "cp.async.wait_group 1" in tiled[1].ptx
    assert max(kernel.shared_bytes for kernel in tiled) > 48 << 10


@pytest.mark.slow
def test_every_tile_and_form(ptx):
    ptx.check(tile_edges(TILES, DEEPEST_STEP, edges=[1, 4]))
    check_precision(ptx, tile_edges(TILES, DEEPEST_STEP, edges=[1, 4]), "float16")
    check_precision(ptx, only_tiled(gemm_forms()), "float16")
