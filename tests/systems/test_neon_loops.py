"""NEON's innermost loops keep a named core's multipliers busy, by llvm-mca's model of it."""

import re

import pytest

import tenon
from artifact.harness import ARM, call
from onnx_cases import Cases
from support import random

pytestmark = pytest.mark.systems
CORE, FMA_PIPES = "cortex-a57", 1  # of 128 bits


def innermost_loops(assembly):
    """The blocks that jump back to their own label."""
    return [
        found[2] for found in re.finditer(r"^(\.L\w+):\n((?:(?!^\.L).*\n)*?)\t(?:b\.?\w+|cbnz)\t.*\1$", assembly, re.M)
    ]


def test_a_matmuls_tile_is_bound_by_its_multiplications(tmp_path):
    cases = Cases()
    cases.add("MatMul", cases.input(random(96, 256)), random(256, 192))
    tenon.emit_c(cases.model(), tmp_path, target=f"{ARM} -mcpu={CORE}")
    (kernels,) = tmp_path.glob("*kernels_0.c")
    assembly = call("aarch64-linux-gnu-gcc", "-O2", "-S", kernels, "-o", "-")
    loop = max(innermost_loops(assembly), key=lambda block: block.count("fmla"))
    assert "sp," not in loop  # nothing is spilled
    report = call("llvm-mca", "-mtriple=aarch64", f"-mcpu={CORE}", "-iterations=100", input=loop)
    cycles = int(re.search(r"Total Cycles: +(\d+)", report)[1]) / 100
    assert loop.count("fmla") / FMA_PIPES / cycles > 0.8, report[:400]
