"""Relay's operators, and a Python function for each, from the library's table of them."""

import ast
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from typing import Any

from tenon._compiler.relay import operator_rows
from tenon.tvm._ir.expr import (
    DYNAMIC,
    OPS,
    Attrs,
    Call,
    Constant,
    Expr,
    Op,
    Parameter,
    Tuple,
    TupleWrapper,
    as_setting,
    const,
)

REQUIRED = inspect.Parameter.empty
_PER_AXIS = ("strides", "dilation", "kernel_size", "pool_size", "output_padding", "output_size", "size")


class OpPattern(IntEnum):
    ELEMWISE = 0
    BROADCAST = 1
    INJECTIVE = 2
    COMM_REDUCE = 3
    OUT_ELEMWISE_FUSABLE = 4
    TUPLE = 7
    OPAQUE = 8


def _pattern(family: str, op: Op) -> OpPattern:
    if family == "arithmetic" or op.name in ("nn.bias_add", "nn.prelu"):
        return OpPattern.BROADCAST if op.num_inputs > 1 else OpPattern.ELEMWISE
    if family in ("movement", "slicing", "indexing", "images", "sources"):
        return OpPattern.INJECTIVE
    if family in ("windows", "networks"):
        return OpPattern.OUT_ELEMWISE_FUSABLE
    return OpPattern.COMM_REDUCE if "keepdims" in op.defaults else OpPattern.OPAQUE


def _read_table() -> dict[str, Op]:
    ops = {}
    for family, name, text in operator_rows():
        found = re.findall(r"([%?]?)(\w+)(?:=(\[.*?\]|[^,]+))?", text)
        parameters = [
            Parameter(mark, word, ast.literal_eval(value) if value else REQUIRED) for mark, word, value in found
        ]
        for form in [name, DYNAMIC + name] if "?" in text else [name]:
            ops[form] = Op(form, parameters)
            ops[form].properties |= {"TOpPattern": _pattern(family, ops[form]), "family": family}
    return ops


OPS.update(_read_table())


def _spell_out(op: Op, name: str, value: Any) -> Any:
    """As Relay does: an entry for each axis, and for each side of the padding."""
    rank = int(found[1]) if (found := re.search(r"([123])d", op.name)) else 0
    if isinstance(value, int) and ((name in _PER_AXIS and rank) or name == "padding"):
        value = [value] * (rank or 2)
    if name == "padding" and isinstance(value, list) and len(value) == rank:
        return value * 2
    takes_list = name in ("axes", "newshape", "shape", "reps") or (
        name == "axis" and ("keepdims" in op.defaults or op.name == "squeeze")
    )
    return [value] if takes_list and isinstance(value, int) else value


def attributes_for(op: Op, given: Mapping[str, Any]) -> Attrs | None:
    values = {name: default for name, default in op.defaults.items() if default is not REQUIRED or name in given}
    values |= {name: value for name, value in given.items() if value is not None or name not in values}
    return Attrs({name: _spell_out(op, name, as_setting(value)) for name, value in values.items()}) or None


def _as_operand(value: Any) -> Expr:
    if isinstance(value, TupleWrapper):
        return value.astuple()
    if isinstance(value, list | tuple) and any(isinstance(entry, Expr) for entry in value):
        return Tuple(value)
    return value if isinstance(value, Expr) else const(value)


def call(name: str, /, *operands: Any, **attributes: Any) -> Call:
    op = Op.get(name)
    return Call(op, map(_as_operand, operands), attributes_for(op, attributes))


def is_call(expr: Any, *names: str) -> bool:
    return isinstance(expr, Call) and isinstance(expr.op, Op) and expr.op.name in names


def call_by_name(name: str, values: Mapping[str, Any]) -> Call:
    """`values` has operands and attributes alike. The form is dynamic if an expression stands for an attribute."""
    parameters = OPS[name].parameters or []
    if any(
        each.mark == "?" and isinstance(values[each.name], Expr) and not isinstance(values[each.name], Constant)
        for each in parameters
    ):
        name = DYNAMIC + name
    op = OPS[name]
    operands = [values[each.name] for each in parameters if op.is_operand(each)]
    return call(name, *operands, **{key: values[key] for key in op.defaults})


def function_for(name: str) -> Callable[..., Any]:
    parameters: Iterable[Parameter] = OPS[name].parameters or []
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(each.name, kind, default=each.default) for each in parameters])

    def function(*args: Any, **kwargs: Any) -> Call:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{name}{signature}: {error}") from None
        bound.apply_defaults()
        return call_by_name(name, bound.arguments)

    function.__name__ = function.__qualname__ = name.rpartition(".")[2]
    vars(function)["__signature__"] = signature
    return function


def functions_in(namespace: str) -> dict[str, Callable[..., Any]]:
    """Those whose names have that before their dot, or no dot if it is empty."""
    return {name.rpartition(".")[2]: function_for(name) for name in OPS if name.rpartition(".")[0] == namespace}
