"""Widens a program to a size of 1 that its guards exclude, if a trace at that size computes the same.

`forward` often tests a size against 1 only to skip work that would change nothing, as in
`if ids.shape[0] != batch: ids = ids.expand(batch, -1)`. One artifact can then serve both paths.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import ShapeGuardPythonPrinter, has_free_unbacked_symbols
from torch.utils._sympy.value_ranges import ValueRanges

from tenon._frontends.torch import guards
from tenon._frontends.torch.examples import Examples

aten = torch.ops.aten
_NUMBERS = (torch.SymInt, torch.SymFloat, torch.SymBool)
_CHECKS = (aten._assert_scalar, aten._assert_tensor_metadata)
# Each of these is the identity when its result has the shape of its operand.
_RESHAPES = (aten.alias, aten.contiguous, aten.expand, aten.reshape, aten.slice, aten.view)


def _steps(module: Any, symbol: Any) -> list[Any]:
    """What a graph computes where `symbol` is 1. Sizes appear as formulas, and other values by their steps' numbers."""
    steps: list[Any] = []
    names: dict[Any, str] = {}

    def text(value: Any) -> str:
        if isinstance(value, torch.fx.Node):
            return names[value]
        return str(value.node.expr.subs(symbol, 1)) if isinstance(value, _NUMBERS) else repr(value)

    def shape(node: Any) -> list[str]:
        return list(map(text, node.meta["val"].shape))

    for node in module.graph.nodes:
        value, operator = node.meta.get("val"), getattr(node.target, "overloadpacket", None)
        if isinstance(value, _NUMBERS) and not has_free_unbacked_symbols(value):
            names[node] = text(value)
        elif operator in _RESHAPES and shape(node) == shape(node.args[0]):
            names[node] = names[node.args[0]]
        elif operator not in _CHECKS:
            names[node] = f"%{len(steps)}"
            target = _steps(getattr(module, node.target), symbol) if node.op == "get_attr" else node.target
            arguments = torch.fx.node.map_aggregate((node.args, node.kwargs), text)
            steps.append(None if node.op == "placeholder" else (target, arguments))
    return steps


def _computes_the_same(general: Any, special: Any, symbol: Any) -> bool:
    constants = list(zip(general.constants.values(), special.constants.values(), strict=True))
    return (
        general.call_spec.out_spec == special.call_spec.out_spec
        and _steps(general.graph_module, symbol) == _steps(special.graph_module, symbol)
        and all(a is b or (a.dtype == b.dtype and torch.equal(a, b)) for a, b in constants)
    )


def _symbols_of(program: Any) -> list[list[Any]]:
    """For each tensor that the caller gives, its sizes as SymPy's expressions, with None for those that are fixed."""
    inputs = program.graph.find_nodes(op="placeholder")
    values = [node.meta["val"] for node in inputs if node.name in program.graph_signature.user_inputs]
    return [
        [getattr(getattr(size, "node", None), "expr", None) for size in value.shape]
        for value in values
        if torch.is_tensor(value)
    ]


def _at_one(examples: Examples, symbols: list[list[Any]], symbol: Any) -> Examples | None:
    """The examples with that size set to 1, or None if the caller did not declare 1 possible."""
    shapes = [
        [1 if formula == symbol else size for size, formula in zip(shape, formulas, strict=True)]
        for shape, formulas in zip(examples.shapes, symbols, strict=True)
    ]
    return examples.resized(shapes).loosened() if examples.allows(shapes) else None


def widen_to_size_one(program: Any, examples: Examples, export: Callable[[Examples], Any]) -> None:
    """`program` has guards that cover size 1, and `export` makes another like it."""
    environment, symbols = guards.environment_of(program), _symbols_of(program)
    sources = environment.var_to_sources
    printer = ShapeGuardPythonPrinter(sources, lambda source: source.name, sources)
    for symbol in dict.fromkeys(size for sizes in symbols for size in sizes if size is not None and size.is_Symbol):
        tests = [guard.expr for guard in environment.guards if guard.expr.free_symbols == {symbol}]
        # Each guard that a size of 1 fails, and whether it excludes larger sizes too.
        failed = {
            printer.doprint(test): test.subs(symbol, symbol + 1) is not sympy.true
            for test in tests
            if not test.subs(symbol, 1)
        }
        ones = _at_one(examples, symbols, symbol) if failed else None
        if ones is None:
            continue
        with contextlib.suppress(Exception):  # the module may not run at that size, which then stays excluded
            special = export(ones)
            is_guarded = guards.covers_size_one(special) or guards.environment_of(special) is None
            if is_guarded and _computes_the_same(program, special, symbol):
                _admit(program, special, symbol, printer.doprint(symbol), failed)


def _admit(program: Any, special: Any, symbol: Any, size: str, failed: dict[str, bool]) -> None:
    kept = [test for test in program._guards_code if test not in failed]
    program._guards_code = [
        *kept,
        *(f"{size} == 1 or {test}" for test, excludes_more in failed.items() if excludes_more),
        *(f"{size} != 1 or {test}" for test in special._guards_code if test not in kept),
    ]
    program.range_constraints[symbol] = ValueRanges(1, program.range_constraints[symbol].upper)
