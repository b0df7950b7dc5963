"""Makes torch.export record the tests that `forward` makes of a size against 1, and not those of its own operators.

By default tracing takes every dynamic size to be 2 or more, so `if length > 1` is settled with no guard. A
size-oblivious trace assumes only that sizes are positive. But operators ask too, while they work out their results'
strides, and their guards would keep nearly every model from a batch of 1.
"""

import contextlib
import itertools
import os
import traceback
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch.fx.experimental import symbolic_shapes
from torch.utils import _pytree as pytree
from torch.utils._sympy.symbol import SymT, symbol_is_type
from torch.utils._sympy.value_ranges import ValueRanges

# The zip member that tells the importer that guards were recorded this way (src/import/torch/sizes.c).
ARCHIVE_MARK = {"tenon_guards_cover_size_one": "1"}
_OPERATOR_FILES = (torch._ops.__file__, torch._subclasses.fake_tensor.__file__)
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
_DYNAMO_VARIABLES = os.path.join(_TORCH_FOLDER, "_dynamo", "variables")
_FLAG = "_tenon_guards_cover_size_one"


def _is_inside_operator() -> bool:
    """Whether a size test comes from inside an operator.

    Python code tests through SymBool, and an operator in C++ does not. Dynamo reads the branches of torch.cond.
    """
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(None)]
    askers = itertools.takewhile(lambda file: file not in _OPERATOR_FILES, files)
    if any(file.startswith(_DYNAMO_VARIABLES) for file in askers):
        return False
    if torch.__file__ not in files:
        return True
    asker = files[files.index(torch.__file__) + 1]
    return asker.startswith(_TORCH_FOLDER) and any(file in _OPERATOR_FILES for file in files)


def _finds_sizes_unequal(test: Any, outcome: Any) -> bool:
    if not isinstance(outcome, bool) or (not test.is_Boolean and not test.is_Relational):
        return False
    pending = [(test if outcome else ~test).to_nnf(simplify=False)]
    while pending:
        part = pending.pop()
        if part.is_Relational and part.rel_op != "!=":
            return False
        pending += () if part.is_Relational else part.args
    return True


def _is_inside_copy() -> bool:
    """A copy only asks whether its target's elements overlap, which the importer finds out for itself."""
    return any(frame.f_code.co_name == "meta_copy_" for frame, _ in traceback.walk_stack(None))


def _skip_shortcuts(environment: Any) -> None:
    """An operator that finds two sizes unequal passes over a shortcut, and its general case holds for equal ones too.
    The importer guards the exceptions, such as `squeeze`. Such a test must not be recorded even for a while, since
    PyTorch would then know its answer, and not record it when `forward` makes it."""
    evaluate = environment.evaluate_sym_node

    def evaluate_sym_node(node: Any, *arguments: Any, **keywords: Any) -> Any:
        is_shortcut = _finds_sizes_unequal(node.expr, node.hint) and _is_inside_operator()
        is_shortcut = is_shortcut or _is_inside_copy()
        with environment.suppress_guards() if is_shortcut else contextlib.nullcontext():
            return evaluate(node, *arguments, **keywords)

    environment.evaluate_sym_node = evaluate_sym_node
    setattr(environment, _FLAG, True)


def environment_in(values: Any) -> Any:
    for leaf in pytree.tree_leaves(values):
        for size in leaf.shape if isinstance(leaf, torch.Tensor) else (leaf,):
            if isinstance(size, torch.SymInt):
                return size.node.shape_env
    return None


@contextlib.contextmanager
def covering_size_one(module: Any) -> Iterator[None]:
    """Patches PyTorch in this way during one export of `module`."""

    def prepare(_module: Any, *inputs: Any) -> None:
        environment = environment_in(inputs)
        if environment is not None and not hasattr(environment, _FLAG):
            _skip_shortcuts(environment)

    with (
        module.register_forward_pre_hook(prepare, prepend=True, with_kwargs=True),
        torch.fx.experimental._config.patch(backed_size_oblivious=True),
    ):
        yield


@contextlib.contextmanager
def covering_size_zero(example: int) -> Iterator[None]:
    """Within `covering_size_one`, also records tests against 0, for axes that may be empty, as a KV cache is at first.

    They are known by the size of their example.
    """
    create, make = symbolic_shapes.ShapeEnv.create_symbol, symbolic_shapes.make_symbol

    def make_symbol(kind: Any, number: int, **assumptions: Any) -> Any:
        is_size = kind is SymT.SIZE and assumptions.get("positive")
        return make(kind, number, **({"nonnegative": True, "integer": True} if is_size else assumptions))

    def create_symbol(environment: Any, size: Any, *arguments: Any, **keywords: Any) -> Any:
        with mock.patch.object(symbolic_shapes, "make_symbol", make_symbol if size == example else make):
            return create(environment, size, *arguments, **keywords)

    with mock.patch.object(symbolic_shapes.ShapeEnv, "create_symbol", create_symbol):
        yield


def excluding_size_one(program: Any) -> Any:
    """Makes a program from the usual trace state the range that was traced, instead of the declared one."""
    for size, declared in program.range_constraints.items():
        if size.is_Symbol and symbol_is_type(size, SymT.SIZE) and size.is_positive:
            program.range_constraints[size] = ValueRanges(max(declared.lower, 2), declared.upper)
    return program


def environment_of(program: Any) -> Any:
    """The ShapeEnv that traced it, or None if no input is dynamic."""
    return environment_in([node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")])


def covers_size_one(program: Any) -> bool:
    return hasattr(environment_of(program), _FLAG)
