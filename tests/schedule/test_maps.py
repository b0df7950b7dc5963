"""Kernels with no matmul or convolution: element-wise ops, movement, pooling, reductions and norms."""

import numpy as np

from onnx_cases import integers, ints
from schedule.harness import Suite
from support import random

LENGTHS = (1, 3, 4, 7, 8, 15, 16, 17, 63, 64, 65, 129, 20001)
ROWS = (2, 0, 1, 17, 16, 3, 5, 33, 1, 70, 4, 2, 3)


def test_element_wise(machine):
    suite = Suite()
    for shape in [(), (3,), (16,), (5, 7, 1), (20001,), (ROWS, LENGTHS)]:
        suite.keep(suite.takes("element-wise", suite.heavy(suite.random(*shape))))
    suite.add("Exp", suite.random(0, 3))
    suite.add("Add", suite.random(ROWS, 1, LENGTHS), suite.random(3, 1))
    suite.add("Mul", suite.random(ROWS, LENGTHS), suite.random(ROWS, tuple(size % 2 or size for size in LENGTHS)))
    suite.add("Where", suite.input(random(5, 19) > 0), suite.random(19), suite.random(5, 1))
    suite.add("Add", suite.random(3, 19, dtype=np.float16), suite.random(19, dtype=np.float16))
    machine.check(suite)


def test_transposes(machine):
    suite = Suite()
    for shape in [(16, 16), (15, 17), (300, 70), (ROWS, LENGTHS)]:
        suite.keep(suite.takes("element-wise, transposing", suite.step("Transpose", suite.random(*shape))))
    suite.add("Transpose", suite.step("Exp", suite.random(2, 19, 3, 9)), perm=[0, 3, 2, 1])
    suite.add("Transpose", suite.random(2, 5, 3, 17), perm=[2, 0, 1, 3])
    suite.add("Add", suite.step("Transpose", suite.random(18, 20)), suite.random(20, 18))
    for dtype in (np.uint8, np.int64):
        suite.add("Transpose", suite.input(integers(0, 99, 17, 9, dtype=dtype)))
    suite.add("Transpose", suite.random(ROWS, LENGTHS, dtype=np.float64))
    machine.check(suite)


def test_joining_and_padding(machine):
    suite = Suite()
    x = suite.random(ROWS, LENGTHS)
    parts = [suite.step("Relu", x), suite.random(ROWS, 0), suite.random(ROWS, 5), x]
    suite.keep(suite.takes("concat", suite.step("Concat", *parts, axis=1)))
    suite.add("Concat", suite.step("Transpose", suite.random(20, 17)), random(2, 20), axis=0)
    suite.add("Pad", x, ints(1, 18, 0, 3), np.float32(2))
    for mode in ("constant", "edge", "reflect", "wrap"):
        suite.add("Pad", suite.random(4, 37), ints(1, 16, 2, 5), mode=mode)
    suite.add("Slice", x, ints(-1), ints(-99), ints(1), ints(-1))
    suite.add("Gather", suite.random(6, LENGTHS), suite.input(ints(5, -6, 2)))
    machine.check(suite)


def test_strides_bools_and_indices(machine):
    suite = Suite()
    x, whole = suite.random(ROWS, LENGTHS), suite.input(integers(-9, 9, 5, 43, dtype=np.int32))
    for data in (x, whole, suite.random(3, 33, dtype=np.float16)):
        for start, step in [(0, 2), (1, 2), (-1, -1), (0, 3)]:
            suite.add("Abs", suite.step("Slice", data, ints(start), ints(step << 40), ints(1), ints(step)))
    for upper, k in [(0, -1), (1, 2), (0, 2**62), (1, -(2**62))]:
        suite.add("Trilu", x, suite.input(np.array(k)), upper=upper)
    flags = suite.input(random(5, 43) > 0)
    suite.add("Xor", flags, suite.step("Cast", suite.step("Min", whole, np.int32(0)), to=9))
    suite.add(
        "Where", suite.step("Less", whole, np.int32(2)), suite.step("BitwiseNot", whole), suite.step("Neg", whole)
    )
    suite.add("Tile", x, ints(2, 3))
    suite.add("Gather", suite.input(integers(0, 255, 4, 300, dtype=np.uint8)), suite.input(ints(3, -1, 0)))
    suite.add("Gather", whole, ints(42, 0, 7, 7), axis=1)
    for axis in (0, 1):
        suite.add("ArgMin", whole, axis=axis, select_last_index=axis)
        suite.add("ReduceMax", whole, ints(axis))
    machine.check(suite)


