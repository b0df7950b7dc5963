"""Exports Keras's recurrent layers from its PyTorch backend as ONNX's own, which take any length.

That backend loops over the steps in Python, so a trace would fix their number.
"""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

# ONNX's operator for each cell, and the place in Keras's weights of each of its gates.
_CELLS = {"SimpleRNNCell": ("RNN", [0]), "GRUCell": ("GRU", [0, 1, 2]), "LSTMCell": ("LSTM", [0, 3, 1, 2])}
# ONNX's activation, with its alpha and beta if it has them.
_ACTIVATIONS: dict[str, tuple[Any, ...]] = {
    "elu": ("Elu", 1.0),
    "hard_sigmoid": ("HardSigmoid", 1 / 6, 0.5),
    "linear": ("Affine", 1.0, 0.0),
    "relu": ("Relu",),
    "sigmoid": ("Sigmoid",),
    "softplus": ("Softplus",),
    "softsign": ("Softsign",),
    "tanh": ("Tanh",),
}


def _activations(cell: Any) -> list[tuple[Any, ...]] | None:
    """In ONNX's order. None unless the cell and all of them are Keras's own."""
    keras, name = sys.modules["keras"], type(cell).__name__
    if name not in _CELLS or type(cell) is not getattr(keras.layers, name):
        return None
    known = {getattr(keras.activations, name): row for name, row in _ACTIVATIONS.items()}
    gates = [cell.recurrent_activation] if hasattr(cell, "recurrent_activation") else []
    functions = [*gates, *[cell.activation] * (2 if name == "LSTMCell" else 1)]
    return [known[function] for function in functions] if all(function in known for function in functions) else None


def _run_cell(cell: Any, x: Any, lengths: Any, states: list[Any]) -> tuple[Any, list[Any]]:
    """`x` is [steps, batch, features]."""
    torch, (operator, order) = sys.modules["torch"], _CELLS[type(cell).__name__]
    activations = _activations(cell) or []

    def by_gate(weight: Any) -> Any:
        gates = sys.modules["keras"].ops.convert_to_tensor(weight).chunk(len(order), -1)
        return torch.cat([gates[place] for place in order], -1)

    bias = by_gate(cell.bias).flatten() if cell.use_bias else x.new_zeros(len(order) * cell.units)
    bias = torch.nn.functional.pad(bias, (0, 2 * len(order) * cell.units - len(bias)))
    attributes = {"hidden_size": cell.units, "activations": [row[0] for row in activations]}
    for name, place in (("activation_alpha", 1), ("activation_beta", 2)):
        attributes |= {name: values} if (values := [row[place] for row in activations if len(row) > place]) else {}
    attributes |= {"linear_before_reset": int(cell.reset_after)} if operator == "GRU" else {}
    weights = [by_gate(cell.kernel).T[None], by_gate(cell.recurrent_kernel).T[None], bias[None]]
    outputs, *last = torch.onnx.ops.symbolic_multi_out(
        operator,
        [x, *weights, lengths, *(state[None] for state in states)],
        attributes,
        dtypes=[x.dtype] * (1 + len(states)),
        shapes=[[x.shape[0], 1, x.shape[1], cell.units], *[[1, x.shape[1], cell.units]] * len(states)],
    )
    return outputs[:, 0], [state[0] for state in last]


def _inner_loop(layer: Any, sequences: Any, initial_state: Any, mask: Any, **_: Any) -> tuple[Any, Any, list[Any]]:
    """A masked step keeps the states, so the other steps are moved to the front, and their outputs back again."""
    torch, flatten = sys.modules["torch"], sys.modules["keras"].tree.flatten
    x, firsts = (sequences.flip(1) if layer.go_backwards else sequences).transpose(0, 1), flatten(initial_state)
    mask = flatten(mask)[0]
    if mask is None:
        outputs, states = _run_cell(layer.cell, x, None, firsts)
        return outputs[-1], outputs.transpose(0, 1), states
    is_real = (mask.flip(1) if layer.go_backwards else mask).bool().reshape(x.shape[1], x.shape[0]).T[..., None]
    counts, lengths = is_real.long().cumsum(0), is_real.long().sum(0)
    places = torch.where(is_real, counts - 1, lengths + (~is_real).long().cumsum(0) - 1)
    outputs, states = _run_cell(layer.cell, x.scatter(0, places.expand_as(x), x), lengths[:, 0].int(), firsts)
    outputs = outputs.gather(0, (counts - 1).clamp(min=0).expand_as(outputs))
    outputs = torch.where(is_real if layer.zero_output_for_mask else counts > 0, outputs, 0)
    states = [torch.where(lengths > 0, state, first) for state, first in zip(states, firsts, strict=True)]
    return outputs[-1], outputs.transpose(0, 1), states


@contextlib.contextmanager
def as_onnx_operators(model: Any) -> Iterator[None]:
    keras = sys.modules["keras"]
    with contextlib.ExitStack() as stack:
        for layer in model._flatten_layers():
            if isinstance(layer, keras.layers.RNN) and _activations(layer.cell):
                stack.enter_context(mock.patch.dict(vars(layer), inner_loop=functools.partial(_inner_loop, layer)))
        yield
