"""Exports Python code that tests a tensor's values, or loops over them, by way of TorchScript.

A trace cannot follow such code. TorchScript compiles its source instead, and the replay of that records real branches
and loops. That is tried for the function at which the trace stopped, and then for each function that called it.
"""

import contextlib
import inspect
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from tenon._frontends.torch.regions import Learnt
from tenon._frontends.torch.script.interpreter import Replay

_LIBRARIES = (Path(torch.__file__).parent, Path(__file__).parents[2])


def _replaying(function: Any) -> Callable[..., Any]:
    replay, signature = Replay(torch.jit.script(function)), inspect.signature(function)

    def call(*arguments: Any, **keywords: Any) -> Any:
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        with torch.inference_mode(False), torch.no_grad():
            return replay.forward(*bound.args)

    return call


def _running_functions(error: BaseException) -> Iterator[tuple[Any, list[dict[str, Any]]]]:
    """Innermost first, each with the globals of all frames, through some of which it was called."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for frame in reversed(frames):
        function = frame.f_globals.get(frame.f_code.co_name)
        is_own = not any(Path(frame.f_code.co_filename).is_relative_to(folder) for folder in _LIBRARIES)
        if is_own and inspect.isfunction(function) and inspect.unwrap(function).__code__ is frame.f_code:
            yield function, [each.f_globals for each in frames]


def _script_innermost(error: BaseException, tried: set[Any], patches: contextlib.ExitStack) -> bool:
    for function, namespaces in _running_functions(error):
        if function in tried:
            continue
        tried.add(function)
        with contextlib.suppress(Exception):  # it is not in TorchScript's subset of Python
            replacement = _replaying(function)
            for namespace in namespaces:
                for name in [name for name, value in namespace.items() if value is function]:
                    namespace[name] = replacement
                    patches.callback(namespace.__setitem__, name, function)
            return True
    return False


def until_settled(export: Callable[[], Any]) -> Any:
    """Repeats an export until it has learnt the types that its regions need."""
    while True:
        with contextlib.suppress(Learnt):
            return export()


def scripting_functions(export: Callable[[], Any]) -> Any:
    tried: set[Any] = set()
    with contextlib.ExitStack() as patches:
        # PyTorch prints the graph of every trace that fails in this way.
        patches.enter_context(mock.patch("torch.export._trace.print", create=True))
        while True:
            try:
                return until_settled(export)
            except GuardOnDataDependentSymNode as error:
                if not _script_innermost(error, tried, patches):
                    raise


def scripted(module: Any) -> Any:
    """None if TorchScript cannot compile all of it. The graph of `forward` would leave out the module's own hooks."""
    if not module._forward_hooks and not module._forward_pre_hooks:
        with contextlib.suppress(Exception):
            return torch.jit.script(module)
    return None
