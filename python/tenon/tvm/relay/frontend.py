"""`tvm.relay.frontend`. Each function returns the module and copies of its weights, as the parameters."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tenon import _api
from tenon._binding.error import TenonError
from tenon._compiler.source import Source
from tenon._frontends import dispatch, tensorflow
from tenon._frontends.request import Request
from tenon.tvm._absent import absent_members, not_offered, warn_unused
from tenon.tvm._bound import BoundModel, Params
from tenon.tvm._ir.imported import ImportedFunction
from tenon.tvm._ir.module import IRModule
from tenon.tvm._ir.scalar import as_given
from tenon.tvm.relay import _keras

__getattr__ = absent_members(__name__)

Shapes = Mapping[str, Sequence[Any]]


def _shapes(shape: Shapes | None) -> dict[str, tuple[Any, ...]]:
    """Scripts write a dynamic axis as -1, relay.Any() or a symbol."""
    if shape is not None and not isinstance(shape, Mapping):
        raise TypeError(f'shape must be a dict by input name, such as {{"input": {shape!r}}}')
    return {name: tuple(map(as_given, sizes)) for name, sizes in (shape or {}).items()}


def _reworded(error: TenonError) -> TenonError:
    """A Relay script has no `shapes` argument, so a shape that the help suggests is given in words."""
    help = re.sub(r'shapes=\{"([^"]+)": (\([\d, ]+\))\}', r"the shape \2 for '\1'", error.help)
    text = str(error).replace(error.help, help)
    reworded = TenonError(error.code, error.message, help, error.layer, error.op, text)
    reworded.notes, reworded.path, reworded.others = error.notes, error.path, error.others
    return reworded


def _checked(source: Source, dtype: str | Mapping[str, str] = "", is_frozen: bool = False) -> tuple[IRModule, Params]:
    """Rejects an invalid model now, as Relay did. A missing shape or constant may still be given to the build."""
    try:
        ports = _api.check(source).inputs
    except TenonError as error:
        if error.code not in ("needs-shape", "needs-constant"):
            raise _reworded(error) from None
        ports = _api.declared_inputs(source)
    types = dtype if isinstance(dtype, Mapping) else {}
    for port in ports:
        if str(types.get(port.name, port.dtype)) != port.dtype.name:
            message = f"input {port.name!r} is given the type {types[port.name]}, but the model takes {port.dtype}"
            raise TenonError("type-mismatch", message, "leave dtype out, or export the model with that type")
    model = BoundModel(source)
    return IRModule({"main": ImportedFunction(model, is_frozen)}), Params() if is_frozen else model.read_params()


def from_onnx(
    model: Any,
    shape: Shapes | None = None,
    dtype: str | Mapping[str, str] = "float32",
    opset: int | None = None,
    freeze_params: bool = True,
    convert_config: Mapping[str, Any] | None = None,
    export_node_renamed_model_path: str | None = None,
) -> tuple[IRModule, Params]:
    """Takes a ModelProto, or a path. As in Relay, a single `dtype` yields to the types that the model declares."""
    if export_node_renamed_model_path:
        raise not_offered("a model with renamed nodes", "errors and profiles use the names that the model has")
    declared = [entry.version for entry in getattr(model, "opset_import", ()) if entry.domain in ("", "ai.onnx")]
    if opset is not None and declared and opset not in declared:
        warn_unused(f"opset={opset}", f"the model is read at the opset that it declares, {declared[0]}")
    if convert_config:
        warn_unused("convert_config", "it chose among Relay's operators")
    return _checked(dispatch.convert(model, shapes=_shapes(shape)), dtype, freeze_params)


def from_tflite(
    model: Any,
    shape_dict: Shapes | None = None,
    dtype_dict: Mapping[str, str] | None = None,
    op_converter: Any = None,
) -> tuple[IRModule, Params]:
    """Takes the result of `tflite.Model.GetRootAsModel`, the file's bytes, or its path."""
    if op_converter:
        raise not_offered("op_converter", "leave it out")
    contents = model._tab.Bytes if hasattr(model, "_tab") else model
    contents = bytes(contents) if isinstance(contents, bytearray | memoryview) else contents
    return _checked(dispatch.convert(contents, shapes=_shapes(shape_dict)), dtype_dict or "")


