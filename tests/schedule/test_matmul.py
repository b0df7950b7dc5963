"""Matmuls, on both sides of the edges of vectors, tiles, panels and chunks of the depth."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from onnx_cases import integers, ints
from schedule.harness import Machine, Suite
from support import random

DIRECT = "matmul, tile"
ROWS = (0, 1, 2, 5, 8, 13, 35, 131)


def dense(suite, x, depth, columns, algorithm=DIRECT):
    return suite.takes(algorithm, suite.step("MatMul", x, random(depth, columns) / np.float32(depth**0.5)))


def test_edges(machine):
    suite = Suite()
    for rows, depth, columns in [(1, 1, 1), (1, 70, 65), (2, 3, 15), (7, 5, 16), (9, 4, 17), (29, 7, 49), (301, 9, 3)]:
        suite.keep(dense(suite, suite.random(rows, depth), depth, columns))
    suite.keep(dense(suite, suite.random(19, 9000), 9000, 50))
    suite.keep(dense(suite, suite.random(3, 1, 5, 31), 31, 200))
    machine.check(suite)


def test_epilogues(machine):
    suite = Suite()
    x = suite.random(2, 7, 20)
    suite.add("Relu", suite.step("Add", dense(suite, x, 20, 33), random(33)))
    suite.keep(suite.heavy(suite.step("Add", dense(suite, x, 20, 18), suite.random(7, 1))))
    suite.add("Mul", suite.step("Reshape", dense(suite, x, 20, 24), ints(14, 4, 6)), suite.random(4, 1))
    suite.add("Add", dense(suite, x, 20, 7), suite.step("Transpose", suite.random(7, 7, 2)))
    suite.add("Less", dense(suite, x, 20, 19), np.float32(0.3))
    suite.add("Cast", dense(suite, x, 20, 5), to=11)
    machine.check(suite)


def test_operands_of_the_run(machine):
    suite = Suite()
    swapped = [suite.step("Transpose", suite.random(2, *shape), perm=[0, 2, 1]) for shape in [(19, 11), (35, 19)]]
    for left, right in [
        (suite.random(2, 1, 10, 9), suite.random(3, 9, 17)),
        swapped,
        (random(9, 12), suite.random(4, 12, 33)),
        (suite.step("Slice", suite.random(9, 30), ints(-1, 3), ints(0, 23), ints(0, 1), ints(-2, 1)), random(20, 6)),
        (suite.step("Expand", suite.random(11, 1), ints(11, 18)), suite.step("Exp", suite.random(18, 5))),
    ]:
        suite.keep(suite.takes(DIRECT, suite.step("MatMul", left, right)))
    machine.check(suite)


def test_few_rows_read_a_matrix_in_place(machine):
    suite, in_place, dots = Suite(), "matmul, in place", "matmul, dot products"
    for rows, depth, columns in [(1, 7, 3), (8, 8, 64), (3, 4099, 17), (1, 41, 2500), (ROWS, 19, 130)]:
        suite.keep(
            suite.heavy(
                suite.takes(in_place, suite.step("MatMul", suite.random(rows, depth), suite.random(depth, columns)))
            )
        )
    suite.keep(suite.takes(in_place, suite.step("MatMul", suite.random(3, 1, 2, 9), suite.random(2, 9, 33))))
    for rows in (4, ROWS):
        suite.keep(suite.takes(dots, suite.step("Gemm", suite.random(rows, 37), suite.random(21, 37), transB=1)))
    suite.keep(dense(suite, suite.random(ROWS, 70), 70, 1, dots))
    machine.check(suite)


def test_every_small_number_of_rows(machine):
    """The hint is wrong on purpose."""
    suite = Suite()
    x = suite.input(*(random(rows, 40) for rows in range(31)), shape=["n", 40])
    suite.add("Relu", dense(suite, x, 40, 50))
    suite.keep(suite.heavy(dense(suite, suite.step("Tile", x, ints(1, 100)), 4000, 19)))
    machine.check(suite)
    machine.check(suite, typical_sizes={"n": 100_000})


def test_symbolic_sizes(machine):
    suite = Suite()
    suite.keep(suite.heavy(dense(suite, suite.random(ROWS, 21), 21, 50)))
    suite.keep(dense(suite, suite.random((2, 0, 1, 3, 1, 2, 1, 2), ROWS, 4500), 4500, 48))
    depths, columns = (3, 0, 1, 17, 64, 5, 2, 33), (5, 4, 0, 1, 49, 16, 100, 31)
    suite.keep(suite.takes(DIRECT, suite.step("MatMul", suite.random(2, ROWS, depths), suite.random(depths, columns))))
    machine.check(suite)


def test_large_weights(machine):
    suite = Suite()
    suite.add("Add", dense(suite, suite.random(1, 64, 1024), 1024, 768, DIRECT), random(768))
    suite.keep(suite.heavy(dense(suite, suite.random(1, 3, 131, 1056), 1056, 761, DIRECT)))
    suite.keep(dense(suite, suite.step("Expand", suite.random(1, 64, 1), ints(64, 1024)), 1024, 768, DIRECT))
    machine.check(suite)


def test_wide_types(machine):
    suite = Suite()
    for rows, depth, columns in [(5, 7, 9), (ROWS, 33, 4), (14, 1, 17)]:
        for dtype in (np.float64, np.int32):
            x, weights = suite.random(rows, depth, dtype=dtype), (9 * random(depth, columns)).astype(dtype)
            for right in (weights, suite.input(weights)):
                product = suite.takes(f"matmul in {dtype.__name__}", suite.step("MatMul", x, right))
                suite.add("Add", product, weights[0])
    machine.check(suite, tolerance=1e-14)


def test_16_bit_weights_stay_small(machine):
    suite, x = Suite(), random(9, 600)
    halves = [random(600, 70).astype(dtype) for dtype in (np.float16, ml_dtypes.bfloat16)]
    for weights in halves:
        is_widened = weights.dtype == np.float16 and machine.target == "llvm"
        algorithm = DIRECT if is_widened else f"matmul with {weights.dtype} weights"
        suite.keep(suite.takes(algorithm, suite.step("MatMul", suite.input(x), suite.step("Cast", weights, to=1))))
    machine.check(suite, oracle=lambda _: [np.float32(x @ np.float64(weights)) for weights in halves])

    suite = Suite()
    suite.add("MatMul", suite.random(9, 33, dtype=np.float16), random(33, 18, dtype=np.float16))
    machine.check(suite, tolerance=1e-3)


def test_one_column_of_quantized_weights(machine):
    suite = Suite()
    weights = suite.step("DequantizeLinear", integers(-99, 99, 16, 1, dtype=np.int8), np.float32(0.1), np.int8(-5))
    suite.add("MatMul", suite.random(1, 16), weights)
    machine.check(suite)


def test_bfloat16(tmp_path):
    if "avx512_bf16" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no bfloat16 instructions")
    suite = Suite()
    for rows, depth in [(33, 130), (ROWS, 256), (20, 9002)]:
        suite.keep(dense(suite, suite.random(rows, depth), depth, 97, "matmul in bfloat16"))
    suite.keep(dense(suite, suite.random(33, 131), 131, 97))
    convolved = suite.step("Conv", suite.random(2, 34, 9, 11), random(70, 34, 3, 3), pads=[1, 0, 2, 1], strides=[2, 1])
    suite.keep(suite.takes("conv 3x3 in bfloat16", convolved))
    Machine("llvm -mcpu=cooperlake", tmp_path).check(suite, tolerance=5e-3, precision="bfloat16")
