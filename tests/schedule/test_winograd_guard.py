"""Winograd mixes the pixels of a patch. Each output must still depend on its own window alone."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tenon
from schedule.harness import Suite, read_steps
from support import make_model, node, random

SHAPE = (35, 21, 22)


def convolve(x, w):
    """In float64, with the padding that keeps the size."""
    pad = w.shape[-1] // 2
    padded = np.pad(np.float64(x), [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    with np.errstate(all="ignore"):
        return np.einsum("nchwyx,ocyx->nohw", sliding_window_view(padded, w.shape[2:], (2, 3)), np.float64(w))


def assert_within_contract(actual, x, w):
    expected, magnitudes = convolve(x, w), convolve(np.abs(x), np.abs(w))
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite])
    with np.errstate(invalid="ignore"):
        wrong = finite & ~(np.abs(actual - expected) <= 1e-4 * magnitudes)
    assert not wrong.any(), (
        f"in images {np.unique(np.nonzero(wrong)[0])}, {actual[wrong][:3]} for {expected[wrong][:3]}"
    )


def hostile_images():
    rng = np.random.default_rng(0)
    images = []
    for fill in (np.nan, np.inf, -np.inf, 1e4, 1e7, -1e20, 3e37):
        images.append(np.abs(random(*SHAPE)))
        for place in [(0, 0, 0), (34, 20, 21), (17, 9, 10), (5, 4, 15)]:
            images[-1][place] = fill
    hole = np.ones(SHAPE)
    hole[:, 5:13, 7:18] = 0
    one_hot = np.arange(SHAPE[0])[:, None, None] == rng.integers(0, SHAPE[0], SHAPE[1:])
    sparse = random(*SHAPE) * (rng.random(SHAPE) < 0.004)
    ramp = np.abs(random(*SHAPE)) * 8.0 ** np.arange(SHAPE[2])
    return np.float32([*images, hole, hole + 1e-5, one_hot, sparse, ramp, np.zeros(SHAPE), np.full(SHAPE, 1e36)])


def test_hostile_images_stay_in_their_windows(machine):
    suite, x = Suite(), hostile_images()
    scales = np.float32(10.0 ** np.random.default_rng(1).integers(-6, 7, (SHAPE[0], 1, 1)))
    # Features of very different sizes, with weights to match. The outlier is small beside the largest feature.
    unscaled = np.abs(random(2, *SHAPE)) / scales
    unscaled[0, scales.argmax(), 9, 9] *= 1e7
    layers = [
        (x, random(40, SHAPE[0], 3, 3) / 16),
        (x, random(33, SHAPE[0], 5, 5) / 32),
        (unscaled, random(48, SHAPE[0], 3, 3) * scales),
    ]
    for images, w in layers:
        suite.keep(suite.takes("winograd", suite.step("Conv", suite.input(images), w, pads=[w.shape[-1] // 2] * 4)))
    outputs = tenon.load(machine.compile(suite)).run(suite.feeds()[0])
    for actual, (images, w) in zip(outputs.values(), layers, strict=True):
        assert_within_contract(actual, images, w)


def without(index):
    w = random(32, 32, 3, 3)
    w[index] = 0
    return w


@pytest.mark.parametrize(
    ("w", "takes_winograd"),
    [
        pytest.param(random(32, 32, 3, 3), True, id="dense"),
        pytest.param(without(np.s_[3]), True, id="dead filter"),
        pytest.param(without(np.s_[:, 7]), True, id="dead channel"),
        pytest.param(np.ones((32, 32, 3, 3), np.float32), False, id="counting"),
        pytest.param(np.round(random(32, 32, 3, 3) * 100) / 256, False, id="dyadic"),
        pytest.param(np.full((32, 32, 3, 3), 1 / 9, np.float32), False, id="equal"),
        pytest.param(without(np.s_[3, 7]), False, id="a filter skips a channel"),
        pytest.param(without(np.s_[3, :, 1, 1]), False, id="a filter skips a tap"),
        pytest.param(without(np.random.default_rng(0).random((32, 32, 3, 3)) < 0.3), False, id="pruned"),
    ],
)
def test_only_dense_inexact_filters_take_winograd(tmp_path, w, takes_winograd):
    x = np.ones((1, 32, 24, 24), np.float32)
    x[0, 7, 9, 9] = 1e30
    model = make_model([node("Conv", ["x", "w"], ["y"], pads=[1] * 4)], {"x": x}, ["y"], {"w": w})
    tenon.compile_to_file(model, tmp_path / "model.so", target="llvm")
    assert any("winograd" in algorithm for _, algorithm in read_steps(tmp_path / "model.so")) == takes_winograd
    assert_within_contract(tenon.load(tmp_path / "model.so")(x), x, w)
