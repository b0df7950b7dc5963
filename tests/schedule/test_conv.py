"""Convolutions: direct, grouped, depthwise and Winograd."""

import math

import numpy as np

from onnx_cases import ints
from schedule.harness import Suite
from support import random

BATCHES, HEIGHTS, WIDTHS = (1, 0, 2, 1, 3), (1, 4, 5, 19, 8), (1, 3, 17, 30, 2)


def conv(suite, algorithm, x, weights, **attributes):
    values = random(*weights) / np.float32(math.sqrt(math.prod(weights[1:])))
    return suite.takes(algorithm, suite.step("Conv", x, values, random(weights[0]), **attributes))


def channels_last(suite, *shape):
    """An input that the convolution can read where it lies."""
    return suite.step("Transpose", suite.random(*shape), perm=[0, len(shape) - 1, *range(1, len(shape) - 1)])


def test_direct(machine):
    suite = Suite()
    suite.keep(
        conv(suite, "conv 3,", suite.random(2, 5, 23), (17, 5, 3), pads=[2, 0], dilations=[2]),
        conv(suite, "conv 7x7", suite.random(1, 3, 21, 18), (16, 3, 7, 7), pads=[3] * 4, strides=[2, 2]),
        conv(suite, "conv 1x1", channels_last(suite, 2, 5, 7, 33), (49, 33, 1, 1)),
        conv(suite, "conv 1x1", channels_last(suite, 1, 9, 9, 16), (15, 16, 1, 1), strides=[2, 3]),
        conv(suite, "conv 3x2", channels_last(suite, 3, 4, 5, 7), (9, 7, 3, 2), pads=[4, 0, 3, 2], dilations=[3, 1]),
        conv(suite, "conv 3x3", suite.random(1, 700, 5, 5), (40, 700, 3, 3), pads=[1] * 4, strides=[2, 1]),
        conv(suite, "conv 2x3x2", suite.random(1, 3, 4, 6, 5), (5, 3, 2, 3, 2), pads=[1, 0, 1, 0, 2, 1]),
        suite.heavy(conv(suite, "grouped conv", suite.random(2, 15, 6, 7), (21, 5, 3, 1), group=3, pads=[1, 0, 1, 0])),
        conv(suite, "grouped conv", suite.random(1, 2, 6, 7), (66, 1, 3, 3), group=2),
    )
    suite.add("Conv", suite.random(1, 6, 7, 7), suite.random(18, 3, 3, 3), group=2)
    machine.check(suite)


def test_depthwise(machine):
    suite = Suite()
    repeated = suite.step("Expand", suite.random(1, 1, 5, 6), ints(1, 20, 5, 6))
    suite.keep(
        conv(suite, "depthwise 3x3", channels_last(suite, 2, 7, 19, 17), (17, 1, 3, 3), group=17, pads=[1] * 4),
        conv(suite, "depthwise 5x5", suite.random(1, 16, 9, 3), (16, 1, 5, 5), group=16, pads=[2] * 4, strides=[2, 2]),
        conv(suite, "depthwise", suite.random(1, 3, 6, 9), (3, 1, 2, 3), group=3, pads=[5, 9, 0, 1], dilations=[2, 3]),
        suite.heavy(conv(suite, "depthwise 1x4", channels_last(suite, 2, 7, 33), (33, 1, 4), group=33, pads=[3, 0])),
        conv(suite, "small groups", channels_last(suite, 1, 4, 5, 22), (22, 2, 3, 3), group=11, pads=[1] * 4),
        conv(suite, "small groups|grouped", suite.random(1, 24, 4, 5), (24, 8, 3, 1), group=3),
        conv(suite, "depthwise", repeated, (20, 1, 1, 3), group=20, pads=[0, 1, 0, 1]),
    )
    machine.check(suite)


