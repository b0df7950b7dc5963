"""Tuning may choose any method and tile, so each must be right, whatever the cost model thinks of it."""

import itertools
import re

import pytest

import tenon
from schedule.harness import Suite, read_steps
from support import random

MAX_SCATTERED_ROWS = 8  # a direct GEMM may refuse a taller tile, with a warning
pytestmark = pytest.mark.filterwarnings("ignore::tenon.TenonWarning")
RECORD = re.compile(r"^([0-9a-f]{16}) .*# (\S+)$", re.MULTILINE)


def small_layers():
    """A suite, and the method for each of its layers."""
    suite, methods = Suite(), {}

    def add(method, op, shape, weights, **attributes):
        name = suite.step(op, suite.random(*shape), random(*weights), **attributes)
        suite.add("Relu", name)
        methods[name] = method

    add("direct", "MatMul", (31, 9), (9, 70))
    add("direct", "MatMul", ((1, 44, 135), 6), (6, 67))
    add("direct", "Conv", (2, 5, 4, 9), (35, 5, 3, 2), pads=[1, 0, 1, 1])
    add("winograd-2", "Conv", (1, 9, 7, 10), (66, 9, 3, 3), pads=[1, 1, 0, 2])
    add("winograd-4", "Conv", (2, 17, (9, 3, 14), 13), (19, 17, 3, 3))
    return suite, methods


def with_choices(records, methods, tile):
    return RECORD.sub(lambda match: f"{match[1]} {methods[match[2]]} {tile}", records)


def check_tiles(machine, tiles):
    suite, methods = small_layers()
    records = machine.folder / "model.tuning"
    tenon.tune(suite.model(), records, budget=0, target=machine.target, inputs=suite.feeds()[0], threads=1)
    found = records.read_text()
    for rows, vectors in tiles:
        records.write_text(with_choices(found, methods, f"{rows}x{vectors}"))
        machine.check(suite, tuning=records)
        for layers, algorithm in read_steps(machine.folder / "model.so"):
            method = methods.get(layers.partition(", ")[0], "direct")
            if "tile" in algorithm and (rows <= MAX_SCATTERED_ROWS or method != "direct"):
                assert f"tile {rows}x" in algorithm
                assert method == "direct" or algorithm.startswith(method.replace("-", " F("))


def test_extreme_tiles(machine):
    check_tiles(machine, [(1, 1), (2, 4), (13, 1)])


@pytest.mark.slow
def test_all_tiles(machine):
    registers = 32 if "avx512" in machine.target else 16
    tiles = itertools.product(range(1, 15), range(1, 9))
    check_tiles(machine, [(rows, vectors) for rows, vectors in tiles if (rows + 1) * vectors + 2 <= registers])
