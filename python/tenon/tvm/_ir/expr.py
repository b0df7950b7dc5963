"""Relay's expressions. They never change, and compare by identity."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tenon._binding.array import Array
from tenon._binding.error import TenonError
from tenon.tvm import nd
from tenon.tvm._ir.scalar import FloatImm, IntImm, PrimExpr
from tenon.tvm._ir.types import IncompleteType, TensorType, Type, TypeVar, dtype_name

DYNAMIC = "dyn."
OPS: dict[str, "Op"] = {}  # by name; operators.py fills it


class SourceName(NamedTuple):
    name: str


class Span(NamedTuple):
    source_name: SourceName
    line: int = 0
    end_line: int = 0
    column: int = 0
    end_column: int = 0


def as_setting(value: Any) -> Any:
    """An attribute's value in its one form: None, a bool, a number, a symbol, a string, or a list of them."""
    if isinstance(value, Constant | nd.NDArray | np.ndarray | np.generic):
        return as_setting(np.asarray(value.data if isinstance(value, Constant) else value).tolist())
    if isinstance(value, np.dtype | type):
        return dtype_name(value)
    if value is None or isinstance(value, bool | str | PrimExpr | IntImm | FloatImm):
        return value
    if isinstance(value, int | float):
        return IntImm("int32", value) if isinstance(value, int) else FloatImm("float32", value)
    if isinstance(value, Iterable) and not isinstance(value, Expr | Mapping):
        return [as_setting(entry) for entry in value]
    raise TypeError(f"an attribute is a number, a string or a list, not {type(value).__name__}")


class Attrs(Mapping[str, Any]):
    """Its entries are members too."""

    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        self._values = {str(name): as_setting(value) for name, value in (values or {}).items()}

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._values:
            raise AttributeError(f"there is no attribute {name!r}")
        return self._values[name]

    def get_int_tuple(self, name: str) -> tuple[int, ...]:
        return tuple(map(int, self[name]))

    get_int = get_str = __getitem__

    def __repr__(self) -> str:
        return f"Attrs({self._values})"


def _method(name: str, is_reflected: bool = False) -> Any:
    def apply(self: "Expr", other: Any) -> Any:
        if not isinstance(other, Expr):
            raise TypeError(f"convert {other!r} with relay.const first")
        return Call(OPS[name], [other, self] if is_reflected else [self, other])

    return apply


class Expr:
    printer: ClassVar[Callable[..., str]]  # which _text/printer.py sets
    span: Span | None = None
    _checked_type_: Type | None = None

    @property
    def checked_type(self) -> Type:
        if self._checked_type_ is None:
            raise ValueError("this expression has no type yet: apply relay.transform.InferType() to its module")
        return self._checked_type_

    def _parts(self) -> Sequence["Expr"]:
        return ()

    def _with_parts(self, parts: Sequence[Any]) -> "Expr":
        """A new node, with no type."""
        return self

    def same_as(self, other: object) -> bool:
        return self is other

    __add__, __radd__ = _method("add"), _method("add", True)
    __sub__, __rsub__ = _method("subtract"), _method("subtract", True)
    __mul__, __rmul__ = _method("multiply"), _method("multiply", True)
    __truediv__, __rtruediv__ = _method("divide"), _method("divide", True)
    __lt__, __le__ = _method("less"), _method("less_equal")
    __gt__, __ge__ = _method("greater"), _method("greater_equal")

    def __neg__(self) -> "Expr":
        return Call(OPS["negative"], [self])

    def astype(self, dtype: Any) -> "Expr":
        return Call(OPS["cast"], [self], {"dtype": dtype})

    def __call__(self, *args: "Expr") -> "Call":
        return Call(self, args)

    def astext(self, show_meta_data: bool = True, annotate: Any = None) -> str:
        return Expr.printer(self, show_meta_data, annotate)

    def __repr__(self) -> str:
        return self.astext(show_meta_data=False).partition("\n")[2]

    def __deepcopy__(self, _memo: object) -> "Expr":
        return self


def as_expr(value: Any) -> Expr:
    if isinstance(value, TupleWrapper):
        raise TypeError("this operator has several results: take one by its index, or all with astuple()")
    if not isinstance(value, Expr):
        raise TypeError(f"expected a Relay expression, not {type(value).__name__}; relay.const makes one of an array")
    return value


class Parameter(NamedTuple):
    mark: str  # "%" for an operand, "?" for one of the dynamic form only, and "" for an attribute
    name: str
    default: Any


