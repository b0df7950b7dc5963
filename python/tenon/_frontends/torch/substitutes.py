"""Stands in for those of PyTorch's functions that cannot be traced where a size depends on a tensor's values."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from tenon._frontends.torch import packed
from tenon._frontends.torch.regions import depends_on_values

aten = torch.ops.aten
_PACKED = {getattr(torch, name): function for name, function in packed.OPERATORS.items()}


def _batch_norm(x: Any, weight: Any, bias: Any, mean: Any, variance: Any, trains: bool, *rest: Any) -> Any:
    """PyTorch's own asks whether the batch is empty."""
    if trains or mean is None or not depends_on_values(x.numel()):
        return torch.batch_norm(x, weight, bias, mean, variance, trains, *rest)
    return aten._native_batch_norm_legit_no_training(x, weight, bias, mean, variance, *rest[:2])[0]


def _functional_batch_norm(x: Any, running_mean: Any, running_var: Any, **settings: Any) -> Any:
    weight, bias, *rest = (settings[name] for name in ("weight", "bias", "training", "momentum", "eps"))
    return _batch_norm(x, weight, bias, running_mean, running_var, *rest, False)


class Substitutes(TorchFunctionMode):
    def __torch_function__(self, function: Any, _types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        is_subscript = function is torch.Tensor.__getitem__ or function is aten.select.int
        if is_subscript and all(isinstance(index, int) and index == 0 for index in arguments[1:]):
            if (size := packed.batch_size(arguments[0])) is not None:
                return size
        elif function is torch.nn.functional.batch_norm and depends_on_values(arguments[0].numel()):
            function = _functional_batch_norm
        elif not keywords:
            is_batch_norm = function is torch.batch_norm or function is aten.batch_norm.default
            function = _batch_norm if is_batch_norm else _PACKED.get(function, function)
        return function(*arguments, **(keywords or {}))
