"""The quantized tensors and operators of torch.ao, as dequantize, a float operator and quantize.

That is the form from which the compiler recovers integer arithmetic.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.ao.quantization.fx._decomposed  # defines torch.ops.quantized_decomposed
from torch.nn import functional
from torch.utils import _pytree as pytree

from tenon._frontends.torch.packed import OPERATORS as FLOAT_OPERATORS

_QDQ = torch.ops.quantized_decomposed
_LEVELS = {torch.quint8: torch.uint8, torch.qint8: torch.int8, torch.qint32: torch.int32}


def _limits(dtype: Any) -> tuple[int, int, Any]:
    return torch.iinfo(dtype).min, torch.iinfo(dtype).max, dtype


@dataclass
class Quantized:
    """An activation. An in-place operator replaces its `values`."""

    values: Any
    scale: float
    zero_point: int

    @property
    def shape(self) -> Any:
        return self.values.shape

    def like(self, x: Any) -> "Quantized":
        return _quantize(x, self.scale, self.zero_point, self.values.dtype)


class Weight(NamedTuple):
    """With `axis` None, the scale and the zero point are numbers."""

    values: Any
    scales: Any
    zero_points: Any
    axis: int | None


class Packed(NamedTuple):
    """What a layer keeps in an opaque object. `geometry` has a convolution's arguments."""

    weight: Any
    bias: Any
    geometry: dict[str, Any]


class Table(NamedTuple):
    """An embedding table. An entry is (its integer - its row's zero point) * its row's scale."""

    integers: Any
    scales: Any
    zero_points: Any


def is_one(value: Any) -> bool:
    return isinstance(value, Quantized | Weight)


def _quantize(x: Any, scale: Any, zero_point: Any, dtype: Any = torch.uint8) -> Quantized:
    return Quantized(_QDQ.quantize_per_tensor(x, scale, zero_point, *_limits(dtype)), scale, zero_point)


def real(x: Any) -> Any:
    """The float values of a quantized tensor. Anything else is left as it is."""
    if isinstance(x, Quantized):
        return _QDQ.dequantize_per_tensor(x.values, x.scale, x.zero_point, *_limits(x.values.dtype))
    if isinstance(x, Weight) and x.axis is None:
        return _QDQ.dequantize_per_tensor(x.values, x.scales, x.zero_points, *_limits(x.values.dtype))
    if isinstance(x, Weight):
        return _QDQ.dequantize_per_channel(x.values, x.scales, x.zero_points, x.axis, *_limits(x.values.dtype))
    return x


def unpack(value: Any) -> Any:
    """A quantized tensor or an object of packed weights in plain tensors. Anything else is left as it is."""
    if isinstance(value, torch.Tensor) and value.is_quantized:
        values = value.int_repr().contiguous()
        if value.qscheme() in (torch.per_tensor_affine, torch.per_tensor_symmetric):
            return Weight(values, value.q_scale(), value.q_zero_point(), None)
        scales = value.q_per_channel_scales().float()
        return Weight(values, scales, value.q_per_channel_zero_points(), value.q_per_channel_axis())
    if isinstance(value, list):
        return list(map(unpack, value))
    kind = value._type().qualified_name() if isinstance(value, torch.ScriptObject) else ""
    if kind.endswith("CellParamsBase"):
        return list(map(unpack, value.__getstate__()[0][-1]))
    if kind.endswith("EmbeddingPackedParamsBase"):
        table = value.unpack()
        integers = table.int_repr()
        scales, zero_points = table.q_per_channel_scales().float(), table.q_per_channel_zero_points().float()
        if value.bit_rate() == 4:  # its kernel has each row's scale and least value in float16
            scales, least = scales.half().float(), (-zero_points * scales).half().float()
            zero_points = -least / scales
            integers = torch.stack([integers & 15, integers >> 4], -1).reshape(len(table), -1)[:, : table.shape[1]]
        return Table(integers, scales, zero_points)
    if kind.endswith("LinearPackedParamsBase"):
        weight, bias = value.unpack()
        return Packed(unpack(weight), bias, {})
    if kind.endswith(("Conv2dPackedParamsBase", "Conv3dPackedParamsBase")):
        weight, bias = value.unpack()
        names = ("stride", "padding", "dilation", "transpose", "output_padding", "groups")
        return Packed(unpack(weight), bias, {name: getattr(value, name)() for name in names})
    return value


def _convolve(x: Quantized, packed: Packed) -> Any:
    """PyTorch packs a 1-D convolution as a 2-D one."""
    is_one_axis = len(x.shape) < packed.weight.values.dim()
    y = real(x).unsqueeze(2) if is_one_axis else real(x)
    y = torch.convolution(y, real(packed.weight), packed.bias, *packed.geometry.values())
    return y.squeeze(2) if is_one_axis else y