class Op(Expr):
    """One that the user registers has no `parameters`, and means what its attribute FTVMCompute computes."""

    def __init__(self, name: str, parameters: list[Parameter] | None = None, description: str = "") -> None:
        self.name, self.parameters, self.description = name, parameters, description
        self.num_inputs, self.support_level = sum(map(self.is_operand, parameters or ())), 10
        self.defaults = {each.name: each.default for each in parameters or () if not self.is_operand(each)}
        self.properties: dict[str, Any] = {}

    def is_operand(self, parameter: Parameter) -> bool:
        return parameter.mark == "%" or (parameter.mark == "?" and self.name.startswith(DYNAMIC))

    @staticmethod
    def get(op_name: str) -> "Op":
        if op_name not in OPS:
            raise TenonError("unsupported-operator", f"there is no Relay operator {op_name!r}")
        return OPS[op_name]

    @staticmethod
    def list_op_names() -> list[str]:
        return list(OPS)

    def get_attr(self, attr_name: str) -> Any:
        return self.properties.get(attr_name)

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in self.properties

    def set_attr(self, attr_name: str, value: Any, plevel: int = 10) -> None:
        if self.parameters is not None and attr_name in ("FTVMCompute", "FTVMStrategy"):
            message = f"Tenon does not offer another definition of {self.name}"
            raise TenonError("not-offered", message, "register an operator of another name")
        self.properties[attr_name] = value

    def reset_attr(self, attr_name: str) -> None:
        self.properties.pop(attr_name, None)

    def add_type_rel(self, rel_name: str, type_rel_func: Callable[..., Any] | None = None) -> None:
        self.properties["type relation"] = type_rel_func or rel_name

    def set_num_inputs(self, n: int) -> None:
        self.num_inputs = n

    def set_support_level(self, level: int) -> None:
        self.support_level = level

    def add_argument(self, name: str, type: str, description: str) -> None:
        self.description += f"\n{name} ({type}): {description}"

    def set_attrs_type_key(self, key: str) -> None:
        self.properties["attributes"] = key

    def __repr__(self) -> str:
        return f"Op({self.name})"


class Constant(Expr):
    """`name` is that of the parameter that was bound to it, if any."""

    def __init__(self, data: Any, span: Span | None = None, *, name: str = "") -> None:
        self.data = data if isinstance(data, nd.NDArray) else nd.array(data)
        self.span, self.name = span, name
        self._checked_type_ = TensorType(self.data.shape, np.asarray(self.data).dtype)


class Var(Expr):
    """A parameter of an imported model keeps that model's weights in `imported`, which may include its own value."""

    imported: Mapping[str, Array] = {}

    def __init__(self, name_hint: str, type_annotation: Type | None = None, span: Span | None = None) -> None:
        if type_annotation is not None and not isinstance(type_annotation, Type):
            raise TypeError(f"expected a type, not {type_annotation!r}; a shape is given as shape=...")
        type_annotation = None if isinstance(type_annotation, IncompleteType) else type_annotation
        self.name_hint, self.type_annotation, self.span = name_hint, type_annotation, span
        self._checked_type_, self.vid = type_annotation, self


class GlobalVar(Expr):
    def __init__(self, name_hint: str, type_annot: Type | None = None) -> None:
        self.name_hint, self._checked_type_ = name_hint, type_annot


class Tuple(Expr):
    def __init__(self, fields: Iterable[Expr], span: Span | None = None) -> None:
        self.fields, self.span = list(map(as_expr, fields)), span

    def _parts(self) -> Sequence[Expr]:
        return self.fields

    def _with_parts(self, parts: Sequence[Any]) -> Expr:
        return Tuple(parts, self.span)

    def __getitem__(self, index: int) -> Expr:
        return self.fields[index]

    def __len__(self) -> int:
        return len(self.fields)

    def __bool__(self) -> bool:
        return True


class TupleGetItem(Expr):
    def __init__(self, tuple_value: Expr, index: int, span: Span | None = None) -> None:
        self.tuple_value, self.index, self.span = as_expr(tuple_value), int(index), span

    def _parts(self) -> Sequence[Expr]:
        return (self.tuple_value,)

    def _with_parts(self, parts: Sequence[Any]) -> Expr:
        return TupleGetItem(parts[0], self.index, self.span)


class Call(Expr):
    def __init__(
        self,
        op: Expr,
        args: Iterable[Expr],
        attrs: Mapping[str, Any] | None = None,
        type_args: Iterable[Type] | None = None,
        span: Span | None = None,
    ) -> None:
        self.op: Any = as_expr(op)
        self.args, self.type_args, self.span = list(map(as_expr, args)), list(type_args or ()), span
        self.attrs: Any = attrs if attrs is None or isinstance(attrs, Attrs) else Attrs(attrs)

    def _parts(self) -> Sequence[Expr]:
        return *self.args, self.op

    def _with_parts(self, parts: Sequence[Any]) -> Expr:
        return Call(parts[-1], parts[:-1], self.attrs, None, self.span)


