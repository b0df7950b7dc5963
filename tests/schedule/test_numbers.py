"""The CPU's kernels keep the contract for numbers."""

import ctypes
import subprocess

import numpy as np
import pytest

import tenon
from number_cases import SUITES, float16_norms, subnormals
from schedule.harness import Suite

FLUSHING = """
void flush(unsigned long on) {
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(0x1f80 | on * 0x8040);
#else
    __asm__ volatile("msr fpcr, %0" : : "r"(on << 24));
#endif
}
"""


def check(suite, **options):
    suite.judge(tenon.compile(suite.model(), **options).run(suite.feeds()[0]))


@pytest.mark.parametrize("make", SUITES)
def test_contract(make):
    check(make())


@pytest.mark.parametrize(
    "make", [pytest.param(make, marks=[pytest.mark.slow] * (make is not float16_norms)) for make in SUITES]
)
def test_contract_without_fusion(make):
    check(make(), opt_level=0)


def test_subnormals_in_portable_vectors():
    check(subnormals(), target="llvm")


def test_subnormals_survive_a_caller_that_flushes_them(tmp_path):
    """As PyTorch's does after set_flush_denormal, and any does that has loaded a library built with -ffast-math."""
    source = tmp_path / "mode.c"
    source.write_text(FLUSHING)
    subprocess.run(["cc", "-shared", "-o", tmp_path / "mode.so", source], check=True)
    flush, suite = ctypes.CDLL(str(tmp_path / "mode.so")).flush, subnormals()
    model = suite.model()
    flush(1)
    try:
        outputs = tenon.compile(model).run(suite.feeds()[0])
    finally:
        flush(0)
    suite.judge(outputs)


@pytest.mark.slow
@pytest.mark.parametrize("make", SUITES)
def test_contract_on_every_instruction_set(machine, make):
    suite = make()
    suite.judge(tenon.load(machine.compile(suite), threads=2).run(suite.feeds()[0]))


def test_a_scale_is_not_folded_into_a_weight_that_it_would_overflow(machine):
    suite, x = Suite(), np.float32([[0, 1]])
    weights = np.float32([[3e38, 0.1], [0.3, 0.7]])
    suite.add("Mul", suite.step("MatMul", suite.input(x), weights), np.float32(3))
    suite.add("Conv", suite.step("Mul", suite.input(x[..., None]), np.float32(3)), weights.T[..., None].copy())
    machine.check(suite, oracle=lambda _: [3 * weights[1:], 3 * weights[1:, :, None]])
