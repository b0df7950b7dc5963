"""Finds what a module keeps in Python objects: attributes, their containers, and the variables of its functions."""

import collections
import inspect
import logging
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

Contents = dict[Any, Any]

# torch.export follows parameters and buffers by itself. A recurrent layer lists its parameters again at each call.
_TORCHS_OWN = {*vars(torch.nn.Module()), "_flat_weights", "_flat_weight_refs"}
_OPAQUE = (torch.Tensor, torch.SymInt, torch.SymFloat, torch.SymBool, type, types.ModuleType, logging.Logger)
_SCALARS = (bool, int, float, str, bytes, torch.dtype, torch.device)


class Holder(NamedTuple):
    """Something whose contents can change, seen as a dict. `names` says what the user calls the entry of a key."""

    names: Callable[[Any], str]
    read: Callable[[], Contents]
    write: Callable[[Contents], None]


def _table(names: Callable[[Any], str], table: Any, keeps: Callable[[Any], bool] = lambda _: True) -> Holder:
    def read() -> Contents:
        return {key: value for key, value in table.items() if keeps(key)}

    def write(contents: Contents) -> None:
        for key in read().keys() - contents.keys():
            del table[key]
        for key, value in contents.items():
            table[key] = value

    return Holder(names, read, write)


def _sequence(path: str, items: Any) -> Holder:
    def write(contents: Contents) -> None:
        items.clear()
        (items.update if isinstance(items, set) else items.extend)(contents.values())

    return Holder(lambda index: f"{path}[{index}]", lambda: dict(enumerate(items)), write)


def _array(path: str, array: Any) -> Holder:
    def write(contents: Contents) -> None:
        array[...] = np.frombuffer(contents[0], array.dtype).reshape(array.shape)

    return Holder(lambda _: path, lambda: {0: array.tobytes()}, write)


def _cell(name: str, cell: Any) -> Holder:
    def read() -> Contents:
        return {} if cell == types.CellType() else {0: cell.cell_contents}

    return Holder(lambda _: name, read, lambda contents: setattr(cell, "cell_contents", contents.get(0)))


def _holders_of(path: str, value: Any) -> Iterator[Holder]:
    if isinstance(value, dict):
        yield _table(lambda key: f"{path}[{key!r}]", value)
    elif isinstance(value, list | set | collections.deque):
        yield _sequence(path, value)
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield _array(path, value)
    elif isinstance(value, types.FunctionType) and not (value.__module__ or "").startswith("torch."):
        yield from map(_cell, value.__code__.co_freevars, value.__closure__ or ())
        yield _table(str, value.__globals__, set(value.__code__.co_names).__contains__)
    elif isinstance(getattr(value, "__dict__", None), dict) and not inspect.isroutine(value):
        yield _table(lambda key: f"{path}.{key}", vars(value), lambda key: key not in _TORCHS_OWN)


def _parts_of(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The objects that can be reached through it, but that cannot be replaced."""
    if isinstance(value, tuple):
        yield from ((f"{path}[{index}]", item) for index, item in enumerate(value))
    elif isinstance(value, torch.nn.Module):
        members = {**value._parameters, **value._buffers, **value._modules, "forward": type(value).forward}
        yield from ((f"{path}.{name}", member) for name, member in members.items())


def is_same(a: Any, b: Any) -> bool:
    """Compares without looking at the values of symbolic sizes, which would add a guard."""
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(is_same, a, b))
    return a is b or (type(a) is type(b) and isinstance(a, _SCALARS) and bool(a == b))


def is_plain_tensor(value: Any) -> bool:
    """Whether it has elements that can be compared."""
    return (
        type(value) in (torch.Tensor, torch.nn.Parameter)
        and value.layout == torch.strided
        and not (value.is_meta or value.is_quantized)
    )


def is_equal(a: Any, b: Any) -> bool:
    if is_plain_tensor(a) and is_plain_tensor(b):
        return bool((a.shape, a.dtype) == (b.shape, b.dtype) and ((a == b) | (a.isnan() & b.isnan())).all())
    if type(a) is type(b) and type(a) in (list, tuple):
        return a is b or (len(a) == len(b) and all(map(is_equal, a, b)))
    return is_same(a, b)


class Snapshot:
    """The contents of every holder that can be reached from a module.

    `values` has all the objects that were reached, and `paths` has their names.
    """

    def __init__(self, module: Any) -> None:
        self.holders: dict[str, tuple[Holder, Contents]] = {}
        self.values: dict[int, Any] = {}
        self.paths: dict[int, str] = {}
        pending = collections.deque([("self", module)])
        while pending:
            path, value = pending.popleft()
            if id(value) in self.values or isinstance(value, _SCALARS):
                continue
            self.values[id(value)], self.paths[id(value)] = value, path
            if isinstance(value, (*_OPAQUE, torch.jit.ScriptModule)):
                continue
            pending += _parts_of(path, value)
            for number, holder in enumerate(_holders_of(path, value)):
                contents = holder.read()
                self.holders[f"{path}#{number}"] = holder, contents
                pending += ((holder.names(key), item) for key, item in contents.items())

    def changes(self, same: Callable[[Any, Any], bool] = is_same) -> dict[str, tuple[Contents, list[Any]]]:
        """For each holder that has changed since, its present contents and the keys that differ."""
        changes = {}
        for place, (holder, old) in self.holders.items():
            new = holder.read()
            if keys := [key for key in old | new if key not in old or key not in new or not same(old[key], new[key])]:
                changes[place] = new, keys
        return changes

    def restore(self) -> None:
        for place in self.changes():
            holder, contents = self.holders[place]
            holder.write(contents)