def test_wide_deep_and_multiplying_depthwise(machine):
    suite = Suite()
    suite.keep(
        conv(suite, "depthwise 1x31", channels_last(suite, 1, 700, 9), (9, 1, 31), group=9, pads=[15, 15]),
        conv(
            suite,
            "depthwise 1x12",
            channels_last(suite, BATCHES, (1, 8, 70, 900, 9), 4),
            (4, 1, 12),
            group=4,
            pads=[11, 0],
        ),
        conv(
            suite, "depthwise 2x13", suite.random(1, 5, 4, 47), (5, 1, 2, 13), group=5, strides=[1, 3], dilations=[1, 2]
        ),
        conv(suite, "depthwise 3x2x3", suite.random(2, 9, 4, 5, 11), (9, 1, 3, 2, 3), group=9, pads=[1, 0, 1, 2, 1, 1]),
        conv(suite, "small groups 2x1x2", suite.random(1, 6, 5, 2, 3), (6, 2, 2, 1, 2), group=3, strides=[2, 1, 1]),
    )
    for channels, multiplier in [(3, 2), (16, 2), (19, 3), (5, 7)]:
        x, weights = channels_last(suite, 1, 4, 9, channels), (channels * multiplier, 1, 3, 3)
        suite.keep(conv(suite, "depthwise 3x3", x, weights, group=channels, pads=[1] * 4))
    machine.check(suite)


def test_winograd(machine):
    suite = Suite()
    x = channels_last(suite, 1, 28, 28, 64)
    suite.add("Relu", suite.step("Add", conv(suite, r"winograd F\(4,3", x, (64, 64, 3, 3), pads=[1] * 4), x))
    scaled = suite.step("Mul", channels_last(suite, 2, 21, 30, 49), suite.random(49, 1, 1))
    suite.keep(
        suite.heavy(conv(suite, r"winograd F\(.,3", scaled, (67, 49, 3, 3), pads=[0, 3, 2, 1])),
        conv(suite, r"winograd F\(.,5", suite.random(1, 40, 23, 18), (47, 40, 5, 5), pads=[2, 1, 2, 0]),
        conv(suite, r"winograd F\(2,3", suite.random(1, 256, 6, 6), (256, 256, 3, 3), pads=[1] * 4),
    )
    machine.check(suite)


def test_symbolic_sizes(machine):
    suite = Suite()
    image, x = suite.random(BATCHES, 3, HEIGHTS, WIDTHS), channels_last(suite, BATCHES, HEIGHTS, WIDTHS, 35)
    suite.keep(
        conv(suite, "conv 3x3", image, (10, 3, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
        conv(suite, "winograd", x, (48, 35, 3, 3), pads=[1] * 4),
        conv(suite, "depthwise", x, (35, 1, 3, 3), group=35, strides=[1, 2], auto_pad="SAME_LOWER"),
        conv(suite, "grouped conv", x, (15, 7, 1, 1), group=5),
    )
    machine.check(suite)


def test_padding_that_no_memory_could_hold(machine):
    suite = Suite()
    far = 1 << 20
    x = suite.random(1, 4, 5, 6)
    suite.add("Conv", x, random(6, 4, 3, 3), pads=[far] * 4, dilations=[far, far])
    suite.add("Conv", x, random(6, 4, 2, 2), pads=[far] * 4, strides=[far, far])
    suite.add("Conv", x, random(4, 1, 3, 3), pads=[far] * 4, dilations=[far, far], group=4)
    machine.check(suite)


def test_a_first_layer_pools_in_its_registers(machine):
    suite, fused = Suite(), "conv 3x3 and pool"

    def pool(op, x, window=(2, 2)):
        suite.add(op, x, kernel_shape=window, strides=window)

    for shape in [(1, 3, 12, 10), (2, 1, 9, 7), (BATCHES, 3, (2, 4, 5, 19, 8), (2, 3, 17, 30, 2))]:
        pool(
            "MaxPool", suite.step("Relu", conv(suite, fused, suite.random(*shape), (19, shape[1], 3, 3), pads=[1] * 4))
        )
    x = suite.step("Add", conv(suite, fused, suite.random(1, 4, 7, 11), (8, 4, 3, 3)), suite.random(1, 8, 5, 9))
    pool("AveragePool", suite.heavy(x), (1, 4))
    pool("MaxPool", suite.step("Cast", conv(suite, "conv 3x3,", suite.random(1, 2, 6, 6), (5, 2, 3, 3)), to=11))
    shared = conv(suite, "conv 3x3,", suite.random(1, 3, 6, 6), (5, 3, 3, 3))
    pool("MaxPool", shared)
    suite.add("Neg", shared)
    machine.check(suite)
