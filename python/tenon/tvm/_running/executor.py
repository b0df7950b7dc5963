"""The graph executor: a model, the inputs that it has been given, and the outputs of its last run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

import numpy as np

from tenon._binding.array import unmasked
from tenon._binding.error import TenonError
from tenon._binding.port import Port
from tenon._model import Model
from tenon.tvm import nd
from tenon.tvm._absent import NotOfferedError, not_offered
from tenon.tvm._device import Device, cpu
from tenon.tvm._params import load_param_dict
from tenon.tvm._running.digest import unknown_parameter
from tenon.tvm._running.replacing import Parameters
from tenon.tvm._running.timing import BenchmarkResult, measure

_DEBUGGING = "tvm.contrib.debugger.debug_executor times each layer"
_FEW_WEIGHTS = 4096  # elements, which are not worth compiling in


@dataclass
class State:
    """Inputs, destinations and buffers are kept by index. `model` has the ports, and `parameters` what is run.

    As in TVM, an array that `get_input` or `get_output` has handed out stays the executor's: later values are copied
    into it, so that a script can fetch it once. `input_buffers` and `output_buffers` hold those arrays.
    """

    model: Model
    parameters: Parameters
    device: Device = field(default_factory=cpu)
    inputs: dict[int, Any] = field(default_factory=dict)
    destinations: dict[int, nd.NDArray] = field(default_factory=dict)
    outputs: list[Any] | None = None
    unset_in_last_run: list[str] = field(default_factory=list)
    input_buffers: dict[int, Any] = field(default_factory=dict)
    output_buffers: dict[int, Any] = field(default_factory=dict)
    borrowed: set[int] = field(default_factory=set)  # Inputs that are the script's own arrays, and so never refilled.
    fresh: set[int] = field(default_factory=set)  # Inputs that have been set since the last run.

    def arguments(self) -> list[Any]:
        return [
            self.inputs[index] if index in self.inputs else _zeros(port) for index, port in enumerate(self.model.inputs)
        ]

    def prepare(self) -> tuple[Model, list[Any]]:
        """The model to run, and its inputs."""
        ports, arguments = self.model.inputs, self.arguments()
        weights = [index for index, port in enumerate(ports) if port.name in self.parameters.weight_inputs]
        open_to_change = self.fresh | self.borrowed | self.input_buffers.keys()
        is_settled = all(
            index in self.inputs
            and index not in open_to_change
            and arguments[index].shape == ports[index].shape
            and arguments[index].dtype == ports[index].dtype
            for index in weights
        )
        self.fresh = set()
        if not is_settled or sum(arguments[index].size for index in weights) < _FEW_WEIGHTS:
            return self.parameters.model(), arguments
        model = self.parameters.model({ports[index].name: arguments[index] for index in weights})
        return model, [array for index, array in enumerate(arguments) if index not in weights]

    def input(self, index: int) -> Any:
        if index not in self.inputs:
            self.inputs[index] = _zeros(self.model.inputs[index])
        if index not in self.borrowed:
            self.input_buffers[index] = self.inputs[index]
        return self.inputs[index]

    def output(self, index: int) -> Any:
        if self.outputs is None:
            raise TenonError("invalid-argument", "there are no outputs yet", "call run first")
        if self.unset_in_last_run:
            name = self.unset_in_last_run[0]
            raise TenonError("missing-input", f"input {name!r} was not given", "call set_input before run")
        return self.output_buffers.setdefault(index, self.outputs[index])


class _Handle(nd.NDArray):
    """Refers to an executor's input or output, whichever array holds it now. A new shape needs a new array."""

    def __init__(self, current: Callable[[], Any], device: Device) -> None:
        self._current = current
        self.device = self.ctx = self.context = device

    @property
    def _values(self) -> Any:  # type: ignore[override]
        return self._current()


