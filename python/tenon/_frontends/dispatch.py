"""Turns whatever is given as a model into a Source. What only a framework can read goes to that one's frontend.

A frontend is a module with a function `convert(model: Any, request: Request) -> Source`, and a row in `_FRONTENDS`.
It is imported only once its row has recognised a model, and takes its framework from `tenon._binding.optional.require`.
"""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any
from zipfile import BadZipFile, ZipFile

from tenon._binding.error import TenonError
from tenon._frontends.params import encode_params
from tenon._frontends.source import Shape, Source, takes_params, with_weights

# A path, bytes, a Source, an onnx.ModelProto or a framework's model. The last two cannot be named without importing.
ModelLike = Any
# Weights by name, or the path or the bytes of an MXNet .params file.
ParamsLike = str | os.PathLike[str] | bytes | bytearray | memoryview | Mapping[str, Any]
# Exports a model again for inputs of these shapes, by name. None if they are not among those declared.
Retrace = Callable[[Mapping[str, tuple[int, ...]]], Source | None]


@dataclass(frozen=True)
class Request:
    """The arguments of `convert` that tell a frontend how to export. The first two are None unless given."""

    example_inputs: Any
    dynamic_shapes: Any
    shapes: Mapping[str, Shape]


def is_instance(model: object, *classes: str) -> bool:
    """Takes names such as "torch.nn.Module". It imports nothing: a module that is not loaded has made no objects."""
    paths = (name.rpartition(".") for name in classes)
    return any(isinstance(model, getattr(sys.modules.get(module), name, ())) for module, _, name in paths)


def is_path(model: object, *suffixes: str) -> bool:
    """Whether it is a path, with one of the suffixes if any are given."""
    return isinstance(model, str | os.PathLike) and os.fsdecode(model).lower().endswith(suffixes or "")


def _is_keras(model: Any) -> bool:
    """A file that only has the suffix is left to the library, which says what it is: missing, or a Git LFS pointer."""
    if not is_path(model, ".keras", ".h5", ".hdf5"):
        return is_instance(model, "keras.Model", "tf_keras.Model")
    try:
        with open(model, "rb") as file:
            return file.read(4) in (b"PK\3\4", b"\x89HDF")
    except OSError:
        return False


def _is_mxnet(model: object) -> bool:
    """A block, a module, or a symbol alone or at the head of a checkpoint."""
    head = model[0] if isinstance(model, tuple | list) and model else model
    return hasattr(head, "tojson") or hasattr(head, "collect_params") or is_instance(head, "mxnet.module.Module")


def _is_torch(model: Any) -> bool:
    """Of PyTorch's files only TorchScript needs PyTorch. The library reads .pt2 archives, and explains the rest."""
    if not is_path(model):
        return is_instance(model, "torch.nn.Module", "torch.export.ExportedProgram", "torch.jit.ScriptFunction")
    if not is_path(model, ".pt", ".pth", ".ts", ".jit", ".torchscript", ".zip"):
        return False
    try:
        with ZipFile(model) as archive:
            return any(name.endswith("/constants.pkl") for name in archive.namelist())
    except (OSError, BadZipFile):
        return False


# Each frontend's module, and how to tell its models without importing anything. The first row that matches wins, so
# Keras goes before PyTorch: on that backend its models are torch modules too.
_FRONTENDS: list[tuple[str, Callable[[Any], bool]]] = [
    ("tenon._frontends.keras", _is_keras),
    ("tenon._frontends.mxnet", _is_mxnet),
    ("tenon._frontends.torch", _is_torch),
]


def _as_it_is(model: ModelLike) -> Source:
    if isinstance(model, Source):
        return model
    if isinstance(model, str | os.PathLike):
        return Source(model, os.fsdecode(model))
    if isinstance(model, bytes | bytearray | memoryview):
        return Source(bytes(model))
    if hasattr(model, "SerializeToString"):
        return Source(model.SerializeToString())
    raise TypeError(f"expected a path, bytes, an onnx.ModelProto or a framework's model, not {type(model).__name__}")


def convert(
    model: ModelLike,
    *,
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
    shapes: Mapping[str, Shape] | None = None,
    params: ParamsLike | None = None,
) -> Source:
    """Exports a framework's model, without checking or compiling it. What Tenon reads by itself is left as it is.

    The arguments are those of `compile`. The result remembers `shapes` and `params`.
    """
    for module, recognises in _FRONTENDS:
        if recognises(model):
            source: Source = import_module(module).convert(model, Request(example_inputs, dynamic_shapes, shapes or {}))
            if is_path(model):
                source = replace(source, origins=(os.path.abspath(os.fsdecode(model)),))
            break
    else:
        source = _as_it_is(model)
        if example_inputs is not None or dynamic_shapes is not None:
            message = f"example_inputs and dynamic_shapes say how to export a model, but {source.name!r} is exported"
            raise TenonError("invalid-argument", message, 'give sizes and symbols as shapes={"x": ("batch", 3)}')
    if isinstance(params, Mapping) and not takes_params(source):
        source = with_weights(source, params)
    elif params is not None:
        params = bytes(params) if isinstance(params, bytearray | memoryview) else params
        source = replace(source, params=encode_params(params) if isinstance(params, Mapping) else params, weights=None)
    return replace(source, shapes={**source.shapes, **shapes}) if shapes else source


def convert_keeping(model: ModelLike, request: Request) -> tuple[Source, Retrace | None]:
    """`convert`, with the means to export a PyTorch module again."""
    if _is_keras(model) or not _is_torch(model):
        return convert(model, **vars(request)), None
    from tenon._frontends import torch

    source, retrace = torch.convert_keeping(model, request)
    return convert(source, shapes=request.shapes), retrace
