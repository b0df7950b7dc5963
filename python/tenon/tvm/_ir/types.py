"""Relay's types. They compare by structure."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from tenon._binding.error import TenonError
from tenon.tvm._ir.scalar import PrimExpr, as_size, canonical


def dtype_name(dtype: Any) -> str:
    """Takes a name or a NumPy type, and gives Tenon's name."""
    name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    names = {"float": "float32", "int": "int32", "uint": "uint32", "uint1": "bool", "float8_e8m0fnu": "float8e8m0"}
    return names.get(name, name.replace("_e2m1fn", "e2m1").replace("_", ""))


class Type:
    def _key(self) -> Hashable:
        return id(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and type(self) is type(other) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def same_as(self, other: object) -> bool:
        return self is other

    def text(self, write: Callable[[Any], str]) -> str:
        """`write` gives the text of a size, or of a name."""
        return "_"

    def __repr__(self) -> str:
        return self.text(str)


class IncompleteType(Type):
    def __init__(self, kind: int = 0) -> None:
        self.kind = kind


class TypeVar(Type):
    def __init__(self, name_hint: str, kind: int = 0) -> None:
        self.name_hint, self.kind = name_hint, kind

    def text(self, write: Callable[[Any], str]) -> str:
        return write(self.name_hint)


class TensorType(Type):
    def __init__(self, shape: Iterable[Any], dtype: Any = "float32") -> None:
        self.shape, self.dtype = tuple(map(as_size, shape)), dtype_name(dtype)

    @property
    def concrete_shape(self) -> tuple[int, ...]:
        if any(isinstance(size, PrimExpr) for size in self.shape):
            raise TenonError("needs-shape", f"{self} has a dynamic axis", "read its `shape` instead")
        return tuple(map(int, self.shape))

    def _key(self) -> Hashable:
        return self.dtype, *map(canonical, self.shape)

    def text(self, write: Callable[[Any], str]) -> str:
        return (
            f"Tensor[({', '.join(map(write, self.shape))}), {write(self.dtype)}]" if self.shape else write(self.dtype)
        )


class TupleType(Type):
    def __init__(self, fields: Iterable[Type]) -> None:
        self.fields = list(fields)

    def _key(self) -> Hashable:
        return tuple(self.fields)

    def text(self, write: Callable[[Any], str]) -> str:
        return f"({', '.join(each.text(write) for each in self.fields)}{',' * (len(self.fields) == 1)})"


class FuncType(Type):
    def __init__(
        self,
        arg_types: Iterable[Type],
        ret_type: Type,
        type_params: Iterable[TypeVar] | None = None,
        type_constraints: Iterable[Any] | None = None,
    ) -> None:
        self.arg_types, self.ret_type, self.type_params = list(arg_types), ret_type, list(type_params or ())
        self.type_constraints = list(type_constraints or ())

    def _key(self) -> Hashable:
        return tuple(self.arg_types), self.ret_type, tuple(self.type_params)

    def text(self, write: Callable[[Any], str]) -> str:
        variables = f"[{', '.join(each.text(write) for each in self.type_params)}]" * bool(self.type_params)
        return (
            f"fn {variables}({', '.join(each.text(write) for each in self.arg_types)}) -> {self.ret_type.text(write)}"
        )


def scalar_type(dtype: Any) -> TensorType:
    return TensorType((), dtype)


def is_dynamic(tensor_type: Type) -> bool:
    if isinstance(tensor_type, TupleType):
        return any(map(is_dynamic, tensor_type.fields))
    return any(isinstance(size, PrimExpr) for size in getattr(tensor_type, "shape", ()))
