"""Passes that change how a function is written, and not what it calls."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from tenon.tvm._ir.expr import Call, Constant, Expr, Function, GlobalVar, If, Let, Op, Tuple, TupleGetItem, Var
from tenon.tvm._ir.module import IRModule
from tenon.tvm._ir.operators import is_call
from tenon.tvm._ir.scalar import PrimExpr
from tenon.tvm._ir.walk import bound_vars, post_order, rebuilt, rewrite, substitute


def _key(value: Any) -> Hashable:
    if isinstance(value, list):
        return tuple(map(_key, value))
    return id(value) if isinstance(value, PrimExpr) else repr(value)


def merge_common(function: Function, skips: Callable[[Expr], bool] | None = None) -> Function:
    """An opaque call may draw random numbers, and so stays."""
    first: dict[Hashable, Expr] = {}

    def rule(_: Expr, node: Any) -> Expr | None:
        if isinstance(node, Constant) and not node.data.shape:
            return first.setdefault((node.data.dtype, np.asarray(node.data).tobytes()), node)
        if (
            isinstance(node, Call)
            and isinstance(node.op, Op)
            and not is_call(node, "tenon.ir")
            and not (skips and skips(node))
        ):
            return first.setdefault(
                (*node._parts(), frozenset((name, _key(value)) for name, value in (node.attrs or {}).items())), node
            )
        if isinstance(node, Tuple | TupleGetItem):
            return first.setdefault((getattr(node, "index", None), *node._parts()), node)
        return None

    return rewrite(function, rule)


def _without_lets(function: Function, is_removed: Callable[[Let], bool]) -> Function:
    """The values of the lets that are removed take the place of their variables."""
    new: dict[Expr, Expr] = {}
    values = {node.var: node.value for node in post_order(function) if isinstance(node, Let) and is_removed(node)}
    stack: list[Expr] = [function]
    while stack:
        node: Any = stack[-1]
        same = values.get(node) or (node.body if isinstance(node, Let) and node.var in values else None)
        if waiting := [part for part in ([same] if same else node._parts()) if part not in new]:
            stack += waiting
        elif stack.pop() not in new:
            new[node] = new[same] if same else rebuilt(node, new)
    return new[function]  # type: ignore[return-value]


def _is_recursive(let: Let) -> bool:
    return isinstance(let.value, Function) and let.var in post_order(let.value)


def to_graph_form(function: Function) -> Function:
    return _without_lets(function, lambda let: not _is_recursive(let))


def remove_dead_code(function: Function, inlines_once: bool = False) -> Function:
    values = {node.var: node.value for node in post_order(function) if isinstance(node, Let)}
    uses, seen, stack = dict.fromkeys(values, 0), set[Expr](), [function.body]
    while stack:
        if (node := stack.pop()) in values:
            uses[node] += 1
        if node not in seen:
            seen.add(node)
            stack += [node.body] if isinstance(node, Let) else [values[node]] if node in values else node._parts()
    return _without_lets(
        function, lambda let: not uses[let.var] or (inlines_once and uses[let.var] == 1 and not _is_recursive(let))
    )


def to_let_form(root: Expr, known: dict[Expr, Expr] | None = None) -> Any:
    """A-normal form. What two branches share is bound in each."""
    new, lets = dict(known or {}), []
    stack = [root]
    while stack:
        node: Any = stack[-1]
        inner = (node.cond,) if isinstance(node, If) else () if isinstance(node, Function | Let) else node._parts()
        if waiting := [part for part in inner if part not in new]:
            stack += reversed(waiting)
            continue
        if stack.pop() in new:
            continue
        if isinstance(node, If):
            value: Expr = If(new[node.cond], to_let_form(node.true_branch, new), to_let_form(node.false_branch, new))
        elif isinstance(node, Function):
            value = node._with_parts([*node.params, to_let_form(node.body, new)])
        else:
            value = substitute(node, new) if isinstance(node, Let) else rebuilt(node, new)
        is_atom = isinstance(node, Var | GlobalVar | Op) or (node is root and isinstance(node, Function))
        new[node] = value if is_atom else Var(f"x_{len(new)}")
        lets += [] if is_atom else [(new[node], value)]
    result = new[root]
    for variable, value in reversed(lets):
        result = Let(variable, value, result)  # type: ignore[arg-type]
    return result


def inline_calls(function: Function, mod: IRModule, is_wanted: Callable[[Function], bool]) -> Function:
    def rule(_: Expr, node: Any) -> Expr | None:
        callee = mod[node.op] if isinstance(getattr(node, "op", None), GlobalVar) else getattr(node, "op", None)
        if not isinstance(callee, Function) or not is_wanted(callee) or len(callee.params) != len(node.args):
            return None
        fresh = {each: Var(each.name_hint, each.type_annotation) for each in bound_vars(callee.body)}
        return substitute(callee.body, {**fresh, **dict(zip(callee.params, node.args, strict=True))})

    return rewrite(function, rule)


def remove_unused_functions(mod: IRModule, entries: list[str]) -> IRModule:
    reached = [name for name in entries if name in mod]
    for name in reached if len(mod.functions) > len(reached) else ():
        called = [node.name_hint for node in post_order(mod[name]) if isinstance(node, GlobalVar)]
        reached += [each for each in dict.fromkeys(called) if each not in reached]
    return IRModule(
        {name: function for name, function in mod.functions.items() if name.name_hint in reached}, attrs=mod.attrs
    )
