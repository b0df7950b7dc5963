"""Chains whose index formulas would double with each link. Any of them would take hours to compile if they did."""

import numpy as np

from onnx_cases import Cases, ints
from support import random


def positions(cases, length):
    size = cases.step("Gather", cases.step("Shape", cases.input(random(length), shape=[f"n{length}"])), np.int64(0))
    return cases.step("Range", np.int64(0), size, np.int64(1))


def test_shuffles_and_reflections():
    cases = Cases()
    shuffled, weights = cases.input(random(6, 35)), cases.step("Identity", random(60, 350))
    reflected = cases.input(random(6, 5), random(2, 3), shape=["rows", "columns"])
    for link in range(30):
        shuffled = cases.step("Reshape", cases.step("Transpose", shuffled), ints((10, 14, 6)[link % 3], -1))
        weights = cases.step("Reshape", cases.step("Transpose", weights), ints((100, 140, 60)[link % 3], -1))
        reflected = cases.step("Pad", reflected, ints(0, 1, 0, 2), mode="reflect")
    cases.outputs += [shuffled, reflected]
    cases.add("MatMul", cases.input(random(3, 60)), weights)
    cases.check()


def test_arithmetic_on_positions():
    cases = Cases()
    folded = positions(cases, 50)
    for link in range(40):
        folded = cases.step("Abs", cases.step("Sub", folded, np.int64(40 - link)))
    cases.outputs.append(folded)
    cases.check()


def test_a_hash_of_positions_wraps():
    cases = Cases()
    product = cases.step("Mul", positions(cases, 50), np.int64(2**60 + 12345))
    cases.add("Mod", product, np.int64(1000003))
    cases.add("Less", product, np.int64(0))
    cases.check()
