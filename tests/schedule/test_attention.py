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
    for batches, queries, keys, size in [
        ((2, 3), 13, 17, 8),
        ((), 1, 50, 5),
        ((2,), 40, 3, 33),
        ((1, 2), 16, 64, 16),
        ((), 99, 433, 1),
    ]:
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


def attention_in_float64(q, k, v, bias):
    scores = np.float32(np.float64(q) @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5 + bias)
    with np.errstate(invalid="ignore"):
        powers = np.exp(np.float64(scores) - scores.max(-1, keepdims=True, initial=-np.inf))
        return np.float32(powers / powers.sum(-1, keepdims=True) @ v)


def test_hidden_keys_are_skipped(machine):
    """A NaN in a key that a whole strip hides cannot reach it. A query that a finite mask blinds still sees all."""
    queries, keys = np.ogrid[:150, :333]
    window, lowest = (keys <= queries + 100) & (keys > queries), np.finfo(np.float32).min
    blinding = window & (queries != 77)
    suite, expected = Suite(), []
    for allowed, fill in [
        (window, -np.inf),
        (window, lowest),
        (blinding, -np.inf),
        (blinding, lowest),
        (keys > 200, lowest),
    ]:
        q, k, v = (random(2, length, 12, seed=len(expected)) for length in (150, 333, 333))
        bias = np.where(allowed, 0, fill).astype(np.float32)
        expected.append(attention_in_float64(q, k, v, bias))
        if allowed is window:
            k[:, 300] = v[:, 300] = np.nan
        swapped = suite.step("Transpose", suite.input(k), perm=[0, 2, 1])
        scaled = suite.step("Mul", suite.step("MatMul", suite.input(q), swapped), np.float32(12**-0.5))
        if fill == lowest:
            masked = suite.step("Add", scaled, suite.input(bias))
        else:
            masked = suite.step("Where", suite.input(allowed), scaled, np.float32(fill))
        suite.keep(
            suite.takes("attention, online", suite.step("MatMul", suite.step("Softmax", masked), suite.input(v)))
        )
    machine.check(suite, oracle=lambda _: expected)


def test_causal_masks_and_grouped_queries(machine):
    suite, lengths = Suite(opset=23), (1, 4, 5, 47, 300)
    for length in (lengths, 161):
        operands = [suite.random(1, heads, length, 20) for heads in (4, 2, 2)]
        suite.keep(suite.takes("attention, online", suite.step("Attention", *operands, is_causal=1)))
    suite.keep(
        suite.takes(
            "attention, by queries",
            suite.step("Attention", suite.random(2, 4, 1, 9), *[suite.random(2, 1, lengths, 9)] * 2),
        )
    )
    machine.check(suite)


def test_the_largest_values_do_not_overflow(machine):
    q, k, v = (random(2, length, 4, seed=length) for length in (70, 301, 301))
    v[0, :, 1] = 3e38
    suite = Suite()
    product = suite.step("MatMul", suite.input(q / 2), suite.input(k.swapaxes(1, 2).copy()))
    suite.add("Div", attend(suite, suite.step("Softmax", product), suite.input(v)), np.abs(v).max(1, keepdims=True))
    machine.check(suite, oracle=lambda _: [attention_in_float64(q, k, v, 0) / np.abs(v).max(1, keepdims=True)])


def test_a_million_equal_keys(machine):
    suite, values = Suite(), np.full((1_000_003, 2), 0.1, np.float32)
    for queries in (1, 5):
        product = suite.step("MatMul", suite.input(np.ones((queries, 2), np.float32)), suite.input(values.T.copy()))
        suite.keep(attend(suite, suite.step("Softmax", product), suite.input(values)))
    machine.check(suite, tolerance=1e-4, oracle=lambda _: [values[:1], values[:5]])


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


def test_scores_of_one_channel(machine):
    """The queries are then read both with a variable for the channel and without."""
    suite = Suite()
    for queries in (1, 9):
        x = suite.step("MatMul", suite.random(4, queries, 1), suite.random(1, 1, 50))
        normalised = suite.step("LayerNormalization", x, random(50), random(50, seed=1))
        suite.add("MatMul", normalised, suite.random(1, 50, 32))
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
