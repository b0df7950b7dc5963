"""The CPU's kernels keep the contract for numbers."""

import pytest

import tenon
from number_cases import SUITES, float16_norms, subnormals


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


@pytest.mark.slow
@pytest.mark.parametrize("make", SUITES)
def test_contract_on_every_instruction_set(machine, make):
    suite = make()
    suite.judge(tenon.load(machine.compile(suite), threads=2).run(suite.feeds()[0]))
