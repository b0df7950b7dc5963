"""The frontend for TensorFlow: tf2onnx converts a SavedModel, a frozen graph or a function to ONNX."""

import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tenon._binding.error import TenonError
from tenon._binding.library import unknown_name
from tenon._binding.optional import require
from tenon._compiler.source import Shape, Source
from tenon._frontends.keras.export import fix_negative_pads, rename_values
from tenon._frontends.keras.files import first_line
from tenon._frontends.request import Request, is_path

_PURPOSE = "converting a TensorFlow model"
_OPSET = 18  # the newest that tf2onnx writes
_WRITES_VARIABLE = re.compile(r"Assign(Add|Sub)?(VariableOp)?|(Resource)?Scatter(Nd)?(Update|Add|Sub)|ResourceApply\w+")
_NO_RESULT = ("Assert", "Const", "NoOp", "Placeholder", "PlaceholderWithDefault")


def _nodes(graph: Any) -> Iterator[Any]:
    yield from graph.node
    for function in graph.library.function:
        yield from function.node_def


def _check_stateless(graph: Any) -> None:
    """tf2onnx would drop the write without a word."""
    for node in _nodes(graph):
        if _WRITES_VARIABLE.fullmatch(node.op):
            help = "freeze its variables, or make the state an input and an output"
            raise TenonError("not-inference", "it changes a variable", help, node.name, node.op)


def _sizes(shape: Shape) -> list[int | None]:
    return [size if isinstance(size, int) and size >= 0 else None for size in shape]


def _renamed(model: Any, names: Mapping[str, str], outputs: Mapping[str, str]) -> bytes:
    """An output gets a node of its own, since it may be an input or another output too."""
    helper, graph, taken = require("onnx", _PURPOSE).helper, model.graph, {*names.values(), *outputs}

    def new_name(name: str) -> str:
        return names.get(name, f"{name}/value" if name in taken else name)

    fix_negative_pads(graph)
    rename_values(graph, new_name)
    for value, (name, old) in zip(graph.output, outputs.items(), strict=True):
        value.name = name if name not in names.values() else f"{name}:output"
        graph.node.append(helper.make_node("Identity", [new_name(old)], [value.name], name=value.name))
    return model.SerializeToString()


def from_graph(graph: Any, shapes: Mapping[str, Shape], outputs: Sequence[str] | None = None) -> bytes:
    """The inputs are its placeholders. Unless they are named, the outputs are the nodes that nothing reads."""
    tf = require("tensorflow", _PURPOSE)
    _check_stateless(graph)
    graph = tf.compat.v1.GraphDef.FromString(graph.SerializeToString())
    nodes = {node.name: node for node in graph.node}
    read = {name.lstrip("^").partition(":")[0] for node in graph.node for name in node.input}
    outputs = outputs or [name for name, node in nodes.items() if name not in read and node.op not in _NO_RESULT]
    for name in (*shapes, *outputs):
        if name.partition(":")[0] not in nodes:
            raise unknown_name("node", name, list(nodes))
    tensors = [name if ":" in name else f"{name}:0" for name in outputs]
    graph = tf.compat.v1.graph_util.extract_sub_graph(graph, [name.partition(":")[0] for name in tensors])
    inputs = [node for node in graph.node if node.op == "Placeholder" or node.name in shapes]
    for node in inputs:
        if node.name in shapes:
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(_sizes(shapes[node.name])).as_proto())
    names = {f"{node.name}:0": node.name for node in inputs}
    convert = require("tf2onnx", _PURPOSE).convert.from_graph_def
    model, _ = convert(graph, input_names=list(names), output_names=tensors, opset=_OPSET)
    return _renamed(model, names, dict(zip(outputs, (value.name for value in model.graph.output), strict=True)))


