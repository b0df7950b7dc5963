"""The GPU's kernels keep the contract for numbers."""

import pytest

from number_cases import SUITES

pytestmark = [pytest.mark.gpu, pytest.mark.slow]


@pytest.mark.parametrize("make", SUITES)
def test_contract(gpu, make):
    suite = make()
    gpu.build_suite(suite)
    suite.judge(gpu.run(suite.feeds())[0])
