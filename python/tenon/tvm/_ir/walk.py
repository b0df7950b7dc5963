"""Walks and rebuilds expressions, with no recursion."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

from tenon.tvm._ir.expr import Expr, Function, Let, Var


def post_order(root: Expr, leaves: Container[Expr] = ()) -> list[Expr]:
    """Each node once, after its parts. The parts of `leaves` are left out."""
    order, seen, stack = [], {root}, [(root, iter(() if root in leaves else root._parts()))]
    while stack:
        for part in stack[-1][1]:
            if part not in seen:
                seen.add(part)
                stack.append((part, iter(() if part in leaves else part._parts())))
                break
        else:
            order.append(stack.pop()[0])
    return order


def users_of(order: Sequence[Expr]) -> Mapping[Expr, list[Expr]]:
    users = defaultdict(list)
    for node in order:
        for part in node._parts():
            users[part].append(node)
    return users


def rebuilt(node: Expr, new: Mapping[Expr, Expr]) -> Any:
    """The node with the new forms of its parts; itself if they are unchanged."""
    old = node._parts()
    parts = [new[part] for part in old]
    return node if all(a is b for a, b in zip(old, parts, strict=True)) else node._with_parts(parts)


def rewrite_all(
    root: Expr, rule: Callable[[Any, Any], Expr | None], given: Mapping[Expr, Expr] | None = None
) -> dict[Expr, Expr]:
    """The new form of each node. `rule` gets it before and after its parts are rewritten, and may replace it."""
    new = dict(given or {})
    for node in post_order(root, new):
        if node not in new:
            after = rebuilt(node, new)
            new[node] = rule(node, after) or after
    return new


def rewrite(root: Expr, rule: Callable[[Any, Any], Expr | None]) -> Any:
    return rewrite_all(root, rule)[root]


def substitute(root: Expr, replacements: Mapping[Any, Expr]) -> Any:
    return rewrite_all(root, lambda *_: None, replacements)[root]


def all_vars(expr: Expr) -> list[Var]:
    return [node for node in post_order(expr) if isinstance(node, Var)]


def bound_vars(expr: Expr) -> list[Var]:
    order = post_order(expr)
    bound = {node.var for node in order if isinstance(node, Let)}
    bound |= {param for node in order if isinstance(node, Function) for param in node.params}
    return [node for node in order if isinstance(node, Var) and node in bound]


def free_vars(expr: Expr) -> list[Var]:
    bound = set(bound_vars(expr))
    return [each for each in all_vars(expr) if each not in bound]


def bind(expr: Expr, binds: Mapping[Var, Expr]) -> Any:
    """Replaces variables. A function loses those that are its parameters, and gains any that become free."""
    if not isinstance(expr, Function):
        return substitute(expr, binds)
    was_free = set(free_vars(expr))
    function = expr._with_parts([*(param for param in expr.params if param not in binds), substitute(expr.body, binds)])
    gained = [each for each in free_vars(function) if each not in was_free]
    return function._with_parts([*function.params, *gained, function.body])
