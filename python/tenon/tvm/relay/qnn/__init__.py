"""`tvm.relay.qnn`: operators on quantized tensors."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tenon.tvm._absent import absent_members
from tenon.tvm._ir.expr import Call, Expr, const
from tenon.tvm._ir.operators import call, functions_in
from tenon.tvm.relay.qnn import transform

__all__ = ["transform"]
_plain = functions_in("qnn")
globals().update(_plain)
__getattr__ = absent_members(__name__)

SIMULATED_TYPES = {"disable": 0, "int8": 1, "uint8": 2, "int32": 3}
_rounding: ContextVar[str] = ContextVar("rounding", default="UPWARD")


@contextmanager
def requantize_config(rounding: str = "UPWARD", compute_dtype: str = "int64") -> Iterator[None]:
    """Tenon computes exactly, whatever the type."""
    token = _rounding.set(rounding)
    try:
        yield
    finally:
        _rounding.reset(token)


def requantize(*args: Any, **kwargs: Any) -> Call:
    found = _plain["requantize"](*args, **kwargs)
    rounding = _rounding.get() if found.attrs.rounding == "None" else found.attrs.rounding
    return Call(found.op, found.args, {**found.attrs, "rounding": rounding})


def conv2d(
    data: Expr,
    kernel: Expr,
    input_zero_point: Expr,
    kernel_zero_point: Expr,
    input_scale: Expr,
    kernel_scale: Expr,
    kernel_size: Any,
    channels: Any,
    *args: Any,
    **kwargs: Any,
) -> Call:
    names = "strides", "padding", "dilation", "groups", "data_layout", "kernel_layout", "out_layout", "out_dtype"
    operands = data, kernel, input_zero_point, kernel_zero_point, input_scale, kernel_scale
    return _plain["conv2d"](
        *operands, kernel_size=kernel_size, channels=channels, **dict(zip(names, args, strict=False)), **kwargs
    )


def _simulated(name: str, data: Expr, scale: Expr, zero: Expr, axis: int, dtype: Any) -> Call:
    return call(name, data, const(SIMULATED_TYPES[dtype]) if isinstance(dtype, str) else dtype, scale, zero, axis=axis)


def simulated_quantize(
    data: Expr, output_scale: Expr, output_zero_point: Expr, axis: int = -1, out_dtype: Any = "int8"
) -> Call:
    return _simulated("qnn.simulated_quantize", data, output_scale, output_zero_point, axis, out_dtype)


def simulated_dequantize(
    data: Expr, input_scale: Expr, input_zero_point: Expr, axis: int = -1, in_dtype: Any = "int8"
) -> Call:
    return _simulated("qnn.simulated_dequantize", data, input_scale, input_zero_point, axis, in_dtype)
