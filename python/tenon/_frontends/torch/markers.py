"""Operators of Tenon's own, with which a flat trace records branches, loops and lists.

They have no kernels: src/import/torch/families/regions.c gives them their meaning. In "sizes", the sizes of all
results follow one another, and a negative number stands for a new symbol, the same one wherever it occurs.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

LIBRARY = torch.library.Library("tenon", "FRAGMENT")


def define(schema: str, fake: Callable[..., Any]) -> Any:
    name = LIBRARY.define(schema)
    torch.library.register_fake(f"tenon::{name}", fake, lib=LIBRARY)
    return getattr(torch.ops.tenon, name).default


def _shaped(likes: Iterable[tuple[Any, int]], sizes: Sequence[Any]) -> list[Any]:
    """A tensor for each type and rank."""
    codes = dict.fromkeys(size for size in sizes if isinstance(size, int) and size < 0)
    symbols = {code: torch.library.get_ctx().new_dynamic_size() for code in codes}
    rest = (symbols.get(size, size) if isinstance(size, int) else size for size in sizes)
    return [torch.empty(list(itertools.islice(rest, rank)), dtype=dtype) for dtype, rank in likes]


def _after_token(tensors: Iterable[Any], sizes: Sequence[Any]) -> list[Any]:
    return _shaped([(torch.int64, 0), *((tensor.dtype, tensor.dim()) for tensor in tensors)], sizes)


def _marker(name: str, parameters: str, likes: Callable[..., Iterable[Any]]) -> Any:
    """`likes` takes the parameters, and gives a tensor of the type and rank of each result."""
    schema = f"{name}({parameters}, SymInt[] sizes) -> Tensor[]"
    marker = define(schema, lambda *arguments: _after_token(likes(*arguments[:-1]), arguments[-1]))
    return torch.fx.node.has_side_effect(marker)


begin_if = _marker("begin_if", "Tensor condition, Tensor[] operands", lambda _, operands: operands)
begin_else = _marker("begin_else", "Tensor condition, Tensor[] operands", lambda _, operands: operands)
end_if = _marker(
    "end_if",
    "Tensor condition, Tensor?[] then_results, Tensor?[] else_results",
    lambda _, then, otherwise: [b if a is None else a for a, b in zip(then, otherwise, strict=True)],
)
begin_loop = _marker("begin_loop", "SymInt trips, Tensor condition, Tensor[] operands", lambda *given: given[-1])
end_loop = _marker("end_loop", "Tensor condition, int[] carried, Tensor[] nexts", lambda *given: given[-1])

list_create = define("list_create(Tensor like) -> Tensor", lambda like: like.new_empty(()))
list_append = define("list_append(Tensor list, Tensor item) -> Tensor", lambda handle, _: handle.new_empty(()))
list_length = define("list_length(Tensor list) -> Tensor", lambda handle: handle.new_empty((), dtype=torch.int64))
list_item = define(
    "list_item(Tensor list, SymInt index, int[] sizes) -> Tensor",
    lambda handle, _, sizes: _shaped([(handle.dtype, len(sizes))], sizes)[0],
)
list_join = define(
    "list_join(Tensor list, int dim, bool stacks, int[] sizes) -> Tensor",
    lambda handle, _, __, sizes: _shaped([(handle.dtype, len(sizes))], sizes)[0],
)