def _signature_of(model: Any) -> Any:
    signatures = getattr(model, "signatures", None)
    if signatures is None:
        return model
    if "serving_default" not in signatures and len(signatures) != 1:
        message = f"the SavedModel has no default signature; it has {sorted(signatures)}"
        raise TenonError(
            "invalid-argument", message, "pass one of tf.saved_model.load(path).signatures, and keep what you loaded"
        )
    return signatures.get("serving_default") or next(iter(signatures.values()))


def _concrete(function: Any, examples: Any) -> Any:
    tf = require("tensorflow", _PURPOSE)
    if hasattr(function, "structured_input_signature"):
        return function
    function = function if hasattr(function, "get_concrete_function") else tf.function(function)
    if examples is None and function.input_signature is None:
        message = "the TensorFlow function does not say what inputs it takes"
        raise TenonError("missing-input", message, "pass example_inputs, or give it an input_signature")
    arguments = () if examples is None else examples if isinstance(examples, tuple) else (examples,)
    return function.get_concrete_function(*tf.nest.map_structure(tf.convert_to_tensor, arguments))


def _from_function(function: Any, shapes: Mapping[str, Shape]) -> bytes:
    tf, structure = require("tensorflow", _PURPOSE), function.structured_input_signature
    _check_stateless(function.graph.as_graph_def())
    leaves = tf.nest.flatten(structure)
    declared = [leaf for leaf in leaves if isinstance(leaf, tf.TensorSpec)]
    names = [spec.name or tensor.op.name for spec, tensor in zip(declared, function.inputs, strict=False)]
    for name in shapes.keys() - set(names):
        raise unknown_name("input", name, names)
    specs = [
        tf.TensorSpec(
            spec.shape.merge_with(_sizes(shapes[name])) if name in shapes else spec.shape, spec.dtype, f"input_{i}"
        )
        for i, (name, spec) in enumerate(zip(names, declared, strict=True))
    ]
    results: list[str] = []

    def call(*tensors: Any) -> Any:
        rest = iter(tensors)
        given = [next(rest) if isinstance(leaf, tf.TensorSpec) else leaf for leaf in leaves]
        arguments, keywords = tf.nest.pack_sequence_as(structure, given)
        outputs = function(*arguments, **keywords)
        flat = tf.nest.flatten(outputs)
        is_named = isinstance(outputs, Mapping) and len(outputs) == len(flat)
        results[:] = sorted(outputs) if is_named else [f"output_{i}" for i in range(len(flat))]
        return [tf.identity(output) for output in flat]

    convert = require("tf2onnx", _PURPOSE).convert.from_function
    model, _ = convert(tf.function(call, autograph=False), specs, opset=_OPSET)
    outputs = dict(zip(results, (value.name for value in model.graph.output), strict=True))
    return _renamed(model, {f"input_{i}": name for i, name in enumerate(names)}, outputs)


def load(path: str) -> Any:
    tf, file = require("tensorflow", _PURPOSE), Path(path)
    if file.is_dir() or file.name == "saved_model.pb":
        return tf.saved_model.load(str(file if file.is_dir() else file.parent))
    return tf.compat.v1.GraphDef.FromString(file.read_bytes())


def convert(model: Any, request: Request, outputs: Sequence[str] | None = None) -> Source:
    if request.dynamic_shapes is not None:
        message = "dynamic_shapes is for PyTorch, and this is a TensorFlow model"
        raise TenonError("invalid-argument", message, 'give sizes and symbols as shapes={"x": ("batch", 3)}')
    name = os.fsdecode(model) if is_path(model) else "the TensorFlow model"
    require("tf2onnx", _PURPOSE)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = load(name) if is_path(model) else model
            if hasattr(model, "node"):
                return Source(from_graph(model, request.shapes, outputs), name)
            return Source(_from_function(_concrete(_signature_of(model), request.example_inputs), request.shapes), name)
    except TenonError:
        raise
    except Exception as error:
        message = f"{name} could not be converted: {first_line(error)}"
        raise TenonError("export-failed", message, "the whole error is this one's cause") from error
