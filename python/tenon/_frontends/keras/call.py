"""A Keras model as a function from one list of named tensors to another, whatever structures it takes and returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tenon._binding.error import TenonError
from tenon._binding.library import unknown_name
from tenon._compiler.source import Shape
from tenon._frontends.request import Request


@dataclass(frozen=True)
class Input:
    """In `shape`, None is a dynamic axis."""

    name: str
    dtype: str
    shape: tuple[int | None, ...]


def leaves(nest: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each tensor, with the keys that lead to it if a dict holds it. Keys are sorted, as Keras sorts them."""
    if isinstance(nest, Mapping):
        for key in sorted(nest):
            yield from leaves(nest[key], f"{path}.{key}" if path else str(key))
    elif isinstance(nest, list | tuple):
        for index, item in enumerate(nest):
            yield from leaves(item, path and f"{path}.{index}")
    elif nest is not None:
        yield path, nest


def _fill(nest: Any, tensors: Iterator[Any]) -> Any:
    if isinstance(nest, Mapping):
        return {key: _fill(nest[key], tensors) for key in sorted(nest)}
    if isinstance(nest, list | tuple):
        items = [_fill(item, tensors) for item in nest]
        return tuple(items) if isinstance(nest, tuple) else items
    return None if nest is None else next(tensors)


def _describe(name: str, tensor: Any) -> Input:
    dtype = str(getattr(tensor.dtype, "name", tensor.dtype)).removeprefix("torch.")
    return Input(name, dtype, tuple(tensor.shape))


def declared_structure(model: Any) -> Any:
    """The symbolic tensors that a functional or sequential model takes, nested as it takes them. Otherwise None."""
    inputs = getattr(model, "inputs", None)
    if not inputs:
        return None
    return getattr(model, "input", None) if len(inputs) > 1 or not hasattr(model, "add") else inputs[0]


def declared_inputs(model: Any) -> list[Input]:
    """Uses each input layer's name, because in Keras 3 a tensor's own is a serial number unless one was given."""
    tensors = leaves(declared_structure(model))
    return [_describe(path or tensor._keras_history[0].name, tensor) for path, tensor in tensors]


def all_layers(model: Any) -> list[Any]:
    return [each for layer in getattr(model, "layers", ()) for each in (layer, *all_layers(layer))]


def fits(shape: Shape, declared: Sequence[int | None]) -> bool:
    return len(shape) == len(declared) and all(
        wanted is None or size is None or isinstance(size, str) or size == wanted
        for size, wanted in zip(shape, declared, strict=True)
    )


def _with_shape(declared: Input, shape: Shape) -> Input:
    """An axis that the model fixes keeps its size, since its weights may depend on it. Only the batch may change."""
    if isinstance(shape, str | bytes):
        raise TypeError(f"the shape of {declared.name!r} must be a sequence such as (1, 224, 224, 3), not {shape!r}")
    shape, wanted = tuple(shape), (None, *declared.shape[1:])[: len(declared.shape)]
    if fits(shape, wanted):
        pairs = zip(shape, wanted, strict=True)
        return replace(
            declared, shape=tuple(own if size is None or isinstance(size, str) else int(size) for size, own in pairs)
        )
    message = f"input {declared.name!r} is given the shape {shape}, but the Keras model takes {declared.shape}"
    help = "give a shape that fits, or build the model with None for the sizes that may vary"
    if len(shape) > 2 and fits(rotated := (shape[0], *shape[2:], shape[1]), wanted):
        help = f"the model takes channels last, and this looks channels-first: give {rotated}, and transpose the data"
    elif fits((1, *shape), wanted):
        help = f"the batch axis is missing: give {(1, *shape)}"
    if len(shape) != len(wanted):
        raise TenonError("rank-mismatch", message, help)
    raise TenonError("shape-mismatch", message, help)