def _linear(x: Any, packed: Packed) -> Any:
    return functional.linear(real(x), real(packed.weight), packed.bias)


def _dynamic_linear(x: Any, packed: Packed, reduce_range: bool = False) -> Any:
    limits = (0, 127 if reduce_range else 255)
    scale, zero_point = _QDQ.choose_qparams.tensor(x, *limits, torch.finfo(torch.float32).eps, torch.uint8)
    values = _QDQ.quantize_per_tensor.tensor(x, scale, zero_point, *_limits(torch.uint8))
    return _linear(_QDQ.dequantize_per_tensor.tensor(values, scale, zero_point, *_limits(torch.uint8)), packed)


def _look_up(table: Table, indices: Any, _is_pruned: bool = False) -> Any:
    integers, scales, zero_points = (functional.embedding(indices, part.reshape(len(part), -1)) for part in table)
    return (integers - zero_points) * scales


def _look_up_bags(table: Table, indices: Any, offsets: Any, *settings: Any) -> Any:
    """PyTorch's kernel sums, whatever the mode."""
    _, _, is_pruned, weights, _, has_last_offset = settings
    if is_pruned:
        raise NotImplementedError("a pruned embedding table is not supported")
    places = torch.arange(indices.numel()).reshape(indices.shape)
    options = {"mode": "sum", "per_sample_weights": weights, "include_last_offset": has_last_offset}
    return functional.embedding_bag(places, _look_up(table, indices.flatten()), offsets, **options)


def _cell_weights(cell: Sequence[Packed], has_biases: bool = True) -> list[Any]:
    """Recurrent layers keep their activations in float32, where PyTorch rounds them at each step."""
    return [*(real(part.weight) for part in cell), *(part.bias for part in cell if has_biases)]


def _recurrence(name: str) -> Callable[..., Any]:
    def run(*arguments: Any) -> Any:
        place = next(i for i, argument in enumerate(arguments) if isinstance(argument, bool)) - 1
        weights = [weight for cell in arguments[place] for weight in _cell_weights(cell, arguments[place + 1])]
        return FLOAT_OPERATORS[name](*arguments[:place], weights, *arguments[place + 1 : 9])

    return run


def _cell(function: Callable[..., Any]) -> Callable[..., Any]:
    """PyTorch's kernel ignores the biases that it is given, and uses those that are packed with the weights."""
    return lambda x, state, *weights: function(x, state, *_cell_weights(weights[:2]))


def _layer(function: Callable[..., Any], relu: bool = False) -> Callable[..., Quantized]:
    """An operator whose last two arguments are the scale and the zero point of its result."""

    def run(*arguments: Any) -> Quantized:
        *operands, scale, zero_point = arguments
        y = function(*operands)
        first = pytree.tree_leaves(operands, is_leaf=is_one)[0]
        return _quantize(y.relu() if relu else y, scale, zero_point, first.values.dtype)

    return run


