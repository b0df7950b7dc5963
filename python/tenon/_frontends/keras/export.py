"""Exports a Keras model to ONNX with the exporter that suits its version and backend, keeping Keras's names."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenon._binding.error import TenonError
from tenon._binding.files import scratch_folder
from tenon._binding.optional import require
from tenon._compiler.source import Source
from tenon._frontends.keras.call import Call, Input, all_layers
from tenon._frontends.keras.files import first_line
from tenon._frontends.keras.recurrent import as_onnx_operators
from tenon._frontends.request import is_instance
from tenon._model import compile_source

_PURPOSE = "exporting a Keras model"
_CONVERTERS = {"tensorflow": "tf2onnx", "torch": "onnxscript", "jax": "jax2onnx"}
_LARGEST_MESSAGE = 2**31 - 1

# Dynamic axes are traced at a size that halves evenly many times, and checked at sizes that do and do not.
_TRACED_SIZE = 128
_TRIED_SIZES = (129, 139, 160)


def _list_layers(call: Call, module: Any) -> None:
    """PyTorch notes the layer that each node came from only if that is a submodule, which Keras's layers are not."""
    for index, layer in enumerate(all_layers(call.model)):
        module._modules[f"keras_layer_{index}"] = layer


def _name_nodes(call: Call, graph: Any) -> None:
    layers = all_layers(call.model)
    for node in graph.node:
        notes = {entry.key: entry.value for entry in getattr(node, "metadata_props", ())}
        if indices := re.findall(r"keras_layer_(\d+)", notes.get("pkg.torch.onnx.name_scopes", "")):
            node.name = "/".join([*(layers[int(index)].name for index in indices), node.name.removeprefix("node_")])


def _by_keras(call: Call) -> Any:
    keras = sys.modules["keras"]

    class Flat(keras.Model):  # type: ignore[name-defined]
        def __init__(self) -> None:
            super().__init__(name=call.model.name)
            self.model = call.model
            self.built = True
            if is_instance(self, "torch.nn.Module"):
                _list_layers(call, self)

        def call(self, inputs: list[Any]) -> Any:
            return call(*inputs)

    specs = [
        keras.InputSpec(dtype=each.dtype, shape=each.shape, name=f"input_{i}") for i, each in enumerate(call.inputs)
    ]
    with scratch_folder() as folder:
        path = os.path.join(folder, "model.onnx")
        Flat().export(path, format="onnx", verbose=False, input_signature=[specs])
        return require("onnx", _PURPOSE).load(path)


def _by_tf2onnx(call: Call) -> Any:
    """Does what Keras itself has done since 3.8."""
    tf = sys.modules["tensorflow"]
    specs = [tf.TensorSpec(each.shape, each.dtype, f"input_{i}") for i, each in enumerate(call.inputs)]
    function = tf.function(lambda *tensors: call(*tensors), autograph=False)
    return require("tf2onnx", _PURPOSE).convert.from_function(function, specs)[0]


def _example(each: Input, batch: int, size: int) -> Any:
    shape = [(size if axis else batch) if own is None else own for axis, own in enumerate(each.shape)]
    # Integers are 0 and 1, which are valid indices into any table.
    return (2 * np.random.default_rng(0).random(shape)).astype(each.dtype)


def _by_torch_export(call: Call) -> Any:
    """For dynamic axes Keras uses TorchScript's tracer, which silently fixes some and fails on layer norms."""
    torch = sys.modules["torch"]

    class Flat(torch.nn.Module):  # type: ignore[name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.model = call.model
            _list_layers(call, self)

        def forward(self, inputs: list[Any]) -> Any:
            return call(*inputs)

    convert = sys.modules["keras"].ops.convert_to_tensor
    examples = [convert(_example(each, 2, _TRACED_SIZE)) for each in call.inputs]
    axes = [
        {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(each.shape) if size is None} for each in call.inputs
    ]
    with as_onnx_operators(call.model):
        program = torch.export.export(Flat().eval(), (examples,), dynamic_shapes=(axes,), strict=False)
    return torch.onnx.export(program, dynamo=True, verbose=False).model_proto


def _has_dynamic_axis(call: Call, first_axis: int = 0) -> bool:
    return any(None in each.shape[first_axis:] for each in call.inputs)


def _confirm_other_sizes(call: Call, exported: bytes) -> None:
    """Compares with Keras at other sizes, since a trace keeps only the branches that it took, as in "same" padding."""
    keras, model = sys.modules["keras"], compile_source(Source(exported))
    for size in _TRIED_SIZES if _has_dynamic_axis(call, first_axis=1) else _TRIED_SIZES[:1]:
        arrays = [_example(each, 3, size) for each in call.inputs]
        try:
            expected = call(*map(keras.ops.convert_to_tensor, arrays))
        except (RuntimeError, ValueError):
            continue  # the model itself does not take this size
        for actual, wanted in zip(model.run(arrays).values(), map(keras.ops.convert_to_numpy, expected), strict=True):
            margin = 1e-2 * float(np.abs(np.nan_to_num(wanted.astype(np.float64))).max(initial=0))
            if actual.shape != wanted.shape or not np.allclose(actual, wanted, atol=margin, equal_nan=True):
                raise ValueError("the export holds only for the sizes that it was traced with")


