"""What TorchScript's operators do to Python's own values, and how the others are called."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from tenon._frontends.torch import packed
from tenon._frontends.torch.regions import UNDEFINED
from tenon._frontends.torch.script import fused, quantized
from tenon._frontends.torch.script.nodes import refuse

# TorchScript's numbers for PyTorch's enumerations.
ENUMERATIONS = {
    "ScalarType": dict(
        enumerate(
            getattr(torch, name)
            for name in (
                *("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64", "complex32"),
                *("complex64", "complex128", "bool", "qint8", "quint8", "qint32", "bfloat16"),
            )
        )
    ),
    "Layout": {0: torch.strided},
    "MemoryFormat": dict(
        enumerate((torch.contiguous_format, torch.preserve_format, torch.channels_last, torch.channels_last_3d))
    ),
}
_DTYPE_NUMBERS = {dtype: number for number, dtype in ENUMERATIONS["ScalarType"].items()}


@dataclass(frozen=True)
class Number:
    """A size or a literal that tracing has wrapped in a tensor. As a number it stays known, or symbolic."""

    value: Any

    def tensor(self) -> Any:
        is_float = isinstance(self.value, float | torch.SymFloat)
        return torch.full((), self.value, dtype=torch.float64 if is_float else torch.int64)


def _divide(a: Any, b: Any, mode: str | None = None) -> Any:
    if mode is None:
        return a / b
    return a // b if mode == "floor" or (a >= 0 and b > 0) else math.trunc(a / b)


class ScriptError(RuntimeError):
    """The script's own `raise` or `assert`."""


def _raise(message: str, *_: Any) -> None:
    raise ScriptError(message)


def _range_length(start: Any, stop: Any, step: Any) -> Any:
    return torch.sym_max((stop - start + step - (1 if step > 0 else -1)) // step, 0)


# Operators that change a list or a dict in place. PyTorch's versions would change a copy.
CONTAINER_CHANGES: dict[str, Callable[..., Any]] = {
    "aten::Delete": operator.delitem,
    "aten::_set_item": lambda container, key, value: container.__setitem__(key, value) or container,
    "aten::add_": operator.iadd,
    "aten::append": lambda items, item: items.append(item) or items,
    "aten::clear": lambda container: container.clear(),
    "aten::extend": list.extend,
    "aten::insert": list.insert,
    "aten::mul_": operator.imul,
    "aten::pop": lambda container, *key: container.pop(*key),
    "aten::popitem": dict.popitem,
    "aten::remove": list.remove,
    "aten::reverse": list.reverse,
    "aten::setdefault": dict.setdefault,
    "aten::sort": lambda items, reverse=False: items.sort(reverse=reverse),
    "aten::update": dict.update,
}
# What operators mean for Python's own values. PyTorch's versions would copy lists, and fix symbolic sizes.
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("mul", "neg", "pow", "eq", "ne", "lt", "le", "gt", "ge")},
    "add": lambda a, b, alpha=1: a + (b if alpha == 1 else b * alpha),
    "sub": lambda a, b, alpha=1: a - b * alpha,
    "rsub": lambda a, b, alpha=1: b - a * alpha,
    "div": _divide,
    "floor_divide": operator.floordiv,
    "floordiv": operator.floordiv,
    "remainder": operator.mod,
    "reciprocal": lambda a: 1 / a,
    "sqrt": torch.sym_sqrt,
    "floor": math.floor,
    "ceil": math.ceil,
    "detach": lambda a: a,
    "__and__": operator.and_,
    "__or__": operator.or_,
}
_TAKE_NUMBERS = ("add", "sub", "mul", "div", "floor_divide")  # in place of their second tensor
CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "aten::Int": torch.sym_int,
    "aten::IntImplicit": torch.sym_int,
    "aten::Float": torch.sym_float,
    "aten::FloatImplicit": torch.sym_float,
    "aten::Bool": lambda number: number if isinstance(number, torch.SymBool) else number != 0,
    "aten::ScalarImplicit": lambda number: number,
    "aten::item": lambda number: number,
}
BUILT_INS: dict[str, Callable[..., Any]] = {
    **fused.OPERATORS,
    **{f"aten::{name}": function for name, function in packed.OPERATORS.items()},
    "aten::__contains__": operator.contains,
    "aten::__derive_index": lambda index, start, step: start + index * step,
    "aten::__getitem__": operator.getitem,
    "aten::__is__": operator.is_,
    "aten::__isnot__": operator.is_not,
    "aten::__not__": torch.sym_not,
    "aten::__range_length": _range_length,
    "aten::dict": dict,
    "aten::dim": lambda x: len(x.shape),
    "aten::format": str.format,
    "aten::items": lambda table: list(table.items()),
    "aten::keys": list,
    "aten::len": lambda x: x.shape[0] if hasattr(x, "shape") else len(x),
    "aten::list": list,
    "aten::numel": lambda x: math.prod(x.shape),
    "aten::size": lambda x, axis=None: list(x.shape) if axis is None else x.shape[axis],
    "aten::values": lambda table: list(table.values()),
    "aten::warn": lambda *_: None,
    "prim::DictConstruct": lambda *items: dict(zip(items[::2], items[1::2], strict=True)),
    "prim::ListConstruct": lambda *items: list(items),
    "prim::ListUnpack": lambda items: items,
    "prim::NumToTensor": Number,
    "prim::Print": lambda *_: None,
    "prim::RaiseException": _raise,
    "prim::TupleConstruct": lambda *items: items,
    "prim::TupleIndex": operator.getitem,
    "prim::TupleUnpack": lambda items: items,
    "prim::Uninitialized": lambda: UNDEFINED,
    "prim::data": lambda x: x,
    "prim::device": lambda x: x.device,
    "prim::dtype": lambda x: _DTYPE_NUMBERS[x.dtype],
    "prim::is_cuda": lambda _: False,
    "prim::is_nested": lambda _: False,
    "prim::is_quantized": lambda x: isinstance(x, quantized.Quantized),
    "prim::layout": lambda _: 0,
    "prim::requires_grad": lambda _: False,
    "prim::unchecked_cast": lambda x: x,
}


