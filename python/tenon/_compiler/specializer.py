"""Chooses, and compiles if need be, the program for a model whose inputs decide its structure."""

import copy
import itertools
import os
from collections.abc import Sequence
from ctypes import byref, c_char, c_char_p, c_size_t, c_void_p
from typing import Any, NamedTuple

from tenon._binding.array import dense, wrap
from tenon._binding.container import Value, arrays_in
from tenon._binding.error import TenonError
from tenon._binding.fork import fork_waits
from tenon._binding.library import Handle, c, decode
from tenon._binding.port import read_ports
from tenon._compiler.job import Job
from tenon._compiler.source import Source
from tenon._runtime.program import Placement, Program, is_plain_tensor

_MOST_KEPT = 8  # as many as the library keeps


class _Choice(NamedTuple):
    program: Program
    passed: list[int]  # the inputs that the program takes, in its order
    fixed: list[int]  # those that it has made constants

    def facts(self, values: Sequence[Value]) -> object:
        """A key for the inputs: plain tensors with the same key are served by the same program."""
        return [value.shape for value in values], [values[index].tobytes() for index in self.fixed]


def _absolute(contents: Any) -> Any:
    return os.path.abspath(contents) if isinstance(contents, str | os.PathLike) else contents


class Specializer:
    """A source model that cannot be compiled until its inputs are known. `reason` is the error that said so."""

    def __init__(self, job: Job, threads: int, reason: TenonError) -> None:
        self._warnings, self._progress = job.warnings, job.progress
        self._handle = Handle(c.specializer_create, c.specializer_free, job.source, job.options)
        self.threads = threads
        self.placement: Placement | None = None
        self.reason = reason.args
        self.inputs = read_ports(c.specializer_inputs(self._handle), c.signature_input_count, c.signature_input)
        self._is_plain = all(map(is_plain_tensor, self.inputs))
        self._choices: dict[int | None, _Choice] = {}
        self._last: tuple[_Choice, object] | None = None
        # For pickling. These are copies and absolute paths, so later changes by the caller do not affect them.
        source, constants = job.converted, job.settings.get("constants") or {}
        self._name, self._shapes = source.name, {name: tuple(shape) for name, shape in source.shapes.items()}
        self._weights = source.weights
        self.settings = {**job.settings, "constants": {name: dense(constants[name], name).copy() for name in constants}}
        self.settings["tuning"] = _absolute(job.settings.get("tuning"))

    def source(self) -> Source:
        """The model as it was when this was made, whatever has become of its files."""
        unnamed, external_data = [], {}
        location, size = c_char_p(), c_size_t()
        for index in itertools.count():
            address = c.specializer_file(self._handle, index, byref(location), byref(size))
            if not address:
                break
            contents = bytes((c_char * size.value).from_address(address))
            if location.value is None:
                unnamed.append(contents)
            else:
                external_data[decode(location.value)] = contents
        params = unnamed[1] if len(unnamed) > 1 else None
        return Source(unnamed[0], self._name, params, self._shapes, weights=self._weights, external_data=external_data)

    def with_threads(self, threads: int) -> "Specializer":
        other = copy.copy(self)
        other.threads, other._choices, other._last = threads, {}, None
        return other

    def with_placement(self, placement: Placement) -> "Specializer":
        other = self.with_threads(self.threads)
        other.placement = placement
        return other

    def select(self, values: Sequence[Value]) -> tuple[Program, list[Value]]:
        """The program for these inputs, and those of them that it has not made constants."""
        # Asking the library takes longer than a small model's run.
        choice, facts = self._last or (None, None)
        if choice is None or choice.facts(values) != facts:
            choice = self._choose(values)
            if self._is_plain:
                self._last = choice, choice.facts(values)
        return choice.program, [values[index] for index in choice.passed]

    def _choose(self, values: Sequence[Value]) -> _Choice:
        tensors = [wrap(arrays[0]) if (arrays := arrays_in(value)) else None for value in values]
        pointers = (c_void_p * len(tensors))(*(tensor._as_parameter_ if tensor else c_void_p() for tensor in tensors))
        with fork_waits, self._progress:
            model = Handle(c.specializer_acquire, c.model_free, self._handle, pointers)
        self._warnings.issue()
        # A choice holds its model, so no other can be loaded at that address meanwhile.
        address = model._as_parameter_.value
        choice = self._choices.get(address)
        if choice is None:
            program, names = Program(model, self.threads, self.placement), [port.name for port in self.inputs]
            passed = [names.index(port.name) for port in program.inputs]
            choice = _Choice(program, passed, [index for index in range(len(names)) if index not in passed])
        # Replaced and never changed, since other threads read it. The last used goes last.
        others = [(key, other) for key, other in self._choices.items() if key != address]
        self._choices = dict([*others, (address, choice)][-_MOST_KEPT:])
        return choice
