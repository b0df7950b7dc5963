"""Loads a Keras or TorchScript file, and exports it with what the command line says of its inputs."""

import json
from typing import Any, NamedTuple

import numpy as np

from tenon._binding.array import Array
from tenon._binding.error import TenonError, with_notes
from tenon._compiler.source import Shape, Source
from tenon._frontends.dispatch import convert


class Given(NamedTuple):
    """An input's --input, --shape and --const. Each is None if it was not given."""

    example: Array | None
    shape: Shape | None
    constant: str | None

    @property
    def is_empty(self) -> bool:
        return all(part is None for part in self)


def _shapes(inputs: dict[str, Given]) -> dict[str, Shape]:
    return {name: given.shape for name, given in inputs.items() if given.shape is not None}


class KerasFile:
    format = "Keras"
    needs_examples = False

    def __init__(self, path: str) -> None:
        from tenon._frontends.keras.call import declared_inputs
        from tenon._frontends.keras.files import load

        try:
            self._model = load(path)
        except TenonError as error:
            if error.code == "missing-library":
                raise
            raise TenonError(error.code, error.message, f"use tenon.compile in Python: {error.help}") from error
        # A subclassed model declares no inputs.
        self.input_names = [each.name for each in declared_inputs(self._model)] or ["input_0"]

    def export(self, inputs: dict[str, Given]) -> Source:
        return convert(self._model, shapes=_shapes(inputs))


class TorchScriptFile:
    format = "TorchScript"
    needs_examples = True

    def __init__(self, path: str) -> None:
        from tenon._frontends.torch import require_torch

        self._path, self._torch = path, require_torch()
        self._model = self._torch.jit.load(path, map_location="cpu")
        self._parameters = self._model.forward.schema.arguments[1:]
        self.input_names = [parameter.name for parameter in self._parameters]

    def _float_type(self) -> Any:
        """That of the weights, if they have just one."""
        types = {tensor.dtype for tensor in self._model.state_dict().values() if self._torch.is_tensor(tensor)}
        floats = [dtype for dtype in types if dtype.is_floating_point]
        return floats[0] if len(floats) == 1 else None

    def _tensor(self, name: str, given: Given) -> Any:
        if given.example is not None:
            tensor = self._torch.from_numpy(given.example)
            # NumPy's default type is converted, as it is for any other model's input.
            return tensor.to(self._float_type() or tensor.dtype) if given.example.dtype == np.float64 else tensor
        if given.shape is not None:
            return self._torch.zeros((), dtype=self._float_type())  # the shape resizes it
        message = f"{self._path!r} is TorchScript, which is exported by running it, so input {name!r} needs an example"
        help = f"add --shape {name}=SHAPE (such as 1x3x224x224) for floats, or --input {name}=FILE.npy for any type"
        if len(self.input_names) > 1:
            help += f"; its inputs are {', '.join(map(repr, self.input_names))}"
        raise TenonError("missing-input", message, help)

    def _argument(self, parameter: Any, given: Given) -> Any:
        name, kind = parameter.name, str(parameter.type)
        if given.is_empty and parameter.has_default_value():
            return parameter.default_value
        if kind in ("Tensor", "Optional[Tensor]"):
            return self._tensor(name, given)
        message = f"the argument {name!r} of {self._path!r} has the type {kind}"
        if "Tensor" in kind:
            help = "export it in Python, with tenon.compile(path, example_inputs=...)"
            raise TenonError("unsupported-type", f"{message}, which the command line cannot give", help)
        try:
            return given.constant if kind == "str" and given.constant else json.loads(given.constant or "")
        except ValueError:
            help = f"add --const {name}=VALUE, such as 3, 0.5, true or [1,2]"
            raise TenonError("needs-constant", f"{message}, and the export needs its value", help) from None

    def export(self, inputs: dict[str, Given]) -> Source:
        examples = {each.name: self._argument(each, inputs[each.name]) for each in self._parameters}
        # Trailing arguments that keep their defaults are left out, as a caller would leave them out.
        while examples and inputs[next(reversed(examples))].is_empty:
            examples.popitem()
        try:
            return convert(self._model, example_inputs=examples, shapes=_shapes(inputs))
        except TenonError as error:
            if "example_inputs" not in error.help:
                raise
            help = "check that the model runs on these inputs; --shape means floats, so give integers with --input"
            raise with_notes(TenonError(error.code, error.message, help), error.notes) from error


LOADERS: dict[str, type[KerasFile | TorchScriptFile]] = {
    "tenon._frontends.keras": KerasFile,
    "tenon._frontends.torch": TorchScriptFile,
}
