"""`tvm.relay.analysis`: questions about expressions, and cuts of them."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

from tenon.tvm._absent import absent_members
from tenon.tvm._ir.expr import Call, Constant, Expr, Function, Let, Op, Tuple, Var
from tenon.tvm._ir.inference import types_of
from tenon.tvm._ir.module import IRModule, as_module
from tenon.tvm._ir.operators import is_call
from tenon.tvm._ir.walk import all_vars, bound_vars, free_vars, post_order
from tenon.tvm._text.printer import numbered_values

__all__ = [
    "all_dtypes",
    "all_vars",
    "bound_vars",
    "check_constant",
    "count_layers",
    "extract_intermdeiate_expr",
    "free_vars",
    "get_total_mac_number",
    "list_op_freqs",
    "post_order_visit",
    "well_formed",
]
__getattr__ = absent_members(__name__)


def post_order_visit(expr: Expr, fvisit: Callable[[Expr], object]) -> None:
    for node in post_order(expr):
        fvisit(node)


def well_formed(expr: Expr) -> bool:
    """Whether each variable is bound at most once."""
    binders: list[Var] = []
    for node in post_order(expr):
        binders += [node.var] if isinstance(node, Let) else node.params if isinstance(node, Function) else []
    return len(binders) == len(set(binders))


def check_constant(expr: Expr) -> bool:
    return all(isinstance(node, Constant | Tuple) for node in post_order(expr))


def all_dtypes(expr: Expr) -> set[str]:
    return {type.dtype for type in types_of(expr).values() if hasattr(type, "dtype")}


def list_op_freqs(mod: IRModule) -> dict[str, int]:
    nodes = [node for function in as_module(mod).functions.values() for node in post_order(function)]
    return dict(Counter(node.op.name for node in nodes if isinstance(node, Call) and isinstance(node.op, Op)))


def count_layers(expr: Expr, valid_ops: list[str]) -> int:
    """The most calls of those operators on any path."""
    depths: dict[Expr, int] = {}
    for node in post_order(expr):
        depths[node] = is_call(node, *valid_ops) + max((depths[part] for part in node._parts()), default=0)
    return depths[expr]


def get_total_mac_number(expr: Expr) -> int:
    """The multiplications of its convolutions and dense layers."""
    types: dict[Any, Any] = types_of(expr)
    total = 0
    for node in post_order(expr):
        if isinstance(node, Call) and is_call(node, "nn.conv2d", "nn.conv2d_transpose", "nn.dense", "nn.batch_matmul"):
            data, result = types[node.args[0]].concrete_shape, types[node].concrete_shape
            weights = types[node.args[1]].concrete_shape
            if "kernel_layout" in node.attrs:
                taps = math.prod(weights[node.attrs.kernel_layout.index(letter)] for letter in "HW")
                terms = taps * data[node.attrs.data_layout.index("C")] // node.attrs.groups
            else:
                terms = data[-2 if node.attrs.get("transpose_a") else -1]
            total += math.prod(result) * terms
    return total


def extract_intermdeiate_expr(mod: IRModule, expr_id: int) -> IRModule:
    """The module up to the value that is printed as %`expr_id`. The spelling is TVM's."""
    values = numbered_values(mod)
    if str(expr_id) not in values:
        raise ValueError(f"the module has no value %{expr_id}")
    return IRModule.from_expr(values[str(expr_id)])
