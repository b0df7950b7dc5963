"""`tvm.relay.nn`."""

from functools import wraps
from typing import Any

from tenon.tvm._absent import absent_members
from tenon.tvm._ir.expr import Call, Expr, TupleWrapper
from tenon.tvm._ir.operators import call, call_by_name, functions_in

_plain = functions_in("nn")
globals().update(_plain)
__getattr__ = absent_members(__name__)

contrib_conv2d_nchwc = _plain["contrib_conv2d_NCHWc"]
contrib_depthwise_conv2d_nchwc = _plain["contrib_depthwise_conv2d_NCHWc"]
dropout_raw = _plain["dropout"]


def _with_window(name: str) -> Any:
    @wraps(_plain[name])
    def pool(data: Expr, pool_size: Any = 1, *args: Any, **kwargs: Any) -> Any:
        return _plain[name](data, pool_size, *args, **kwargs)

    return pool


globals().update({name: _with_window(name) for name in _plain if name.startswith(("max_pool", "avg_pool"))})


def dropout(data: Expr, rate: float = 0.5) -> Expr:
    return TupleWrapper(dropout_raw(data, rate), 2)[0]


def batch_norm(*args: Any, **kwargs: Any) -> TupleWrapper:
    return TupleWrapper(_plain["batch_norm"](*args, **kwargs), 3)


def batch_matmul(
    tensor_a: Expr, tensor_b: Expr, out_dtype: str = "", transpose_a: bool = False, transpose_b: bool = True
) -> Call:
    return call_by_name("nn.batch_matmul", locals())


def matmul(
    tensor_a: Expr,
    tensor_b: Expr,
    units: int | None = None,
    out_dtype: str = "",
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Call:
    if transpose_b and not transpose_a:
        return call("nn.dense", tensor_a, tensor_b, units=units, out_dtype=out_dtype)
    return call_by_name("nn.matmul", locals())
