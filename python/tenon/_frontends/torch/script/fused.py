"""The fused kernels that PyTorch's transformer layers call at inference, which TorchScript records as they are."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

_KEY_PADDING = 1  # the kind of mask that is [batch, keys]; the others broadcast to the scores


def _attend(inputs: tuple[Any, ...], heads: int, parameters: tuple[Any, ...], mask: Any, kind: int | None) -> Any:
    """The result, and the weights of each head. A mask is true, or not zero, where a key is hidden."""
    in_weight, in_bias, out_weight, out_bias = parameters
    query, key, value = (
        functional.linear(x, weight, bias).unflatten(-1, (heads, -1)).transpose(1, 2)
        for x, weight, bias in zip(inputs, in_weight.chunk(3), in_bias.chunk(3), strict=True)
    )
    scores = query @ key.transpose(2, 3) * query.shape[-1] ** -0.5
    if mask is not None:
        scores = scores.masked_fill((mask[:, None, None] if kind == _KEY_PADDING else mask).bool(), -math.inf)
    weights = scores.softmax(-1)
    return functional.linear((weights @ value).transpose(1, 2).flatten(2), out_weight, out_bias), weights


def _multi_head_attention(query: Any, key: Any, value: Any, _width: int, heads: int, *rest: Any) -> Any:
    *parameters, mask, _wants_weights, averages, kind = rest
    result, weights = _attend((query, key, value), heads, tuple(parameters), mask, kind)
    return result, weights.mean(1) if averages else weights


def _encoder_layer(x: Any, width: int, heads: int, *rest: Any) -> Any:
    attention, (uses_gelu, norm_first, epsilon), (mask, kind) = rest[:4], rest[4:7], rest[15:]
    norms, expand, contract = (rest[7:9], rest[9:11]), rest[11:13], rest[13:15]
    activation = functional.gelu if uses_gelu else torch.relu
    blocks: list[Callable[[Any], Any]] = [
        lambda y: _attend((y, y, y), heads, attention, mask, kind)[0],
        lambda y: functional.linear(activation(functional.linear(y, *expand)), *contract),
    ]
    for block, norm in zip(blocks, norms, strict=True):
        if norm_first:
            x = x + block(functional.layer_norm(x, (width,), *norm, epsilon))
        else:
            x = functional.layer_norm(x + block(x), (width,), *norm, epsilon)
    return x


OPERATORS: dict[str, Callable[..., Any]] = {
    "aten::_native_multi_head_attention": _multi_head_attention,
    "aten::_transformer_encoder_layer_fwd": _encoder_layer,
}
