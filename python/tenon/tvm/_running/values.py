"""Tuples at the edges of a compiled function, which itself takes and gives only tensors."""

from collections.abc import Iterator, Sequence
from typing import Any

from tenon.tvm._ir.expr import Constant, Function
from tenon.tvm._ir.imported import ImportedFunction
from tenon.tvm._ir.types import TupleType, Type
from tenon.tvm.container import ADT
from tenon.tvm.nd import NDArray


def _tensors(value: Any, type: Type | None) -> Iterator[Any]:
    if isinstance(type, TupleType):
        for field, each in zip(value, type.fields, strict=True):
            yield from _tensors(field, each)
    else:
        yield value.data if isinstance(value, Constant) else value


def flattened(arguments: Sequence[Any], function: Function) -> list[Any]:
    types = [] if isinstance(function, ImportedFunction) else [each.type_annotation for each in function.params]
    types += [None] * len(arguments)
    return [tensor for value, type in zip(arguments, types, strict=False) for tensor in _tensors(value, type)]


def structured(outputs: Sequence[NDArray], like: Type | None) -> Any:
    """Without a type, several outputs make one tuple."""
    rest = iter(outputs)

    def take(type: Type) -> Any:
        return ADT(map(take, type.fields)) if isinstance(type, TupleType) else next(rest)

    return take(like) if like else outputs[0] if len(outputs) == 1 else ADT(outputs)
