"""What a frontend returns: the module, which keeps its imported weights, and copies of them by name."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NoReturn

from tenon import _api
from tenon._binding.array import Array, convert, copy_from, dense, numpy_dtype
from tenon._binding.error import TenonError
from tenon._binding.port import Port
from tenon._compiler.job import Job
from tenon._compiler.source import Source, with_weights
from tenon._compiler.weights import Weight, replaceable_weights
from tenon.tvm import nd
from tenon.tvm._absent import NotOfferedError, not_offered
from tenon.tvm._digest import digest, if_different, unknown_parameter
from tenon.tvm._params import can_save


class Params(dict[str, Any]):
    def __missing__(self, name: str) -> NoReturn:
        why = "" if self else ": there are no parameters, and from_onnx returns them only with freeze_params=False"
        raise KeyError(f"{name!r}{why}")


def _goes_as_bytes(weight: Weight) -> bool:
    """Whether a parameter file cannot hold its type, or NumPy cannot without a package that is absent."""
    with suppress(TenonError):
        return not can_save(numpy_dtype(weight.code))
    return True


def _check_main(name: str) -> None:
    if name != "main":
        raise KeyError(f'{name!r}: the only function is "main"')


def _tensor_type(port: Port) -> SimpleNamespace:
    return SimpleNamespace(shape=port.shape, concrete_shape=port.shape, dtype=port.dtype.name)


class IRModule:
    """It has one function, so it stands for `mod["main"]` too.

    Attributes:
        source: The model, as tenon.compile and the package's other functions take it.
        constants: The inputs that have been given values.
    """

    def __init__(
        self,
        source: Source,
        constants: Mapping[str, Any] | None = None,
        printed: Mapping[str, Any] | None = None,
        bound: frozenset[str] = frozenset(),
    ) -> None:
        if not isinstance(source, Source):
            raise not_offered("modules of Relay expressions", "take the module from a function of relay.frontend")
        self.source = source
        self.constants = dict(constants or {})
        self._printed = {"after": "import"} if printed is None else printed
        self._bound = bound  # the names that `bind` has been given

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
        for name, array in {**(self.source.frozen or {}), **self.constants}.items():
            if can_save(array.dtype):
                yield name, array.copy()

    def read_params(self) -> Params:
        return Params({name: nd.NDArray(array) for name, array in self.each_parameter()})

    def with_values(self, arrays: Mapping[str, Array]) -> "IRModule":
        """Takes arrays for some of `each_parameter`, in their types and shapes."""
        weights = {name: array for name, array in arrays.items() if name not in self.constants}
        for weight in replaceable_weights(Job(self.source)) if weights else ():
            if weight.name in weights and _goes_as_bytes(weight):
                weights[weight.name] = copy_from(
                    arrays[weight.name].ctypes.data, weight.shape, numpy_dtype(weight.code)
                )
        constants = {name: arrays.get(name, array) for name, array in self.constants.items()}
        return IRModule(with_weights(self.source, weights), constants, self._printed, self._bound)

    def bind(self, params: Mapping[str, Any] | None, printed: Mapping[str, Any] | None = None) -> "IRModule":
        """With these weights replaced and these inputs fixed. `printed` is the arguments of tenon.ir that show it."""
        given = dict(params or {})
        names, changes = [], {}
        for name, array in self.each_parameter() if given else ():
            names.append(name)
            if name in given and (changed := if_different(name, given.pop(name), digest(array))) is not None:
                changes[name] = changed
        for name in self._bound & changes.keys():
            message = f"parameter {name!r} is bound to other values already, so Relay would ignore these"
            raise TenonError("cannot-replace", message, "leave it out, or start from the imported module")
        mod = self.with_values(changes)
        ports = {port.name: port for port in _api.declared_inputs(self.source)} if given else {}
        for name, value in given.items():
            if name not in ports:
                raise unknown_parameter(name, ports, names)
            mod.constants[name] = convert(dense(value, name), ports[name].dtype, name).copy()
        return IRModule(mod.source, mod.constants, printed, self._bound | set(params or ()))

    @staticmethod
    def from_expr(expr: "IRModule") -> "IRModule":
        return as_module(expr)

    @property
    def params(self) -> list[SimpleNamespace]:
        ports = _api.declared_inputs(self.source, constants=self.constants)
        return [
            SimpleNamespace(name_hint=port.name, type_annotation=_tensor_type(port), checked_type=_tensor_type(port))
            for port in ports
        ]

    @property
    def ret_type(self) -> SimpleNamespace:
        types = [_tensor_type(port) for port in _api.check(self.source, constants=self.constants).outputs]
        return types[0] if len(types) == 1 else SimpleNamespace(fields=types)

    def astext(self, show_meta_data: bool = True) -> str:
        """Tenon's IR. With the meta data, which is the weights, the text is itself a model."""
        return _api.ir(self.source, weights=show_meta_data, constants=self.constants, **self._printed)

    def show(self) -> None:
        print(self)

    def __str__(self) -> str:
        return self.astext(show_meta_data=False)

    def __getitem__(self, name: str) -> "IRModule":
        _check_main(name)
        return IRModule(self.source, self.constants, self._printed, self._bound)

    def __setitem__(self, name: str, function: "IRModule") -> None:
        _check_main(name)
        vars(self).update(vars(as_module(function)))

    def __getattr__(self, name: str) -> NoReturn:
        way = "edit the model in its framework; print(mod) shows it, and tenon.explain(mod.source) what becomes of it"
        raise NotOfferedError(*not_offered(f"the member {name!r} of a Relay module or function", way).args)


def as_module(mod: object) -> IRModule:
    if not isinstance(mod, IRModule):
        raise TypeError(
            f"expected the first of the pair that a relay.frontend function returns, not {type(mod).__name__}"
        )
    return mod
