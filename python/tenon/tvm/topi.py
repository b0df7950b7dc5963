"""`tvm.topi`: the helpers that scripts import from it. Relay has its operators."""

from collections.abc import Iterable
from typing import Any

from tenon.tvm._absent import absent_members
from tenon.tvm._ir.scalar import PrimExpr
from tenon.tvm.relay.qnn import SIMULATED_TYPES as SQNN_DTYPE_TO_CODE

__getattr__ = absent_members(__name__)

get_const_int = int


def get_const_tuple(in_tuple: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(size if isinstance(size, PrimExpr) else int(size) for size in in_tuple)
