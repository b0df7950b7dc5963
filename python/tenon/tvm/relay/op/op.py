"""`tvm.relay.op.op`: operators of the user's own, which te.compute defines."""

from collections.abc import Callable
from typing import Any

from tenon._binding.error import TenonError
from tenon.tvm._absent import absent_members
from tenon.tvm._ir.expr import OPS, Op
from tenon.tvm._ir.operators import OpPattern

__all__ = ["OpPattern", "get", "register", "register_compute", "register_op_attr"]
__getattr__ = absent_members(__name__)

get = Op.get


def register(op_name: str, describe: str = "") -> None:
    if op_name in OPS:
        raise TenonError("invalid-argument", f"the operator {op_name!r} is registered already")
    OPS[op_name] = Op(op_name, description=describe)


def register_op_attr(op_name: str, attr_key: str, value: Any = None, level: int = 10) -> Any:
    """Without a value, it is a decorator."""

    def store(given: Any) -> Any:
        OPS.setdefault(op_name, Op(op_name)).set_attr(attr_key, given)
        return given

    return store if value is None else store(value)


def _registering(key: str) -> Callable[..., Any]:
    return lambda op_name, value=None, level=10: register_op_attr(op_name, key, value)


# The function takes the attributes, a te.placeholder for each operand, and the result's type if that is stated.
register_compute = _registering("FTVMCompute")
register_pattern, register_stateful = _registering("TOpPattern"), _registering("TOpIsStateful")
# Tenon schedules every operator itself.
register_schedule = register_injective_schedule = register_broadcast_schedule = _registering("schedule")
register_reduce_schedule = register_schedule
