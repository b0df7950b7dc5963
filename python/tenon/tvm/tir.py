"""`tvm.tir`: scalar expressions, for sizes and for te.compute. Its statements and functions are not offered."""

from collections.abc import Callable
from functools import reduce

from tenon.tvm._absent import absent_members
from tenon.tvm._ir.scalar import Any, Cast, FloatImm, IntImm, PrimExpr, SizeVar, Var, const, operate

__getattr__ = absent_members(__name__)


def _function(name: str) -> Callable[..., PrimExpr]:
    return lambda *operands: operate(name, *operands)


def _chain(name: str) -> Callable[..., PrimExpr]:
    return lambda *operands: reduce(_function(name), operands)


_SAME = (
    "abs acos acosh asin asinh atan atanh ceil cos cosh erf exp floor isfinite isinf isnan log log10 log2 "
    "power round rsqrt sigmoid sin sinh sqrt tan tanh trunc"
)
_RENAMED = {
    "floordiv": "floor_divide",
    "floormod": "floor_mod",
    "indexdiv": "floor_divide",
    "indexmod": "floor_mod",
    "truncdiv": "trunc_divide",
    "truncmod": "trunc_mod",
    "div": "divide",
    "fmod": "mod",
    "pow": "power",
    "if_then_else": "where",
    "Select": "where",
    "Max": "maximum",
    "Min": "minimum",
    "Not": "logical_not",
}
FUNCTIONS = {name: _function(name) for name in _SAME.split()} | {name: _function(op) for name, op in _RENAMED.items()}
FUNCTIONS |= {"all": _chain("logical_and"), "any": _chain("logical_or")}
globals().update(FUNCTIONS)
