"""Which inputs and outputs of a Keras model are channels-first under Relay's layout "NCHW".

Those of four axes always are. For three or five, Relay had no one rule: each layer's translation assumed an order, and
scripts transpose to suit. So the order of such a tensor follows from the layers that touch its group, which is all the
tensors that it reaches without a change of rank.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tenon._binding.error import TenonError
from tenon._frontends.keras.call import Input, declared_inputs, declared_structure, fits, leaves

# Relay's translations of these took axis 1 for the channels.
_CHANNELS_FIRST = {"BatchNormalization", "Concatenate", "Dot", "PReLU", "Softmax"}
# These are right in either order.
_EITHER = {"Activation", "ELU", "LeakyReLU", "ReLU", "ThresholdedReLU", "Permute", "InputLayer"}
_EITHER |= {"Add", "Average", "Maximum", "Minimum", "Multiply", "Subtract"}
_EITHER |= {"AlphaDropout", "Dropout", "GaussianDropout", "GaussianNoise", "SpatialDropout1D"}


def to_channels_last(shape: Sequence[Any]) -> tuple[Any, ...]:
    return (*shape[:1], *shape[2:], *shape[1:2])


def to_channels_first(shape: Sequence[Any]) -> tuple[Any, ...]:
    return (*shape[:1], *shape[1:][-1:], *shape[1:-1])


@dataclass
class _Step:
    """One call of a layer, with its inputs and outputs. With no layer, it joins a nested model to the one around it."""

    layer: Any
    tensors: list[Any]

    def wants_channels_first(self) -> bool:
        kind = type(self.layer).__name__
        if kind == "Reshape":
            return any(len(tensor.shape) > 3 for tensor in self.tensors)
        return kind in _CHANNELS_FIRST or (kind == "Activation" and self.layer.get_config()["activation"] == "softmax")

    def allows_channels_first(self) -> bool:
        return self.layer is None or type(self.layer).__name__ in _EITHER or self.wants_channels_first()


@dataclass
class _Group:
    keys: set[tuple[int, ...]]
    steps: list[_Step] = field(default_factory=list)


def _key(tensor: Any) -> tuple[int, ...]:
    layer, call, index = tensor._keras_history
    return id(layer), call, index


def _steps(model: Any) -> Iterator[_Step]:
    pending, seen = list(getattr(model, "outputs", None) or ()), set()
    starts = {_key(tensor) for tensor in getattr(model, "inputs", None) or ()}
    while pending:
        tensor = pending.pop()
        layer, call, _ = tensor._keras_history
        if _key(tensor) in starts or (id(layer), call) in seen:
            continue
        seen.add((id(layer), call))
        node = layer._inbound_nodes[call]
        inputs, outputs = ([leaf for _, leaf in leaves(nest)] for nest in (node.input_tensors, node.output_tensors))
        pending += inputs
        if getattr(layer, "outputs", None):
            yield from _steps(layer)
            pairs = (*zip(inputs, layer.inputs, strict=False), *zip(outputs, layer.outputs, strict=False))
            yield from (_Step(None, list(pair)) for pair in pairs)
        else:
            yield _Step(layer, inputs + outputs)


def _group(tensor: Any, steps: list[_Step]) -> _Group:
    group, rest = _Group({_key(tensor)}), steps
    while touching := [step for step in rest if any(_key(each) in group.keys for each in step.tensors)]:
        group.steps += touching
        group.keys |= {_key(each) for step in touching for each in step.tensors if len(each.shape) == len(tensor.shape)}
        rest = [step for step in rest if not any(step is each for each in touching)]
    return group


def _orders_that_fit(declared: Input, shape: Sequence[Any]) -> set[bool]:
    """True stands for channels-first."""
    wanted = (None, *declared.shape[1:])
    return {first for first in (False, True) if fits(to_channels_last(shape) if first else shape, wanted)}


def _is_channels_first(group: _Group, inputs: list[Input], shapes: Mapping[str, Sequence[Any]]) -> bool:
    """`inputs` is those of the model that are in the group."""
    orders = {False, True}
    for each in inputs:
        if each.name in shapes:
            orders &= _orders_that_fit(each, shapes[each.name])
    if len(orders) == 1:
        return orders.pop()
    if all(step.allows_channels_first() for step in group.steps):
        return any(step.wants_channels_first() for step in group.steps)
    # Relay refused Conv1D and Conv3D in this layout, so there is no convention to follow.
    convolutions = [step.layer for step in group.steps if hasattr(step.layer, "kernel_size")]
    unclear = [each for each in inputs if len(_orders_that_fit(each, shapes.get(each.name, each.shape))) == 2]
    if convolutions and inputs and unclear == inputs:
        name, layout = inputs[0].name, "NWC" if len(inputs[0].shape) == 3 else "NDHWC"
        message = f'with layout="NCHW", the shape of input {name!r} does not tell which of its axes holds the channels'
        help = f'pass layout="{layout}", and give the data channels-last, as Keras takes it'
        raise TenonError("invalid-argument", message, help, convolutions[0].name, type(convolutions[0]).__name__)
    return False


def channels_first(model: Any, shapes: Mapping[str, Sequence[Any]]) -> tuple[set[str], set[int]]:
    """The names of such inputs, and the positions of such outputs. Tensors of four axes are left to the caller."""
    steps = list(_steps(model))
    inputs = list(zip(declared_inputs(model), (leaf for _, leaf in leaves(declared_structure(model))), strict=True))

    def judge(tensor: Any) -> bool:
        if len(tensor.shape) in (0, 1, 2, 4):
            return False
        group = _group(tensor, steps)
        return _is_channels_first(group, [each for each, own in inputs if _key(own) in group.keys], shapes)

    outputs = getattr(model, "outputs", None) or ()
    return {each.name for each, own in inputs if judge(own)}, {index for index, own in enumerate(outputs) if judge(own)}
