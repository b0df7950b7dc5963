"""Replaces what a pattern matches, or moves it into a function."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tenon._binding.error import TenonError
from tenon.tvm._ir.equality import structural_equal
from tenon.tvm._ir.expr import Call, Constant, Expr, Function, Op, Tuple, TupleGetItem, Var
from tenon.tvm._ir.inference import typed, types_of
from tenon.tvm._ir.walk import post_order, rebuilt, substitute
from tenon.tvm._patterns.matcher import Matcher, Pattern

_MARK = "PartitionedFromPattern"
_MOST_ROUNDS = 100
Matches = dict[Pattern, list[Expr]]


def _interior(found: Matches, root: Expr) -> set[Expr]:
    """The nodes that the match consumes. What lies within a function that it calls stays there."""
    matched = {expr for pattern, exprs in found.items() if pattern.consumes for expr in exprs}
    reached = [root]
    for node in reached:
        reached += [part for part in node._parts() if part in matched and part not in reached]
    return set(reached)


def _find(matcher: Matcher, pattern: Pattern, accepts: Callable[[Expr, set[Expr]], bool]) -> dict[Expr, Matches]:
    """By their roots, from the result backwards. What has been partitioned is not entered."""
    done = {node for node in post_order(matcher.root) if isinstance(node, Function) and _MARK in node.attrs}
    groups, taken = {}, set[Expr]()
    for node in reversed(post_order(matcher.root, done)):
        if (
            node not in taken
            and (found := matcher.match(pattern, node))
            and accepts(node, interior := _interior(found, node))
        ):
            groups[node] = found
            taken |= interior
    return groups


def _is_enclosed(matcher: Matcher, root: Expr, interior: set[Expr]) -> bool:
    """Whether every use of the interior leads to its root."""
    seen, stack = set(interior), list(interior - {root})
    while stack:
        if (node := stack.pop()) is matcher.root:
            return False
        stack += (unseen := set(matcher.users[node]) - seen)
        seen |= unseen
    return True


def _inputs(pattern: Pattern, found: Matches, root: Expr) -> list[Expr]:
    """In the pattern's order. A constant that it asks for stays in the function."""
    interior = _interior(found, root)
    embedded = {expr for each, exprs in found.items() if each.embeds for expr in exprs if isinstance(expr, Constant)}
    body = [
        node
        for node in post_order(root, {part for node in interior for part in node._parts()} - interior)
        if node not in interior
    ]
    outside = [node for node in body if node not in embedded and not isinstance(node, Op | Function)]
    ordered: list[Expr] = []
    parts: list[Any] = post_order(pattern)  # type: ignore[arg-type]
    for each in parts:
        for expr in found.get(each, ()):
            ordered += expr._parts() if expr in interior and each.consumes else [expr]
    return [node for node in dict.fromkeys([*ordered, *outside]) if node in outside]


def _label(body: Expr) -> str:
    def word(node: Expr) -> str:
        if isinstance(node, Call):
            return f"{node.op.name}_" if isinstance(node.op, Op) else "FunctionCall_"
        return f"TupleGetItem{node.index}_" if isinstance(node, TupleGetItem) else "Tuple_" * isinstance(node, Tuple)

    return "".join(map(word, post_order(body)))


def partition(
    pattern: Pattern, expr: Expr, attrs: Mapping[str, Any] | None = None, check: Callable[[Expr], bool] | None = None
) -> Any:
    matcher, new = Matcher(expr), dict[Expr, Expr]()
    groups = _find(
        matcher,
        pattern,
        lambda root, interior: (
            bool(root._parts()) and _is_enclosed(matcher, root, interior) and (not check or check(root))
        ),
    )
    for node in post_order(expr):
        new[node] = rebuilt(node, new)
        if node in groups:
            inputs = _inputs(pattern, groups[node], node)
            params = [Var(f"FunctionVar_{len(groups)}_{index}") for index in range(len(inputs))]
            body = substitute(node, dict(zip(inputs, params, strict=True)))
            new[node] = Function(params, body, attrs={_MARK: _label(body), **(attrs or {})})(
                *(new[each] for each in inputs)
            )
            del groups[node]
    return new[expr]


class DFPatternCallback:
    """A subclass sets `pattern`, and defines `callback`."""

    pattern: Pattern

    def __init__(self, require_type: bool = False, rewrite_once: bool = False) -> None:
        self.require_type, self.rewrite_once = require_type, rewrite_once

    def rewrite(self, expr: Expr) -> Any:
        return rewrite(self, expr)

    def callback(self, pre: Any, post: Any, node_map: Matches) -> Expr:
        raise NotImplementedError


def _apply(callback: DFPatternCallback, expr: Expr) -> Expr:
    groups, new = _find(Matcher(expr), callback.pattern, lambda *_: True), dict[Expr, Expr]()
    for node in post_order(expr):
        new[node] = rebuilt(node, new)
        if node in groups:
            node_map = {pattern: [new[each] for each in exprs] for pattern, exprs in groups[node].items()}
            new[node] = callback.callback(node, new[node], node_map)
    return new[expr]


def rewrite(callbacks: DFPatternCallback | Iterable[DFPatternCallback], expr: Expr, mod: Any = None) -> Any:
    """Applies them in turn until nothing changes."""
    active = [callbacks] if isinstance(callbacks, DFPatternCallback) else list(callbacks)
    for _ in range(_MOST_ROUNDS):
        has_changed = False
        for callback in list(active):
            before = typed(expr, types_of(expr, mod)) if callback.require_type else expr
            expr = _apply(callback, before)
            if expr is not before and not structural_equal(expr, before):
                has_changed = True
                active = [each for each in active if each is not callback or not each.rewrite_once]
        if not has_changed:
            return expr
    raise TenonError(
        "too-large", f"the callbacks still change the expression after {_MOST_ROUNDS} rounds", "give rewrite_once=True"
    )
