"""Reductions, normalisations and products."""

import numpy as np
import pytest

from onnx_cases import Cases, floats, integers, ints
from support import random

REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


@pytest.mark.parametrize("opset", [11, 18])
def test_each_reduction(opset):
    cases = Cases(opset)
    x = cases.input(abs(random(2, 3, 5)), abs(random(4, 3, 2)), shape=["n", 3, "m"])
    for kind in REDUCTIONS:
        if opset < 18:
            cases.add("Reduce" + kind, x, axes=[-1, 0], keepdims=0)
        else:
            cases.add("Reduce" + kind, x, ints(1))
    cases.add("ReduceMean", x)
    cases.add("ReduceMean", cases.input(integers(-9, 9, 7, dtype=np.int32)))
    cases.check()


def test_empty_axes_mean_all_or_none():
    cases = Cases(18)
    x = random(2, 3)
    cases.add("ReduceSum", cases.input(x), ints(), keepdims=0)
    cases.add("ReduceSum", "x0", ints(), noop_with_empty_axes=1)
    cases.add("ReduceSumSquare", "x0", noop_with_empty_axes=1)
    cases.add("ReduceLogSumExp", cases.input(np.full((1, 2), -np.inf, np.float32)), ints(1), keepdims=0)
    cases.expect(x.sum(), x, x * x, floats(-np.inf))


def test_ties_in_arg_max_and_arg_min():
    cases = Cases()
    x = cases.input(integers(0, 3, 4, 9, dtype=np.float32))
    for op in ["ArgMax", "ArgMin"]:
        cases.add(op, x)
        cases.add(op, x, axis=-1, keepdims=0, select_last_index=1)
    cases.check()


@pytest.mark.parametrize("opset", [11, 13])
def test_the_softmax_family_changed_meaning_at_opset_13(opset):
    cases = Cases(opset)
    x = cases.input(30 * random(2, 3, 4, 5))
    for op in ["Softmax", "LogSoftmax", "Hardmax"]:
        cases.add(op, x)
        cases.add(op, x, axis=2)
    cases.check()


def test_normalizations():
    cases = Cases(21)
    x = cases.input(random(2, 6, 4, 5), random(1, 6, 3, 5), shape=["n", 6, "h", 5])
    scale, bias, mean, variance = random(6), random(6, seed=1), random(6, seed=2), random(6, seed=3) ** 2
    cases.add("BatchNormalization", x, scale, bias, mean, variance, epsilon=0.1)
    cases.add("InstanceNormalization", x, scale, bias)
    cases.add("GroupNormalization", x, scale, bias, num_groups=3)
    cases.add("LayerNormalization", x, random(5), random(5, seed=1), outputs=3)
    cases.add("LRN", x, size=3, alpha=0.5, beta=0.6, bias=2.0)
    cases.add("MeanVarianceNormalization", x)
    for p in [1, 2]:
        cases.add("LpNormalization", x, axis=1, p=p)
    cases.check()


def test_norms_survive_a_large_mean_and_a_narrow_type():
    cases = Cases(23)
    x, narrow = 1000 + random(3, 64) * 8, np.full((2, 64), 300, np.float16)
    cases.add("LayerNormalization", cases.input(x), np.ones(64, np.float32))
    cases.add("RMSNormalization", cases.input(narrow), np.full(64, 2, np.float16))
    centered = x - x.mean(-1, keepdims=True, dtype=np.float64)
    cases.expect((centered / centered.std(-1, keepdims=True)).astype(np.float32), np.full((2, 64), 2, np.float16))


def test_matmul_and_gemm():
    cases = Cases()
    shapes = [((4,), (4,)), ((4,), (2, 4, 3)), ((2, 3, 4), (4,)), ((2, 1, 3, 4), (5, 4, 2))]
    for a, b in shapes:
        cases.add("MatMul", cases.input(random(*a)), cases.input(random(*b, seed=1)))
    a = cases.input(random(2, 3, 4), random(1, 3, 4), shape=["n", 3, 4])
    cases.add("MatMul", a, cases.input(random(1, 4, 2), random(3, 4, 2), shape=["m", 4, 2]))
    x = cases.input(random(4, 3))
    for c in [None, random(5), random(3, 1), random()]:
        cases.add("Gemm", x, random(5, 4), c, transA=1, transB=1, alpha=0.5, beta=-2.0)
    cases.check()


def test_einsum():
    cases = Cases()
    equations = {
        "bhid,bhjd->bhij": [(2, 3, 4, 5), (2, 3, 6, 5)],
        "B G H I J, B G H J D -> B G H I D": [(2, 1, 2, 3, 4), (2, 1, 2, 4, 5)],
        "...ij,...jk": [(2, 1, 3, 4), (5, 4, 2)],
        "ii->i": [(3, 3)],
        "ba": [(2, 3)],
        "i,j->ji": [(2,), (3,)],
        "ij,jk,kl->l": [(2, 3), (3, 4), (4, 5)],
    }
    expected = []
    for equation, shapes in equations.items():
        operands = [random(*shape, seed=seed) for seed, shape in enumerate(shapes)]
        cases.add("Einsum", *map(cases.input, operands), equation=equation)
        expected.append(np.einsum(equation, *operands))
    cases.expect(*expected)


def test_batch_norm_trains_before_opset_14_if_it_has_more_outputs():
    cases = Cases(opset=9)
    x, (scale, bias, mean, variance) = random(4, 3, 5), np.abs(random(4, 3))
    cases.add("BatchNormalization", cases.input(x), scale, bias, mean, variance, momentum=0.75, outputs=5)
    own_mean, own_variance = x.mean((0, 2)), x.var((0, 2))
    y = (x - own_mean[:, None]) * (scale / np.sqrt(own_variance + 1e-5))[:, None] + bias[:, None]
    cases.expect(y, 0.75 * mean + 0.25 * own_mean, 0.75 * variance + 0.25 * own_variance, own_mean, own_variance)