def test_reductions(machine):
    suite = Suite()
    x = suite.random(ROWS, LENGTHS)
    suite.keep(suite.takes("reduction", suite.step("ReduceSum", x, ints(1))))
    suite.add("ReduceSum", x, ints(0))
    suite.add("ReduceMax", suite.step("Sub", x, np.float32(9)), ints(1))
    for length in (2, 16, 17, 131):
        suite.add("ReduceMin", suite.step("Exp", suite.random(3, length)), ints(1))
    suite.add("ReduceProd", suite.random(5, 19), ints(1))
    suite.add("ReduceMean", suite.random(3, 5, 7, 18), ints(0, 2))
    suite.add("ReduceSum", suite.random(2, ROWS, 3, LENGTHS), ints(1, 2, 3))
    suite.add("ReduceL2", suite.random(9, 2, 21))
    suite.add("ArgMax", suite.random(3, LENGTHS), axis=1)
    machine.check(suite)


def test_softmax_and_norms(machine):
    suite = Suite()
    x = suite.random(ROWS, LENGTHS)
    suite.takes("softmax", suite.add("Softmax", x))
    suite.add("Softmax", suite.random(2, 7, 19), axis=1)
    suite.add("LogSoftmax", suite.random(5, 33))
    suite.takes("layer norm", suite.add("LayerNormalization", x, suite.random(LENGTHS), suite.random(LENGTHS)))
    suite.add("LayerNormalization", suite.step("Add", suite.random(3, 768), np.float32(30)), random(768))
    suite.add("InstanceNormalization", suite.random(2, 5, 7, 9), random(5), random(5, seed=1))
    machine.check(suite)


def test_pooling(machine):
    suite = Suite()
    symbolic = suite.random((1, 0, 2, 1), 17, (3, 4, 9, 20), (3, 18, 4, 37))
    last = suite.step("Transpose", suite.random(2, 9, 8, 19), perm=[0, 3, 1, 2])
    for x in (symbolic, last):
        suite.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 0, 1, 1], ceil_mode=1)
        suite.add("AveragePool", x, kernel_shape=[2, 3], pads=[1, 1, 0, 2])
        suite.add("MaxPool", x, kernel_shape=[5, 4], dilations=[1, 2], strides=[1, 3], pads=[2, 3, 2, 3])
        suite.add("GlobalAveragePool", x)
    suite.add("MaxPool", suite.random(1, 3, 40), kernel_shape=[4], dilations=[3], pads=[2, 3])
    suite.add("AveragePool", last, kernel_shape=[5, 7], strides=[2, 2], pads=[2, 3, 1, 3], ceil_mode=1)
    suite.add("MaxPool", suite.random(1, 9, 5, 6, 7), kernel_shape=[3, 5, 5], pads=[1, 2, 0, 0, 2, 2])
    suite.add("AveragePool", suite.random(1, 2, 4, 5, 6), kernel_shape=[2, 2, 2], strides=[2, 2, 2])
    machine.check(suite)


def test_float64(machine):
    suite = Suite()
    x, y = suite.random(ROWS, LENGTHS, dtype=np.float64), suite.random(LENGTHS, dtype=np.float64)
    suite.add("Where", suite.step("Less", x, y), suite.step("Div", x, y), suite.step("Abs", suite.step("Min", x, y)))
    suite.add("Add", suite.step("Neg", suite.step("Exp", x)), suite.step("Cast", suite.step("Cast", y, to=1), to=11))
    suite.add("ArgMax", x, axis=1)
    suite.add("CumSum", x, ints(0))
    for op in ("Floor", "Ceil", "Round"):
        suite.add(op, x)
    for axis in (0, 1):
        suite.add("ReduceSum", x, ints(axis))
    machine.check(suite, tolerance=1e-13)
