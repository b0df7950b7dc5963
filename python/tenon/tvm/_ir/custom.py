"""Replaces the calls of operators that the user has registered by what their te.compute means."""

from collections.abc import Callable, Mapping
from typing import Any

from tenon._binding.error import TenonError
from tenon.tvm._ir.compute import lower
from tenon.tvm._ir.definitions import Definitions
from tenon.tvm._ir.expr import Call, Expr, Op, Tuple
from tenon.tvm._ir.operators import call
from tenon.tvm._ir.tensors import Tensor, placeholder
from tenon.tvm._ir.types import TensorType
from tenon.tvm._ir.walk import post_order, rewrite_all

Typing = Callable[[Expr], Mapping[Expr, Any]]


def _is_custom(node: Expr) -> bool:
    return (
        isinstance(node, Call) and isinstance(node.op, Op) and bool(node.op.parameters is None and node.op.properties)
    )


def _result_type(node: Call, types: list[Any], types_of: Typing) -> Any:
    relation = node.op.get_attr("type relation")
    if relation == "Broadcast":
        total = call("add", *node.args)
        return types_of(total)[total]
    return types[0] if relation == "Identity" else relation(types, node.attrs) if callable(relation) else None


def _expand(node: Call, types_of: Typing, is_for_types: bool) -> Expr:
    known = types_of(Tuple(node.args))
    types: list[Any] = [known[arg] for arg in node.args]
    result, compute = _result_type(node, types, types_of), node.op.get_attr("FTVMCompute")
    if compute is None:
        if is_for_types and isinstance(result, TensorType):
            return call("zeros", shape=result.shape, dtype=result.dtype)
        message = f"the operator {node.op.name!r} has no definition"
        raise TenonError("unsupported-operator", message, "give it one with relay.op.register_compute")
    inputs = [placeholder(each.shape, each.dtype) for each in types]
    outputs = compute(node.attrs, inputs, result)
    results = lower([outputs] if isinstance(outputs, Tensor) else outputs, dict(zip(inputs, node.args, strict=True)))
    return results[0] if len(results) == 1 else Tuple(results)


def expand_custom(
    mod: Definitions, types_of: Typing, is_for_types: bool = False
) -> tuple[Definitions, dict[Expr, Expr]]:
    """Also returns the new form of each node that has one. For types, an operator needs only its type relation."""
    expanded, forms = mod.clone(), dict[Expr, Expr]()
    for name, function in mod.functions.items():
        if any(map(_is_custom, post_order(function))):
            forms |= rewrite_all(
                function, lambda _, node: _expand(node, types_of, is_for_types) if _is_custom(node) else None
            )
            expanded[name] = forms[function]
    return expanded, forms
