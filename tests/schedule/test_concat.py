"""Concatenations whose parts are made in place."""

import numpy as np

from schedule.harness import Suite, read_steps
from support import random


def conv(suite, x, channels, outputs, size=1, group=1):
    weights = random(outputs, channels // group, size, size) / np.float32(size * channels**0.5)
    return suite.step("Relu", suite.step("Conv", x, weights, pads=[size // 2] * 4, group=group))


def copies(machine):
    return sum(algorithm.startswith("concat") for _, algorithm in read_steps(machine.folder / "model.so"))


def test_branches_and_growing_concatenations_need_no_copy(machine):
    suite = Suite()
    for height in (12, (12, 5)):
        x = conv(suite, suite.random(2, 3, height, 12), 3, 16)
        inner = suite.step("Concat", conv(suite, x, 16, 7), conv(suite, x, 16, 32, 3), axis=1)
        pooled = suite.step("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4)
        joined = suite.step("Concat", conv(suite, x, 16, 16, 3, group=16), inner, pooled, axis=1)
        features = [conv(suite, joined, 71, 9)]
        for _ in range(3):
            features.append(conv(suite, suite.step("Concat", *features, axis=1), 9 * len(features), 9))
        suite.keep(conv(suite, suite.step("Concat", *features, axis=1), 36, 5))
    machine.check(suite)
    assert copies(machine) == 0


def test_parts_that_cannot_be_made_in_place_are_copied(machine):
    suite = Suite()
    x = suite.random(1, 6, 20)
    a, b, c, d = (suite.step("MatMul", x, random(20, 8, seed=seed)) for seed in range(4))
    suite.keep(a)  # an output
    suite.add("MatMul", suite.step("Concat", a, b, b, axis=2), random(24, 3))  # the same part twice
    suite.add("MatMul", suite.step("Concat", b, c, axis=1), random(8, 3))  # a part of another whole
    suite.add("Concat", c, d, axis=2)  # a whole that is an output
    suite.add("Softmax", suite.step("Flatten", c))  # a placed part, reshaped
    machine.check(suite)
    assert copies(machine) > 0
