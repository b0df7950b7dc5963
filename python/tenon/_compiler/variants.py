"""Compiles a PyTorch module again for sizes that fail the guards of its export, and keeps the latest such variants."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tenon._binding.array import dense
from tenon._binding.error import TenonError
from tenon._binding.fork import fork_waits
from tenon._binding.library import Handle
from tenon._compiler.job import Job
from tenon._compiler.source import Source
from tenon._runtime.program import Program

# Each holds the weights again.
MOST_VARIANTS = 8

Shapes = tuple[tuple[int, ...], ...]
# Exports a model again for inputs of these shapes, by name. Returns None if the declared shapes do not allow them.
Retrace = Callable[[Mapping[str, tuple[int, ...]]], Source | None]
Run = Callable[[Program], Any]


class _Variant:
    def __init__(self, model: Handle, shapes: Shapes) -> None:
        self.model = model
        self.shapes = shapes  # those that it was compiled for
        self._programs: dict[Any, Program] = {}

    def like(self, main: Program) -> Program:
        """The variant as a Program with the threads, device and seeds of `main`."""
        key = main.threads, main.placement
        if key not in self._programs:
            self._programs[key] = Program(self.model, *key)
        self._programs[key].share_seeds(main)
        return self._programs[key]


class Variants:
    """The recompiled versions of one module. Models that differ only in their threads or device share this object."""

    def __init__(self, retrace: Retrace, settings: Mapping[str, Any]) -> None:
        constants = {name: dense(value, name).copy() for name, value in (settings.get("constants") or {}).items()}
        self._retrace = retrace
        self._settings = {**settings, "constants": constants}
        self._lock = threading.Lock()
        self._recent: list[_Variant] = []  # the last used first. It is replaced, never changed.

    def run(self, main: Program, values: Sequence[Any], run: Run, refusal: TenonError) -> tuple[Program, Any]:
        """For inputs that `main` has refused. `run` gives them to a program."""
        if refusal.code != "shape-mismatch":
            raise refusal
        shapes = tuple(tuple(value.shape) for value in values)
        for variant in self._recent:
            try:
                return self._use(variant, main, run)
            except TenonError as error:
                if error.code != "shape-mismatch" or variant.shapes == shapes:
                    raise
        return self._use(self._compile(main, shapes, refusal), main, run)

    def _use(self, variant: _Variant, main: Program, run: Run) -> tuple[Program, Any]:
        program = variant.like(main)
        outputs = run(program)
        self._remember(variant)
        return program, outputs

    def _remember(self, variant: _Variant) -> None:
        self._recent = [variant, *(other for other in self._recent if other is not variant)][:MOST_VARIANTS]

    def _compile(self, main: Program, shapes: Shapes, refusal: TenonError) -> _Variant:
        named = {name: array.shape for name, array in self._settings["constants"].items()}
        named |= {port.name: shape for port, shape in zip(main.inputs, shapes, strict=True)}
        with fork_waits, self._lock:
            for variant in self._recent:
                if variant.shapes == shapes:  # another thread was first
                    return variant
            source = self._retrace(named)
            if source is None:
                raise refusal
            variant = _Variant(Job(source, **self._settings).compile(), shapes)
            self._remember(variant)
        return variant