def _refill(buffers: dict[int, Any], index: int, array: Any) -> Any:
    """The buffer that was handed out, filled from `array`. If there is none that fits, `array` itself."""
    buffer = buffers.get(index)
    if buffer is None or (buffer.shape, buffer.dtype) != (array.shape, array.dtype):
        buffers.pop(index, None)
        return array
    buffer[...] = array
    return buffer


def _index(key: str | int, ports: tuple[Port, ...], role: str) -> int:
    names = [port.name for port in ports]
    if key in names:
        return names.index(str(key))
    if isinstance(key, str) or not 0 <= key < len(ports):
        raise TenonError(f"unknown-{role}", f"the model has no {role} {key!r}", f"its {role}s are {names}")
    return int(key)


def _zeros(port: Port) -> Any:
    sizes = [size for size in port.shape or () if isinstance(size, int)]
    if port.shape is None or len(sizes) < len(port.shape):
        raise TenonError("missing-input", f"input {port.name!r} was not given", "call set_input first")
    return np.zeros(sizes, port.dtype)


def _copy_for(port: Port, value: Any) -> Any:
    """Floats are converted now, to keep that out of timings. Other types are left for the run, which checks them."""
    array = np.asarray(nd.array(value))
    return array.astype(port.dtype, copy=False) if array.dtype.kind == port.dtype.kind == "f" else array


