"""`tvm.relay.scope_builder`: writes lets and ifs as statements."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tenon.tvm._ir.expr import Expr, If, Let, Var, var


@dataclass
class _Scope:
    lets: list[tuple[Var, Expr]] = field(default_factory=list)
    result: Expr | None = None
    pending: tuple[Expr, Expr] | None = None  # an `if` that waits for its `else`

    def close(self) -> Expr:
        if (result := self.result) is None:
            raise RuntimeError("an if_scope has no else_scope" if self.pending else "a scope has no result: call ret")
        for variable, value in reversed(self.lets):
            result = Let(variable, value, result)
        return result


class ScopeBuilder:
    def __init__(self) -> None:
        self._scopes = [_Scope()]

    def let(self, variable: Any, value: Expr) -> Var:
        """Takes a variable, a name, or a name and a type."""
        if not isinstance(variable, Var):
            variable = var(variable) if isinstance(variable, str) else var(*variable)
        self._scopes[-1].lets.append((variable, value))
        return variable

    def ret(self, value: Expr) -> None:
        if self._scopes[-1].result is not None:
            raise RuntimeError("this scope has its result already")
        self._scopes[-1].result = value

    @contextmanager
    def if_scope(self, cond: Expr) -> Iterator[None]:
        self._scopes.append(_Scope())
        yield
        then = self._scopes.pop().close()
        self._scopes[-1].pending = cond, then

    @contextmanager
    def else_scope(self) -> Iterator[None]:
        if not (pending := self._scopes[-1].pending):
            raise RuntimeError("an else_scope must follow an if_scope")
        self._scopes.append(_Scope())
        yield
        otherwise = self._scopes.pop().close()
        self.ret(If(*pending, otherwise))

    def get(self) -> Expr:
        if len(self._scopes) != 1:
            raise RuntimeError("get is called inside a scope")
        return self._scopes[0].close()
