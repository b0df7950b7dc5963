"""Exports Python code that tests a tensor's values, or loops over them, by way of TorchScript.

A trace cannot follow such code. TorchScript compiles its source instead, and the replay of that records real branches
and loops. That is tried for the function at which the trace stopped, for each function that called it, and then for
the whole module.
"""

import contextlib
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any
from unittest import mock

import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from tenon._frontends.torch.regions import Learnt, depends_on_values
from tenon._frontends.torch.script.interpreter import Replay

LIBRARY_FOLDERS = (f"{Path(torch.__file__).parent}{os.sep}", f"{Path(__file__).parents[2]}{os.sep}")
_ABSENT = object()


def until_settled(export: Callable[[], Any]) -> Any:
    """Repeats an export until it has learnt the types that its regions need."""
    while True:
        with contextlib.suppress(Learnt):
            return export()


def _replaying(function: Any) -> Callable[..., Any]:
    replay, signature = Replay(torch.jit.script(function)), inspect.signature(function)

    def call(*arguments: Any, **keywords: Any) -> Any:
        if not torch.compiler.is_exporting():
            return function(*arguments, **keywords)
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        return replay.forward(*bound.args)

    return call


def _length(x: Any) -> Any:
    return x.shape[0] if torch.is_tensor(x) and x.dim() and depends_on_values(x.shape[0]) else len(x)


def _unless_empty(test: Any) -> bool | None:
    """The outcome of a test that only asks whether something is empty, if it is not. None for any other test."""
    outcomes = [test.subs(dict.fromkeys(test.free_symbols, size)) for size in (0, 1, 2**40)]
    is_of_size = test.is_Relational and all(symbol.is_integer for symbol in test.free_symbols)
    return bool(outcomes[1]) if is_of_size and outcomes[0] != outcomes[1] == outcomes[2] else None


class _Remedies:
    """What has been put in place of the code at which earlier traces stopped."""

    def __init__(self) -> None:
        self._globals: dict[tuple[int, str], tuple[dict[str, Any], Any]] = {}  # by the namespace's id and the name
        self._tried: set[Any] = set()
        self._assumed: dict[tuple[Any, int], bool] = {}  # by code and line

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for (_, name), (namespace, value) in self._globals.items():
                old, namespace[name] = namespace.get(name, _ABSENT), value
                stack.callback(*((namespace.pop, name) if old is _ABSENT else (namespace.__setitem__, name, old)))
            if self._globals:
                stack.enter_context(torch.inference_mode(False))  # in which tensors would not count their writes
            if self._assumed:
                stack.enter_context(mock.patch.object(torch.SymBool, "__bool__", lambda test: self._decide(test)))
            yield

    def _decide(self, test: Any) -> bool:
        frame = sys._getframe(2)
        outcome = self._assumed.get((frame.f_code, frame.f_lineno))
        if outcome is not None and depends_on_values(test) and _unless_empty(test.node.expr) == outcome:
            torch._check(test if outcome else torch.sym_not(test))
        return bool(test.node.bool_())

    def explain_assumptions(self, program: Any) -> Any:
        """PyTorch's own message for an assertion quotes only its formula."""
        for node in program.graph.find_nodes(op="call_function", target=torch.ops.aten._assert_scalar.default):
            test = node.args[0].meta["val"] if self._assumed else None
            if isinstance(test, torch.SymBool) and _unless_empty(test.node.expr):
                node.update_arg(1, "a tensor is empty, and the model's Python code for that could not be exported")
        return program

    def keep_length_symbolic(self, frame: FrameType) -> bool:
        """Python's `len` must give an integer, so it is hidden by one that need not."""
        key = id(frame.f_globals), "len"
        is_new = "len" in frame.f_code.co_names and "len" not in frame.f_globals and key not in self._globals
        if is_new:
            self._globals[key] = frame.f_globals, _length
        return is_new

    def script_innermost(self, frames: list[FrameType]) -> bool:
        """The function is replaced under each name by which one of the frames could have called it."""
        for frame in frames:
            function = frame.f_globals.get(frame.f_code.co_name)
            if not inspect.isfunction(function) or inspect.unwrap(function).__code__ is not frame.f_code:
                continue
            if function in self._tried:
                continue
            self._tried.add(function)
            with contextlib.suppress(Exception):  # it is not in TorchScript's subset of Python
                replacement = _replaying(function)
                for namespace in (each.f_globals for each in frames):
                    names = [name for name, value in namespace.items() if value is function]
                    self._globals |= {(id(namespace), name): (namespace, replacement) for name in names}
                return True
        return False

    def assume_not_empty(self, place: tuple[Any, int], test: Any) -> bool:
        """The run then fails if the tensor is empty."""
        outcome = None if place in self._assumed else _unless_empty(test)
        if outcome is not None:
            self._assumed[place] = outcome
        return outcome is not None


def _export_whole(module: Any, export_script: Callable[[Any], Any]) -> Any:
    """None if that fails. The graph of `forward` would leave out the module's own hooks."""
    if not module._forward_hooks and not module._forward_pre_hooks:
        with contextlib.suppress(Exception):
            return export_script(torch.jit.script(module))
    return None


def export_scripting(module: Any, export: Callable[[], Any], export_script: Callable[[Any], Any]) -> Any:
    remedies, may_script_module = _Remedies(), True
    while True:
        try:
            with remedies.applied():
                return remedies.explain_assumptions(until_settled(export))
        except GuardOnDataDependentSymNode as error:
            places = list(traceback.walk_tb(error.__traceback__))[::-1]
            places = [place for place in places if not place[0].f_code.co_filename.startswith(LIBRARY_FOLDERS)]
            if not places:
                raise
            frame, line = places[0]
            if remedies.keep_length_symbolic(frame) or remedies.script_innermost([each for each, _ in places]):
                continue
            if may_script_module and (program := _export_whole(module, export_script)) is not None:
                return program
            may_script_module = False
            if not remedies.assume_not_empty((frame.f_code, line), error.cond):
                raise
