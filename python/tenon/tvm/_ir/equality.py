"""Structural equality: the same graph, whatever its bound variables are called."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tenon.tvm import nd
from tenon.tvm._ir import scalar
from tenon.tvm._ir.definitions import Definitions
from tenon.tvm._ir.expr import Call, Constant, Expr, Function, GlobalVar, If, Let, Op, Tuple, TupleGetItem, Var
from tenon.tvm._ir.types import FuncType, IncompleteType, TensorType, TupleType, TypeVar
from tenon.tvm._ir.walk import post_order

_FIELDS: dict[type, tuple[str, ...]] = {
    Constant: ("data",),
    Var: ("type_annotation",),
    GlobalVar: ("name_hint",),
    Op: ("name",),
    Tuple: ("fields",),
    TupleGetItem: ("index", "tuple_value"),
    Call: ("op", "attrs", "args"),
    Let: ("var", "value", "body"),
    If: ("cond", "true_branch", "false_branch"),
    Function: ("type_params", "params", "ret_type", "attrs", "body"),
    TensorType: ("dtype", "shape"),
    TupleType: ("fields",),
    FuncType: ("type_params", "arg_types", "ret_type"),
    IncompleteType: (),
    TypeVar: (),
    scalar.Any: (),
    scalar.Var: (),
    scalar.Operation: ("name", "operands"),
}
_FLOAT32_STEP = 2**-23  # an attribute may have been through a constant of that type
_VARIABLES = (Var, TypeVar, scalar.Var)
# Sharing one of these is part of the structure.
_GRAPH_NODES = (Call, Let, If, Function, *_VARIABLES)


def _kind(value: Any) -> type | None:
    return next((kind for kind in type(value).__mro__ if kind in _FIELDS), None)


def _binders(value: Any) -> list[Any]:
    variables = [value.var] if isinstance(value, Let) else value.params if isinstance(value, Function) else []
    sizes = [size for each in variables for size in getattr(each.type_annotation, "shape", ())]
    return [*variables, *sizes, *getattr(value, "type_params", ())]


class _Comparison:
    def __init__(self, maps_free: bool) -> None:
        self.maps_free, self.bound = maps_free, set[int]()
        self.forward: dict[int, Any] = {}
        self.backward: dict[int, Any] = {}
        self.seen = set[tuple[int, int]]()

    def pairs(self, a: Any, b: Any) -> Iterator[tuple[Any, Any]] | None:
        """What must be equal for these to be, or None if they differ."""
        if isinstance(a, Definitions) and isinstance(b, Definitions):
            a, b = ({name.name_hint: function for name, function in mod.functions.items()} for mod in (a, b))
        if isinstance(a, Mapping) or isinstance(b, Mapping):
            a, b = ({} if each is None else each for each in (a, b))
            is_like = isinstance(a, Mapping) and isinstance(b, Mapping) and a.keys() == b.keys()
            return ((a[key], b[key]) for key in a) if is_like else None
        if isinstance(a, list | tuple):
            return zip(a, b, strict=True) if isinstance(b, list | tuple) and len(a) == len(b) else None
        if isinstance(a, nd.NDArray) and isinstance(b, nd.NDArray):
            is_same = (a.shape, a.dtype) == (b.shape, b.dtype) and np.asarray(a).tobytes() == np.asarray(b).tobytes()
            return iter(()) if is_same else None
        if isinstance(a, scalar.Operation) or isinstance(b, scalar.Operation):
            if scalar.canonical(a) == scalar.canonical(b):
                return iter(())
        elif isinstance(a, float) and isinstance(b, float) and math.isclose(a, b, rel_tol=_FLOAT32_STEP):
            return iter(())
        elif _kind(a) is None:
            return iter(()) if _kind(b) is None and (a == b or (a != a and b != b)) else None
        return self.nodes(a, b) if _kind(a) is _kind(b) else None

    def nodes(self, a: Any, b: Any) -> Iterator[tuple[Any, Any]] | None:
        if (id(a), id(b)) in self.seen:
            return iter(())
        self.seen.add((id(a), id(b)))
        if isinstance(a, _VARIABLES) and a is not b and not self.maps_free and id(a) not in self.bound:
            return None
        is_shared_alike = not isinstance(a, _GRAPH_NODES) or (
            self.forward.setdefault(id(a), b) is b and self.backward.setdefault(id(b), a) is a
        )
        self.bound.update(map(id, _binders(a)))
        fields = _FIELDS[_kind(a) or type(a)]
        return ((getattr(a, name), getattr(b, name)) for name in fields) if is_shared_alike else None


def first_difference(lhs: Any, rhs: Any, map_free_vars: bool = False) -> tuple[Any, Any] | None:
    comparison, stack = _Comparison(map_free_vars), [iter([(lhs, rhs)])]
    while stack:
        if (pair := next(stack[-1], None)) is None:
            stack.pop()
        elif (parts := comparison.pairs(*pair)) is None:
            return pair
        else:
            stack.append(parts)
    return None


def structural_equal(lhs: Any, rhs: Any, map_free_vars: bool = False) -> bool:
    return first_difference(lhs, rhs, map_free_vars) is None


def assert_structural_equal(lhs: Any, rhs: Any, map_free_vars: bool = False) -> None:
    if (pair := first_difference(lhs, rhs, map_free_vars)) is not None:
        raise ValueError(f"the structures differ at\n{pair[0]}\nand\n{pair[1]}")


def structural_hash(node: Any, map_free_vars: bool = False) -> int:
    """Of the operators and how they are joined."""
    if isinstance(node, Definitions):
        return hash(frozenset((name.name_hint, structural_hash(each)) for name, each in node.functions.items()))
    if not isinstance(node, Expr):
        return hash(_kind(node))
    hashes: dict[Expr, int] = {}
    for each in post_order(node):
        hashes[each] = hash(
            (each.name if isinstance(each, Op) else _kind(each), *(hashes[part] for part in each._parts()))
        )
    return hashes[node]
