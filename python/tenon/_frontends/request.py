"""What a frontend is given with a model, and ways to recognise a model without importing its framework."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tenon._compiler.source import Shape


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
