"""The state of one attempt to match a pattern."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from tenon.tvm._ir.expr import Expr
from tenon.tvm._ir.inference import types_of
from tenon.tvm._ir.types import Type
from tenon.tvm._ir.walk import post_order, users_of


class Pattern:
    consumes = False  # what it matches is inside the match, and not an input of it
    embeds = False  # a constant that it matches is inside too

    def _matches(self, matcher: "Matcher", expr: Any) -> bool:
        raise NotImplementedError

    def _parts(self) -> list[Any]:
        members = [each for value in vars(self).values() for each in (value if isinstance(value, list) else [value])]
        return [each for each in members if isinstance(each, Pattern)]


class Matcher:
    """Matches within `root`. A pattern that occurs twice must match the same expression both times."""

    def __init__(self, root: Expr) -> None:
        self.root = root
        self.trail: list[tuple[Pattern, Expr]] = []
        self.repeats = False  # within a dominator's path, where one pattern matches many expressions
        self._types: dict[Expr, Type] = {}

    @cached_property
    def users(self) -> Mapping[Expr, list[Expr]]:
        return users_of(post_order(self.root))

    def type_of(self, expr: Expr) -> Any:
        if expr._checked_type_ is None and expr not in self._types:
            self._types |= types_of(expr)
        return expr._checked_type_ or self._types.get(expr)

    def attempt(self, test: Callable[[], bool]) -> bool:
        """Forgets what a test that fails has matched."""
        mark = len(self.trail)
        if not (holds := test()):
            del self.trail[mark:]
        return holds

    def visit(self, pattern: Pattern, expr: Expr) -> bool:
        if not self.repeats and (earlier := next((found for each, found in self.trail if each is pattern), None)):
            return earlier is expr
        if matches := self.attempt(lambda: pattern._matches(self, expr)):
            self.trail.append((pattern, expr))
        return matches

    def visit_all(self, patterns: Sequence[Pattern] | None, exprs: Sequence[Expr]) -> bool:
        return patterns is None or (
            len(patterns) == len(exprs) and self.attempt(lambda: all(map(self.visit, patterns, exprs)))
        )

    def match(self, pattern: Pattern, expr: Expr) -> dict[Pattern, list[Expr]] | None:
        self.trail, found = [], dict[Pattern, list[Expr]]()
        if not self.visit(pattern, expr):
            return None
        for each, matched in self.trail:
            found.setdefault(each, []).append(matched)
        return found
