"""The patterns, and how each matches an expression."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tenon.tvm._ir.equality import structural_equal
from tenon.tvm._ir.expr import Call, Constant, Expr, Function, If, Let, Op, Tuple, TupleGetItem, Var, as_setting
from tenon.tvm._ir.operators import is_call
from tenon.tvm._ir.types import TensorType, Type
from tenon.tvm._patterns.matcher import Matcher, Pattern
from tenon.tvm._patterns.rewriting import partition


def _method(name: str) -> Any:
    return lambda self, other: is_op(name)(self, other)


class DFPattern(Pattern):
    __add__, __sub__, __mul__, __truediv__ = map(_method, ("add", "subtract", "multiply", "divide"))

    def __call__(self, *args: Any) -> "CallPattern":
        return CallPattern(self, None if len(args) == 1 and args[0] is None else args)

    def __or__(self, other: "DFPattern") -> "AltPattern":
        return AltPattern(self, other)

    def has_attr(self, attrs: Mapping[str, Any]) -> "AttrPattern":
        return AttrPattern(self, attrs)

    def has_type(self, ttype: Type) -> "TypePattern":
        return TypePattern(self, ttype)

    def has_dtype(self, dtype: str) -> "DataTypePattern":
        return DataTypePattern(self, dtype)

    def has_shape(self, shape: Iterable[Any]) -> "ShapePattern":
        return ShapePattern(self, shape)

    def optional(self, option_constructor: Callable[["DFPattern"], "DFPattern"]) -> "AltPattern":
        return self | option_constructor(self)

    def dominates(self, parent: "DFPattern", path: "DFPattern | None" = None) -> "DominatorPattern":
        return DominatorPattern(parent, path or WildcardPattern(), self)

    def match(self, expr: Expr) -> bool:
        return Matcher(expr).match(self, expr) is not None

    def partition(
        self, expr: Expr, attrs: Mapping[str, Any] | None = None, check: Callable[[Expr], bool] | None = None
    ) -> Expr:
        return partition(self, expr, attrs, check)


class WildcardPattern(DFPattern):
    _target: tuple[DFPattern, ...] = ()  # which is no part of it, since that would make a cycle

    def redirect_to(self, pat: DFPattern) -> None:
        self._target = (pat,)

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        repeats, matcher.repeats = matcher.repeats, matcher.repeats or bool(self._target)
        matches = all(matcher.visit(each, expr) for each in self._target)
        matcher.repeats = repeats
        return matches


class ExprPattern(DFPattern):
    embeds = True

    def __init__(self, expr: Expr) -> None:
        self.expr = expr

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        return expr is self.expr or structural_equal(self.expr, expr)


class VarPattern(DFPattern):
    def __init__(self, name_hint: str = "") -> None:
        self.name = name_hint

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        return isinstance(expr, Var) and self.name in ("", expr.name_hint)


class ConstantPattern(DFPattern):
    embeds = True

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        return isinstance(expr, Constant)


class CallPattern(DFPattern):
    """With None for `args`, it takes any. Sums and products match in either order, and a * b / c either way round."""

    consumes = True

    def __init__(self, op: DFPattern, args: Iterable[DFPattern] | None) -> None:
        self.op, self.args = op, None if args is None else list(args)

    def _is_pair(self, name: str) -> bool:
        return getattr(getattr(self.op, "expr", None), "name", "") == name and len(self.args or ()) == 2

    def _regrouped(self, expr: Call) -> Iterable[DFPattern]:
        left, right = self.args or (None, None)
        if (
            is_call(expr, "multiply")
            and self._is_pair("divide")
            and isinstance(left, CallPattern)
            and left._is_pair("multiply")
        ):
            a, b = list(left.args or ())
            return a * (b / right), b * (a / right)
        quotients = [
            (each, other)
            for each, other in ((left, right), (right, left))
            if isinstance(each, CallPattern) and each._is_pair("divide")
        ]
        return [
            each._parts()[1] * other / each._parts()[2]
            for each, other in quotients
            if is_call(expr, "divide") and self._is_pair("multiply")
        ]

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        if not isinstance(expr, Call):
            return False
        if not matcher.visit(self.op, expr.op):
            return len(self.args or ()) == 2 and any(matcher.visit(each, expr) for each in self._regrouped(expr))
        return matcher.visit_all(self.args, expr.args) or (
            is_call(expr, "add", "multiply") and matcher.visit_all(self.args, expr.args[::-1])
        )


class FunctionPattern(DFPattern):
    def __init__(self, params: Iterable[DFPattern] | None, body: DFPattern) -> None:
        self.params, self.body = None if params is None else list(params), body

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        return (
            isinstance(expr, Function)
            and matcher.visit_all(self.params, expr.params)
            and matcher.visit(self.body, expr.body)
        )


class IfPattern(DFPattern):
    consumes = True

    def __init__(self, cond: DFPattern, true_branch: DFPattern, false_branch: DFPattern) -> None:
        self.cond, self.true_branch, self.false_branch = cond, true_branch, false_branch

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        return isinstance(expr, If) and matcher.visit_all(self._parts(), expr._parts())


class LetPattern(DFPattern):
    consumes = True

    def __init__(self, var: DFPattern, value: DFPattern, body: DFPattern) -> None:
        self.var, self.value, self.body = var, value, body

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        return isinstance(expr, Let) and matcher.visit_all(self._parts(), expr._parts())


class TuplePattern(DFPattern):
    consumes = True

    def __init__(self, fields: Iterable[DFPattern] | None) -> None:
        self.fields = None if fields is None else list(fields)

    def __getitem__(self, index: int) -> DFPattern:
        return self._parts()[index]

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        return isinstance(expr, Tuple) and matcher.visit_all(self.fields, expr.fields)


class TupleGetItemPattern(DFPattern):
    consumes = True

    def __init__(self, tuple_value: DFPattern, index: int | None = None) -> None:
        self.tuple, self.index = tuple_value, -1 if index is None else index

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        return (
            isinstance(expr, TupleGetItem)
            and self.index in (-1, expr.index)
            and matcher.visit(self.tuple, expr.tuple_value)
        )


class AltPattern(DFPattern):
    def __init__(self, left: DFPattern, right: DFPattern) -> None:
        self.left, self.right = left, right

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        return matcher.visit(self.left, expr) or matcher.visit(self.right, expr)


class TypePattern(DFPattern):
    def __init__(self, pattern: DFPattern, ttype: Type) -> None:
        self.pattern, self.type = pattern, ttype

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        return matcher.visit(self.pattern, expr) and matcher.type_of(expr) == self.type


class DataTypePattern(DFPattern):
    def __init__(self, pattern: DFPattern, dtype: str) -> None:
        self.pattern, self.dtype = pattern, dtype

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        return matcher.visit(self.pattern, expr) and getattr(matcher.type_of(expr), "dtype", None) == self.dtype


class ShapePattern(DFPattern):
    def __init__(self, pattern: DFPattern, shape: Iterable[Any]) -> None:
        self.pattern, self.shape = pattern, list(shape)

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        found = matcher.type_of(expr) if matcher.visit(self.pattern, expr) else None
        return isinstance(found, TensorType) and found == TensorType(self.shape, found.dtype)


class AttrPattern(DFPattern):
    def __init__(self, pattern: DFPattern, attrs: Mapping[str, Any]) -> None:
        self.pattern, self.attrs = pattern, dict(attrs)

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        own = expr.properties if isinstance(expr, Op) else getattr(expr, "attrs", None) or {}
        has_all = all(
            name in own and structural_equal(own[name], as_setting(value)) for name, value in self.attrs.items()
        )
        return has_all and matcher.visit(self.pattern, expr)


class DominatorPattern(DFPattern):
    """Every use of the parent leads to the child through nodes that match the path, and each of its operands is one."""

    consumes = True

    def __init__(self, parent: DFPattern, path: DFPattern, child: DFPattern) -> None:
        self.parent, self.path, self.child = parent, path, child

    def _holds(self, matcher: Matcher, pattern: DFPattern, expr: Expr) -> bool:
        """Alone, and leaving no trace."""
        trail, matcher.trail = matcher.trail, []
        holds, matcher.trail = matcher.visit(pattern, expr), trail
        return holds

    def _matches(self, matcher: Matcher, expr: Any) -> bool:
        if not matcher.visit(self.child, expr):
            return False
        operands = [part for part in expr._parts() if not isinstance(part, Op)]
        parents, path, stack = [], set[Expr](), list(operands)
        while stack:
            if (node := stack.pop()) in path or node in parents:
                continue
            if self._holds(matcher, self.parent, node):
                parents.append(node)
            elif self._holds(matcher, self.path, node):
                path.add(node)
                stack += [part for part in node._parts() if not isinstance(part, Op)]
        for parent in parents:
            between = [parent]
            for node in between:
                between += [
                    user for user in dict.fromkeys(matcher.users[node]) if user is not expr and user not in between
                ]
                if node is not parent and node not in path:
                    break
            else:
                if all(operand in between for operand in operands) and matcher.visit(self.parent, parent):
                    matcher.trail += [(self.path, node) for node in between[1:]] + [
                        (self, node) for node in between[1:]
                    ]
                    return True
        return False


def is_op(op_name: str) -> ExprPattern:
    return ExprPattern(Op.get(op_name))
