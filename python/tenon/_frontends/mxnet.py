"""The frontend for MXNet's live objects: it writes them as the two files that the library reads.

MXNet is never imported. Objects are known by their methods, and a block is traced by the MXNet that made it.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from tenon._binding.array import Array
from tenon._binding.error import TenonError
from tenon._compiler.params import dtype_number, encode_params, to_numpy
from tenon._compiler.source import Source
from tenon._frontends.request import Request


def _named_examples(request: Request) -> dict[str, Array]:
    """Those without names take the names in `shapes`, or else the ones that Gluon's export gives."""
    given = request.example_inputs
    if given is None or isinstance(given, Mapping):
        return {name: to_numpy(array) for name, array in (given or {}).items()}
    arrays = given if isinstance(given, tuple | list) else [given]
    usual = ["data"] if len(arrays) == 1 else [f"data{number}" for number in range(len(arrays))]
    names = request.shapes if len(request.shapes) == len(arrays) and not request.shapes.keys() <= {*usual} else usual
    return dict(zip(names, map(to_numpy, arrays), strict=True))


def _flattened(outputs: Any) -> list[Any]:
    return [leaf for part in outputs for leaf in _flattened(part)] if isinstance(outputs, tuple | list) else [outputs]


def _trace(block: Any, names: Sequence[str]) -> Any:
    symbols = sys.modules["mxnet"].sym
    try:
        return symbols.Group(_flattened(block(*map(symbols.var, names))))
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        message = f"{type(block).__name__} cannot be traced with the inputs {list(names)}: {reason}"
        help = "it must be a HybridBlock that can be hybridized; name each of its inputs, in order, in `shapes`"
        raise TenonError("export-failed", message, help) from error


def _weights_of(block: Any) -> dict[str, Any]:
    weights = {}
    for parameter in block.collect_params().values():
        try:
            weights[parameter.name] = parameter.list_data()[0]
        except Exception as error:
            message = f"the parameter {parameter.name!r} of {type(block).__name__} has no value yet"
            raise TenonError("missing-params", message, "load its weights, or initialize it and run it once") from error
    return weights


def _parts_of(model: Any, names: Sequence[str]) -> tuple[Any, dict[str, Any] | None]:
    """The symbol and the weights."""
    if hasattr(model, "collect_params"):
        return _trace(model, names or ["data"]), _weights_of(model)
    if hasattr(model, "get_params"):
        model = (model.symbol, *model.get_params())
    symbol, *groups = model if isinstance(model, tuple | list) else (model,)
    if not hasattr(symbol, "tojson") or not all(group is None or isinstance(group, Mapping) for group in groups):
        raise TypeError("expected (symbol, arg_params, aux_params), as mx.model.load_checkpoint returns")
    return symbol, {name: array for group in groups for name, array in (group or {}).items()} or None


def _state_inputs(graph: dict[str, Any], names: Sequence[str], examples: Mapping[str, Array]) -> None:
    """Moves the named variables to the front, so that the model takes them in that order, and notes their types."""
    nodes = graph["nodes"]
    places = {("null", name): place for place, name in enumerate(names)}
    ranks = [places.get((node["op"], node["name"]), len(places)) for node in nodes]
    order = sorted(range(len(nodes)), key=ranks.__getitem__)
    moved = {old: new for new, old in enumerate(order)}
    for entry in (*graph["heads"], *(entry for node in nodes for entry in node["inputs"])):
        entry[0] = moved[entry[0]]
    graph["nodes"] = [nodes[old] for old in order]
    graph["arg_nodes"] = [index for index, node in enumerate(graph["nodes"]) if node["op"] == "null"]
    graph.pop("node_row_ptr", None)
    for node in nodes:
        example = examples.get(node["name"]) if node["op"] == "null" else None
        # MXNet too takes NumPy's default type as its own.
        if example is not None and example.dtype.name != "float64":
            node.setdefault("attrs", {})["__dtype__"] = str(dtype_number(example.dtype, node["name"]))


def convert(model: Any, request: Request) -> Source:
    if request.dynamic_shapes is not None:
        help = 'give sizes and symbols as shapes={"data": ("batch", 3, 224, 224)}'
        raise TenonError("invalid-argument", "dynamic_shapes is not for MXNet's models", help)
    examples = _named_examples(request)
    names = list(examples or request.shapes)
    symbol, weights = _parts_of(model, names)
    graph = json.loads(symbol.tojson())
    _state_inputs(graph, names, examples)
    return Source(
        json.dumps(graph).encode(),
        type(model).__name__ if hasattr(model, "collect_params") else "<symbol>",
        params=None if weights is None else encode_params(weights),
        shapes={name: example.shape for name, example in examples.items()},
    )