def _guess_arguments(model: Any, shapes: Mapping[str, Shape]) -> tuple[Any, ...]:
    """What a subclassed model is called with: the shapes given, or else the one that it was built for."""
    if shapes:
        tensors = [Input(name, "float32", (None,) * len(shape)) for name, shape in shapes.items()]
        return (tensors[0] if len(tensors) == 1 else tensors,)
    built_for = (model.get_build_config() or {}).get("input_shape")
    if built_for and all(isinstance(size, int | None) for size in built_for):
        return (Input("input_0", "float32", (None, *built_for[1:])),)
    message = f"the Keras model {model.name!r} does not say what inputs it takes"
    raise TenonError("needs-shape", message, "pass example_inputs, as the model would be called with them")


class Call:
    """`inputs` has the sizes that were asked for. `output_names` is filled when the model is called."""

    def __init__(self, model: Any, request: Request) -> None:
        self.model = model
        self.output_names: list[str] = []
        if not model.built:
            message = f"the Keras model {model.name!r} is not built, so it has no weights"
            raise TenonError("invalid-model", message, "begin it with keras.Input, or call it once")
        for layer in all_layers(model):
            if getattr(layer, "stateful", False) and not hasattr(layer, "layers"):
                message = (
                    f"the Keras layer {layer.name!r} is stateful, and an export would forget its state at each run"
                )
                help = (
                    "rebuild it with initial_state and return_state, and carry that with the compiled model's session"
                )
                raise TenonError("export-failed", message, help, layer.name, type(layer).__name__)
        examples, structure = request.example_inputs, declared_structure(model)
        if structure is not None:
            self._arguments: tuple[Any, ...] = (structure,)
            inputs = declared_inputs(model)
            if examples is not None:
                inputs = self._with_examples(inputs, examples)
        else:
            if examples is None:
                examples = _guess_arguments(model, request.shapes)
            self._arguments = examples if isinstance(examples, tuple) else (examples,)
            inputs = [
                leaf if isinstance(leaf, Input) else _describe(path or f"input_{index}", leaf)
                for index, (path, leaf) in enumerate(leaves(self._arguments))
            ]
            # Keras casts NumPy's default type to the model's.
            inputs = [replace(each, dtype=model.dtype) if each.dtype == "float64" else each for each in inputs]
        names = [each.name for each in inputs]
        for name in request.shapes:
            if name not in names:
                raise unknown_name("input", name, names)
        declared = declared_inputs(model) or [replace(each, shape=(None,) * len(each.shape)) for each in inputs]
        self.inputs = [
            replace(each, shape=_with_shape(own, request.shapes[each.name]).shape)
            if each.name in request.shapes
            else each
            for each, own in zip(inputs, declared, strict=True)
        ]

    def __call__(self, *tensors: Any) -> tuple[Any, ...]:
        outputs = list(leaves(self.model(*_fill(self._arguments, iter(tensors)), training=False)))
        layers = getattr(self.model, "output_names", None) or []
        if len(layers) != len(outputs):
            is_sequential = hasattr(self.model, "add") and len(outputs) == 1
            layers = [self.model.layers[-1].name] if is_sequential else [f"output_{i}" for i in range(len(outputs))]
        self.output_names = [path or layer for (path, _), layer in zip(outputs, layers, strict=True)]
        return tuple(tensor for _, tensor in outputs)

    @staticmethod
    def _with_examples(inputs: list[Input], examples: Any) -> list[Input]:
        if isinstance(examples, Mapping) and all(each.name in examples for each in inputs):
            examples = [examples[each.name] for each in inputs]
        given = [tensor for _, tensor in leaves(examples)]
        if len(given) != len(inputs):
            message = f"example_inputs has {len(given)} arrays, but the Keras model takes {len(inputs)}"
            raise TenonError("invalid-argument", message, f"its inputs are {[each.name for each in inputs]}")
        return [_with_shape(each, tuple(np.shape(tensor))) for each, tensor in zip(inputs, given, strict=True)]
