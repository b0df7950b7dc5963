"""Operators that write by index, and running totals."""

import numpy as np
import pytest

import tenon
from onnx_cases import Cases, floats, integers, ints
from support import random, refusal, runnable_targets

REDUCTIONS = ("none", "add", "mul", "min", "max")
WORDS = np.array(["word"], object)


def test_scatter_elements():
    cases = Cases(opset=18)
    for dtype in (np.float32, np.int32, np.float64):
        x = cases.input((random(4, 5, 6) * 9).astype(dtype))
        updates = cases.input((random(3, 4, 4) * 3).astype(dtype))
        indices = cases.input(integers(-4, 4, 3, 4, 4, dtype=np.int32))
        for axis, reduction in zip((0, 1, -1, 2, 0), REDUCTIONS, strict=True):
            cases.add("ScatterElements", x, indices, updates, axis=axis, reduction=reduction)
    cases.check()


def test_scatter_elements_with_expanded_indices():
    cases = Cases(opset=18)
    x = cases.input(random(3, 5, 20), shape=("n", 5, 20))
    for axis, given, expanded in (
        (0, (4, 1, 1), (4, 5, 20)),
        (1, (1, 7, 1), (3, 7, 20)),
        (0, (4, 1, 1), (4, 2, 20)),
        (0, (4, 1, 1), (4, 5, 9)),
        (2, (3, 1, 1), (3, 5, 20)),
    ):
        indices = cases.step("Expand", cases.input(integers(-3, 3, *given)), ints(*expanded))
        cases.add("ScatterElements", x, indices, cases.input(random(*expanded)), axis=axis, reduction="add")
    cases.check()


@pytest.mark.parametrize("width", [1, 37, 2064])
def test_scatter_rows_with_repeats(width):
    cases = Cases(opset=18)
    x, updates = cases.input(random(3, 4, width)), cases.input(random(5, 6, width))
    indices = cases.input(integers(-3, 3, 5, 6, 2))
    for reduction in REDUCTIONS:
        cases.add("Neg", cases.step("ScatterND", cases.step("Abs", x), indices, updates, reduction=reduction))
    cases.check(opt_levels=(3,), targets=runnable_targets() if width == 37 else ("native",))


def test_scatter_with_symbolic_and_empty_shapes():
    cases = Cases(opset=18)
    sizes = [(5, 33, 7), (1, 1, 1), (4, 3, 0), (2, 1500, 3)]
    x = cases.input(*(random(rows, width) for rows, width, _ in sizes), shape=("rows", "width"))
    indices = cases.input(*(integers(0, rows, count, 1) for rows, _, count in sizes), shape=("count", 1))
    updates = cases.input(*(random(count, width, seed=1) for _, width, count in sizes), shape=("count", "width"))
    cases.add("ScatterND", x, indices, updates, reduction="add")
    cases.add("ScatterElements", x, indices, cases.step("Cast", indices, to=1))
    cases.check()


def test_scatter_mean():
    cases = Cases(opset=29)
    indices = cases.input(ints(0, 0, 2))
    cases.add("ScatterElements", cases.input(floats(1, 2, 3)), indices, floats(2, 6, 4), reduction="mean")
    cases.add("ScatterElements", cases.input(np.int8([-1, 2, 127])), indices, np.int8([-2, -4, 125]), reduction="mean")
    cases.expect(floats(3, 2, 3.5), np.int8([-3, 2, 126]))


@pytest.mark.parametrize("bad", [3, -4, 2**40, -(2**63), 2**63 - 1])
def test_an_index_out_of_range_names_the_layer(bad):
    cases = Cases()
    x, indices = cases.input(random(3, 3)), cases.input(ints(0, 1).reshape(1, 2))
    cases.add("ScatterND", x, indices, floats(7))
    cases.nodes[-1].name = "write"
    model = tenon.compile(cases.model())
    error = refusal(model, random(3, 3), ints(0, bad).reshape(1, 2))
    assert (error.code, error.layer) == ("index-out-of-range", "write")
    assert model(random(3, 3), ints(0, 2).reshape(1, 2))[0, 2] == 7


def test_running_totals():
    cases = Cases(opset=14)
    for x in (random(3, 40, 19), random(2, 3, 1100), integers(-9, 9, 5, 4, 3), random(4, 1, 5, dtype=np.float64)):
        name = cases.input(x)
        for axis, exclusive, reverse in ((0, 0, 0), (1, 1, 0), (1, 0, 1), (-1, 1, 1)):
            cases.add("CumSum", cases.step("Neg", name), np.int64(axis), exclusive=exclusive, reverse=reverse)
    symbolic = cases.input(random(3, 70), random(1, 1), random(0, 4), random(4, 0), shape=("a", "b"))
    for axis in (0, 1):
        cases.add("CumSum", symbolic, np.int32(axis), reverse=1)
    cases.check()