class GraphModule:
    """Takes `lib["default"](device)`, or a tenon.Model."""

    def __init__(self, module: "GraphModule | Model | State") -> None:
        if not isinstance(module, GraphModule | Model | State):
            raise TypeError(f'expected lib["default"](device), not {type(module).__name__}')
        state = module._state if isinstance(module, GraphModule) else module
        self._state: State = State(state, Parameters(state)) if isinstance(state, Model) else state
        self._model = self._state.model

    @property
    def module(self) -> "GraphModule":
        return self

    def set_input(self, key: str | int | None = None, value: Any = None, **params: Any) -> None:
        self._set_inputs(key, value, params)

    def set_input_zero_copy(self, key: str | int | None = None, value: Any = None, **params: Any) -> None:
        """Each run reads the current contents of the array."""
        self._set_inputs(key, value, params, borrows=True)

    def set_output_zero_copy(self, key: str | int, value: nd.NDArray) -> None:
        """Each run leaves the output in `value`, though by copying it there."""
        self._state.destinations[_index(key, self._model.outputs, "output")] = nd.NDArray(np.asarray(value))

    def run(self, **input_dict: Any) -> None:
        """Scripts time a model without giving it inputs. It then runs on zeros, and has no outputs to get."""
        self._set_inputs(None, None, input_dict)
        state, ports = self._state, self._model.inputs
        state.outputs = None
        state.unset_in_last_run = [port.name for index, port in enumerate(ports) if index not in state.inputs]
        model, arguments = state.prepare()
        outputs = list(model.run(arguments).values())
        for index, destination in state.destinations.items():
            destination.copyfrom(outputs[index])
        state.outputs = [_refill(state.output_buffers, index, output) for index, output in enumerate(outputs)]

    def get_output(self, index: int | str, out: nd.NDArray | None = None) -> nd.NDArray:
        """The array that each run fills. It may be fetched before the first run, but not read."""
        current = partial(self._state.output, _index(index, self._model.outputs, "output"))
        return _Handle(current, self._state.device) if out is None else out.copyfrom(current())

    def get_input(self, index: int | str, out: nd.NDArray | None = None) -> nd.NDArray:
        """The array that the next run reads, which may be written to."""
        current = partial(self._state.input, _index(index, self._model.inputs, "input"))
        return _Handle(current, self._state.device) if out is None else out.copyfrom(current())

    def get_num_inputs(self) -> int:
        return len(self._model.inputs)

    def get_num_outputs(self) -> int:
        return len(self._model.outputs)

    def get_input_index(self, name: str) -> int:
        return next((index for index, port in enumerate(self._model.inputs) if port.name == name), -1)

    def get_input_info(self) -> tuple[dict[str, Any], dict[str, str]]:
        """Shapes and types, by name."""
        ports = self._model.inputs
        return {port.name: port.shape for port in ports}, {port.name: port.dtype.name for port in ports}

    def load_params(self, params_bytes: bytes | bytearray) -> None:
        self._set_inputs(None, None, load_param_dict(params_bytes))
        self._state.fresh = set()

    def share_params(self, other: "GraphModule", params_bytes: bytes | bytearray) -> None:
        """As in TVM, only the names in `params_bytes` matter: the values are `other`'s, now and later."""
        names, own, theirs = load_param_dict(params_bytes).keys(), self._state.parameters, other._state.parameters
        inputs = [port.name for port in self._model.inputs]
        for name in sorted(names - own.digests.keys() - set(inputs)):
            raise unknown_parameter(name, inputs, own.digests)
        if names & own.digests.keys():
            if own.digests.keys() - names or (own.digests, own.placement) != (theirs.digests, theirs.placement):
                way = "call load_params, or share all the parameters between executors of one library on one device"
                raise not_offered("sharing some parameters, or those of another library or device", way)
            self._state.parameters = theirs
        for name in names & set(inputs):
            self.set_input_zero_copy(name, other.get_input(name))

    def time_evaluator(
        self,
        func_name: str,
        dev: Device | None = None,
        number: int = 10,
        repeat: int = 1,
        min_repeat_ms: float = 0,
        limit_zero_time_iterations: int = 100,
        cooldown_interval_ms: float = 0,
        repeats_to_cooldown: int = 1,
        cache_flush_bytes: int = 0,
        f_preproc: str = "",
        *,
        ctx: Device | None = None,
    ) -> Callable[[], BenchmarkResult]:
        if func_name != "run" or cache_flush_bytes or f_preproc:
            raise not_offered('timing anything but "run" with warm caches', _DEBUGGING)
        counts = number, repeat, min_repeat_ms, cooldown_interval_ms, repeats_to_cooldown

        def evaluate() -> BenchmarkResult:
            self._state.fresh = set()
            model, arguments = self._state.prepare()
            result = measure(partial(model.run, arguments), *counts)
            self.run()
            return result

        return evaluate

    def benchmark(
        self,
        device: Device | None = None,
        func_name: str = "run",
        repeat: int = 5,
        number: int = 5,
        min_repeat_ms: float | None = None,
        limit_zero_time_iterations: int = 100,
        end_to_end: bool = False,
        cooldown_interval_ms: float = 0,
        repeats_to_cooldown: int = 1,
        **kwargs: Any,
    ) -> BenchmarkResult:
        """The time is always end to end: on a GPU it includes moving the inputs and outputs."""
        self._set_inputs(None, None, kwargs)
        pauses = limit_zero_time_iterations, cooldown_interval_ms, repeats_to_cooldown
        return self.time_evaluator(func_name, device, number, repeat, min_repeat_ms or 0, *pauses)()

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    get_function = __getitem__

    def __getattr__(self, name: str) -> NoReturn:
        raise NotOfferedError(*not_offered(f"the executor's {name!r}", _DEBUGGING).args)

    def _set_inputs(self, key: str | int | None, value: Any, named: Mapping[str, Any], borrows: bool = False) -> None:
        state, ports, known = self._state, self._model.inputs, self._state.parameters.digests
        given: dict[Any, Any] = {**named} if key is None else {key: value, **named}
        for name in given:
            if isinstance(name, str) and name not in known and self.get_input_index(name) < 0:
                raise unknown_parameter(name, [port.name for port in ports], known)
        if parameters := {name: given.pop(name) for name in list(given) if name in known}:
            state.parameters.update(parameters, borrows)
        for name, array in given.items():
            index = _index(name, ports, "input")
            state.fresh.add(index)
            if borrows:
                state.inputs[index] = np.asanyarray(unmasked(array, f"input {name!r}"))
                state.borrowed.add(index)
                state.input_buffers.pop(index, None)
            else:
                state.inputs[index] = _refill(state.input_buffers, index, _copy_for(ports[index], array))
                state.borrowed.discard(index)
