"""Rounding must not pile up in a long sum of like terms, whichever way the lanes run."""

import numpy as np
import pytest

import tenon
from schedule.harness import Suite
from support import assert_close, make_model, node, random


@pytest.mark.parametrize("target", ["llvm", "native"])
def test_long_sums_of_like_terms(target):
    shapes = {"across": [40_001, 16], "along": [400_003], "any_across": ["n", 5], "any_along": ["m"]}
    nodes = [node("ReduceSum", [name, "axes"], [f"{name}_sum"], keepdims=0) for name in shapes]
    inputs = {name: (np.float32, shape) for name, shape in shapes.items()}
    model = make_model(nodes, inputs, [f"{name}_sum" for name in shapes], {"axes": np.int64([0])})
    compiled = tenon.compile(model, target=target)
    for count in (0, 3, 512, 513, 8197, 40_001):
        sizes = {"n": count, "m": 10 * count}
        feeds = {name: 3.49 + random(*(sizes.get(n, n) for n in shape)) / 10_000 for name, shape in shapes.items()}
        actual = compiled.run(feeds)
        for name, x in feeds.items():
            assert_close(actual[f"{name}_sum"], np.asarray(x.sum(0, np.float64), np.float32), 5e-6, name)


def test_long_matmuls_and_convolutions(machine):
    """Like terms drift, and a large first term swallows the rest."""
    suite, expected = Suite(), []

    def terms(*shape):
        x = np.full(shape, 0.1, np.float32)
        x[(1,) + (0,) * (len(shape) - 1)] = 2e6
        x[(2,) + (0,) * (len(shape) - 1)] = np.inf
        return x

    def add(op, x, w, shape=None, is_constant=True):
        right = w if is_constant else suite.input(w, shape=shape and [shape[1], w.shape[1]])
        suite.keep(suite.takes(".*(tile|in place)", suite.step(op, suite.input(x, shape=shape), right)))
        sums = np.float64(x).reshape(len(x), -1).sum(1) * w.flat[0]
        expected.append(np.broadcast_to(sums[:, None], (len(x), w.shape[op == "MatMul"])))

    add("MatMul", terms(3, 300_007), np.ones((300_007, 2), np.float32))
    add("MatMul", terms(31, 20_480), np.ones((20_480, 17), np.float32))
    add("MatMul", terms(3, 300_007), np.ones((300_007, 2), np.float32), shape=[3, "k"], is_constant=False)
    add("Conv", terms(3, 1500, 3, 5), np.ones((2, 1500, 3, 5), np.float32))
    add("Conv", terms(3, 3, 300, 101), np.ones((2, 3, 300, 101), np.float32))
    outputs = tenon.load(machine.compile(suite)).run(suite.feeds()[0])
    for actual, wanted in zip(outputs.values(), expected, strict=True):
        np.testing.assert_allclose(actual.reshape(wanted.shape), wanted, rtol=1e-4)
