"""Runs a compiled model with other parameters than it was built with, by building it again."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tenon import _api
from tenon._binding.array import Array
from tenon._binding.error import TenonError
from tenon._binding.files import scratch_folder
from tenon._model import Model
from tenon.tvm._bound import BoundModel
from tenon.tvm._running.digest import Digest, digest, if_different, stored_digests

# A plain "llvm" must run on any CPU. Here that is this one, and only a library that is exported needs the others.
PORTABLE, EVERY_CPU = "llvm", "llvm -mcpu=all,native"


def local_options(options: Mapping[str, Any]) -> dict[str, Any]:
    return {**options, "target": "native"} if options["target"] == PORTABLE else dict(options)


class Recipe:
    """A model as it was built, with the arguments of tenon.compile and the text of any tuning records."""

    def __init__(self, model: BoundModel, options: Mapping[str, Any], records: str = "") -> None:
        self._model, self.source, self.options, self._records = model, model.source, options, records
        self.weight_inputs = model.weight_inputs
        self.digests = self._read_digests()

    def _read_digests(self) -> dict[str, Digest]:
        return {name: digest(array) for name, array in self._model.each_parameter()}

    def module(self) -> BoundModel:
        """A model that was imported from a path reads its files again, so this checks that they have not changed."""
        if self._model.reads_files and self._read_digests() != self.digests:
            message = f"the weights of {self.source.name!r} have changed since the library was built"
            raise TenonError("params-mismatch", message, "import and build the model again")
        return self._model

    @contextmanager
    def arguments(self) -> Iterator[dict[str, Any]]:
        """For this machine."""
        if not self._records:
            yield local_options(self.options)
            return
        with scratch_folder() as folder:
            Path(path := os.path.join(folder, "tuning log")).write_text(self._records, encoding="utf-8")
            yield {**local_options(self.options), "tuning": path}

    def compile(self, changes: Mapping[str, Array], settings: Mapping[str, Any]) -> Model:
        model = self.module().with_values(changes)
        with self.arguments() as options:
            return _api.compile(model.source, constants=model.all_constants, **options, **settings)


class Parameters:
    """One executor's parameters: those of `model`, which `digests` describes, and the changes to them.

    Weights that are inputs run slowly, since nothing can be packed or folded ahead. So once they are seen to stay the
    same, they are compiled in too.
    """

    def __init__(
        self,
        model: Model,
        recipe: Recipe | None = None,
        placement: Mapping[str, Any] | None = None,
    ) -> None:
        self.digests = recipe.digests if recipe else stored_digests(model)
        self.placement = placement or {}
        self._original, self._recipe = model, recipe
        self._changes: dict[str, Array] = {}
        self._borrowed: dict[str, Any] = {}
        self._changed_digests: dict[str, Digest] = {}
        self._rebuilt: tuple[object, Model] | None = None
        self.weight_inputs = recipe.weight_inputs if recipe else frozenset()
        self._settled: Mapping[str, Array] = {}

    def update(self, values: Mapping[str, Any], borrows: bool = False) -> None:
        """Takes all of `values` or none. With `borrows`, each run reads them as they then are."""
        arrays = {name: if_different(name, value, self.digests[name]) for name, value in values.items()}
        changed = {name: array for name, array in arrays.items() if array is not None}
        if changed and not self._recipe:
            message = f"parameter {next(iter(changed))!r} is not as it was built, and a loaded library cannot change it"
            help = "import the model, pass these parameters to relay.build, and export that library"
            raise TenonError("cannot-replace", message, help)
        for name in values:
            for table in (self._changes, self._changed_digests, self._borrowed):
                table.pop(name, None)
        self._changes |= changed
        self._changed_digests |= {name: digest(array) for name, array in changed.items()}
        self._borrowed |= values if borrows else {}

    def reset(self) -> None:
        self._changes, self._changed_digests, self._borrowed = {}, {}, {}

    def exposing(self, name: str) -> Model:
        """A model that has the value of that layer as an output too."""
        if not self._recipe:
            raise TenonError(
                "not-offered", "a loaded library has no values but its outputs", "debug the result of relay.build"
            )
        return self._recipe.compile(self._changes, {**self.placement, "output_values": [name]})

    def model(self, settled: Mapping[str, Array] | None = None) -> Model:
        """It does not take the `settled` inputs, whose arrays must never change. The last rebuilt model is kept."""
        if self._borrowed:
            self.update(dict(self._borrowed), borrows=True)
        if not (self._changes or settled) or not self._recipe:
            return self._original
        key = dict(self._changed_digests), {name: id(array) for name, array in (settled or {}).items()}
        if not self._rebuilt or self._rebuilt[0] != key:
            self._rebuilt = key, self._recipe.compile({**self._changes, **(settled or {})}, self.placement)
            self._settled = settled or {}  # which keeps their identities from being reused
        return self._rebuilt[1]
