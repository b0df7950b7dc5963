"""What a model's file declares about itself, as ONNX Runtime reports it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tenon._binding.optional import require
from tenon.onnxruntime._options import SessionOptions


@dataclass(frozen=True)
class NodeArg:
    """An axis of `shape` is a size, a name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


def _onnx() -> Any:
    return require("onnx", "tenon.onnxruntime")


def _element_text(number: int) -> str:
    return _onnx().TensorProto.DataType.Name(number).lower()


def _type_text(type: Any) -> str:
    if type.HasField("sequence_type"):
        return f"seq({_type_text(type.sequence_type.elem_type)})"
    if type.HasField("optional_type"):
        return f"optional({_type_text(type.optional_type.elem_type)})"
    if type.HasField("map_type"):
        return f"map({_element_text(type.map_type.key_type)},{_type_text(type.map_type.value_type)})"
    return f"tensor({_element_text(type.tensor_type.elem_type)})"


def _size(dim: Any, options: SessionOptions) -> int | str | None:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    otherwise = options._sizes_by_denotation.get(dim.denotation.lower(), dim.dim_param or None)
    return options._sizes_by_name.get(dim.dim_param, otherwise)


def _described(value: Any, options: SessionOptions) -> NodeArg:
    return NodeArg(
        value.name, _type_text(value.type), [_size(dim, options) for dim in value.type.tensor_type.shape.dim]
    )


def _tensors_in(graph: Any) -> Iterator[Any]:
    """Of a graph or a function, at any depth."""
    yield from getattr(graph, "initializer", ())
    for sparse in getattr(graph, "sparse_initializer", ()):
        yield from (sparse.values, sparse.indices)
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        yield from (attribute.t, attribute.sparse_tensor.values, attribute.sparse_tensor.indices)
        yield from _tensors_in(attribute.g)


def _map_keys(graph: Any) -> dict[str, list[Any]]:
    keys = {}
    for node in graph.node:
        if (node.domain, node.op_type) == ("ai.onnx.ml", "ZipMap"):
            keys[node.output[0]] = [
                key for each in node.attribute for key in (*each.ints, *(text.decode() for text in each.strings))
            ]
        elif node.op_type == "Identity" and node.input[0] in keys:
            keys[node.output[0]] = keys[node.input[0]]
    return keys


class Description:
    """Attributes:

    shapes: Those of the inputs whose sizes the options override.
    map_keys: For each value that ONNX makes a list of dicts, their keys. Tenon computes it as a matrix.
    external_files: The locations of external data.
    """

    def __init__(self, contents: bytes, options: SessionOptions) -> None:
        model = _onnx().load_from_string(contents)
        graph = model.graph
        weights = {each.name for each in (*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer))}
        inputs = [value for value in graph.input if value.name not in weights]
        self.inputs = [_described(value, options) for value in inputs]
        self.outputs = [_described(value, options) for value in graph.output]
        plain = [_described(value, SessionOptions()) for value in inputs]
        self.shapes = {each.name: each.shape for each, own in zip(self.inputs, plain, strict=True) if each != own}
        notes = {entry.key: entry.value for entry in model.metadata_props}
        self.metadata = ModelMetadata(
            model.producer_name,
            graph.name,
            graph.doc_string,
            model.domain,
            model.doc_string,
            model.model_version,
            notes,
        )
        self.map_keys = _map_keys(graph)
        tensors = (tensor for each in (graph, *model.functions) for tensor in _tensors_in(each))
        self.external_files = sorted(
            {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
        )
