"""A source model with values for some of its inputs and weights: what a Relay module is compiled from."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from tenon import _api
from tenon._binding.array import Array, convert, copy_from, dense, numpy_dtype
from tenon._binding.error import TenonError
from tenon._compiler.job import Job
from tenon._compiler.source import Source, with_weights
from tenon._compiler.weights import Weight, replaceable_weights
from tenon.tvm import nd
from tenon.tvm._params import can_save
from tenon.tvm._running.digest import digest, if_different, unknown_parameter


class Params(dict[str, Any]):
    def __missing__(self, name: str) -> NoReturn:
        why = "" if self else ": there are no parameters, and from_onnx returns them only with freeze_params=False"
        raise KeyError(f"{name!r}{why}")


def _goes_as_bytes(weight: Weight) -> bool:
    """Whether a parameter file cannot hold its type, or NumPy cannot without a package that is absent."""
    with suppress(TenonError):
        return not can_save(numpy_dtype(weight.code))
    return True


def already_bound(name: str) -> TenonError:
    message = f"parameter {name!r} is bound to other values already, or is no longer used, so Relay would ignore these"
    return TenonError("cannot-replace", message, "leave it out, or start from the imported module")


@dataclass(frozen=True, eq=False)
class BoundModel:
    """Attributes:

    source: The model, as tenon.compile and the package's other functions take it.
    constants: The inputs that have been given values.
    bound: The names that `bind` has been given.
    unnamed: The inputs that stand for the constants of Relay expressions.
    unused: Parameters that a script may pass again, but that the model does not take.
    weight_inputs: The inputs that layers take as weights.
    """

    source: Source
    constants: Mapping[str, Array] = field(default_factory=dict)
    bound: frozenset[str] = frozenset()
    unnamed: Mapping[str, Array] = field(default_factory=dict)
    unused: Mapping[str, Array] = field(default_factory=dict)
    weight_inputs: frozenset[str] = frozenset()

    @property
    def all_constants(self) -> dict[str, Array]:
        return {**self.unnamed, **self.constants}

    @property
    def reads_files(self) -> bool:
        source = self.source
        return bool(source.folder) or not all(
            isinstance(part, bytes | None) for part in (source.contents, source.params)
        )

    def each_parameter(self) -> Iterator[tuple[str, Array]]:
        """Copies of the weights and of the constants, which Relay does not tell apart."""
        for weight in replaceable_weights(Job(self.source)):
            yield weight.name, weight.read_bytes() if _goes_as_bytes(weight) else weight.read()
        for name, array in {**(self.source.frozen or {}), **self.unused, **self.constants}.items():
            if can_save(array.dtype):
                yield name, array.copy()

    def read_params(self) -> Params:
        return Params({name: nd.NDArray(array) for name, array in self.each_parameter()})

    def with_values(self, arrays: Mapping[str, Array]) -> "BoundModel":
        """Takes arrays for some of `each_parameter` and `weight_inputs`, in their types and shapes."""
        for name in arrays.keys() & self.unused.keys():
            raise already_bound(name)
        inputs = {name: array for name, array in arrays.items() if name in self.constants or name in self.weight_inputs}
        weights = {name: array for name, array in arrays.items() if name not in inputs}
        for weight in replaceable_weights(Job(self.source)) if weights else ():
            if weight.name in weights and _goes_as_bytes(weight):
                weights[weight.name] = copy_from(
                    arrays[weight.name].ctypes.data, weight.shape, numpy_dtype(weight.code)
                )
        return replace(self, source=with_weights(self.source, weights), constants={**self.constants, **inputs})

    def bind(self, params: Mapping[str, Any] | None) -> "BoundModel":
        """With these weights replaced and these inputs fixed."""
        given = dict(params or {})
        names, changes = [], {}
        for name, array in self.each_parameter() if given else ():
            names.append(name)
            if name in given and (changed := if_different(name, given.pop(name), digest(array))) is not None:
                changes[name] = changed
        for name in self.bound & changes.keys():
            raise already_bound(name)
        model = self.with_values(changes)
        constants = dict(model.constants)
        ports = {port.name: port for port in _api.declared_inputs(self.source, constants=self.unnamed)} if given else {}
        for name, value in given.items():
            if name not in ports:
                raise unknown_parameter(name, ports, names)
            constants[name] = convert(dense(value, name), ports[name].dtype, name).copy()
        return replace(model, constants=constants, bound=self.bound | set(params or ()))
