"""Tensor expressions: tensors whose elements are scalar expressions of their indices."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from tenon._binding.error import TenonError
from tenon.tvm._ir import scalar
from tenon.tvm._ir.scalar import PrimExpr
from tenon.tvm._ir.types import dtype_name


class IterVar(scalar.Var):
    def __init__(self, name: str, start: Any, extent: Any) -> None:
        super().__init__(name)
        self.start, self.extent, self.var = start, extent, self


class Load(PrimExpr):
    def __init__(self, tensor: "Tensor", indices: Sequence[Any]) -> None:
        self.tensor, self.indices, self.dtype = tensor, list(indices), tensor.dtype

    def __getitem__(self, index: Any) -> "Load":
        return Load(self.tensor, [*self.indices, *(index if isinstance(index, tuple) else [index])])


class Reduce(PrimExpr):
    """`name` is that of Relay's reduction."""

    def __init__(self, name: str, source: Any, axis: list[IterVar], where: Any) -> None:
        self.name, self.source, self.axis, self.where, self.dtype = name, source, axis, where, scalar.dtype_of(source)


class Tensor:
    """It is its own operation. One with no `body` is a placeholder."""

    def __init__(self, shape: Any, dtype: str, name: str, axis: Sequence[IterVar] = (), body: Any = None) -> None:
        self.shape, self.dtype, self.name, self.axis, self.body = _shape(shape), dtype, name, list(axis), body
        self.op, self.ndim = self, len(self.shape)
        self.reduce_axis = body.axis if isinstance(body, Reduce) else []

    def __getitem__(self, index: Any) -> Load:
        return Load(self, [])[index]

    def __call__(self, *indices: Any) -> Load:
        return Load(self, indices)

    def output(self, index: int) -> "Tensor":
        return [self][index]

    def __repr__(self) -> str:
        return f"Tensor(shape={list(self.shape)}, op.name={self.name})"


def _shape(shape: Any) -> list[Any]:
    return [scalar.as_size(size) for size in (shape if isinstance(shape, list | tuple) else [shape])]


def placeholder(shape: Any, dtype: Any = None, name: str = "placeholder") -> Tensor:
    return Tensor(shape, dtype_name(dtype or "float32"), name)


def compute(shape: Any, fcompute: Callable[..., Any], name: str = "compute", tag: str = "", attrs: Any = None) -> Any:
    sizes, parameters = _shape(shape), inspect.signature(fcompute).parameters.values()
    names = [each.name for each in parameters if each.kind != each.VAR_POSITIONAL]
    axis = [IterVar(names[index] if index < len(names) else f"i{index}", 0, size) for index, size in enumerate(sizes)]
    body = fcompute(*axis)
    if isinstance(body, list | tuple):
        return tuple(
            Tensor(sizes, scalar.dtype_of(each), f"{name}.v{index}", axis, each) for index, each in enumerate(body)
        )
    if not isinstance(body, PrimExpr | int | float):
        raise TenonError(
            "invalid-argument", f"the function of {name!r} returns {type(body).__name__}, not a scalar expression"
        )
    return Tensor(sizes, scalar.dtype_of(body), name, axis, body)


def reduce_axis(dom: Sequence[Any], name: str = "rv") -> IterVar:
    return IterVar(name, dom[0], dom[1] if isinstance(dom[0], int) and dom[0] == 0 else dom[1] - dom[0])


def reduction(name: str, pairwise: str) -> Callable[..., PrimExpr]:
    """As in TVM, it also combines two or more scalars."""

    def reduce(expr: Any, axis: Any, where: Any = None, *more: Any) -> PrimExpr:
        axes = list(axis) if isinstance(axis, list | tuple) else [axis]
        if all(isinstance(each, IterVar) for each in axes):
            return Reduce(name, expr, axes, where)
        combined = scalar.operate(pairwise, expr, axis)
        return combined if where is None else reduce(combined, where, *more)

    return reduce
