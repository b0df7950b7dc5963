"""Exports a module whose `forward` assigns to its buffers, so that they become state.

torch.export follows writes into a buffer. It loses an assignment in a submodule, and gets one at the root wrong when
the old value is still in use. Here each becomes a write at the end. A buffer that starts empty and grows, as a KV cache
does, becomes an input and an output instead, which src/import/torch/signature.c knows by its name.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from inspect import Parameter, Signature
from typing import Any
from unittest import mock

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.utils import _pytree as pytree

from tenon._binding.error import TenonError
from tenon._frontends.torch import guards
from tenon._frontends.torch.examples import Examples

_KEYWORD = "tenon_state"
_TRACED_LENGTH = 5


def _refuse(name: str, reason: str) -> TenonError:
    help = "keep its type and shape, or let it start empty on the axis that grows, as torch.zeros(1, 0, 64) does"
    help += "; if it is only a cache, call the module once first"
    return TenonError("not-inference", f"forward assigns to the buffer {name!r} {reason}", help)


class _Grows(BaseException):
    """Ends a trace that took these buffers for static. No handler of errors is to catch it."""


def _storage(tensor: Any) -> int:
    return tensor.untyped_storage()._cdata


class _Assignments:
    """Hooks around one call of the root module. With slots, they are no part of the module's own state."""

    __slots__ = ("_before", "_module")

    def __init__(self, module: Any) -> None:
        self._module = module
        self._before: dict[str, tuple[Any, str, Any]] = {}

    def start(self, _module: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        self._before = {
            f"{path}.{key}".lstrip("."): (owner, key, buffer)
            for path, owner in self._module.named_modules()
            for key, buffer in owner._buffers.items()
        }
        for name, tensor in keywords.get(_KEYWORD, {}).items():
            owner, key, _ = self._before[name]
            owner._buffers[key] = tensor
        return arguments, {key: value for key, value in keywords.items() if key != _KEYWORD}

    def _take_assigned(self) -> dict[str, Any]:
        """Also puts the old buffers back."""
        assigned = {}
        for name, (owner, key, old) in self._before.items():
            if (new := owner._buffers.get(key)) is not old:
                assigned[name], owner._buffers[key] = new, old
        return assigned

    def _check_apart(self, assigned: dict[str, Any]) -> None:
        """States do not share memory, so a write into one could not reach another."""
        olds = {name: old for name, (_, _, old) in self._before.items() if old is not None}
        for name, new in assigned.items():
            if new is None or name not in olds:
                raise _refuse(name, "that is None before the call, or after it")
            others = [tensor for other, tensor in (olds | assigned).items() if other != name and tensor is not None]
            shared = {_storage(tensor) for tensor in [*others, *self._module.parameters()]}
            if _storage(new) in shared or sum(_storage(old) == _storage(olds[name]) for old in olds.values()) > 1:
                message = f"forward assigns to the buffer {name!r}, which shares its memory with another weight"
                raise TenonError("not-inference", message, "give it a clone()")

    def finish(self, growing: list[str], result: Any) -> Any:
        assigned = self._take_assigned()
        self._check_apart(assigned)
        nexts = [assigned.pop(name) for name in growing]
        olds = {name: self._before[name][2] for name in assigned}
        resized = [name for name, new in assigned.items() if not _has_shape(new, olds[name].shape)]
        for name, new in assigned.items():
            old = olds[name]
            if new.dtype != old.dtype or new.dim() != old.dim() or (name in resized and old.numel()):
                raise _refuse(name, f"of {old.dtype} {list(old.shape)} a tensor of {new.dtype} {list(new.shape)}")
        if resized:
            raise _Grows(*growing, *resized)
        if assigned:
            result, nexts, assigned = pytree.tree_map_only(torch.Tensor, torch.clone, (result, nexts, assigned))
        for name, new in assigned.items():
            olds[name].copy_(new)
        return (result, nexts) if growing else result


def _has_shape(tensor: Any, shape: Any) -> bool:
    return tensor.dim() == len(shape) and statically_known_true(sym_eq(tuple(tensor.shape), tuple(shape)))


def _declaring(forward: Any, examples: Examples) -> Any:
    """The same function, with a signature that these inputs fit."""
    names = [*(f"argument_{i}" for i in range(len(examples.positional))), *examples.keywords]
    declared: Any = functools.partial(forward)
    declared.__signature__ = Signature([Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names])
    return declared


@contextlib.contextmanager
def _following(module: Any, examples: Examples, growing: list[str]) -> Iterator[None]:
    assignments = _Assignments(module)
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch("torch.export._trace.register_buffer_assignment_hook", return_value=None))
        stack.enter_context(module.register_forward_pre_hook(assignments.start, with_kwargs=True, prepend=True))
        stack.enter_context(module.register_forward_hook(lambda _, __, result: assignments.finish(growing, result)))
        if growing:
            stack.enter_context(mock.patch.object(module, "forward", _declaring(module.forward, examples)))
            stack.enter_context(guards.covering_size_zero(_TRACED_LENGTH))
        yield


def _with_growing(module: Any, examples: Examples, names: list[str]) -> Examples:
    if not names:
        return examples
    buffers = {name: module.get_buffer(name) for name in names}
    values = {name: old.new_zeros([size or _TRACED_LENGTH for size in old.shape]) for name, old in buffers.items()}
    axes = {
        name: {axis: torch.export.Dim.AUTO(min=0) for axis, size in enumerate(old.shape) if not size}
        for name, old in buffers.items()
    }
    keywords, dynamic_axes = {**examples.keywords, _KEYWORD: values}, [*examples.dynamic_axes, axes]
    return replace(examples, keywords=keywords, dynamic_axes=dynamic_axes)


def export_with_buffers(module: Any, examples: Examples, export: Callable[[Examples], Any]) -> Any:
    growing: list[str] = []
    while True:
        extended = _with_growing(module, examples, growing)
        try:
            with _following(module, extended, growing):
                program = export(extended)
        except _Grows as found:
            growing = list(found.args)
            continue
        if growing:
            program.module_call_graph[0].signature.forward_arg_names = examples.names
        return program
