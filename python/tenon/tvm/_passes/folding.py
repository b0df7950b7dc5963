"""Passes that need values: folding constants, and making dynamic forms static."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tenon import _api
from tenon._binding.array import Array
from tenon._compiler.job import Job
from tenon._compiler.relay import known_outputs
from tenon.tvm import nd
from tenon.tvm._ir.expr import Call, Constant, Expr, Function, Let, Op, Tuple, TupleGetItem
from tenon.tvm._ir.inference import types_of
from tenon.tvm._ir.module import IRModule
from tenon.tvm._ir.operators import call_by_name, is_call
from tenon.tvm._ir.types import TupleType, Type, is_dynamic
from tenon.tvm._ir.walk import post_order, rewrite, substitute, users_of
from tenon.tvm._lowering import lower

_SIZES = ("shape_of", "ndarray_size")
# As in Relay, these stay calls: a constant would only be larger.
KEPT = ("zeros", "ones", "full", "zeros_like", "ones_like", "full_like", "annotation.stop_fusion")


def _evaluate(exprs: list[Expr]) -> list[Array]:
    """Every tensor of theirs. The model is compiled only if importing it does not give them all."""
    model = lower(IRModule.from_expr(Function([], Tuple(exprs))))
    job = Job(model.source, constants=model.all_constants)
    if len(known := known_outputs(job)) == len(job.check().outputs):
        return [array for _, array in known]
    return list(_api.compile(model.source, constants=model.all_constants, opt_level=0).run([]).values())


def _as_constant(like: Type, arrays: list[Array]) -> Expr:
    if isinstance(like, TupleType):
        return Tuple([_as_constant(field, arrays) for field in like.fields])
    return Constant(nd.NDArray(arrays.pop()))


def _fold_calls(function: Function, keeps: tuple[str, ...]) -> Function:
    order, known = post_order(function), set[Expr]()
    for node in order:
        is_pure = isinstance(node, Tuple | TupleGetItem) or (isinstance(node, Call) and not is_call(node, *keeps))
        if isinstance(node, Constant | Op) or (is_pure and all(part in known for part in node._parts())):
            known.add(node)
    users = users_of(order)
    wanted: list[Expr] = [
        node
        for node in order
        if node in known
        and isinstance(node, Call | TupleGetItem)
        and any(user not in known or isinstance(user, Tuple) for user in users[node])
    ]
    if not wanted:
        return function
    types, arrays = types_of(Tuple(wanted)), _evaluate(wanted)[::-1]
    return substitute(function, {node: _as_constant(types[node], arrays) for node in wanted})


def _fold_structure(function: Function, types: Mapping[Expr, Any]) -> Function:
    def rule(old: Any, node: Any) -> Expr | None:
        if is_call(node, *_SIZES) and old.args[0] in types and not is_dynamic(types[old.args[0]]):
            sizes = np.array(types[old.args[0]].concrete_shape, np.int64)
            return Constant(np.asarray(sizes if is_call(node, "shape_of") else sizes.prod(), node.attrs.dtype))
        if isinstance(node, TupleGetItem) and isinstance(node.tuple_value, Tuple):
            return node.tuple_value[node.index]
        if hasattr(node, "cond") and isinstance(node.cond, Constant):
            return node.true_branch if node.cond.data.numpy().all() else node.false_branch
        return None

    lets = [node for node in post_order(function) if isinstance(node, Let) and isinstance(node.value, Constant)]
    if not lets:
        return rewrite(function, rule)
    values, removed = {node.var: node.value for node in lets}, {node.var for node in lets}
    stripped = rewrite(function, lambda _, node: node.body if isinstance(node, Let) and node.var in removed else None)
    return substitute(stripped, values)


def fold_constants(function: Function, mod: IRModule, keeps: tuple[str, ...] = KEPT) -> Function:
    while True:
        needs_types = any(is_call(node, *_SIZES) for node in post_order(function))
        types = types_of(function, mod) if needs_types else {}
        before, function = function, _fold_calls(_fold_structure(function, types), keeps)
        if function is before:
            return function


def _static_form(_: Expr, node: Any) -> Expr | None:
    if not isinstance(node, Call) or not isinstance(node.op, Op) or not node.op.name.startswith("dyn."):
        return None
    parameters = [each for each in node.op.parameters or () if node.op.is_operand(each)]
    pairs = list(zip(parameters, node.args, strict=False))
    if not all(isinstance(arg, Constant) for each, arg in pairs if each.mark == "?"):
        return None
    values: dict[str, Any] = {each.name: each.default for each in parameters} | {each.name: arg for each, arg in pairs}
    for name in {"k", "depth", "scale_d", "scale_h", "scale_w"} & values.keys():
        values[name] = values[name].data.numpy().item()
    return call_by_name(node.op.name.removeprefix("dyn."), {**(node.attrs or {}), **values})


def make_static(function: Function, mod: IRModule) -> Function:
    """Each form that becomes static may give later ones their sizes."""
    while any(isinstance(node, Op) and node.name.startswith("dyn.") for node in post_order(function)):
        folded = fold_constants(function, mod, keeps=())
        if (function := rewrite(folded, _static_form)) is folded:
            break
        function = Function(function.params, function.body, None, function.type_params, function.attrs)
    return function