def test_products_logarithms_and_narrow_sums():
    cases = Cases(opset=29)
    x, extreme = random(5, 20), floats(-np.inf, -np.inf, 1000, 1000, np.inf, np.inf, np.nan, 0)
    cases.add("CumProd", cases.input(x), np.int64(0))
    cases.add("LogCumSumExp", cases.input(x))
    cases.add("LogCumSumExp", cases.input(extreme))
    cases.add("CumSum", cases.input(np.ones((3000, 2), np.float16)), np.int64(0))
    with np.errstate(invalid="ignore"):
        logarithms = np.logaddexp.accumulate(x), np.logaddexp.accumulate(extreme)
    cases.expect(x.cumprod(0), *logarithms, np.ones((3000, 2)).cumsum(0).astype(np.float16))


def test_constants_fold_into_structure():
    """Axes must be known to compile, so these models compile only if their operators fold."""
    cases = Cases(opset=18)
    x = cases.input(random(2, 3, 4, 5))
    all_axes = [
        cases.step("CumSum", ints(2, 1), np.int64(0), exclusive=1, reverse=1),
        cases.step("ScatterElements", ints(0, 1), ints(-1, 1), ints(1, 1), reduction="add"),
        cases.step("TopK", floats(3, 1, 4, 2), ints(2), outputs=2)[1],
        cases.step("Unique", ints(3, 1, 3)),
        cases.step("Compress", ints(0, 1, 2), np.array([True, False, True])),
    ]
    for axes in all_axes:
        cases.add("ReduceSum", x, axes)
    assert len(tenon.compile(cases.model()).outputs) == len(all_axes)
    cases.check()


def test_tensor_scatter():
    cases = Cases(opset=24)
    cache, update = random(2, 3, 5, 4), random(2, 3, 2, 4)
    operands = cases.input(cache, shape=("b", 3, "room", 4)), cases.input(update, shape=("b", 3, "new", 4))
    starts = cases.input(ints(3, 0))
    cases.add("TensorScatter", *operands, starts)
    cases.add("TensorScatter", *operands, ints(9, 1), mode="circular")
    linear, circular = cache.copy(), cache.copy()
    linear[0, :, 3:], linear[1, :, :2] = update
    circular[0][:, [4, 0]], circular[1, :, 1:3] = update
    cases.expect(linear, circular)
    model = tenon.compile(cases.model())
    for start in (4, -1):
        assert refusal(model, cache, update, ints(start, 0)).code == "index-out-of-range"


def test_one_hot_and_reverse_sequence():
    cases = Cases()
    indices = cases.input(integers(-7, 7, 3, 4), integers(-7, 7, 1, 4), shape=("n", 4))
    for axis in (0, 1, -1):
        cases.add("OneHot", indices, np.int64(5), floats(-1, 3), axis=axis)
    cases.add("OneHot", cases.input(floats(1, 2.7)), cases.input(floats(3), floats(6)), floats(0, 1))
    x = cases.input(random(4, 4, 3))
    cases.add("ReverseSequence", x, cases.input(ints(1, 4, 2, 3)))
    cases.add("ReverseSequence", x, ints(4, 1, 1, 3), batch_axis=0, time_axis=1)
    cases.check()


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_losses(reduction):
    cases = Cases(opset=13)
    scores = cases.input(random(3, 5, 4), random(1, 5, 4), shape=("n", 5, 4))
    targets = cases.input(integers(0, 5, 3, 4), integers(0, 5, 1, 4), shape=("n", 4))
    weights = np.abs(random(5))
    cases.add("NegativeLogLikelihoodLoss", scores, targets, weights, reduction=reduction, ignore_index=2)
    cases.add("SoftmaxCrossEntropyLoss", scores, targets, reduction=reduction, outputs=2)
    cases.check()
    model = tenon.compile(cases.model())
    assert refusal(model, random(1, 5, 4), ints(0, 1, -1, 0).reshape(1, 4)).code == "index-out-of-range"


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "code"),
    [
        ("ScatterND", (random(3, 4), ints(0).reshape(1, 1), random(1, 5)), {}, "shape-mismatch"),
        ("ScatterND", (random(3), ints(0).reshape(1, 1), ints(1)), {}, "type-mismatch"),
        ("ScatterND", (random(3), ints(0, 0).reshape(1, 2), random(1)), {}, "rank-mismatch"),
        ("ScatterElements", (random(2, 2), integers(0, 2, 1, 3), random(1, 3)), {}, "shape-mismatch"),
        ("ScatterElements", (random(2), ints(0), random(1)), {"reduction": "xor"}, "invalid-attribute"),
        ("ScatterElements", (random(), np.int64(0), random()), {}, "invalid-axis"),
        ("ScatterElements", (WORDS, ints(0), WORDS), {"reduction": "add"}, "type-mismatch"),
        ("ReverseSequence", (random(2, 2), ints(1, 1)), {"time_axis": 1}, "invalid-axis"),
        ("OneHot", (ints(1), np.int64(3), floats(1, 2, 3)), {}, "shape-mismatch"),
        ("NegativeLogLikelihoodLoss", (random(2, 3), ints(1, 1, 1)), {}, "shape-mismatch"),
    ],
)
def test_refusals(op, operands, attributes, code):
    cases = Cases(opset=18)
    cases.add(op, *map(cases.input, operands), **attributes)
    error = cases.refusal()
    assert (error.code, error.op) == (code, op)