def _ways(call: Call) -> list[tuple[Callable[[Call], Any], bool]]:
    """The exporters to try in turn, and whether each one's result must be confirmed."""
    keras = sys.modules.get("keras")
    version = (
        tuple(map(int, keras.__version__.split(".")[:2])) if keras and is_instance(call.model, "keras.Model") else (2,)
    )
    backend = keras.backend.backend() if keras and version >= (3,) else "tensorflow"
    if backend not in _CONVERTERS:
        message = f"Keras cannot export from its {backend} backend"
        raise TenonError("missing-library", message, "set KERAS_BACKEND to tensorflow, torch or jax")
    if version < (3, 8) and backend != "tensorflow":
        raise TenonError("missing-library", "Keras exports to ONNX from version 3.8", "pip install --upgrade keras")
    require("tf2onnx" if backend == "jax" and version < (3, 14) else _CONVERTERS[backend], _PURPOSE)
    if version < (3, 8):
        return [(_by_tf2onnx, False)]
    if backend != "torch":
        return [(_by_keras, False)]
    if not _has_dynamic_axis(call):
        is_recurrent = any(isinstance(layer, sys.modules["keras"].layers.RNN) for layer in call.model._flatten_layers())
        return [*[(_by_torch_export, False)] * is_recurrent, (_by_keras, False)]
    if _has_dynamic_axis(call, first_axis=1):
        return [(_by_torch_export, True)]
    return [(_by_torch_export, False), (_by_keras, True)]


def all_graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_graphs(attribute.g)


def rename_values(graph: Any, new_name: Callable[[str], str]) -> None:
    for inner in all_graphs(graph):
        for value in (*inner.input, *inner.output, *inner.initializer, *inner.value_info):
            value.name = new_name(value.name)
        for node in inner.node:
            node.input[:] = map(new_name, node.input)
            node.output[:] = map(new_name, node.output)


def fix_negative_pads(graph: Any) -> None:
    """tf2onnx writes a transposed convolution's output padding, which belongs at the end, as a negative pad."""
    helper = require("onnx", _PURPOSE).helper
    for node in (node for inner in all_graphs(graph) for node in inner.node if node.op_type == "ConvTranspose"):
        attributes = {attribute.name: attribute for attribute in node.attribute}
        pads = attributes["pads"].ints if "pads" in attributes else []
        if min(pads, default=0) >= 0 or "output_padding" in attributes:
            continue
        count = len(pads) // 2
        extra = [max(-pads[axis] - pads[count + axis], 0) for axis in range(count)]
        pads[:] = [0 if extra[place % count] else pad for place, pad in enumerate(pads)]
        node.attribute.append(helper.make_attribute("output_padding", extra))


def _name_ports(call: Call, graph: Any) -> None:
    """Each converter names inputs, outputs and dynamic axes in its own way, and some drop an unused input."""
    helper = require("onnx", _PURPOSE).helper
    outputs: list[str] = []
    taken = {each.name for each in call.inputs}
    for name in call.output_names:
        outputs.append(name if name not in taken else f"{name}:{len(outputs)}")
        taken.add(outputs[-1])
    if len(graph.input) == len(call.inputs):
        renamed = {value.name: each.name for value, each in zip(graph.input, call.inputs, strict=True)}
    else:
        renamed = {f"input_{index}": each.name for index, each in enumerate(call.inputs)}
    rename_values(graph, lambda name: renamed.get(name, f"{name}/value" if name in taken else name))
    del graph.input[:]
    for each in call.inputs:
        symbols = ["batch", *(f"{each.name}_{axis}" for axis in range(1, len(each.shape)))]
        shape = [symbols[axis] if size is None else size for axis, size in enumerate(each.shape)]
        graph.input.append(
            helper.make_tensor_value_info(each.name, helper.np_dtype_to_tensor_dtype(np.dtype(each.dtype)), shape)
        )
    for value, name in zip(graph.output, outputs, strict=True):
        graph.node.append(helper.make_node("Identity", [value.name], [name], name=name))
        value.name = name


def _serialise(call: Call, model: Any) -> bytes:
    if sum(len(weights.raw_data) for weights in model.graph.initializer) > _LARGEST_MESSAGE:
        message = f"the Keras model {call.model.name!r} has over 2 GiB of weights, more than ONNX holds in memory"
        raise TenonError("too-large", message, 'write it with model.export(path, format="onnx"), and pass the path')
    fix_negative_pads(model.graph)
    _name_nodes(call, model.graph)
    _name_ports(call, model.graph)
    return model.SerializeToString()


def export(call: Call) -> bytes:
    require("onnx", _PURPOSE)
    failures: list[Exception] = []
    for way, is_doubtful in _ways(call):
        try:
            exported = _serialise(call, way(call))
            if is_doubtful:
                _confirm_other_sizes(call, exported)
            return exported
        except TenonError as error:
            if error.code in ("too-large", "missing-library", "missing-compiler", "compiler-failed"):
                raise
            failures.append(error)
        except Exception as error:
            failures.append(error)
    message = f"Keras cannot export the model {call.model.name!r}: {first_line(failures[0])}"
    help = "the exporter's whole error is this one's cause; the TensorFlow backend exports the most layers"
    if _has_dynamic_axis(call):
        fixed = {each.name: _example(each, 1, _TRACED_SIZE).shape for each in call.inputs}
        help = (
            f"fix the sizes that are open, as in shapes={fixed}, or use the TensorFlow backend, which keeps more open"
        )
    raise TenonError("export-failed", message, help) from failures[0]