def _of_reals(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: function(*pytree.tree_map(real, arguments, is_leaf=is_one))


def _concatenate(parts: Sequence[Quantized], axis: int, scale: float | None, zero_point: int | None) -> Quantized:
    scale = parts[0].scale if scale is None else scale
    zero_point = parts[0].zero_point if zero_point is None else zero_point
    return _quantize(torch.cat([real(part) for part in parts], axis), scale, zero_point, parts[0].values.dtype)


def _add_number(x: Quantized, number: float) -> Quantized:
    """The number is rounded to a multiple of the scale.

    It moves the zero point, unless that would leave the type's range.
    """
    low, high, dtype = _limits(x.values.dtype)
    steps = round(number / x.scale)
    zero_point = x.zero_point - steps
    if low <= zero_point <= high:
        return Quantized(x.values, x.scale, zero_point)
    scale = x.scale * (high - zero_point if zero_point < low else zero_point - low) / (high - low)
    return _quantize(real(x) + steps * x.scale, scale, low if zero_point < low else high, dtype)


def _times_number(x: Quantized, number: float) -> Quantized:
    low, high, dtype = _limits(x.values.dtype)
    if number > 0:
        return Quantized(x.values, x.scale * number, x.zero_point)
    scale, zero_point = (x.scale * -number, high + low - x.zero_point) if number else (1.0, 0)
    return _quantize(real(x) * number, scale, zero_point, dtype)


def _arithmetic(function: Callable[..., Any], with_number: Callable[..., Quantized], relu: bool) -> Callable[..., Any]:
    def run(*arguments: Any) -> Quantized:
        if len(arguments) > 2:
            return _layer(_of_reals(function), relu)(*arguments)
        y = with_number(*(arguments if is_one(arguments[0]) else arguments[::-1]))
        return y.like(real(y).relu()) if relu else y

    return run


def _batch_norm(x: Quantized, weight: Any, bias: Any, mean: Any, variance: Any, epsilon: float) -> Any:
    return functional.batch_norm(real(x), mean, variance, weight, bias, eps=epsilon)


def _instance_norm(x: Quantized, weight: Any, bias: Any, epsilon: float) -> Any:
    return functional.instance_norm(real(x), weight=weight, bias=bias, eps=epsilon)


def _leaky_relu(x: Quantized, slope: float, _in_place: bool) -> Any:
    return functional.leaky_relu(real(x), slope)


_WITH_RELU: dict[str, Callable[..., Any]] = {
    **{f"conv{rank}d": _convolve for rank in (1, 2, 3)},
    **{f"batch_norm{rank}": _batch_norm for rank in ("", "1d", "2d", "3d")},
    "linear": _linear,
}
_ALONE: dict[str, Callable[..., Any]] = {
    **{f"conv_transpose{rank}d": _convolve for rank in (1, 2, 3)},
    "group_norm": _of_reals(functional.group_norm),
    "hardswish": _of_reals(functional.hardswish),
    "instance_norm": _instance_norm,
    "layer_norm": _of_reals(functional.layer_norm),
    "leaky_relu": _leaky_relu,
    "matmul": _of_reals(torch.matmul),
    "prelu": _of_reals(functional.prelu),
    "sigmoid": _of_reals(torch.sigmoid),
    "softmax": _of_reals(torch.softmax),
}

OPERATORS: dict[str, Callable[..., Any]] = {
    **{f"quantized::{name}": _layer(function) for name, function in {**_WITH_RELU, **_ALONE}.items()},
    **{f"quantized::{name}_relu": _layer(function, relu=True) for name, function in _WITH_RELU.items()},
    **{
        f"quantized::{name}{form}{'_relu' if relu else ''}": _arithmetic(function, with_number, relu)
        for name, function, with_number in (("add", torch.add, _add_number), ("mul", torch.mul, _times_number))
        for form in ("", "_scalar")
        for relu in (False, True)
    },
    **{f"aten::quantized_{name}": _recurrence(name) for name in ("lstm", "gru")},
    **{
        f"quantized::quantized_{name}_cell_dynamic": _cell(getattr(torch, f"{name}_cell"))
        for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")
    },
    **{f"quantized::embedding_{bits}": _look_up for bits in ("byte", "4bit")},
    **{f"quantized::embedding_bag_{bits}": _look_up_bags for bits in ("byte", "4bit")},
    "aten::dequantize": real,
    "aten::int_repr": lambda x: x.values,
    "aten::q_scale": lambda x: x.scale,
    "aten::q_zero_point": lambda x: x.zero_point,
    "aten::quantize_per_tensor": lambda x, scale, zero_point, dtype: _quantize(x, scale, zero_point, _LEVELS[dtype]),
    "quantized::cat": _concatenate,
    "quantized::elu": lambda x, scale, zero_point, *settings: _layer(_of_reals(torch.ops.aten.elu))(
        x, *settings, scale, zero_point
    ),
    "quantized::linear_dynamic": _dynamic_linear,
    "quantized::linear_dynamic_fp16": _linear,
    "quantized::linear_relu_dynamic": lambda *arguments: _dynamic_linear(*arguments).relu(),
    "quantized::relu6": lambda x, in_place: apply(functional.relu6, "relu6_" if in_place else "relu6", [x], {}),
}

# Functions with a fixed output range give their results these scales and, for unsigned types, these zero points.
_FIXED_QDQ = {"sigmoid": (1 / 256, 0), "hardsigmoid": (1 / 256, 0), "tanh": (2 / 256, 128)}


def apply(function: Callable[..., Any], name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Calls an ordinary operator.

    If an argument is quantized, float results get the scale and zero point of the first such argument.
    """
    first = next((leaf for leaf in pytree.tree_leaves(arguments) if isinstance(leaf, Quantized)), None)
    results = function(*pytree.tree_map(real, arguments, is_leaf=is_one), **keywords)
    if first is None:
        return results
    steps = first
    if name.removesuffix("_") in _FIXED_QDQ:
        scale, zero_point = _FIXED_QDQ[name.removesuffix("_")]
        steps = Quantized(first.values, scale, zero_point + torch.iinfo(first.values.dtype).min)
    results = pytree.tree_map_only(torch.Tensor, lambda y: steps.like(y) if y.is_floating_point() else y, results)
    if not name.endswith("_"):
        return results
    vars(first).update(vars(results))
    return first
