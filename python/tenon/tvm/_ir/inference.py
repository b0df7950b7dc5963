"""Types of expressions, which the library infers from their text."""

import ast
import re
from collections.abc import Mapping
from functools import reduce
from typing import Any

from tenon._binding.error import TenonError
from tenon._compiler.job import Job
from tenon._compiler.relay import infer_types
from tenon._compiler.source import Source
from tenon.tvm._ir import diagnostics, scalar
from tenon.tvm._ir.custom import expand_custom
from tenon.tvm._ir.definitions import Definitions, Same
from tenon.tvm._ir.expr import Call, Expr, Function, GlobalVar, Let, Var
from tenon.tvm._ir.types import FuncType, TensorType, TupleType, Type
from tenon.tvm._ir.walk import free_vars, post_order
from tenon.tvm._text.printer import Listing

_SHORT = 64  # elements; the values of a longer constant decide no type
_OPERATIONS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply"}
_FUNCTIONS = {"div": "floor_divide", "mod": "floor_mod", "min": "minimum", "max": "maximum"}


def _size(node: Any, symbols: Mapping[str, scalar.Var]) -> Any:
    """Raises LookupError for what depends on more than the symbols."""
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return symbols[node.id]
    if isinstance(node, ast.UnaryOp):
        return 0 - _size(node.operand, symbols)
    if isinstance(node, ast.BinOp):
        return scalar.operate(_OPERATIONS[type(node.op)], _size(node.left, symbols), _size(node.right, symbols))
    return reduce(
        lambda a, b: scalar.operate(_FUNCTIONS[node.func.id], a, b), (_size(each, symbols) for each in node.args)
    )


def _read_size(text: str, symbols: Mapping[str, scalar.Var]) -> Any:
    if text.isdecimal():
        return int(text)
    is_known = all(word in symbols or word in _FUNCTIONS for word in re.findall(r"[a-z_]\w*", text))
    return _size(ast.parse(text, mode="eval").body, symbols) if is_known and "..." not in text else scalar.Any()


def _read_type(found: Any, symbols: Mapping[str, scalar.Var]) -> Type | None:
    if found is None:
        return None
    if found[0] is not None:
        return TensorType([_read_size(size, symbols) for size in found[1:]], found[0])
    fields = [_read_type(field, symbols) for field in found[1:]]
    return TupleType(filter(None, fields)) if all(fields) else None


def _type_functions(types: dict[Expr, Type], order: list[Expr]) -> None:
    """The library has types for values alone."""
    for node in order:
        if isinstance(node, Function):
            params, result = [types.get(param) for param in node.params], node.ret_type or types.get(node.body)
            if result and all(params):
                types[node] = FuncType(filter(None, params), result, node.type_params)
        elif isinstance(node, Let) and node.value in types:
            types.setdefault(node.var, types[node.value])
            if node.body in types:
                types[node] = types[node.body]


def types_in(mod: Definitions) -> dict[Expr, Type]:
    """Those of the nodes that are evaluated, or else a TenonError."""
    expanded, forms = expand_custom(mod, types_of, is_for_types=True)
    listing = Listing(expanded)
    short = {name: array for name, array in listing.constants.items() if array.size <= _SHORT}
    try:
        found = infer_types(Job(Source(listing.program.encode(), "the module"), constants=short))
    except TenonError as error:
        diagnostics.report(error)
        raise
    types: dict[Expr, Type] = {}
    for name, function in mod.functions.items():
        order = post_order(function)
        for node in order:
            label = listing.labels.get(forms.get(node, node), "")
            known = node._checked_type_ if not node._parts() and not isinstance(node, GlobalVar) else None
            if inferred := known or _read_type(found.get(label), listing.symbols):
                types[node] = inferred
        _type_functions(types, order)
        if function in types:
            types[name] = types[function]
    return types


def types_of(expr: Expr, mod: Definitions | None = None) -> dict[Expr, Type]:
    """Its free variables count as parameters. It may call the functions of `mod`."""
    free = free_vars(expr)
    function = (
        Function([*free, *expr.params], expr.body, expr.ret_type) if isinstance(expr, Function) and free else expr
    )
    others = {name: each for name, each in mod.functions.items() if each is not expr} if mod else {}
    own = next((name for name, each in mod.functions.items() if each is expr), None) if mod else None
    whole = Definitions(others)
    whole[own or ("expression" if "main" in whole else "main")] = function
    return types_in(whole)


def _as_declared(type: Any) -> Any:
    """Relay's text cannot state a size that is computed from symbols."""
    if isinstance(type, TensorType):
        sizes = [scalar.Any() if isinstance(size, scalar.Operation) else size for size in type.shape]
        return TensorType(sizes, type.dtype)
    return TupleType(map(_as_declared, type.fields)) if isinstance(type, TupleType) else type


def typed(root: Expr, types: Mapping[Expr, Type]) -> Any:
    """A copy in which each node has its type."""
    new: dict[Expr, Any] = {}
    for node in post_order(root):
        copy: Any = node._with_parts([new[part] for part in node._parts()])
        if isinstance(node, Var) and node.type_annotation is None and node in types:
            copy = Var(node.name_hint, types[node], node.span)
            copy.vid = node.vid
        elif isinstance(node, Call):
            copy.type_args = [types[arg] for arg in node.args if arg in types]
        elif isinstance(node, Function):
            copy.ret_type = node.ret_type or _as_declared(types.get(node.body))
        if copy is not node or isinstance(node, GlobalVar):
            copy._checked_type_ = types.get(node)
        new[node] = copy
    return new[root]


def with_types(mod: Same) -> Same:
    if all(function.is_imported for function in mod.functions.values()):
        return mod.clone()
    types = types_in(mod)
    return mod.with_functions({name: typed(function, types) for name, function in mod.functions.items()})
