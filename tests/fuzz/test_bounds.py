"""The bounds of hostile graphs take ONNX Runtime's answers, and refuse each way in which a fast kernel goes wrong."""

import numpy as np
import pytest

from fuzz.checks import difference
from fuzz.graphs import RUNS, merge
from fuzz.hostile.graphs import HostileGraph
from onnx_cases import ints
from support import random, reference

ONE, LEAST = np.float32(1), np.float32(1e-45)


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


def rows_through_their_sum(x, weights):
    """As Strassen's and Winograd's algorithms get one row from sums with its neighbour."""
    return np.stack([x[0] @ weights, (x[0] + x[1]) @ weights - x[0] @ weights])


def leak(value):
    x, weights = changed(random(2, 64), (0, 3), value), random(64, 8)
    return x, lambda g, x: g.add("MatMul", x, weights), rows_through_their_sum(x, weights)


def lost_nan():
    x = changed(random(4), 1, np.nan)
    return x, lambda g, x: g.add("Relu", x), np.fmax(x, 0)


def flushed_subnormal():
    x = np.float32([1, 0])
    return x, lambda g, x: g.add("Log", g.add("Add", x, LEAST)), np.log(x)


def inexact_mean():
    x = np.ones(41, np.float32)
    return x, lambda g, x: g.add("Floor", g.add("ReduceMean", x, ints(0))), np.floor(x.sum(keepdims=True) * (ONE / 41))


def folded_mean():
    mean, weights = np.float32(101325), random(64, 8)
    x = random(2, 64) + mean
    return x, lambda g, x: g.add("MatMul", g.add("Sub", x, mean), weights), x @ weights - mean * weights.sum(0)


def drifting_sum():
    x = np.full(1_000_000, 0.1, np.float32)
    return x, lambda g, x: g.add("ReduceSum", x, ints(0)), np.cumsum(x)[-1:]


CASES = {
    "leaked NaN": lambda: leak(np.nan),
    "leaked outlier": lambda: leak(1e7),
    **{case.__name__: case for case in (lost_nan, flushed_subnormal, inexact_mean, folded_mean, drifting_sum)},
}


@pytest.mark.parametrize("case", CASES)
def test_only_the_right_answer_passes(case):
    graph = HostileGraph(0)
    with np.errstate(all="ignore"):
        x, build, wrong = CASES[case]()
        y = build(graph, graph.given([x] * RUNS))
    graph.outputs = [y]
    model, feeds = merge([graph])
    right = y.values[0] if case == "drifting_sum" else reference(model, feeds[0])[y.name]
    assert not difference(right, y.values[0], *y.limits(0))
    assert "are wrong" in difference(wrong, y.values[0], *y.limits(0))
