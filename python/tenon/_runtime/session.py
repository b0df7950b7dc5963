"""A series of runs whose state stays in the runtime's memory."""

import threading
from collections.abc import Mapping, Sequence
from typing import NoReturn

from tenon._binding.array import Array, c_dims, copy_from
from tenon._binding.container import Value, convert_value, is_optional
from tenon._binding.error import TenonError
from tenon._binding.fork import fork_waits
from tenon._binding.library import c, call, unknown_name
from tenon._binding.port import Port
from tenon._runtime.program import Program


def _find(ports: Sequence[Port], name: str, role: str) -> int:
    names = [port.name for port in ports]
    if name not in names:
        raise unknown_name(role, name, names)
    return names.index(name)


class Session:
    """A series of runs that keeps state, such as an LLM's KV cache, from one to the next. Made by `Model.session`.

    Each session has its own state, and concurrent runs of one session take turns. A session cannot be pickled or
    copied, but its `state` can.
    """

    __module__ = "tenon"

    def __init__(self, program: Program, state: Mapping[str, str]) -> None:
        self._program = program
        self._handle = program.new_context()
        self._context = self._handle._as_parameter_
        self._lock = threading.Lock()
        self._states = {name: _find(program.inputs, name, "input") for name in state}
        for name, index in self._states.items():
            call(c.context_bind_state, self._context, index, _find(program.outputs, state[name], "output"))
        self._inputs = {port.name: index for index, port in enumerate(program.inputs)}
        self._outputs = {name: i for i, name in enumerate(program.output_names) if name not in state.values()}
        # The runtime reads a state that it was given until a run has replaced it.
        self._given: dict[str, object] = {}

    def run(self, inputs: Mapping[str, Value]) -> dict[str, Value]:
        """Runs the model once, and keeps the new state.

        Args:
            inputs: By name, the inputs that are not state, and any state that is to be replaced.

        Returns:
            By name, the outputs that are not state.
        """
        arrays = {name: self._prepare(name, value) for name, value in inputs.items()}
        for name, index in self._inputs.items():
            if is_optional(self._program.inputs[index]):
                arrays.setdefault(name, None)
            if name not in arrays and name not in self._states:
                raise TenonError("missing-input", f"input {name!r} was not given")
        elements = {}
        with fork_waits, self._lock:
            for name, array in arrays.items():
                elements[name] = self._program.bind_input(self._context, self._inputs[name], array)
                if name in self._states:
                    self._given[name] = array, elements[name]
            call(c.context_run, self._context)
            self._given.clear()
            return {name: self._program.read_output(self._context, index) for name, index in self._outputs.items()}

    def reset(self) -> None:
        """Discards the state, so that the next run starts from zeros."""
        with fork_waits, self._lock:
            c.context_reset_state(self._context)

    @property
    def state(self) -> dict[str, Array]:
        """Copies of the state tensors by input name, which `run` accepts. Any that will start as zeros are left out."""
        copies = {}
        with fork_waits, self._lock:
            for name, index in self._states.items():
                port = self._program.inputs[index]
                if data := c.context_state_data(self._context, index):
                    shape = tuple(c.context_state_dims(self._context, index)[: len(port.shape or ())])
                    copies[name] = copy_from(data, shape, port.dtype)
        return copies

    @property
    def memory_bytes(self) -> int:
        """The bytes of memory that the session holds: its state, outputs and workspace."""
        with fork_waits, self._lock:
            held: int = c.context_memory_bytes(self._context)
        return held

    def __reduce__(self) -> NoReturn:
        raise TypeError("a tenon.Session cannot be pickled or copied: give its `state` to the first run of a new one")

    def _prepare(self, name: str, value: Value) -> Value:
        index = self._inputs[name] if name in self._inputs else _find(self._program.inputs, name, "input")
        array = convert_value(value, self._program.inputs[index])
        if name not in self._states:
            return array
        # Checked before it is bound, since a refusal there would discard the state that it was to replace.
        call(c.port_check_shape, c.model_input(self._program.model, index), array.ndim, c_dims(array.shape))
        return array.copy()
