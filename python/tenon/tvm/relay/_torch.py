"""Reads Relay's `input_infos`, which name the inputs of a traced module by position."""

from collections.abc import Sequence
from typing import Any

import torch

from tenon._binding.error import TenonError
from tenon._compiler.source import Source
from tenon._frontends import dispatch
from tenon._frontends.torch.script.interpreter import traced_inputs
from tenon.tvm._ir.scalar import as_given

# The example's size along a dynamic axis: enough for a network that halves it five times.
_OPEN_SIZE = 64


def _is_shape(description: Sequence[Any]) -> bool:
    return not any(isinstance(part, Sequence) for part in description)


def _parse(description: Sequence[Any], dtype: Any) -> tuple[Any, Any]:
    """Takes a shape, a shape and a type, or a tuple or list of these. Returns an example, and its shape or None."""
    if _is_shape(description):
        shape = tuple(map(as_given, description))
        return torch.zeros([size if isinstance(size, int) else _OPEN_SIZE for size in shape], dtype=dtype), shape
    if len(description) == 2 and isinstance(description[1], str):
        return _parse(description[0], _dtype(description[1]))
    parts = [_parse(part, dtype)[0] for part in description]
    return tuple(parts) if isinstance(description, tuple) else parts, None


def _dtype(name: str) -> Any:
    dtype = getattr(torch, name, None)
    if not isinstance(dtype, torch.dtype):
        raise TenonError("unsupported-type", f"PyTorch has no type {name!r}", 'write it as "float32" or "int64"')
    return dtype


def convert(script: Any, input_infos: Sequence[tuple[str, Any]], default_dtype: str) -> Source:
    if not all(isinstance(info, Sequence) and len(info) == 2 and isinstance(info[0], str) for info in input_infos):
        raise TypeError(f'input_infos must be a list such as [("input0", (1, 3, 224, 224))], not {input_infos!r}')
    names, traced = [name for name, _ in input_infos], traced_inputs(script)
    parameters = list(traced)
    # Relay would bind such names by position, and the frontend by name.
    is_shuffled = names != parameters[: len(names)] and set(names) == set(parameters[: len(names)])
    if is_shuffled or len(set(names)) < len(names) or len(names) > len(parameters):
        message = f"input_infos names {names}, but the module takes {parameters}"
        raise TenonError("invalid-argument", message, "list each input once, in the order of forward's parameters")
    examples, shapes = {}, {}
    for (name, description), like in zip(input_infos, traced.values(), strict=False):
        examples[name], shape = _parse(description, _dtype(default_dtype) if like is None else like.dtype)
        if shape is not None and not all(isinstance(size, int) for size in shape):
            shapes[name] = shape
    return dispatch.convert(script, example_inputs=examples, shapes=shapes)