def from_tensorflow(
    graph: Any,
    layout: str = "NHWC",
    shape: Shapes | None = None,
    outputs: Sequence[str] | None = None,
    convert_config: Mapping[str, Any] | None = None,
) -> tuple[IRModule, Params]:
    """Takes a frozen GraphDef. As in Relay, the output is its last node unless others are named, and `layout` changes
    neither inputs nor outputs."""
    if convert_config:
        warn_unused("convert_config", "it chose among Relay's operators")
    if not hasattr(graph, "node"):
        raise TypeError(f"expected a GraphDef, not {type(graph).__name__}")
    shapes = _shapes(shape)
    source = tensorflow.convert(graph, Request(None, None, shapes), outputs or [graph.node[-1].name])
    return _checked(dispatch.convert(source, shapes=shapes))


def from_pytorch(
    script_module: Any,
    input_infos: Sequence[tuple[str, Any]],
    custom_convert_map: Mapping[str, Any] | None = None,
    default_dtype: str = "float32",
    use_parser_friendly_name: bool = False,
    keep_quantized_weight: bool = False,
    export_renamed_c_graph_path: str | None = None,
    preserve_pytorch_scopes: bool = False,
) -> tuple[IRModule, Params]:
    """The three flags change nothing: weights stay quantized, and layers keep their modules' names."""
    if custom_convert_map:
        raise not_offered(
            "custom_convert_map", "leave it out, or pass an operator in C to tenon.compile(operators=...)"
        )
    if export_renamed_c_graph_path:
        raise not_offered("a graph with renamed nodes", "errors and profiles use the names that the model has")
    if not hasattr(script_module, "inlined_graph"):
        kind = type(script_module).__name__
        raise TypeError(f"expected the result of torch.jit.trace, not {kind}; tenon.compile takes any module as it is")
    from tenon.tvm.relay import _torch

    return _checked(_torch.convert(script_module, input_infos, default_dtype))


def _example(shape: Sequence[Any], dtype: str) -> Any:
    return np.zeros([size if isinstance(size, int | np.integer) else 2 for size in shape], dtype)


def from_mxnet(
    symbol: Any,
    shape: Shapes | None = None,
    dtype: str | Mapping[str, str] = "float32",
    arg_params: Mapping[str, Any] | None = None,
    aux_params: Mapping[str, Any] | None = None,
) -> tuple[IRModule, Params]:
    """Takes a Symbol with its two dicts, a HybridBlock, or the path of a -symbol.json, which needs no MXNet."""
    shapes = _shapes(shape)
    if isinstance(symbol, str | os.PathLike):
        if arg_params or aux_params:
            raise TypeError("a -symbol.json takes its weights from the .params file beside it")
        return _checked(dispatch.convert(symbol, shapes=shapes), dtype)
    types = dtype if isinstance(dtype, Mapping) else dict.fromkeys(shapes, dtype)
    examples = {name: _example(sizes, types.get(name, "float32")) for name, sizes in shapes.items()}
    model = symbol if hasattr(symbol, "collect_params") else (symbol, arg_params, aux_params)
    return _checked(dispatch.convert(model, example_inputs=examples or None, shapes=shapes))


def from_keras(model: Any, shape: Shapes | None = None, layout: str = "NCHW") -> tuple[IRModule, Params]:
    """With "NCHW", inputs and outputs are channels-first where they were in Relay. A batch that is not given is 1."""
    if layout not in ("NCHW", "NWC", "NHWC", "NDHWC"):
        raise TenonError("invalid-argument", f"there is no layout {layout!r}", "give NCHW, NWC, NHWC or NDHWC")
    if not hasattr(model, "layers"):
        raise TypeError(f"expected a Keras model, as from keras.models.load_model, not {type(model).__name__}")
    return _checked(_keras.convert(model, _shapes(shape), layout))
