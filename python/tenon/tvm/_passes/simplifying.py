"""Passes that replace calls by simpler ones that give the same numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tenon.tvm._ir.expr import Call, Constant, Expr, Function, Tuple, TupleGetItem, const
from tenon.tvm._ir.operators import call, is_call
from tenon.tvm._ir.types import is_dynamic
from tenon.tvm._ir.walk import rewrite

Types = Mapping[Expr, Any]


def along(vector: Expr, axis: int, rank: int) -> Expr:
    """So that it broadcasts along `axis` of `rank`."""
    count = rank - 1 - axis % rank
    return call("expand_dims", vector, axis=1, num_newaxis=count) if count else vector


def _affine(y: Expr, node: Call, rank: int) -> Expr:
    y = y * along(node.args[1], node.attrs.axis, rank) if node.attrs.scale else y
    return y + along(node.args[2], node.attrs.axis, rank) if node.attrs.center else y


def _standardized(x: Expr, axes: list[int], epsilon: Expr) -> Expr:
    mean = call("mean", x, axis=axes, keepdims=True)
    return (x - mean) / call("sqrt", call("variance", x, mean, axis=axes, keepdims=True) + epsilon)


def _without_norm(node: Call, type: Any) -> Expr:
    """The mean is subtracted before scaling. Building folds it into the shift where that loses no precision."""
    x, rank = node.args[0], len(type.shape)
    axis, epsilon = node.attrs.axis % rank, const(float(node.attrs.epsilon), type.dtype)
    if node.op.name == "nn.batch_norm":
        spread = call("sqrt", node.args[4] + epsilon)
        scale = (node.args[1] if node.attrs.scale else const(1, type.dtype)) / spread
        y = (x - along(node.args[3], axis, rank)) * along(scale, axis, rank)
        return Tuple([y + along(node.args[2], axis, rank) if node.attrs.center else y, *node.args[3:]])
    if node.op.name == "nn.group_norm":
        grouped = call("reshape", x, newshape=[0] * axis + [-4, node.attrs.num_groups, -1, -2])
        y = _standardized(grouped, [i for i in range(1, rank + 1) if i != axis], epsilon)
        return _affine(call("reshape_like", y, x), node, rank)
    axes = [axis] if node.op.name == "nn.layer_norm" else [i for i in range(1, rank) if i != axis]
    return _affine(_standardized(x, axes, epsilon), node, rank)


def _field(node: Any) -> Expr | None:
    is_known = isinstance(node, TupleGetItem) and isinstance(node.tuple_value, Tuple)
    return node.tuple_value[node.index] if is_known else None


def simplify_inference(function: Function, types: Types) -> Function:
    def rule(old: Any, node: Any) -> Expr | None:
        if is_call(node, "nn.dropout"):
            return Tuple([node.args[0], call("ones_like", node.args[0])])
        is_norm = is_call(node, "nn.batch_norm", "nn.layer_norm", "nn.instance_norm", "nn.group_norm")
        return _without_norm(node, types[old.args[0]]) if is_norm and old.args[0] in types else _field(node)

    return rewrite(function, rule)


def canonicalize(function: Function, types: Types) -> Function:
    def rule(old: Any, node: Any) -> Expr | None:
        if is_call(node, "nn.bias_add") and old in types:
            return node.args[0] + along(node.args[1], node.attrs.axis, len(types[old].shape))
        return None

    return rewrite(function, rule)


def _is_all(expr: Expr, number: int) -> bool:
    if isinstance(expr, Constant):
        return bool((np.asarray(expr.data) == number).all())
    return is_call(expr, *[("zeros", "zeros_like"), ("ones", "ones_like")][number])


def _order(transpose: Any, rank: int) -> list[int]:
    return [axis % rank for axis in transpose.attrs.axes or reversed(range(rank))]


def _simpler_movement(node: Call, type: Any, is_alike: bool) -> Expr | None:
    x: Any = node.args[0]
    rank = len(type.shape)
    if is_call(node, "transpose"):
        order = _order(node, rank)
        if is_call(x, "transpose"):
            x, order = x.args[0], [_order(x, rank)[axis] for axis in order]
        return x if order == sorted(order) else None if x is node.args[0] else call("transpose", x, axes=order)
    if is_call(node, "layout_transform"):
        source = node.attrs.src_layout
        if is_call(x, "layout_transform") and x.attrs.dst_layout == source:
            x, source = x.args[0], x.attrs.src_layout
        if source == node.attrs.dst_layout:
            return x
        return (
            None
            if x is node.args[0]
            else call("layout_transform", x, src_layout=source, dst_layout=node.attrs.dst_layout)
        )
    if is_call(node, "reshape", "reshape_like", "contrib_reverse_reshape") and not is_dynamic(type):
        if is_alike:
            return x
        if is_call(x, "reshape", "contrib_reverse_reshape") or not is_call(node, "reshape"):
            x = x.args[0] if is_call(x, "reshape", "contrib_reverse_reshape") else x
            return call("reshape", x, newshape=type.shape, allowzero=0 in type.shape)
    return None


def simplify(function: Function, types: Types) -> Function:
    identities = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}

    def rule(old: Any, node: Any) -> Expr | None:
        type: Any = types.get(old)
        if not isinstance(node, Call) or not node.args or not hasattr(type, "shape"):
            return _field(node)
        is_alike = [types.get(arg) == type and not is_dynamic(type) for arg in old.args]
        if is_call(node, "cast", "cast_like", "copy") and types[old.args[0]].dtype == type.dtype:
            return node.args[0]
        if is_call(node, "cast_like"):
            return call("cast", node.args[0], dtype=type.dtype)
        if is_call(node, "zeros_like", "ones_like") and not is_dynamic(type):
            return call(node.op.name.removesuffix("_like"), shape=type.shape, dtype=type.dtype)
        for side in (0, 1) if is_call(node, "add", "multiply") else (0,) if is_call(node, *identities) else ():
            if is_alike[side] and _is_all(node.args[1 - side], identities[node.op.name]):
                return node.args[side]
        return _simpler_movement(node, type, is_alike[0])

    return rewrite(function, rule)