def is_of_type(value: Any, script_type: Any) -> bool:
    classes = {"TensorType": torch.Tensor, "ListType": list, "TupleType": tuple, "DictType": dict, "StringType": str}
    numbers = {"IntType": (int, torch.SymInt), "FloatType": (float, torch.SymFloat), "BoolType": bool}
    return isinstance(value, {**classes, **numbers}.get(script_type.kind(), ()))  # type: ignore[arg-type]


def shape_tensor(sizes: list[Any]) -> Any:
    return torch.stack([Number(size).tensor() for size in sizes]) if sizes else torch.zeros(0, dtype=torch.int64)


def plain(value: Any) -> Any:
    return value.tensor() if isinstance(value, Number) else quantized.real(value)


def call(node: Any, arguments: list[Any]) -> Any:
    schema = torch._C.parse_schema(node.schema())
    namespace, _, name = schema.name.partition("::")
    if not any(isinstance(argument, torch.Tensor | quantized.Quantized) for argument in arguments):
        numbers = [argument.value if isinstance(argument, Number) else argument for argument in arguments]
        is_wrapped = any(isinstance(argument, Number) for argument in arguments)
        if function := _ARITHMETIC.get(name) or _ARITHMETIC.get(name.removesuffix("_")):
            result = function(*numbers)
            return Number(result) if is_wrapped else result
        if name in ("min", "max") and not is_wrapped and (len(numbers) == 1 or not isinstance(numbers[0], list)):
            choices = numbers[0] if len(numbers) == 1 else numbers
            return functools.reduce(torch.sym_min if name == "min" else torch.sym_max, choices)
        if name == "slice" and isinstance(numbers[0], list):
            return numbers[0][slice(*numbers[1:])]
        if name in ("tensor", "as_tensor"):
            return torch.tensor(numbers[0], dtype=ENUMERATIONS["ScalarType"].get(numbers[1]))
    if name.removesuffix("_") in _TAKE_NUMBERS and isinstance(arguments[1], Number):
        arguments[1] = arguments[1].value
    named = {}
    for parameter, argument in zip(schema.arguments, arguments, strict=True):
        kind = str(parameter.real_type).removeprefix("Optional[").removesuffix("]")
        value = pytree.tree_map_only(Number, Number.tensor, argument, is_leaf=quantized.is_one)
        named[parameter.name] = ENUMERATIONS[kind].get(value) if kind in ENUMERATIONS else value
    if namespace == "quantized" or schema.name in quantized.OPERATORS:
        if schema.name not in quantized.OPERATORS:
            raise refuse(node)
        return quantized.OPERATORS[schema.name](*named.values())
    if any(isinstance(leaf, torch.ScriptObject) for leaf in pytree.tree_leaves(arguments)):
        raise refuse(node)
    function = getattr(getattr(getattr(torch.ops, namespace), name), schema.overload_name or "default")
    keywords = {parameter.name: named.pop(parameter.name) for parameter in schema.arguments if parameter.kwarg_only}
    return quantized.apply(function, name, list(named.values()), keywords)
