"""Formulas for sizes and other numbers that are symbolic while tracing, and their values in a call."""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP
from torch.utils._sympy.printers import PythonPrinter

NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool)


def formulas(value: Any) -> Any:
    """`value` is a number, or sequences of them to any depth."""
    if isinstance(value, tuple | list):
        return tuple(map(formulas, value))
    return value.node.expr if isinstance(value, NUMBERS) else value


def _leaves(formula: Any) -> Iterator[Any]:
    if isinstance(formula, tuple):
        for part in formula:
            yield from _leaves(part)
    else:
        yield formula


def free_symbols(formula: Any) -> set[Any]:
    return {symbol for leaf in _leaves(formula) if isinstance(leaf, sympy.Basic) for symbol in leaf.free_symbols}


def is_known(formula: Any, symbols: Collection[Any]) -> bool:
    """Whether it has a value once those symbols do."""
    has_operands = any(isinstance(leaf, torch.Tensor | torch.fx.Node) for leaf in _leaves(formula))
    return not has_operands and all(symbol in symbols for symbol in free_symbols(formula))


@lru_cache(maxsize=4096)
def _function(formula: Any) -> tuple[Any, list[Any]]:
    """The formula as a Python function, printed as in Dynamo's guards, and the symbols that it takes."""
    parameters = list(formula.free_symbols)
    return eval(
        f"lambda {', '.join(map(str, parameters))}: {PythonPrinter().doprint(formula)}", dict(SYMPY_INTERP)
    ), parameters


def evaluate(formula: Any, symbols: Mapping[Any, int]) -> Any:
    if isinstance(formula, tuple):
        return tuple([evaluate(part, symbols) for part in formula])
    if not isinstance(formula, sympy.Basic):
        return formula
    function, parameters = _function(formula)
    return function(*(symbols[symbol] for symbol in parameters))
