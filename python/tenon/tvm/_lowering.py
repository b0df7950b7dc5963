"""From a Relay module to a model that the library compiles."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tenon._binding.array import Array, convert, dense
from tenon._binding.error import TenonError
from tenon._compiler.source import Source
from tenon.tvm import nd
from tenon.tvm._bound import BoundModel, already_bound
from tenon.tvm._ir.custom import expand_custom
from tenon.tvm._ir.definitions import Definitions
from tenon.tvm._ir.expr import Call, Constant, Function, Op, Var
from tenon.tvm._ir.imported import ImportedFunction
from tenon.tvm._ir.inference import types_of
from tenon.tvm._ir.scalar import PrimExpr
from tenon.tvm._ir.types import TensorType
from tenon.tvm._ir.walk import bind, post_order, substitute, users_of
from tenon.tvm._running.digest import digest, if_different, unknown_parameter
from tenon.tvm._text.printer import Listing


def _value_for(param: Var, value: Any) -> Array:
    name, wanted = param.name_hint, param.type_annotation
    array = dense(value.data if isinstance(value, Constant) else value, name)
    if not isinstance(wanted, TensorType):
        return array.copy()
    sizes = zip(wanted.shape, array.shape, strict=False)
    if len(wanted.shape) != array.ndim or any(not isinstance(a, PrimExpr) and a != b for a, b in sizes):
        message = f"parameter {name!r} has the shape {wanted.shape}, but is given {array.shape}"
        raise TenonError("shape-mismatch", message, "give an array of that shape")
    if TensorType((), array.dtype).dtype == wanted.dtype:
        return array.copy()
    if ("float" in array.dtype.name) != ("float" in wanted.dtype):
        raise TenonError(
            "type-mismatch",
            f"parameter {name!r} is {wanted.dtype}, but is given {array.dtype}",
            f"convert it to {wanted.dtype}",
        )
    return convert(array, np.dtype(wanted.dtype), name)


def _check_unused(
    function: Function, name: str, value: Any, imported: Mapping[str, Array], bound: Mapping[str, Array]
) -> None:
    """A name that the function does not have is ignored, as in Relay, only where that cannot change the result."""
    if name in bound or name in imported:
        if if_different(name, value, digest(bound[name] if name in bound else imported[name])) is not None:
            raise already_bound(name)
    elif imported:
        raise unknown_parameter(
            name, [each.name_hint for each in function.params if each.name_hint not in imported], imported
        )


def _values_for(function: Function, params: Mapping[str, Any]) -> tuple[dict[Var, Array], dict[str, Array]]:
    """The values of its parameters, and those that are given or were imported but that it does not take."""
    names = [param.name_hint for param in function.params]
    imported = {
        name: array
        for each in {id(param.imported): param.imported for param in function.params}.values()
        for name, array in each.items()
    }
    bound = {node.name: np.asarray(node.data) for node in post_order(function) if isinstance(node, Constant)}
    for name, value in params.items():
        if names.count(name) > 1:
            raise TenonError(
                "invalid-argument", f"the function has several parameters called {name!r}", "give them different names"
            )
        if name not in names:
            _check_unused(function, name, value, imported, bound)
    values = {
        param: _value_for(param, params[param.name_hint]) for param in function.params if param.name_hint in params
    }
    return values, {name: dense(value, name) for name, value in {**imported, **params}.items() if name not in names}


def bind_params_by_name(func: Function, params: Mapping[str, Any]) -> Function:
    if isinstance(func, ImportedFunction):
        return ImportedFunction(func.model.bind(params), func.is_frozen)
    values, _ = _values_for(func, params)
    return bind(func, {param: Constant(nd.NDArray(array), name=param.name_hint) for param, array in values.items()})


def _weight_inputs(function: Function) -> list[Var]:
    """The parameters that only layers read, and not as their data."""
    users = users_of(post_order(function.body))

    def is_weight_of(param: Var, user: Any) -> bool:
        is_layer = (
            isinstance(user, Call) and isinstance(user.op, Op) and user.op.get_attr("family") in ("windows", "networks")
        )
        return is_layer and user.args[0] is not param

    return [param for param in function.params if all(is_weight_of(param, user) for user in users[param])]


def lower(mod: Definitions, params: Mapping[str, Any] | None = None) -> BoundModel:
    main = mod["main"]
    if isinstance(main, ImportedFunction):
        return main.model.bind(params)
    values, unused = _values_for(main, params or {})
    values = {each: each.imported[each.name_hint] for each in main.params if each.name_hint in each.imported} | values
    untyped = {
        param: Var(param.name_hint, TensorType(array.shape, array.dtype))
        for param, array in values.items()
        if not param.type_annotation
    }
    if untyped:
        mod = mod.with_functions({"main": substitute(main, untyped)})
    listing = Listing(expand_custom(mod, types_of)[0])
    return BoundModel(
        Source(listing.program.encode(), "the module"),
        {listing.labels[untyped.get(param, param)]: array for param, array in values.items()},
        unnamed=listing.constants,
        unused=unused,
        weight_inputs=frozenset(listing.labels[each] for each in _weight_inputs(main) if each not in values),
    )


def with_imported_weights(function: Function) -> Function:
    """As constants."""
    weights = [each for each in function.params if each.name_hint in each.imported]
    return bind(function, {each: Constant(each.imported[each.name_hint], name=each.name_hint) for each in weights})


def as_source(mod: Definitions) -> Source:
    """One that holds its constants and its imported weights."""
    main = mod["main"]
    if isinstance(main, ImportedFunction):
        return main.model.source
    whole = expand_custom(mod.with_functions({"main": with_imported_weights(main)}), types_of)[0]
    return Source(Listing(whole, lifts_constants=False).program.encode(), "the module")
