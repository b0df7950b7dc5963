"""Runs compiled code: one artifact, or the family of them that a specializer makes."""

import itertools
from collections.abc import Iterator, Sequence
from ctypes import byref, c_void_p
from typing import Any

import numpy as np

from tenon._array import c_dims, copy_from, dtype_code, is_plain, pointer_to, wrap
from tenon._container import Value, arrays_in, bind_container, read_container
from tenon._error import TenonError
from tenon._library import Handle, c, call
from tenon._port import Port, read_ports
from tenon._warning import Warnings


def _static_shape(port: Port) -> tuple[int, ...] | None:
    """The shape of an array that a run can write this output to, if there is one."""
    sizes = tuple(size for size in port.shape or () if isinstance(size, int))
    return sizes if port.kind == "tensor" and sizes == port.shape and is_plain(port.dtype) else None


class Program:
    """A loaded artifact. Each run borrows an idle context, so there are as many as there have been runs at once."""

    def __init__(self, model: Handle | c_void_p, threads: int) -> None:
        self.model = model
        self.inputs = read_ports(model, c.model_input_count, c.model_input)
        self.outputs = read_ports(model, c.model_output_count, c.model_output)
        self.output_names = [port.name for port in self.outputs]
        self._threads = threads
        self._input_codes = [dtype_code(port.dtype) for port in self.inputs]
        shapes = [_static_shape(port) for port in self.outputs]
        self._static = [(i, shape, self.outputs[i].dtype) for i, shape in enumerate(shapes) if shape is not None]
        self._dynamic = [i for i, shape in enumerate(shapes) if shape is None]
        self._seeds: Iterator[int] | None = None
        self._idle = [self.new_context()]

    def new_context(self) -> Handle:
        context = Handle(c.context_create, c.context_free, self.model, self._threads)
        if self._seeds:
            c.context_set_seed(context, next(self._seeds))
        return context

    def seed(self, seed: int) -> None:
        """Each context that is made from now on takes the next seed, so that no two draw the same numbers."""
        self._seeds = itertools.count(seed)
        self._idle = []

    def run(self, values: Sequence[Value]) -> list[Value]:
        """`values` has one from `convert_value` for each input."""
        idle = self._idle
        try:
            context = idle.pop()
        except IndexError:
            context = self.new_context()
        try:
            return self._run_in(context._as_parameter_, values)
        finally:
            idle.append(context)

    def _run_in(self, context: c_void_p, values: Sequence[Value]) -> list[Value]:
        _borrowed = [self.bind_input(context, index, value) for index, value in enumerate(values)]
        outputs: list[Any] = [None] * len(self.outputs)
        for index, shape, dtype in self._static:
            output = outputs[index] = np.empty(shape, dtype)
            call(c.context_set_output, context, index, output.ctypes.data, output.nbytes)
        call(c.context_run, context)
        for index in self._dynamic:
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
        if self.inputs[index].kind != "tensor":
            return bind_container(context, index, self.inputs[index], value)
        rank, dims, elements = value.ndim, c_dims(value.shape), pointer_to(value)
        try:
            call(c.context_set_input, context, index, self._input_codes[index], rank, dims, elements)
            return elements
        except TenonError as error:
            refusal = error
        # The compiler knows more ways to mend a shape than the runtime does.
        call(c.port_check_shape, c.model_input(self.model, index), rank, dims)
        raise refusal


class Specializer:
    """A source model that cannot be compiled until its inputs are known. `reason` is the error that said so."""

    def __init__(self, source: Handle, options: Handle, warnings: Warnings, threads: int, reason: TenonError) -> None:
        self._warnings = warnings
        self._handle = Handle(c.specializer_create, c.specializer_free, source, options, borrowed=source)
        self._threads = threads
        self._programs: dict[int | None, Program] = {}
        self.reason = reason.args
        self.inputs = read_ports(c.specializer_inputs(self._handle), c.signature_input_count, c.signature_input)

    def select(self, values: Sequence[Value]) -> tuple[Program, list[Value]]:
        """The program for these inputs, and those of them that it has not made constants."""
        tensors = [wrap(arrays[0]) if (arrays := arrays_in(value)) else None for value in values]
        pointers = (c_void_p * len(tensors))(*(tensor._as_parameter_ if tensor else c_void_p() for tensor in tensors))
        model = c_void_p()
        call(c.specializer_select, self._handle, pointers, byref(model))
        self._warnings.issue(depth=3)
        program = self._programs.get(model.value)
        if program is None:
            program = self._programs.setdefault(model.value, Program(model, self._threads))
        by_name = {port.name: value for port, value in zip(self.inputs, values, strict=True)}
        return program, [by_name[port.name] for port in program.inputs]
