"""Builds tensor expressions alone, or makes a custom operator of them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from tenon import _api
from tenon._binding.error import TenonError
from tenon.tvm._absent import warn_unused
from tenon.tvm._device import Device, cpu
from tenon.tvm._ir.compute import lower as lower_tensors
from tenon.tvm._ir.expr import Function, Tuple, Var
from tenon.tvm._ir.module import IRModule
from tenon.tvm._ir.tensors import IterVar, Tensor
from tenon.tvm._ir.types import TensorType
from tenon.tvm._running.library import Library
from tenon.tvm._running.timing import BenchmarkResult, measure
from tenon.tvm._tuning.log import ApplyHistoryBest
from tenon.tvm.relay import build_module

# How many axes each of a stage's methods returns. The others return nothing.
_NEW_AXES = {"split": 2, "tile": 4, "fuse": 1}


class Schedule:
    """It is each of its own stages too. Its methods change no result, and Tenon chooses the loops itself."""

    def __init__(self, ops: Any = None, log: ApplyHistoryBest | None = None) -> None:
        self._log = log
        self.op = ops[0] if isinstance(ops, list | tuple) else ops

    def __getitem__(self, tensor: Tensor) -> "Schedule":
        return Schedule(tensor)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)

        def ignore(*args: Any, **kwargs: Any) -> Any:
            warn_unused(f"the schedule's {name}", "Tenon schedules every operator itself")
            axes = [IterVar(name, 0, 1) for _ in range(_NEW_AXES.get(name, 0))]
            return (
                args[0]
                if name in ("cache_read", "cache_write", "rfactor")
                else axes[0]
                if len(axes) == 1
                else axes or None
            )

        return ignore


class PrimFunc(list[Tensor]):
    """The arguments of an operator, as te.create_prim_func gives them."""

    def with_attr(self, *attribute: Any) -> "PrimFunc":
        return self


def _as_module(arguments: Sequence[Tensor]) -> IRModule:
    if not all(isinstance(each, Tensor) for each in arguments):
        raise TenonError(
            "invalid-argument", "the arguments must all be tensors", "pass a placeholder of shape () for a number"
        )
    inputs = {each: Var(each.name, TensorType(each.shape, each.dtype)) for each in arguments if each.body is None}
    outputs = lower_tensors([each for each in arguments if each.body is not None], inputs)
    return IRModule.from_expr(Function(inputs.values(), outputs[0] if len(outputs) == 1 else Tuple(outputs)))


def lower(
    inp: Any, args: Iterable[Tensor] | None = None, name: str = "main", binds: Any = None, simple_mode: bool = False
) -> IRModule:
    """The operator as Relay."""
    return _as_module(list(inp if args is None else args))


def operator_text(arguments: Iterable[Tensor]) -> str:
    """The source of a custom operator, for `operators=`. Its inputs are the placeholders, and its outputs the rest."""
    return _api.ir(_as_module(list(arguments)).source, after="import", weights=True)


class Operator:
    """A compiled operator. It is called with an array for each argument, and fills those of its results."""

    def __init__(self, library: Library, is_output: Sequence[bool], name: str) -> None:
        self.library, self._is_output, self.entry_name = library, is_output, name
        self.export_library = library.export_library

    def __call__(self, *arrays: Any) -> None:
        if len(arrays) != len(self._is_output):
            raise TenonError(
                "invalid-argument", f"{self.entry_name} takes {len(self._is_output)} arrays, not {len(arrays)}"
            )
        where = getattr(arrays[-1], "device", None)
        model = self.library.load(where if isinstance(where, Device) else cpu())
        results = model.run(
            [np.asarray(each) for each, is_output in zip(arrays, self._is_output, strict=True) if not is_output]
        )
        targets = [np.asarray(each) for each, is_output in zip(arrays, self._is_output, strict=True) if is_output]
        for target, result in zip(targets, results.values(), strict=True):
            if (target.shape, target.dtype) != (result.shape, result.dtype):
                raise TenonError(
                    "shape-mismatch",
                    f"a result is {result.dtype}{list(result.shape)}, "
                    f"but its array is {target.dtype}{list(target.shape)}",
                )
            target[...] = result

    def __getitem__(self, name: str) -> "Operator":
        return self

    get_function = __getitem__

    def time_evaluator(
        self, func_name: str, dev: Device, number: int = 10, repeat: int = 1, min_repeat_ms: float = 0
    ) -> Callable[..., BenchmarkResult]:
        return lambda *arrays: measure(partial(self, *arrays), number, repeat, min_repeat_ms, 0, 1)


def build(
    inputs: Any,
    args: Iterable[Tensor] | None = None,
    target: Any = None,
    target_host: Any = None,
    runtime: Any = None,
    name: str = "default_function",
    binds: Any = None,
) -> Operator:
    """Takes a schedule and the arguments, or the result of te.create_prim_func."""
    if not isinstance(inputs, Schedule | PrimFunc):
        raise TenonError(
            "not-offered",
            "Tenon does not offer TIR",
            "give tvm.build a schedule from te.create_schedule, or use relay.build",
        )
    arguments = list(inputs if isinstance(inputs, PrimFunc) else args or ())
    with getattr(inputs, "_log", None) or nullcontext():
        library = build_module.build(_as_module(arguments), target, target_host).lib
    return Operator(library, [each.body is not None for each in arguments], name)
