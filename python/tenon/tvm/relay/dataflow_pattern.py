"""`tvm.relay.dataflow_pattern`: finds, rewrites and partitions subgraphs."""

from collections.abc import Iterable, Mapping
from typing import Any

from tenon.tvm._ir.expr import Expr
from tenon.tvm._ir.types import Type
from tenon.tvm._patterns.patterns import (
    AltPattern,
    AttrPattern,
    CallPattern,
    ConstantPattern,
    DataTypePattern,
    DFPattern,
    DominatorPattern,
    ExprPattern,
    FunctionPattern,
    IfPattern,
    LetPattern,
    ShapePattern,
    TupleGetItemPattern,
    TuplePattern,
    TypePattern,
    VarPattern,
    WildcardPattern,
    is_op,
)
from tenon.tvm._patterns.rewriting import DFPatternCallback, partition, rewrite

is_var, is_constant, is_expr, wildcard = VarPattern, ConstantPattern, ExprPattern, WildcardPattern
is_tuple, is_tuple_get_item, is_if, is_let = TuplePattern, TupleGetItemPattern, IfPattern, LetPattern
dominates = DominatorPattern


def has_type(ttype: Type, pattern: DFPattern | None = None) -> DFPattern:
    return TypePattern(pattern or wildcard(), ttype)


def has_dtype(dtype: str, pattern: DFPattern | None = None) -> DFPattern:
    return DataTypePattern(pattern or wildcard(), dtype)


def has_shape(shape: Iterable[Any], pattern: DFPattern | None = None) -> DFPattern:
    return ShapePattern(pattern or wildcard(), shape)


def has_attr(attrs: Mapping[str, Any], pattern: DFPattern | None = None) -> DFPattern:
    return AttrPattern(pattern or wildcard(), attrs)


def match(pattern: DFPattern, expr: Expr) -> bool:
    return pattern.match(expr)
