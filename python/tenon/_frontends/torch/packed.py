"""Packed sequences, whose kernels PyTorch cannot trace because they read the batch sizes.

A packed tensor keeps PyTorch's layout, so that other code may use it. A recurrent layer runs on the padded batch.
"""

from collections.abc import Callable
from typing import Any

import torch

from tenon._frontends.torch import markers

_SETTINGS = "Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional"
# An attribute of the batch sizes: whether each sequence has each step, as [steps, batch].
_PRESENT = "_tenon_present"


def _recurrence_shapes(x: Any, _lengths: Any, states: list[Any], *settings: Any) -> list[Any]:
    outputs = x.new_empty(*x.shape[:2], states[0].shape[2] * (1 + settings[-1]))
    return [outputs, *map(torch.empty_like, states)]


def _present(batch_sizes: Any) -> Any:
    if hasattr(batch_sizes, _PRESENT):
        return getattr(batch_sizes, _PRESENT)
    return torch.arange(batch_sizes[0].item()) < batch_sizes[:, None]


def _padded(data: Any, present: Any, padding: float = 0) -> Any:
    return data.new_full((*present.shape, *data.shape[1:]), padding).index_put((present,), data)


def _pack(x: Any, lengths: Any, batch_first: bool) -> tuple[Any, Any]:
    x = x.transpose(0, 1) if batch_first else x
    is_sorted = (lengths[:-1] >= lengths[1:]).all() & (lengths > 0).all() & (lengths <= x.shape[0]).all()
    torch._assert_async(is_sorted, "the lengths of a packed sequence must be sorted, positive and within the input")
    longest = lengths.max().item()
    torch._check(longest >= 0)
    present = torch.arange(longest)[:, None] < lengths
    batch_sizes = present.sum(1)
    setattr(batch_sizes, _PRESENT, present)
    return x.narrow(0, 0, longest)[present], batch_sizes


def _unpack(data: Any, batch_sizes: Any, batch_first: bool, padding: float, total_length: Any) -> tuple[Any, Any]:
    lengths = _present(batch_sizes).sum(0)
    x = _padded(data, torch.arange(total_length)[:, None] < lengths, padding)
    return x.transpose(0, 1) if batch_first else x, lengths


def _recurrence(name: str) -> Callable[..., Any]:
    schema = f"{name}(Tensor input, Tensor lengths, Tensor[] hx, {_SETTINGS}) -> Tensor[]"
    padded_form = markers.define(schema, _recurrence_shapes)

    def run(*arguments: Any) -> Any:
        if not torch.is_tensor(arguments[1]) or arguments[1].is_floating_point():
            return getattr(torch, name)(*arguments)
        data, batch_sizes, states, *settings = arguments
        present, states = _present(batch_sizes), [states] if torch.is_tensor(states) else list(states)
        outputs, *last = padded_form(_padded(data, present), present.sum(0), states, *settings)
        packed = outputs[present]
        torch._check(packed.shape[0] == data.shape[0])
        return packed, *last

    return run


OPERATORS: dict[str, Callable[..., Any]] = {
    "_pack_padded_sequence": _pack,
    "_pad_packed_sequence": _unpack,
    **{name: _recurrence(name) for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")},
}


def batch_size(batch_sizes: Any) -> Any:
    """The first of them, as a size that stays known. None for any other tensor."""
    return _present(batch_sizes).shape[1] if hasattr(batch_sizes, _PRESENT) else None
