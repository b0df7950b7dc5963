"""A series of runs whose state stays in the runtime's memory."""

import threading
from collections.abc import Mapping, Sequence
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from tenon._binding.array import Array, c_dims, copy_from
from tenon._binding.container import Value, convert_value, is_optional
from tenon._binding.error import TenonError
from tenon._binding.fork import fork_waits
from tenon._binding.library import c, c_integer, call, unknown_name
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
        self._ties = dict(state)
        self._handle = program.new_context()
        self._context = self._handle._as_parameter_
        self._lock = threading.Lock()
        self._states = {name: _find(program.inputs, name, "input") for name in state}
        for name, index in self._states.items():
            call(c.context_bind_state, self._context, index, _find(program.outputs, state[name], "output"))
        self._inputs = {port.name: index for index, port in enumerate(program.ports)}
        self._states |= {name: index for name, index in self._inputs.items() if index >= len(program.inputs)}
        self._needed = [port for port in program.inputs if port.name not in self._states]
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
        for port in self._needed:
            if is_optional(port):
                arrays.setdefault(port.name, None)
            if port.name not in arrays:
                raise TenonError("missing-input", f"input {port.name!r} was not given")
        with fork_waits, self._lock:
            _elements = self._bind(arrays)
            call(c.context_run, self._context)
            self._given.clear()
            return {name: self._program.read_output(self._context, index) for name, index in self._outputs.items()}

    def reset(self) -> None:
        """Discards the state, so that the next run starts anew."""
        with fork_waits, self._lock:
            c.context_reset_state(self._context)

    def truncate(self, length: int, *, axis: int) -> None:
        """Keeps only the first positions of every state along an axis, as when an LLM's last tokens are taken back.

        Args:
            length: How many positions to keep.
            axis: The axis along which the states grow. For a KV cache it is usually 2.
        """
        length = c_integer(length, "length", bits=64)
        with fork_waits, self._lock:
            for index, own_axis in self._axes(axis, length, length):
                call(c.context_truncate_state, self._context, index, own_axis, length)

    def reorder(self, indices: ArrayLike, *, axis: int = 0) -> None:
        """Rearranges every state along an axis, as beam search does with the batch.

        Args:
            indices: For each new position, the old one that it takes its value from. They may repeat.
            axis: The axis of the batch.
        """
        order = np.ascontiguousarray(np.asarray(indices).astype(np.int64, casting="same_kind").reshape(-1))
        with fork_waits, self._lock:
            for index, own_axis in self._axes(axis, int(order.max(initial=-1)) + 1, len(order)):
                call(c.context_reorder_state, self._context, index, own_axis, len(order), order.ctypes.data)

    def copy(self) -> "Session":
        """Returns an independent session that starts from this one's state."""
        twin = Session(self._program, self._ties)
        twin.state = self.state
        return twin

    def shape(self, name: str) -> tuple[int, ...] | None:
        """Returns the shape of the state with this input name, or `None` if it will start anew."""
        with fork_waits, self._lock:
            return self._shape(self._state_index(name))

    def read(self, name: str) -> Array | None:
        """Returns a copy of the state with this input name, or `None` if it will start anew."""
        with fork_waits, self._lock:
            return self._read(self._state_index(name))

    @property
    def state(self) -> dict[str, Array]:
        """Copies of the state tensors by input name, without any that will start anew.

        Assign such a dict, or pass it to `run`, to replace those states.
        """
        with fork_waits, self._lock:
            return {name: copy for name, index in self._states.items() if (copy := self._read(index)) is not None}

    @state.setter
    def state(self, values: Mapping[str, Value]) -> None:
        for name in values:
            self._state_index(name)
        arrays = {name: self._prepare(name, value) for name, value in values.items()}
        with fork_waits, self._lock:
            self._bind(arrays)

    @property
    def memory_bytes(self) -> int:
        """The bytes of memory that the session holds: its state, outputs and workspace."""
        with fork_waits, self._lock:
            held: int = c.context_memory_bytes(self._context)
        return held

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a tenon.Session cannot be pickled or copied: call its `copy`, or give its `state` to a new one"
        )

    def _prepare(self, name: str, value: Value) -> Value:
        index = self._inputs[name] if name in self._inputs else _find(self._program.inputs, name, "input")
        array = convert_value(value, self._program.ports[index])
        if name not in self._states:
            return array
        # Checked before it is bound, since a refusal there would discard the state that it was to replace.
        call(c.port_check_shape, c.model_input(self._program.model, index), array.ndim, c_dims(array.shape))
        return array.copy()

    def _bind(self, arrays: Mapping[str, Value]) -> list[object]:
        """Returns what must be kept until the run."""
        elements = []
        for name, array in arrays.items():
            elements.append(self._program.bind_input(self._context, self._inputs[name], array))
            if name in self._states:
                self._given[name] = array, elements[-1]
        return elements

    def _state_index(self, name: str) -> int:
        if name not in self._states:
            raise unknown_name("state", name, list(self._states))
        return self._states[name]

    def _read(self, index: int) -> Array | None:
        shape, dtype = self._shape(index), self._program.ports[index].dtype
        if shape is None:
            return None
        if not (data := c.context_state_data(self._context, index)):
            message = f"state {self._program.ports[index].name!r} could not be copied from the device"
            raise TenonError("device-failed", message, "check the device, and reset the session")
        return copy_from(data, shape, dtype)

    def _shape(self, index: int) -> tuple[int, ...] | None:
        dims = c.context_state_dims(self._context, index)
        return tuple(dims[: len(self._program.ports[index].shape or ())]) if dims else None

    def _axes(self, axis: int, least: int, size: int) -> list[tuple[int, int]]:
        """Each state's index, and that axis of it. All are checked first, so that none changes unless all can.

        The axis must have `least` positions now, and is to have `size`.
        """
        axes = []
        for name, index in self._states.items():
            port = self._program.ports[index]
            declared = port.shape or ()
            if not -len(declared) <= axis < len(declared):
                raise TenonError("invalid-argument", f"state {name!r} has no axis {axis}: it is {port}")
            if isinstance(declared[axis], int) and declared[axis] != size:
                raise TenonError(
                    "shape-mismatch", f"axis {axis} of state {name!r} cannot have size {size}: it is {port}"
                )
            if (shape := self._shape(index)) and shape[axis] < least:
                raise TenonError("invalid-argument", f"state {name!r} has only {shape[axis]} positions on axis {axis}")
            axes.append((index, axis % len(declared)))
        return axes
