"""`tvm.testing`: what scripts use of it."""

from typing import Any

import numpy as np

from tenon.tvm._absent import absent_members

__getattr__ = absent_members(__name__)


def assert_allclose(actual: Any, desired: Any, rtol: float = 1e-7, atol: float = 1e-7) -> None:
    np.testing.assert_equal(np.shape(actual), np.shape(desired))
    np.testing.assert_allclose(actual, desired, rtol=rtol, atol=atol)
