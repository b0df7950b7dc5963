"""Gives a Keras model the inputs and outputs that Relay gave it: channels first, and a batch of 1."""

from collections.abc import Mapping, Sequence
from typing import Any

from tenon import _api
from tenon._binding.error import TenonError
from tenon._binding.optional import require
from tenon._binding.port import Signature
from tenon._compiler.source import Source
from tenon._frontends import dispatch
from tenon._frontends.keras.call import Input, all_layers, declared_inputs, fits
from tenon._frontends.keras.export import rename_values
from tenon.tvm.relay._keras_layout import channels_first, to_channels_first, to_channels_last
from tenon.tvm.relay._keras_params import name_parameters


def _put_channels_first(onnx: Any, graph: Any, signature: Signature, names: set[str]) -> None:
    """Transposes the inputs and outputs of these names."""
    inner = {name: f"{name}/channels_last" for name in names}
    rename_values(graph, lambda name: inner.get(name, name))
    make_node = onnx.helper.make_node
    for value, port in zip((*graph.input, *graph.output), (*signature.inputs, *signature.outputs), strict=True):
        if port.name not in names:
            continue
        shape, axes = to_channels_first(port.shape or ()), range(len(port.shape or ()))
        value.CopyFrom(onnx.helper.make_tensor_value_info(port.name, value.type.tensor_type.elem_type, shape))
        if port in signature.inputs:
            graph.node.insert(0, make_node("Transpose", [port.name], [inner[port.name]], perm=to_channels_last(axes)))
        else:
            graph.node.append(make_node("Transpose", [inner[port.name]], [port.name], perm=to_channels_first(axes)))


def _check_layout(declared: Input, shape: Sequence[Any]) -> None:
    wanted = (None, *declared.shape[1:])
    if len(shape) == len(wanted) == 4 and not fits(to_channels_last(shape), wanted):
        first = to_channels_first(declared.shape)
        message = f'input {declared.name!r} is given the shape {shape}, but with layout="NCHW" the model takes {first}'
        help = 'this shape is channels-last: pass layout="NHWC"' if fits(shape, wanted) else "give a shape that fits"
        raise TenonError("shape-mismatch", message, help)


def convert(model: Any, shapes: Mapping[str, Sequence[Any]], layout: str) -> Source:
    inputs = declared_inputs(model)
    # Scripts say "input_1", a default name that Keras 3 has changed, so the only input answers to any.
    swapped = {}
    if len(inputs) == len(shapes) == 1:
        ((given, shape),) = shapes.items()
        swapped, shapes = {inputs[0].name: given, given: inputs[0].name}, {inputs[0].name: shape}
    formats = {getattr(layer, "data_format", None) for layer in all_layers(model)}
    transposes = layout == "NCHW" and "channels_first" not in formats
    if transposes:
        for each in inputs:
            _check_layout(each, shapes.get(each.name, ()))
        names, positions = channels_first(model, shapes)
        shapes = {
            name: to_channels_last(shape) if name in names or len(shape) == 4 else shape
            for name, shape in shapes.items()
        }
    batches = {each.name: (each.shape[0] or 1, *each.shape[1:]) for each in inputs if each.shape}
    source = dispatch.convert(model, shapes={**batches, **shapes})

    onnx = require("onnx", "exporting a Keras model")
    exported = onnx.load_from_string(source.contents)
    if transposes:
        signature = _api.check(source)
        names |= {signature.outputs[position].name for position in positions}
        names |= {port.name for ports in signature for port in ports if len(port.shape or ()) == 4}
        _put_channels_first(onnx, exported.graph, signature, names)
    rename_values(exported.graph, lambda name: swapped.get(name, name))
    name_parameters(onnx, exported.graph, has_scalars=any(not len(weight.shape) for weight in model.weights))
    return Source(exported.SerializeToString(), source.name)
