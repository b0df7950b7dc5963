"""Concatenations whose operands are computed in place in the result."""

import numpy as np

import tenon
from onnx_cases import ints
from schedule.harness import Suite, read_steps
from support import random, refusal


def matmul(suite, x, depth, columns):
    return suite.step("MatMul", x, random(depth, columns))


def join(suite, *parts, axis):
    return suite.step("Concat", *parts, axis=axis)


def test_a_growing_concatenation_is_never_copied(machine):
    suite = Suite()
    x = suite.random((1, 0, 2), 5, (6, 3, 1), (7, 4, 19))
    parts = [suite.step("Conv", x, random(9, 5, 1, 1))]
    for channels, outputs, size in [(9, 17, 3), (26, 3, 1), (29, 29, 3)]:
        group = channels if channels == outputs else 1
        weights = random(outputs, channels // group, size, size)
        parts.append(suite.step("Conv", join(suite, *parts, axis=1), weights, pads=[size // 2] * 4, group=group))
    suite.add("Conv", join(suite, *parts, axis=1), random(4, 58, 1, 1))
    machine.check(suite)
    assert not any("concat" in algorithm for _, algorithm in read_steps(machine.folder / "model.so"))


def test_parts_that_are_used_again(machine):
    suite = Suite()
    x = suite.random(6, 8)
    a, b, c = (matmul(suite, x, 8, columns) for columns in (5, 18, 4))
    folded = suite.step("Relu", suite.step("Reshape", matmul(suite, suite.random(3, 8), 8, 14), ints(6, 7)))
    suite.add("Neg", join(suite, a, join(suite, b, x, folded, axis=1), a, c, axis=1))
    suite.add("Abs", join(suite, c, a, axis=1))
    suite.add("Exp", join(suite, b, matmul(suite, suite.random(2, 8), 8, 18), axis=0))
    suite.add("CumSum", suite.step("Reshape", c, ints(3, 8)), np.int64(1))
    machine.check(suite)


def test_sizes_that_only_a_guard_makes_equal(machine):
    suite = Suite()
    parts = [matmul(suite, suite.random(batch, rows, 8), 8, 5) for batch, rows in [((1,), 3), (1, 2)]]
    suite.add("Exp", join(suite, *reversed(parts), axis=1))
    machine.check(suite)


def test_sizes_that_depend_on_data(machine):
    suite = Suite()
    fixed = matmul(suite, suite.random(4, 8), 8, 5)
    rows = suite.step("Slice", suite.random(300_000, 8), ints(0), suite.input(ints(4)))
    suite.add("Exp", join(suite, fixed, matmul(suite, rows, 8, 6), axis=1))
    machine.check(suite)
    too_many = {**suite.feeds()[0], "x2": ints(300_000)}
    assert refusal(tenon.load(machine.folder / "model.so").run, too_many).code == "shape-mismatch"
