"""Products of 8-bit integers, against NumPy's 64-bit ones: ONNX Runtime's sums saturate on some CPUs."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import tenon
from schedules.harness import Machine, Suite
from support import runnable_targets

TYPES = list(itertools.product((np.uint8, np.int8), repeat=2))
INT8 = ".* in int8"


def levels(generator, dtype, *shape):
    """A third of them are extreme."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = generator.integers(low, high + 1, shape)
    return np.where(generator.random(shape) < 1 / 3, generator.choice([low, high], shape), values).astype(dtype)


def convolve(x, w, strides, dilations, pads, group):
    x = np.pad(x, [(0, 0), (0, 0), pads[::2], pads[1::2]])
    reach = [(size - 1) * dilation + 1 for size, dilation in zip(w.shape[2:], dilations, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, reach, axis=(2, 3))
    windows = windows[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
    parts = zip(np.split(windows, group, axis=1), np.split(w, group), strict=True)
    return np.concatenate([np.einsum("ncyxij,ocij->noyx", a, b) for a, b in parts], axis=1)


def random_convolution(generator, types, least_channels=1):
    group = int(generator.choice([1, 1, 2, 5]))
    channels, outputs = (int(n) for n in generator.integers([least_channels, 1], [21, 40]))
    geometry = {
        "strides": generator.integers(1, 3, 2).tolist(),
        "dilations": generator.integers(1, 3, 2).tolist(),
        "pads": generator.integers(0, 3, 4).tolist(),
        "group": group,
    }
    x = levels(generator, types[0], 2, group * channels, *generator.integers(5, 10, 2))
    w = levels(generator, types[1], group * outputs, channels, *generator.integers(1, 4, 2))
    return x, w, geometry


@pytest.fixture(params=["native", *runnable_targets()])
def any_machine(request, tmp_path):
    """Only the native target has VNNI, if this CPU does."""
    return Machine(request.param, tmp_path)


def test_integer_results_are_exact(any_machine):
    generator, suite, expected = np.random.default_rng(1), Suite(), []
    for types in TYPES:
        for _ in range(2):
            x, w, geometry = random_convolution(generator, types)
            x_zero, w_zero = (levels(generator, dtype) for dtype in types)
            suite.keep(
                suite.takes(INT8, suite.step("ConvInteger", suite.input(x), suite.input(w), x_zero, w_zero, **geometry))
            )
            expected.append(convolve(x.astype(np.int64) - x_zero, w.astype(np.int64) - w_zero, **geometry))
    for types, (rows, depth, columns) in zip(
        TYPES, [(1, 1030, 65), (9, 33, 130), (29, 4, 1100), (7, 3, 17)], strict=True
    ):
        a, b = levels(generator, types[0], rows, depth), levels(generator, types[1], depth, columns)
        a_zero, b_zero = levels(generator, types[0]), levels(generator, types[1], columns)
        right = b if b.size > 4096 else suite.input(b)
        suite.keep(suite.takes(INT8, suite.step("MatMulInteger", suite.input(a), right, suite.input(a_zero), b_zero)))
        expected.append((a.astype(np.int64) - a_zero) @ (b.astype(np.int64) - b_zero))
    any_machine.check(suite, oracle=lambda _: [sums.astype(np.int32) for sums in expected])


def test_extreme_sums_do_not_saturate(any_machine):
    suite = Suite()
    a, b = np.full((3, 4100), 255, np.uint8), np.tile(np.array([-128, 127], np.int8), (4100, 1))
    suite.keep(suite.takes(INT8, suite.step("MatMulInteger", suite.input(a), b)))
    any_machine.check(suite, oracle=lambda _: [(a.astype(np.int64) @ b).astype(np.int32)])


def test_requantized_results_are_within_a_step(any_machine):
    generator, suite, expected = np.random.default_rng(2), Suite(), []
    for number, types in enumerate(TYPES * 2):
        x, w, geometry = random_convolution(generator, types, least_channels=8 if number < 6 else 1)
        x_zero, y_zero = levels(generator, types[0]), levels(generator, types[0])
        w_zero = levels(generator, types[1], len(w)) * types[1](number % 2)
        x_scale, w_scale = np.float32(0.03), generator.uniform(0.001, 0.002, len(w)).astype(np.float32)
        bias = generator.standard_normal(len(w)).astype(np.float32)
        sums = convolve(x.astype(np.int64) - x_zero, w.astype(np.int64) - w_zero[:, None, None, None], **geometry)
        real = sums * (np.float64(x_scale) * w_scale[:, None, None]) + bias[:, None, None]
        y_scale, limits = np.float32(real.std() / 60), np.iinfo(types[0])
        expected.append(np.clip(np.round(real / y_scale) + y_zero, limits.min, limits.max))

        left = suite.step("DequantizeLinear", suite.input(x), x_scale, x_zero)
        conv = suite.step("Conv", left, suite.step("DequantizeLinear", w, w_scale, w_zero, axis=0), bias, **geometry)
        suite.takes(INT8 if w.shape[1] >= 8 else "", conv)
        suite.add("QuantizeLinear", conv, y_scale, y_zero)
    (feed,) = suite.feeds()
    for actual, wanted in zip(tenon.load(any_machine.compile(suite)).run(feed).values(), expected, strict=True):
        assert np.abs(actual - wanted).max() <= 1
        assert np.mean(actual != wanted) < 0.01


def test_narrow_weights_are_unpacked_in_registers(any_machine):
    generator, suite = np.random.default_rng(3), Suite()
    suite.opset = 21
    cases = [(ml_dtypes.int4, 16, (1, 3)), (ml_dtypes.uint4, 64, (1, 12)), (np.int8, 0, (2, 8)), (np.uint8, 32, (9, 4))]
    weights = []
    for (dtype, block, rows), columns in zip(cases, (130, 47, 64, 33), strict=True):
        low, high = ml_dtypes.iinfo(dtype).min, ml_dtypes.iinfo(dtype).max
        coarse = (192 // block, columns) if block else (columns,)
        stored, zero = (generator.integers(low, high + 1, shape) for shape in ((192, columns), coarse))
        scale = generator.uniform(0.5, 2, coarse).astype(np.float32)
        spread = [np.repeat(part, block, axis=0) if block else part for part in (zero, scale)]
        weights.append((stored - spread[0]) * spread[1].astype(np.float64))
        layout = {"axis": 0, "block_size": block} if block else {"axis": 1}
        right = suite.step("DequantizeLinear", stored.astype(dtype), scale, zero.astype(dtype), **layout)
        algorithm = f"matmul with {ml_dtypes.iinfo(dtype).bits}-bit weights"
        suite.keep(suite.takes(algorithm, suite.step("MatMul", suite.random(rows, 192), right)))
    any_machine.check(
        suite, oracle=lambda feed: [(x @ w).astype(np.float32) for x, w in zip(feed.values(), weights, strict=True)]
    )
