"""`tvm.relay.expr_functor`: visitors and mutators, which see each node once."""

import sys
from typing import Any

from tenon.tvm._ir.expr import Call, Constant, Expr, Function, GlobalVar, If, Let, Op, Tuple, TupleGetItem, Var
from tenon.tvm._ir.walk import post_order, rebuilt

_METHODS = {
    Function: "function",
    Call: "call",
    Let: "let",
    Var: "var",
    GlobalVar: "global_var",
    If: "if",
    Tuple: "tuple",
    TupleGetItem: "tuple_getitem",
    Constant: "constant",
    Op: "op",
}
_FRAMES_PER_NODE = 6
# Before 3.11, each of Python's frames takes the C stack too.
_MOST_FRAMES = 1_000_000 if sys.version_info >= (3, 11) else 10_000


class ExprFunctor:
    _is_visiting = False

    def __init__(self) -> None:
        self.memo_map: dict[Expr, Any] = {}

    def visit(self, expr: Expr) -> Any:
        """A subclass's methods recurse, so Python's limit is raised to suit the expression."""
        if not self._is_visiting:
            limit, self._is_visiting = sys.getrecursionlimit(), True
            sys.setrecursionlimit(limit + min(_FRAMES_PER_NODE * len(post_order(expr)), _MOST_FRAMES))
            try:
                return ExprFunctor.visit(self, expr)
            finally:
                self._is_visiting = False
                sys.setrecursionlimit(limit)
        if expr not in self.memo_map:
            kind = next((kind for kind in type(expr).__mro__ if kind in _METHODS), None)
            if kind is None:
                raise TypeError(f"expected a Relay expression, not {type(expr).__name__}")
            self.memo_map[expr] = getattr(self, f"visit_{_METHODS[kind]}")(expr)
        return self.memo_map[expr]

    def _visit_parts(self, expr: Expr) -> Any:
        raise NotImplementedError

    visit_function = visit_call = visit_let = visit_var = visit_global_var = lambda self, expr: self._visit_parts(expr)
    visit_if = visit_tuple = visit_tuple_getitem = visit_constant = visit_op = visit_call


def _in_order(expr: Expr) -> list[Expr]:
    return [expr.op, *expr.args] if isinstance(expr, Call) else list(expr._parts())


class ExprVisitor(ExprFunctor):
    def _visit_parts(self, expr: Expr) -> None:
        for part in _in_order(expr):
            self.visit(part)


class ExprMutator(ExprFunctor):
    def _visit_parts(self, expr: Expr) -> Expr:
        return rebuilt(expr, {part: self.visit(part) for part in _in_order(expr)})
