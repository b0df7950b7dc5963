"""Two matmuls with something done to each row between them, and graphs that only look like that."""

import numpy as np
from onnx import TensorProto

from onnx_cases import ints
from schedule.harness import Suite
from support import random

QUERIES, KEYS = (1, 0, 7, 33, 16, 2, 3), (1, 3, 17, 130, 16, 1, 0)


def scores(suite, batches, queries, keys, size):
    swap = [*range(len(batches)), len(batches) + 1, len(batches)]
    transposed = suite.step("Transpose", suite.random(*batches, keys, size), perm=swap)
    product = suite.step("MatMul", suite.random(*batches, queries, size), transposed)
    return suite.step("Mul", product, np.float32(size**-0.5))


def attend(suite, weights, values):
    return suite.takes("attention", suite.step("MatMul", weights, values))


def test_edges(machine):
    suite = Suite()
    for batches, queries, keys, size in [((2, 3), 13, 17, 8), ((), 1, 50, 5), ((2,), 40, 3, 33), ((1, 2), 16, 64, 16)]:
        weights = suite.step("Softmax", scores(suite, batches, queries, keys, size))
        suite.keep(attend(suite, weights, suite.random(*batches, keys, size + 1)))
    machine.check(suite)


def test_masks_and_symbolic_lengths(machine):
    suite = Suite()
    masked = suite.step("Add", scores(suite, (2, 3), QUERIES, KEYS, 12), suite.random(2, 1, 1, KEYS))
    suite.keep(suite.heavy(attend(suite, suite.step("Softmax", masked), suite.random(2, 1, KEYS, 20))))
    allowed = np.tri(9, 21, -1, bool)  # none in the first row
    for fill in (-np.inf, np.finfo(np.float32).min):
        masked = suite.step("Where", suite.input(allowed), scores(suite, (2,), 9, 21, 4), np.float32(fill))
        suite.keep(attend(suite, suite.step("Softmax", masked), suite.random(2, 21, 4)))
    machine.check(suite)


def test_other_functions_of_a_row(machine):
    suite = Suite()
    x = scores(suite, (2,), 5, 19, 4)
    total = suite.step("ReduceSum", suite.step("Abs", x), ints(-1))
    weights = suite.step("Add", total, suite.step("Mul", x, suite.step("ReduceMax", x, ints(-1))))
    suite.add("MatMul", weights, suite.random(2, 19, 3))

    x = scores(suite, (2,), 5, 1, 4)
    suite.keep(attend(suite, suite.step("Add", x, suite.step("ReduceSum", x, ints(-1))), suite.random(2, 1, 3)))

    first, second = (suite.step("Softmax", scores(suite, (2,), 5, 18, 4)) for _ in range(2))
    suite.add("MatMul", suite.step("Sub", first, second), suite.random(2, 18, 3))

    normalised = suite.step("LayerNormalization", scores(suite, (), 6, 20, 4), random(20), random(20, seed=1))
    suite.add("MatMul", normalised, suite.random(20, 3))
    machine.check(suite)


def test_rows_of_other_types(machine):
    suite = Suite()
    x = scores(suite, (2,), 5, 19, 4)
    shifted = suite.step("Sub", x, suite.step("ReduceMax", x, ints(-1)))
    near = suite.step("Cast", suite.step("Greater", shifted, np.float32(-1)), to=TensorProto.INT64)
    count = suite.step("Cast", suite.step("ReduceSum", near, ints(-1)), to=TensorProto.FLOAT)
    suite.keep(attend(suite, suite.step("Div", shifted, count), suite.random(2, 19, 3)))

    for to in (TensorProto.DOUBLE, TensorProto.FLOAT16):
        weights = suite.step("Softmax", suite.step("Cast", scores(suite, (2,), 5, 19, 4), to=to))
        suite.add("MatMul", suite.step("Cast", weights, to=TensorProto.FLOAT), suite.random(2, 19, 3))
    machine.check(suite, tolerance=1e-3)


def test_lookalikes(machine):
    suite = Suite()
    suite.add("MatMul", suite.step("Softmax", scores(suite, (2,), 9, 9, 4), axis=1), suite.random(2, 9, 3))

    x = scores(suite, (2,), 9, 10, 4)
    suite.add("MatMul", suite.step("Sub", x, suite.step("ReduceMax", x, ints(1, 2))), suite.random(2, 10, 3))

    x = scores(suite, (), 9, 11, 4)
    for inputs, outputs in [(11, 21), (21, 6), (6, 3)]:
        x = suite.step("MatMul", suite.step("Softmax", x), suite.random(inputs, outputs))
    suite.keep(x)

    suite.add("MatMul", suite.step("Softmax", scores(suite, (2,), 1, 12, 4)), suite.random(3, 1, 12, 5))
    suite.add("MatMul", suite.step("Softmax", scores(suite, (2,), 4, 1, 4)), suite.random(2, 1, 5))
    machine.check(suite)
