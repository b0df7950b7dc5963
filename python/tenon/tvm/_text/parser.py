"""Makes expressions of the tree that the library parses. src/import/relay/syntax.h describes its nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tenon._binding.error import TenonError
from tenon._compiler.relay import parse_tree
from tenon._compiler.source import Source
from tenon.tvm import nd
from tenon.tvm._ir import scalar
from tenon.tvm._ir.definitions import Definitions, Same
from tenon.tvm._ir.expr import OPS, Call, Constant, Expr, Function, GlobalVar, If, Let, Op, Tuple, TupleGetItem, Var
from tenon.tvm._ir.operators import attributes_for
from tenon.tvm._ir.types import FuncType, TensorType, TupleType, TypeVar

_UNUSED_ATTRIBUTES = ("attrs_type_key", "auto_scheduler_rewritten_layout", "meta_schedule_original_shape")
_RENAMED = {"image.resize": "image.resize2d", "dyn.image.resize": "dyn.image.resize2d"}


class _Number:
    """It is a constant in an expression, and itself in an attribute or a type."""

    def __init__(self, text: str, dtype: str) -> None:
        self.value = float(text) if "float" in dtype else bool(int(text)) if dtype == "bool" else int(text)
        self.dtype = dtype


def _expr(node: Any) -> Any:
    return Constant(nd.NDArray(np.array(node.value, node.dtype))) if isinstance(node, _Number) else node


def _setting(node: Any) -> Any:
    return list(map(_setting, node)) if isinstance(node, list) else node.value if isinstance(node, _Number) else node


def _call(callee: Any, arguments: list[Any], attributes: list[tuple[str, Any]]) -> Call:
    given = {name: value for name, value in attributes if name not in _UNUSED_ATTRIBUTES}
    operands = list(map(_expr, arguments))
    if not isinstance(callee, Op):
        return Call(_expr(callee), operands, given or None)
    # TVM repeats some operands as attributes, and older versions have some only as those.
    for place, parameter in enumerate(filter(callee.is_operand, callee.parameters or ())):
        value = given.pop(parameter.name, None)
        if place == len(operands) and isinstance(value, int | float):
            operands.append(Constant(np.array(value, "float64" if isinstance(value, float) else "int64")))
    return Call(callee, operands, attributes_for(callee, given))


def _block(statements: Sequence[Any], result: Any) -> Any:
    for statement in reversed(statements):
        if isinstance(statement, tuple):
            result = Let(statement[0], _expr(statement[1]), _expr(result))
    return result


class _Builder:
    def __init__(self, source: Source, module: Definitions, constants: Sequence[Constant]) -> None:
        self.tree, tensors = parse_tree(source)
        self.tensors, self.module, self.constants = iter(tensors), module, constants
        self.globals = {each.name_hint: each for each in module.get_global_vars()}

    def constant(self, index: int) -> Constant:
        if tensor := next(self.tensors, None):
            return Constant(nd.NDArray(tensor[1]))
        if index >= len(self.constants):
            message = f"the text has no metadata, which holds the elements of constant {index}"
            raise TenonError(
                "invalid-relay", message, "save it with mod.astext(), which includes them, and not with str(mod)"
            )
        return self.constants[index]

    def node(self, kind: str, text: str, dtype: str, parts: list[Any]) -> Any:
        match kind:
            case "MODULE":
                self.module.update(dict(parts))
                return self.module
            case "DEFINITION":
                return self.globals.setdefault(text, GlobalVar(text)), parts[0]
            case "BLOCK":
                return _block(parts[:-1], parts[-1])
            case "BINDING":
                return _expr(parts[0])
            case "LET":
                return parts[0], parts[1]
            case "VARIABLE":
                return Var(text, *parts)
            case "GLOBAL":
                return self.globals.setdefault(text, GlobalVar(text))
            case "OPERATOR":
                return OPS.get(_RENAMED.get(text, text)) or Op(text)
            case "NUMBER":
                return _Number(text, dtype)
            case "CONSTANT":
                return self.constant(int(text))
            case "TUPLE":
                return Tuple(map(_expr, parts))
            case "ITEM":
                return TupleGetItem(_expr(parts[0]), int(text))
            case "IF":
                return If(*map(_expr, parts))
            case "CALL":
                return _call(*parts)
            case "FUNCTION":
                params, attributes, variables, result, body = parts
                return Function(params, _expr(body), result, variables, dict(attributes))
            case "ATTRIBUTE":
                return text, _setting(parts[0])
            case "SYMBOL":
                return (scalar.SizeVar if dtype else scalar.Var)(text)
            case "TENSOR_TYPE":
                return TensorType([scalar.Any() if size is None else _setting(size) for size in parts], text)
            case "TUPLE_TYPE":
                return TupleType(parts)
            case "FUNCTION_TYPE":
                return FuncType(parts[0], parts[2], parts[1])
            case "TYPE_VARIABLE":
                return TypeVar(text)
        return {"LIST": parts, "STRING": text, "NONE": None}[kind]

    def root(self) -> Any:
        nodes: list[Any] = []
        for kind, text, dtype, parts in self.tree:
            try:
                nodes.append(self.node(kind, text, dtype, [nodes[part] for part in parts]))
            except TypeError as error:
                raise TenonError("invalid-relay", f"the text is not a Relay program: {error}") from None
        return _expr(nodes[-1])


def parse_into(module: Same, text: str | bytes, name: str, table: Mapping[str, Any] | None = None) -> Expr | Same:
    """An expression, or a copy of `module` with the text's functions."""
    source = Source(text.encode() if isinstance(text, str) else bytes(text), name)
    return _Builder(source, module.clone(), (table or {}).get("relay.Constant", ())).root()
