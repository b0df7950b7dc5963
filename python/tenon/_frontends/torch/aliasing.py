"""Finds the in-place writes in an exported program whose effect depends on aliasing that it does not record."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils import _pytree as pytree

aten = torch.ops.aten
_VIEW_OR_COPY = (aten.contiguous, aten.flatten, aten.ravel, aten.reshape, aten.reshape_as, aten.to)
_MAY_REPEAT = (
    aten.as_strided,
    aten.broadcast_tensors,
    aten.broadcast_to,
    aten.expand,
    aten.expand_as,
    aten.meshgrid,
    aten.unfold,
)


def _storages(nodes: Any) -> set[StorageWeakRef]:
    values = pytree.tree_leaves([node.meta.get("val") for node in nodes])
    return {
        StorageWeakRef(value.untyped_storage())
        for value in values
        if torch.is_tensor(value) and value.layout == torch.strided
    }


def _calls(nodes: Any, operators: tuple[Any, ...]) -> Iterator[Any]:
    return (node for node in nodes if getattr(node.target, "overloadpacket", None) in operators)


def _written(nodes: Any) -> set[StorageWeakRef]:
    return _storages(
        node for node in nodes if isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable
    )


def _graphs(program: Any) -> Iterator[list[Any]]:
    return (list(module.graph.nodes) for module in program.graph_module.modules() if hasattr(module, "graph"))


def writes_beside_an_uncertain_copy(program: Any) -> bool:
    """`reshape` and similar operators copy only if they must, so at other sizes they may return a view.

    The difference is visible if the copy or its source is then written, and the other is read.
    """
    for nodes in _graphs(program):
        for copy in _calls(nodes, _VIEW_OR_COPY) if _written(nodes) else ():
            source, later = copy.args[0], nodes[nodes.index(copy) + 1 :]
            pair = _storages([source, copy])
            if len(pair) < 2 or source.meta["val"].dtype != copy.meta["val"].dtype or not pair & _written(later):
                continue
            if pair <= _storages(operand for node in later for operand in node.all_input_nodes):
                return True
    return False


def writes_to_repeated_elements(program: Any) -> bool:
    """Whether it writes to memory that has an expanded or overlapping view. Decomposing would lose such writes."""
    return any(_written(nodes) & _storages(_calls(nodes, _MAY_REPEAT)) for nodes in _graphs(program))
