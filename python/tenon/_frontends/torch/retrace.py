"""Exports a module again, as it was when it was compiled, for sizes that fail the guards of its first export."""

import threading
from collections.abc import Mapping
from typing import Any

import torch

from tenon._binding.error import TenonError
from tenon._compiler.job import Job
from tenon._compiler.source import Source
from tenon._frontends.torch.attributes import Snapshot, is_equal, is_plain_tensor
from tenon._frontends.torch.export import Conversion, archive, export_any, exporting
from tenon._frontends.torch.state import copy_of

# torch.export changes global settings while it runs.
_exporting = threading.RLock()


class Retracer:
    """Holds a copy of the module. What a copy shares with the original, such as a global tensor, must not change."""

    def __init__(self, conversion: Conversion) -> None:
        source, model, self._examples = conversion
        copies: dict[int, Any] = {}
        self._name = source.name
        self._inputs = [port.name for port in Job(source).declared_inputs()]
        with torch.inference_mode(False):  # so that the copy can be exported in either mode
            self._model = copy_of(model, copies) if isinstance(model, torch.nn.Module) else model
        self._snapshot = Snapshot(self._model)
        own = {id(value) for value in copies.values()}
        shared = [value for key, value in self._snapshot.values.items() if is_plain_tensor(value) and key not in own]
        self._shared = [(tensor, tensor.detach().clone()) for tensor in shared]

    def _agrees_on_symbols(self, shapes: Mapping[str, tuple[int, ...]]) -> bool:
        sizes: dict[str, int] = {}
        axes = [
            (name, *axis) for name, axes in self._examples.symbols.items() for axis in axes.items() if name in shapes
        ]
        return all(sizes.setdefault(symbol, shapes[name][axis]) == shapes[name][axis] for name, axis, symbol in axes)

    def _check_unchanged(self) -> None:
        same_weights = all(is_equal(now, then) for now, then in self._shared)
        if self._snapshot.changes() or not same_weights:
            message = (
                f"{self._name} must be exported for these sizes, but a variable outside it that it reads has changed"
            )
            raise TenonError("export-failed", message, "compile it again")

    def __call__(self, shapes: Mapping[str, tuple[int, ...]]) -> Source | None:
        """None for shapes that the caller never declared possible."""
        ordered = [shapes[name] for name in self._inputs]
        if not self._examples.allows(ordered) or not self._agrees_on_symbols(shapes):
            return None
        with _exporting, exporting(self._name), torch.inference_mode(False):
            self._check_unchanged()
            try:
                return archive(export_any(self._model, self._examples.resized(ordered).loosened()), self._name)
            finally:
                self._snapshot = Snapshot(self._model)  # torch.export replaces a module's lists with copies