class Let(Expr):
    def __init__(self, variable: Var, value: Expr, body: Expr, span: Span | None = None) -> None:
        self.var, self.value, self.body, self.span = variable, as_expr(value), as_expr(body), span

    def _parts(self) -> Sequence[Expr]:
        return self.var, self.value, self.body

    def _with_parts(self, parts: Sequence[Any]) -> Expr:
        return Let(parts[0], parts[1], parts[2], self.span)


class If(Expr):
    def __init__(self, cond: Expr, true_branch: Expr, false_branch: Expr, span: Span | None = None) -> None:
        self.cond, self.true_branch, self.false_branch = map(as_expr, (cond, true_branch, false_branch))
        self.span = span

    def _parts(self) -> Sequence[Expr]:
        return self.cond, self.true_branch, self.false_branch

    def _with_parts(self, parts: Sequence[Any]) -> Expr:
        return If(parts[0], parts[1], parts[2], self.span)


class Function(Expr):
    is_imported = False

    def __init__(
        self,
        params: Iterable[Var],
        body: Expr,
        ret_type: Type | None = None,
        type_params: Iterable[TypeVar] | None = None,
        attrs: Mapping[str, Any] | None = None,
        span: Span | None = None,
    ) -> None:
        self.params, self.body, self.ret_type = list(params), as_expr(body), ret_type
        self.type_params, self.attrs, self.span = list(type_params or ()), Attrs(attrs), span
        if not all(isinstance(param, Var) for param in self.params):
            raise TypeError("the parameters of a function are variables, from relay.var")

    def _parts(self) -> Sequence[Expr]:
        return *self.params, self.body

    def _with_parts(self, parts: Sequence[Any]) -> "Function":
        return Function(parts[:-1], parts[-1], self.ret_type, self.type_params, self.attrs, self.span)

    def with_attr(self, attr_key_or_dict: str | Mapping[str, Any], attr_value: Any = None) -> "Function":
        added = {attr_key_or_dict: attr_value} if isinstance(attr_key_or_dict, str) else attr_key_or_dict
        return Function(self.params, self.body, self.ret_type, self.type_params, {**self.attrs, **added}, self.span)

    def without_attr(self, attr_key: str) -> "Function":
        attrs = {name: value for name, value in self.attrs.items() if name != attr_key}
        return Function(self.params, self.body, self.ret_type, self.type_params, attrs, self.span)

    def own_text(self, show_meta_data: bool) -> str | None:
        """What to print in place of Relay, if anything."""
        return None

    def show(self) -> None:
        print(self)


class TupleWrapper:
    """The results of an operator that has several."""

    def __init__(self, tuple_value: Expr, size: int) -> None:
        self.tuple_value, self.size = tuple_value, size

    def astuple(self) -> Expr:
        return self.tuple_value

    def astext(self) -> str:
        return self.tuple_value.astext()

    def __getitem__(self, index: int) -> Expr:
        return TupleGetItem(self.tuple_value, range(self.size)[index])

    def __len__(self) -> int:
        return self.size

    def __repr__(self) -> str:
        return f"TupleWrapper({self.tuple_value}, {self.size})"


def var(
    name_hint: str, type_annotation: Any = None, shape: Any = None, dtype: Any = "float32", span: Span | None = None
) -> Var:
    if type_annotation is not None and shape is not None:
        raise ValueError("give a type or a shape, not both")
    if shape is not None or isinstance(type_annotation, str):
        type_annotation = TensorType((), type_annotation) if shape is None else TensorType(shape, dtype)
    return Var(name_hint, type_annotation, span)


def const(value: Any, dtype: Any = None, span: Span | None = None) -> Constant:
    """As in TVM, what is not an NDArray becomes 32 bits wide unless `dtype` is given."""
    if isinstance(value, nd.NDArray):
        return Constant(nd.array(value) if dtype is None else value.numpy().astype(dtype), span)
    array = np.asarray(nd.array(value))
    if array.dtype.kind not in "biufV":
        raise ValueError(f"a constant holds numbers, not {array.dtype}")
    narrow = array.astype(
        dtype or getattr(value, "dtype", None)
        if isinstance(value, IntImm | FloatImm)
        else dtype or {"int64": "int32", "float64": "float32"}.get(array.dtype.name, array.dtype)
    )
    if dtype is None and array.dtype.kind == "i" and not np.array_equal(narrow, array):
        raise ValueError('these integers do not fit int32: give dtype="int64"')
    return Constant(nd.NDArray(narrow), span)
