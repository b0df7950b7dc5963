"""Functions by name: as much of a module as printing, parsing and typing need."""

from collections.abc import Mapping
from copy import copy
from typing import Any, TypeVar

from tenon.tvm._ir.expr import Expr, Function, GlobalVar, as_expr
from tenon.tvm._ir.walk import free_vars

Same = TypeVar("Same", bound="Definitions")


def _name(key: str | GlobalVar) -> str:
    return key if isinstance(key, str) else key.name_hint


class Definitions:
    def __init__(self, functions: Mapping[Any, Expr] | None = None) -> None:
        self._entries: dict[str, tuple[GlobalVar, Function]] = {}
        self.update(functions or {})

    @property
    def functions(self) -> dict[GlobalVar, Function]:
        return dict(self._entries.values())

    def with_functions(self: Same, functions: Mapping[Any, Expr]) -> Same:
        """A copy that has these too, or instead of those of their names."""
        other = copy(self)
        other.update(functions)
        return other

    def __copy__(self: Same) -> Same:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _entries=dict(self._entries))
        return other

    clone = __copy__

    def __getitem__(self, key: str | GlobalVar) -> Function:
        return self._entries[self.get_global_var(_name(key)).name_hint][1]

    def __setitem__(self, key: str | GlobalVar, value: Expr) -> None:
        function = value if isinstance(value, Function) else Function(free_vars(as_expr(value)), value)
        known = self._entries.get(_name(key))
        self._entries[_name(key)] = (
            key if isinstance(key, GlobalVar) else known[0] if known else GlobalVar(key),
            function,
        )

    update_func = __setitem__

    def _add(self, key: str | GlobalVar, value: Expr, update: bool = True) -> None:
        if key in self and not update:
            raise ValueError(f"the module has a function {_name(key)!r} already")
        self[key] = value

    def __delitem__(self, key: str | GlobalVar) -> None:
        del self._entries[_name(key)]

    def __contains__(self, key: str | GlobalVar) -> bool:
        return _name(key) in self._entries

    def update(self, other: "Definitions | Mapping[Any, Expr]") -> None:
        for key, function in (other.functions if isinstance(other, Definitions) else other).items():
            self[key] = function

    def get_global_var(self, name: str) -> GlobalVar:
        if name not in self._entries:
            raise KeyError(f"{name!r}: the module's functions are {list(self._entries)}")
        return self._entries[name][0]

    def get_global_vars(self) -> list[GlobalVar]:
        return list(self.functions)

    def functions_items(self) -> list[tuple[GlobalVar, Function]]:
        return list(self._entries.values())
