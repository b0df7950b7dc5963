"""Runs a compiled model with other parameters than it was built with, by building it again."""

from collections.abc import Mapping
from typing import Any

from tenon import _api
from tenon._binding.array import Array
from tenon._binding.error import TenonError
from tenon._model import Model
from tenon.tvm._digest import Digest, digest, if_different, stored_digests
from tenon.tvm._module import IRModule


class Recipe:
    """A module as it was built, and the arguments of tenon.compile that it was built with."""

    def __init__(self, mod: IRModule, options: Mapping[str, Any]) -> None:
        self._mod, self.source, self.options = mod, mod.source, options
        self.digests = self._read_digests()

    def _read_digests(self) -> dict[str, Digest]:
        return {name: digest(array) for name, array in self._mod.each_parameter()}

    def module(self) -> IRModule:
        """A module that was imported from a path reads its files again, so this checks that they have not changed."""
        if self._mod.reads_files and self._read_digests() != self.digests:
            message = f"the weights of {self.source.name!r} have changed since the library was built"
            raise TenonError("params-mismatch", message, "import and build the model again")
        return self._mod

    def compile(self, changes: Mapping[str, Array], placement: Mapping[str, Any]) -> Model:
        mod = self.module().with_values(changes)
        return _api.compile(mod.source, constants=mod.constants, **self.options, **placement)


class Parameters:
    """One executor's parameters: those of `model`, which `digests` describes, and the changes to them."""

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
        self._rebuilt: tuple[dict[str, Digest], Model] | None = None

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

    def model(self) -> Model:
        """The last rebuilt model is kept, so giving the same changes again builds nothing."""
        if self._borrowed:
            self.update(dict(self._borrowed), borrows=True)
        if not self._changes or not self._recipe:
            return self._original
        if not self._rebuilt or self._rebuilt[0] != self._changed_digests:
            self._rebuilt = dict(self._changed_digests), self._recipe.compile(self._changes, self.placement)
        return self._rebuilt[1]
