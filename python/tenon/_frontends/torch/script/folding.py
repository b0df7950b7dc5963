"""Works out the small tensors that no input affects, since traced code computes its sizes in such tensors."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import _disable_current_modes

from tenon._frontends.torch.script import quantized
from tenon._frontends.torch.script.operators import Number

_MOST_ELEMENTS = 16
_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def _is_small(tensor: Any) -> bool:
    return all(isinstance(size, int) for size in tensor.shape) and tensor.numel() <= _MOST_ELEMENTS


class Folder:
    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, int, Any]] = {}  # by id: a traced tensor, its version, and its value

    def value(self, tensor: Any) -> Any:
        """None unless it is known."""
        _, version, value = self._known.get(id(tensor), (None, None, None))
        return value if value is not None and version == tensor._version else None

    def number(self, tensor: Any) -> Any:
        value = self.value(tensor)
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            return None if value is None else value.item()

    def note(self, tensor: Any, value: Any) -> None:
        self._known[id(tensor)] = tensor, tensor._version, value

    def _is_known(self, leaf: Any) -> bool:
        if torch.is_tensor(leaf):
            return self.value(leaf) is not None
        return not quantized.is_one(leaf) and not isinstance(
            leaf.value if isinstance(leaf, Number) else leaf, _SYMBOLIC
        )

    def call(self, function: Callable[[list[Any]], Any], arguments: list[Any]) -> Any:
        """Traces a call that has no effects, and also makes it for real if it can."""
        results = function(list(arguments))
        tensors = [leaf for leaf in pytree.tree_leaves(results) if torch.is_tensor(leaf)]
        if tensors and all(map(_is_small, tensors)) and all(map(self._is_known, pytree.tree_leaves(arguments))):
            with _disable_current_modes(), torch._C.DisableTorchFunction():
                values = pytree.tree_leaves(function(pytree.tree_map_only(torch.Tensor, self.value, arguments)))
            for tensor, value in zip(tensors, filter(torch.is_tensor, values), strict=True):
                self.note(tensor, value)
        return results
