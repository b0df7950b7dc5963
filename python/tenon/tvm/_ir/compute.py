"""Tensor expressions as Relay. A scalar expression becomes a tensor with an axis for each index that is in scope.

The compiler fuses those tensors again, so none that spans a reduction is stored.
"""

import string
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tenon._binding.error import TenonError
from tenon.tvm._ir import scalar
from tenon.tvm._ir.expr import Expr, const
from tenon.tvm._ir.operators import call, call_by_name
from tenon.tvm._ir.tensors import IterVar, Load, Reduce, Tensor

_INDEX = "int64"
Axes = Sequence[IterVar]


def _place(axes: Axes, index: Any) -> int | None:
    return next((place for place, axis in enumerate(axes) if axis is index), None)


class _Lowering:
    def __init__(self, inputs: Mapping[Tensor, Expr]) -> None:
        self.tensors = dict(inputs)
        self.sizes = {
            id(size): call("take", call("shape_of", expr, dtype=_INDEX), const(axis), mode="fast")
            for tensor, expr in inputs.items()
            for axis, size in enumerate(tensor.shape)
            if isinstance(size, scalar.Var | scalar.Any)
        }

    def shape(self, sizes: Iterable[Any]) -> Any:
        sizes = list(sizes)
        return (
            sizes
            if all(isinstance(size, int) for size in sizes)
            else call("stack", [self.value(size, [], _INDEX) for size in sizes])
        )

    def tensor(self, tensor: Tensor) -> Expr:
        if tensor not in self.tensors:
            if tensor.body is None:
                raise TenonError("missing-input", f"the placeholder {tensor.name!r} is not among the arguments")
            body = self.value(tensor.body, tensor.axis, tensor.dtype)
            self.tensors[tensor] = call_by_name(
                "broadcast_to", {"data": body, "shape": self.shape(tensor.shape), "dtype": None}
            )
        return self.tensors[tensor]

    def places(self, load: Load, axes: Axes) -> list[int] | None:
        """Those of its indices among the axes, if it reads the whole tensor, each element once."""
        if len(load.indices) != load.tensor.ndim:
            raise TenonError(
                "rank-mismatch",
                f"{load.tensor.name!r} has {load.tensor.ndim} axes, but is given {len(load.indices)} indices",
            )
        places = [_place(axes, index) for index in load.indices]
        is_whole = all(
            place is not None
            and not scalar.canonical(index.start)
            and scalar.canonical(index.extent) == scalar.canonical(size)
            for place, index, size in zip(places, load.indices, load.tensor.shape, strict=True)
        )
        return [place or 0 for place in places] if is_whole and len(set(places)) == len(places) else None

    def load(self, load: Load, axes: Axes, is_guarded: bool) -> Expr:
        """Both sides of a condition are computed, so there an index is clamped. Elsewhere a bad one fails the run."""
        source = self.tensor(load.tensor)
        if (places := self.places(load, axes)) is None:
            indices = [self.value(index, axes, _INDEX, is_guarded) for index in load.indices]
            for axis, size in enumerate(load.tensor.shape):
                index, end = indices[axis], self.value(size, [], _INDEX)
                inside = call("maximum", call("minimum", index, end - const(1, _INDEX)), const(0, _INDEX))
                indices[axis] = inside if is_guarded else call("where", index < const(0, _INDEX), end, index)
            return call("adv_index", [source, *indices])
        if places != sorted(places):
            source = call("transpose", source, axes=sorted(range(len(places)), key=places.__getitem__))
        for place in range(len(axes)):
            source = source if place in places else call("expand_dims", source, axis=place)
        return source

    def contraction(self, node: Reduce, axes: Axes) -> Expr | None:
        """A sum of products of whole tensors is a matmul, which has schedules of its own."""
        source, inner = node.source, [*axes, *node.axis]
        if (
            node.name != "sum"
            or node.where is not None
            or getattr(source, "name", "") != "multiply"
            or len(inner) > len(string.ascii_letters)
        ):
            return None
        places = [
            self.places(each, inner) if isinstance(each, Load) and each.dtype == node.dtype else None
            for each in source.operands
        ]
        if None in places or {place for each in places for place in each or ()} != set(range(len(inner))):
            return None
        terms = ["".join(string.ascii_letters[place] for place in each or ()) for each in places]
        return call(
            "einsum",
            [self.tensor(each.tensor) for each in source.operands],
            equation=f"{','.join(terms)}->{string.ascii_letters[: len(axes)]}",
        )

    def reduce(self, node: Reduce, axes: Axes, is_guarded: bool) -> Expr:
        inner = [*axes, *node.axis]
        terms = self.value(node.source, inner, node.dtype, is_guarded or node.where is not None)
        if node.where is not None:
            neutral = {"sum": 0, "max": scalar.min_value(node.dtype), "min": scalar.max_value(node.dtype)}[node.name]
            terms = call("where", self.value(node.where, inner, "bool", is_guarded), terms, const(neutral, node.dtype))
        terms = call_by_name(
            "broadcast_to", {"data": terms, "shape": self.shape(axis.extent for axis in inner), "dtype": None}
        )
        return call(node.name, terms, axis=list(range(len(axes), len(inner))))

    def index(self, axis: IterVar, axes: Axes) -> Expr:
        if (place := _place(axes, axis)) is None:
            raise TenonError("invalid-argument", f"the axis {axis.name!r} is used outside its reduction")
        steps = call("arange", const(0, _INDEX), self.value(axis.extent, [], _INDEX), const(1, _INDEX), dtype=_INDEX)
        steps = call("reshape", steps, newshape=[-1 if each == place else 1 for each in range(len(axes))])
        return steps + self.value(axis.start, axes, _INDEX) if scalar.canonical(axis.start) else steps

    def value(self, node: Any, axes: Axes, dtype: str, is_guarded: bool = False) -> Expr:
        """Of type `dtype`. It has an axis for each of `axes`, or none, and may have size 1 along any."""
        if not isinstance(node, scalar.PrimExpr):
            return const(node, dtype)
        own = _INDEX if isinstance(node, scalar.Var | scalar.Any) else node.dtype
        if isinstance(node, Load):
            result = self.load(node, axes, is_guarded)
        elif isinstance(node, Reduce):
            result = self.contraction(node, axes) or self.reduce(node, axes, is_guarded)
        elif isinstance(node, IterVar):
            result = self.index(node, axes)
        elif isinstance(node, scalar.Operation):
            result, own = self.operation(node, axes, is_guarded, dtype)
        elif id(node) in self.sizes:
            result = self.sizes[id(node)]
        else:
            raise TenonError(
                "missing-input", f"{node} is not the size of any input", "pass a placeholder of shape () for a number"
            )
        return result if own == dtype else call("cast", result, dtype=dtype)

    def operation(self, node: scalar.Operation, axes: Axes, is_guarded: bool, wanted: str) -> tuple[Expr, str]:
        if node.name == "cast":
            (operand,) = node.operands
            return call(
                "cast", self.value(operand, axes, scalar.dtype_of(operand), is_guarded), dtype=node.dtype
            ), node.dtype
        conditions, operands = (node.operands[:1], node.operands[1:]) if node.name == "where" else ((), node.operands)
        dtype = scalar.common_dtype(*operands)
        dtype = _INDEX if (dtype, wanted) == ("int32", _INDEX) else dtype
        values = [self.value(each, axes, "bool", is_guarded) for each in conditions]
        values += [self.value(each, axes, dtype, is_guarded or bool(conditions)) for each in operands]
        return call(node.name, *values), "bool" if node.dtype == "bool" else dtype


def lower(outputs: Iterable[Tensor], inputs: Mapping[Tensor, Expr]) -> list[Expr]:
    lowering = _Lowering(inputs)
    return [lowering.tensor(each) for each in outputs]
