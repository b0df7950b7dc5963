"""Turns whatever is given as a model into a Source. What only a framework can read goes to that one's frontend.

A frontend is a module with a function `convert(model: Any, request: Request) -> Source`, and a row in `_FRONTENDS`.
It is imported only once its row has recognised a model, and takes its framework from `tenon._binding.optional.require`.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from tenon._binding.error import TenonError
from tenon._compiler.job import Job
from tenon._compiler.source import ParamsLike, Shape, Source, with_arguments
from tenon._compiler.variants import Retrace
from tenon._frontends.request import Request, is_instance, is_path

# A path, bytes, a Source, an onnx.ModelProto or a framework's model. The last two cannot be named without importing.
ModelLike = Any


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


def _is_tensorflow(model: Any) -> bool:
    """Without TensorFlow, its files are left to the library, which says how to convert them."""
    if not is_path(model):
        classes = ("AutoTrackable", "Function", "ConcreteFunction", "GraphDef")
        return any(
            each.__name__ in classes and each.__module__.startswith("tensorflow") for each in type(model).__mro__
        )
    path = Path(os.fsdecode(model))
    is_saved = os.path.isfile(path if path.name == "saved_model.pb" else path / "saved_model.pb")
    return (is_saved or _is_graph_def(path)) and find_spec("tensorflow") is not None


def _is_graph_def(path: Path) -> bool:
    """It starts with a node, in field 1. An ONNX file, which may have the same suffix, has a number there."""
    if path.suffix != ".pb" or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(1) == b"\n"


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
    ("tenon._frontends.tensorflow", _is_tensorflow),
    ("tenon._frontends.torch", _is_torch),
]


def frontend_for(model: ModelLike) -> str | None:
    """The module that exports the model, or None if the library reads it as it is. Nothing is imported or loaded."""
    return next((module for module, recognises in _FRONTENDS if recognises(model)), None)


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
    """Exports a framework's model once, without checking or compiling it.

    A model in a format that Tenon reads by itself is left as it is.

    Args:
        model: As for `compile`.
        example_inputs: As for `compile`.
        dynamic_shapes: As for `compile`.
        shapes: As for `compile`. The result remembers them.
        params: As for `compile`. The result remembers them.

    Returns:
        A `Source`, which needs no framework, can be pickled, and is accepted wherever a model is.

    Example:
        ```python
        source = tenon.convert(module, example_inputs=(image,))
        print(tenon.check(source).outputs)
        tenon.compile_to_file(source, "model.so", target="llvm -mcpu=core-avx2")
        ```
    """
    if shapes is not None and not isinstance(shapes, Mapping):
        raise TypeError(f'shapes must be a dict by input name, such as {{"x": {shapes!r}}}')
    if module := frontend_for(model):
        source: Source = import_module(module).convert(model, Request(example_inputs, dynamic_shapes, shapes or {}))
        if is_path(model):
            source = replace(source, origins=(os.path.abspath(os.fsdecode(model)),))
    else:
        source = _as_it_is(model)
        if example_inputs is not None or dynamic_shapes is not None:
            message = f"example_inputs and dynamic_shapes say how to export a model, but {source.name!r} is exported"
            raise TenonError("invalid-argument", message, 'give sizes and symbols as shapes={"x": ("batch", 3)}')
    return with_arguments(source, shapes, params)


def make_job(model: ModelLike, *, example_inputs: Any = None, dynamic_shapes: Any = None, **options: Any) -> Job:
    """Takes any model, and the arguments of `tenon.compile` other than `threads`, `device` and `stream`."""
    source = convert(model, example_inputs=example_inputs, dynamic_shapes=dynamic_shapes, shapes=options.get("shapes"))
    return Job(source, **options)


def convert_keeping(model: ModelLike, request: Request) -> tuple[Source, Retrace | None]:
    """`convert`, with the means to export a PyTorch module again."""
    if _is_keras(model) or not _is_torch(model):
        return convert(model, **vars(request)), None
    from tenon._frontends import torch

    source, retrace = torch.convert_keeping(model, request)
    return convert(source, shapes=request.shapes), retrace
