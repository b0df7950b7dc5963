"""Tenon computes no gradients. A backward pass through its results raises an error, and never gives zeros."""

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch.autograd import forward_ad

from tenon._binding.error import TenonError
from tenon._frontends.torch.backend.plan import Owner


def _refuse() -> NoReturn:
    message = 'a gradient is needed through torch.compile(backend="tenon"), which is only for inference'
    help = "train the module itself; or, to train only what follows it, call it under torch.no_grad()"
    raise TenonError("no-gradient", message, help)


class TenonInference(torch.autograd.Function):
    """It is marked as in-place, so that backward raises through a tensor's views and its base too."""

    @staticmethod
    def forward(context: Any, result: Any, *_sources: Any) -> Any:
        context.mark_dirty(result)
        return result

    @staticmethod
    def backward(_context: Any, *_gradients: Any) -> NoReturn:
        _refuse()


def refuse_later(tensors: Sequence[Any], owners: Sequence[Owner], arguments: Sequence[Any]) -> None:
    """Links the results that need a gradient to each argument that takes one."""
    if forward_ad._current_level >= 0:
        duals = (forward_ad.unpack_dual(value) for value in arguments if isinstance(value, torch.Tensor))
        if any(dual.tangent is not None for dual in duals):
            _refuse()
    results = [tensor for tensor, owner in zip(tensors, owners, strict=True) if owner.needs_gradient]
    if not results:
        return
    sources = [value for value in arguments if getattr(value, "requires_grad", False)]
    for result in results:
        # The new leaf stands for any that the graph itself has made.
        TenonInference.apply(result, torch.empty(0, requires_grad=True), *(s for s in sources if s is not result))
