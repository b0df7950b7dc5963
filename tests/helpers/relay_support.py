"""Builds and runs Relay expressions."""

import numpy as np

from tenon import tvm
from tenon.tvm import relay


def variables(*arrays):
    return [relay.var(f"x{index}", shape=array.shape, dtype=array.dtype) for index, array in enumerate(arrays)]


def module_of(body, params=None):
    body = body.astuple() if isinstance(body, relay.TupleWrapper) else body
    return tvm.IRModule.from_expr(body if params is None else relay.Function(params, body))


def arrays_in(value):
    return [array for field in value for array in arrays_in(field)] if isinstance(value, list) else [value.numpy()]


def run(mod, *arrays, **params):
    """All its results, in a list. Nothing is optimised, which compiles fastest."""
    with tvm.transform.PassContext(opt_level=0):
        return arrays_in(relay.create_executor("vm", mod, params=params).evaluate()(*arrays))


def operators(mod):
    return relay.analysis.list_op_freqs(mod)


def assert_all_close(actual, expected, tolerance=1e-5):
    """Element by element."""
    for got, wanted in zip(actual, map(np.asarray, expected), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
