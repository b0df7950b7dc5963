"""Runs a loaded artifact."""

import itertools
import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from ctypes import byref, c_size_t, c_void_p
from typing import Any

import numpy as np

from tenon._binding.array import c_dims, copy_from, dtype_code, is_plain, memory_of, pointer_to
from tenon._binding.container import Value, bind_container, read_container
from tenon._binding.error import TenonError
from tenon._binding.library import Handle, c, call, take_error, unchecked
from tenon._binding.port import Port, read_ports
from tenon._runtime.forecast import Forecast

_set_input = unchecked("context_set_input")
_set_output = unchecked("context_set_output")
_offer_output = unchecked("context_offer_output")
_run, _output_dims = c.context_run, c.context_output_dims

# A GPU's number, and a stream on it or None.
Placement = tuple[int, int | None]


def is_plain_tensor(port: Port) -> bool:
    return port.kind == "tensor" and is_plain(port.dtype)


class Program:
    """A loaded artifact. Each run borrows an idle context, so there are as many as there have been runs at once."""

    def __init__(self, model: Handle | c_void_p, threads: int, placement: Placement | None = None) -> None:
        self.model = model
        self.placement = placement
        self.device_kind: int = c.model_device(model)
        self.inputs = read_ports(model, c.model_input_count, c.model_input)
        self.outputs = read_ports(model, c.model_output_count, c.model_output)
        # The model's own states are numbered after its inputs.
        self.ports = read_ports(model, lambda _: len(self.inputs) + c.model_state_count(model), c.model_input)
        self.output_names = [port.name for port in self.outputs]
        self.threads = threads
        self._input_codes = [dtype_code(port.dtype) for port in self.ports]
        self._plain_inputs = [(i, self._input_codes[i]) for i, port in enumerate(self.inputs) if is_plain_tensor(port)]
        self._other_inputs = [i for i, port in enumerate(self.inputs) if not is_plain_tensor(port)]
        # The outputs that a run writes to the caller's arrays for certain, those that it may, and the rest.
        self._static: list[tuple[int, Any, np.dtype[Any]]] = []
        self._dynamic: list[tuple[int, Forecast, np.dtype[Any]]] = []
        self._copied: list[int] = []
        for index, port in enumerate(self.outputs):
            if port.shape is None or not is_plain_tensor(port):
                self._copied.append(index)
            elif all(isinstance(size, int) for size in port.shape):
                self._static.append((index, port.shape, port.dtype))
            else:
                self._dynamic.append((index, Forecast(port, self.inputs), port.dtype))
        self._seeds: Iterator[int] | None = None
        self._idle = [self.new_context()]
        _programs.add(self)

    def with_threads(self, threads: int) -> "Program":
        return Program(self.model, threads, self.placement)

    def with_placement(self, placement: Placement) -> "Program":
        return Program(self.model, self.threads, placement)

    def restart_after_fork(self) -> None:
        """Drops the parent's contexts, with which every child would draw the same random numbers."""
        if not self._seeds:
            self._idle = []

    def new_context(self) -> Handle:
        context = Handle(c.context_create, c.context_free, self.model, self.threads)
        if self.placement:
            call(c.context_set_device, context, *self.placement)
        if self._seeds:
            c.context_set_seed(context, next(self._seeds))
        return context

    def seed(self, seed: int) -> None:
        """Each context that is made from now on takes the next seed, so that no two draw the same numbers."""
        self._seeds = itertools.count(seed)
        self._idle = []

    def share_seeds(self, other: "Program") -> None:
        if self._seeds is not other._seeds:
            self._seeds, self._idle = other._seeds, []

    def run(
        self, values: Sequence[Value], action: Callable[["Program", c_void_p, Sequence[Value]], Any] | None = None
    ) -> Any:
        """`values` has one from `convert_value` for each input. `action` takes the place of the usual run."""
        idle = self._idle
        try:
            context = idle.pop()
        except IndexError:
            context = self.new_context()
        try:
            return (action or Program._run_in)(self, context._as_parameter_, values)
        finally:
            idle.append(context)

    def _run_in(self, context: c_void_p, values: Sequence[Value]) -> list[Value]:
        """The hot path, which bench/calls.py times.

        Passing an error pointer doubles the cost of a call, so inputs are bound without one, and bound again with one
        if that fails.
        """
        for index, code in self._plain_inputs:
            array = values[index]
            if _set_input(context, index, code, array.ndim, c_dims(array.shape), memory_of(array), None):
                self.bind_input(context, index, array)
        if self._other_inputs:
            _borrowed = [self.bind_input(context, index, values[index]) for index in self._other_inputs]
        # A new array cannot be refused.
        outputs: list[Any] = [None] * len(self.outputs)
        for index, shape, dtype in self._static:
            array = outputs[index] = np.empty(shape, dtype)
            _set_output(context, index, memory_of(array), c_size_t(array.nbytes), None)
        for index, forecast, dtype in self._dynamic:
            try:
                array = outputs[index] = np.empty(forecast.shape(values), dtype)
            except (MemoryError, ValueError):
                array = outputs[index] = np.empty(0, dtype)  # if the guess was right, the run will say so
            _offer_output(context, index, memory_of(array), c_size_t(array.nbytes), None)
        error = c_void_p()
        if _run(context, byref(error)):
            raise take_error(error)
        for index, forecast, dtype in self._dynamic:
            shape = forecast.last = tuple(_output_dims(context, index)[: len(forecast.last)])
            if shape != outputs[index].shape:
                outputs[index] = copy_from(c.context_output_data(context, index), shape, dtype)
        for index in self._copied:
            outputs[index] = self.read_output(context, index)
        return outputs

    def read_output(self, context: c_void_p, index: int) -> Value:
        port = self.outputs[index]
        if port.kind != "tensor":
            return read_container(context, index, port)
        shape = tuple(c.context_output_dims(context, index)[: len(port.shape or ())])
        return copy_from(c.context_output_data(context, index), shape, port.dtype)

    def bind_input(self, context: c_void_p, index: int, value: Value) -> object:
        """Returns what must be kept, beside `value`, for as long as the input is bound."""
        if self.ports[index].kind != "tensor":
            return bind_container(context, index, self.ports[index], value)
        rank, dims, elements = value.ndim, c_dims(value.shape), pointer_to(value)
        try:
            call(c.context_set_input, context, index, self._input_codes[index], rank, dims, elements)
            return elements
        except TenonError as error:
            refusal = error
        # The compiler knows more ways to fix a shape than the runtime does.
        call(c.port_check_shape, c.model_input(self.model, index), rank, dims)
        raise refusal


_programs: weakref.WeakSet[Program] = weakref.WeakSet()


def _restart_programs() -> None:
    for program in _programs:
        program.restart_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_programs)
