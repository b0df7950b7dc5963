"""te.compute: alone, as an operator of Relay, and as a custom operator of any model."""

import numpy as np
import pytest

import tenon
from relay_support import assert_all_close, module_of, run, variables
from support import make_model, node, random, refusal
from tenon import tvm
from tenon.tvm import relay, te

A, B = random(5, 7), random(7, 4, seed=1)


def built(arguments):
    return tvm.build(te.create_schedule(arguments[-1].op), arguments, "llvm")


def called(function, *inputs, like):
    result = tvm.nd.empty(like.shape, like.dtype)
    function(*map(tvm.nd.array, inputs), result)
    assert_all_close([result.numpy()], [like])


def smoothing(a):
    """The largest sum of three neighbours, with zeros beyond the edge."""
    rows, columns = a.shape
    padded = te.compute((rows, columns + 2), lambda i, j: te.if_then_else(te.all(j > 0, j <= columns), a[i, j - 1], 0))
    tap, place = te.reduce_axis((0, 3)), te.reduce_axis((0, columns))
    sums = te.compute(a.shape, lambda i, j: te.sum(padded[i, j + tap], axis=tap))
    return te.compute((rows,), lambda i: te.max(sums[i][place], axis=place))


def smoothed(array):
    return np.float32([np.convolve(row, np.ones(3), "same").max() for row in array])


def test_a_sum_of_products_is_a_matmul_and_a_schedule_is_ignored():
    a, b, k = te.placeholder((5, 7)), te.placeholder((7, 4)), te.reduce_axis((0, 7))
    c = te.compute((4, 5), lambda j, i: te.sum(a[i, k] * b[k, j], axis=k))
    schedule = te.create_schedule(c.op)
    with pytest.warns(tenon.TenonWarning, match="has no effect"):
        _, inner = schedule[c].split(c.op.axis[0], factor=2)
        schedule[c].vectorize(inner)
    assert " matmul(" in te.operator_text([a, b, c])
    called(tvm.build(schedule, [a, b, c]), A, B, like=(A @ B).T)


def test_symbolic_sizes_conditions_and_stages():
    a = te.placeholder((te.var("m"), te.var("n")))
    function = built([a, smoothing(a)])
    for array in (A, B):
        called(function, array, like=smoothed(array))


def test_indices_as_values_and_a_reduction_with_a_condition():
    a, k = te.placeholder((5, 7)), te.reduce_axis((2, 7))
    b = te.compute((5,), lambda i: te.sum(te.exp(a[4 - i, k]) * k.astype("float32") + 1, axis=k, where=k % 2 == 0))
    called(built([a, b]), A, like=(np.exp(A[::-1, 2::2]) * np.float32([2, 4, 6]) + 1).sum(1))


def test_mistakes():
    a, other = te.placeholder((5,), name="a"), te.placeholder((5,), name="other")
    assert "'other' is not among" in refusal(built, [a, te.compute((5,), lambda i: other[i])]).message
    shifted = built([a, te.compute((5,), lambda i: a[i - 1])])
    assert refusal(shifted, A[0, :5], tvm.nd.empty((5,))).code == "index-out-of-range"
    assert refusal(built([a, te.compute((5,), lambda i: -a[i])]), A[0, :5], tvm.nd.empty((4,))).code == "shape-mismatch"


def test_as_an_operator_of_relay():
    relay.op.op.register("test.smooth")
    (x,) = variables(A)
    mod = module_of(-relay.Call(relay.op.get("test.smooth"), [relay.abs(x)]))
    assert refusal(relay.build, mod).code == "unsupported-operator"
    relay.op.register_compute("test.smooth", lambda attrs, inputs, result: [smoothing(*inputs)])
    assert relay.transform.InferType()(mod)["main"].ret_type.shape == (5,)
    assert_all_close(run(mod, A), [-smoothed(np.abs(A))])


def test_as_a_custom_operator_of_any_model():
    a = te.placeholder((te.var("m"), te.var("n")))
    model = make_model([node("Smooth", ["x"], ["y"], domain="my")], {"x": A}, ["y"])
    model.opset_import.add(domain="my", version=1)
    operators = {"my.Smooth(float32[m, n]) -> float32[m]": te.operator_text([a, smoothing(a)])}
    assert_all_close([tenon.compile(model, operators=operators)(A)], [smoothed(A)])
