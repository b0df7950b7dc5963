"""Scalar expressions: the sizes of Relay's types, and the bodies of te.compute."""

import numbers
from collections import Counter
from collections.abc import Hashable
from typing import Any as Anything

import numpy as np

_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "floor_mod": "%"}
_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


class IntImm(int):
    dtype: str

    def __new__(cls, dtype: str, value: int) -> "IntImm":
        number = super().__new__(cls, value)
        number.dtype = str(dtype)
        return number

    def __getnewargs__(self) -> tuple[str, int]:  # type: ignore[override]
        return self.dtype, int(self)

    @property
    def value(self) -> int:
        return int(self)


class FloatImm(float):
    dtype: str

    def __new__(cls, dtype: str, value: float) -> "FloatImm":
        number = super().__new__(cls, value)
        number.dtype = str(dtype)
        return number

    def __getnewargs__(self) -> tuple[str, float]:  # type: ignore[override]
        return self.dtype, float(self)

    @property
    def value(self) -> float:
        return float(self)


def _method(name: str, is_reflected: bool = False) -> Anything:
    return lambda self, other: operate(name, *((other, self) if is_reflected else (self, other)))


class PrimExpr:
    dtype = "int32"
    __array_priority__ = 100  # so that NumPy's scalars yield to the operators below

    __add__, __radd__ = _method("add"), _method("add", True)
    __sub__, __rsub__ = _method("subtract"), _method("subtract", True)
    __mul__, __rmul__ = _method("multiply"), _method("multiply", True)
    __truediv__, __rtruediv__ = _method("divide"), _method("divide", True)
    __floordiv__, __rfloordiv__ = _method("floor_divide"), _method("floor_divide", True)
    __mod__, __rmod__ = _method("floor_mod"), _method("floor_mod", True)
    __lt__, __le__ = _method("less"), _method("less_equal")
    __gt__, __ge__ = _method("greater"), _method("greater_equal")
    __and__, __or__, __xor__ = _method("bitwise_and"), _method("bitwise_or"), _method("bitwise_xor")
    __lshift__, __rshift__ = _method("left_shift"), _method("right_shift")
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Anything:
        return operate("equal", self, other) if isinstance(other, PrimExpr | numbers.Real) else NotImplemented

    def __ne__(self, other: object) -> Anything:
        return operate("not_equal", self, other) if isinstance(other, PrimExpr | numbers.Real) else NotImplemented

    def __neg__(self) -> "PrimExpr":
        return operate("negative", self)

    def __bool__(self) -> bool:
        raise ValueError("an expression has no truth value in Python: use te.all, te.any or te.if_then_else")

    def astype(self, dtype: str) -> "PrimExpr":
        return Cast(dtype, self)

    def same_as(self, other: object) -> bool:
        return self is other


class Var(PrimExpr):
    def __init__(self, name: str = "v", dtype: str = "int32") -> None:
        self.name, self.dtype = name, dtype

    def __repr__(self) -> str:
        return self.name


class SizeVar(Var):
    """One that is never negative."""


class Any(PrimExpr):
    """A size that is known only at run time, and need not equal any other."""

    def __repr__(self) -> str:
        return "?"


class Operation(PrimExpr):
    """`name` is that of the Relay operator that computes it."""

    def __init__(self, name: str, operands: tuple[Anything, ...], dtype: str) -> None:
        self.name, self.operands, self.dtype = name, operands, dtype

    def __bool__(self) -> bool:
        if self.name in _COMPARISONS[:2]:
            return (canonical(self.operands[0]) == canonical(self.operands[1])) == (self.name == "equal")
        return super().__bool__()

    def __repr__(self) -> str:
        if self.name in _SIGNS:
            return f"({self.operands[0]!r} {_SIGNS[self.name]} {self.operands[1]!r})"
        return f"{self.name}({', '.join(map(repr, self.operands))})"


def dtype_of(value: Anything) -> str:
    return str(getattr(value, "dtype", {bool: "bool", int: "int32"}.get(type(value), "float32")))


def common_dtype(*values: Anything) -> str:
    """A float wins over an integer, and then the wider type. Python's numbers yield to others of their kind."""

    def rank(value: Anything) -> tuple[bool, bool, int]:
        dtype = dtype_of(value)
        return "float" in dtype, hasattr(value, "dtype"), int("0" + dtype.lstrip("bfloatuin"))

    return dtype_of(max(values, key=rank))


def operate(name: str, *operands: Anything) -> Operation:
    for operand in operands:
        if not isinstance(operand, PrimExpr | numbers.Real):
            raise TypeError(f"{name} takes numbers and scalar expressions, not {type(operand).__name__}")
    dtype = common_dtype(*(operands[1:] if name == "where" else operands))
    return Operation(name, operands, "bool" if name in _COMPARISONS or name.startswith("is") else dtype)


def Cast(dtype: str, value: Anything) -> Operation:
    return Operation("cast", (value,), str(dtype))


def const(value: Anything, dtype: str | None = None) -> IntImm | FloatImm:
    dtype = str(dtype or dtype_of(value))
    return FloatImm(dtype, value) if "float" in dtype else IntImm(dtype, int(value))


def as_size(size: Anything) -> Anything:
    if isinstance(size, PrimExpr | IntImm):
        return size
    is_number = isinstance(size, numbers.Real)
    if not is_number or size != int(size):
        raise TypeError(f"a size is a whole number, relay.Any() or te.size_var(), not {size!r}")
    return IntImm("int32" if abs(size) <= np.iinfo(np.int32).max else "int64", int(size))


def as_given(size: Anything) -> int | str | None:
    """As tenon.compile takes it."""
    if isinstance(size, Var | str):
        return str(size)
    return None if size is None or isinstance(size, Any) or size == -1 else int(size)


def _terms(size: Anything) -> dict[frozenset[Anything], Anything]:
    """As a polynomial: the coefficient of each product, which is a set of factors with their powers."""
    if not isinstance(size, PrimExpr):
        return {frozenset(): size} if size else {}
    name, terms = getattr(size, "name", "?"), Counter[frozenset[Anything]]()
    if not isinstance(size, Operation):
        return {frozenset({(name if isinstance(size, Any) else id(size), 1)}): 1}
    parts = [_terms(operand) for operand in size.operands]
    if name in ("add", "subtract"):
        terms.update(parts[0])
        (terms.update if name == "add" else terms.subtract)(parts[1])
    elif name == "multiply":
        for left, a in parts[0].items():
            for right, b in parts[1].items():
                terms[frozenset((Counter(dict(left)) + Counter(dict(right))).items())] += a * b
    elif name in ("cast", "round") and all(factor == int(factor) for factor in parts[0].values()):
        return parts[0]
    else:
        terms[frozenset({((name, *(frozenset(part.items()) for part in parts)), 1)})] = 1
    return {product: factor for product, factor in terms.items() if factor}


def canonical(size: Anything) -> Hashable:
    """Equal for sizes that are equal as polynomials."""
    return frozenset(_terms(size).items())


def min_value(dtype: str) -> IntImm | FloatImm:
    return const((np.finfo if "float" in dtype else np.iinfo)(dtype).min, dtype)


def max_value(dtype: str) -> IntImm | FloatImm:
    return const((np.finfo if "float" in dtype else np.iinfo)(dtype).max, dtype)
