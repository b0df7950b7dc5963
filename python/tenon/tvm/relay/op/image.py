"""`tvm.relay.image`."""

from typing import Any

from tenon.tvm._absent import absent_members
from tenon.tvm._ir.expr import Call, Expr
from tenon.tvm._ir.operators import functions_in

_plain = functions_in("image")
globals().update(_plain)
__getattr__ = absent_members(__name__)


def resize(data: Expr, size: Any, *args: Any, **kwargs: Any) -> Call:
    """`resize2d` as it was until TVM 0.8, with no region."""
    return _plain["resize2d"](data, size, None, *args, **kwargs)
