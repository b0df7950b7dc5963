"""The bounds of ONNX's matmuls, windows, attention and recurrences. Each function takes operands and attributes."""

import itertools
import math
from functools import partial, reduce

import numpy as np

from fuzz.graphs import require
from fuzz.hostile.bounds import (
    LARGEST,
    LAYER_ERROR,
    Bounds,
    apply,
    contraction,
    extreme,
    finite_part,
    given,
    joined,
    select,
    total,
)
from fuzz.hostile.elementwise import dequantize, quantize, sigmoid, tanh
from fuzz.hostile.reductions import softmax


def gemm(a, b, c=None, alpha=1.0, beta=1.0, transA=0, transB=0):
    result = (a.swapaxes(0, transA) @ b.swapaxes(0, transB)) * alpha
    # As in BLAS, a term with a factor of 0 need not be read.
    return result if c is None else (result + c * beta).unless((beta == 0) & ~np.isfinite(c.low))


def einsum(*operands, equation):
    """An axis that one operand alone has may be summed first, which makes no NaN of 0 times each of two infinities.
    That sum may also overflow, though the other operand is 0."""
    require(len(operands) < 3)
    function, count = partial(np.einsum, equation), max(x.low.size for x in operands)
    if len(operands) == 1:
        return total(function, *operands, count)
    result = contraction(function, *operands, count)
    infinities = function(*(np.where(np.isinf(x.middle), np.nan, 0) for x in operands))
    reach = function(*(np.maximum(x.magnitude, 1) for x in operands))
    return result.unless((np.isnan(infinities) & np.isnan(result.low)) | (reach > np.finfo(np.float32).max))


def _taps(size, kernel_shape, strides, dilations):
    """For each place in a window, the index of what it meets in `size` windows."""
    for tap in itertools.product(*map(range, kernel_shape)):
        axes = zip(tap, size, strides, dilations, strict=True)
        yield (..., *(slice(at * gap, at * gap + (count - 1) * stride + 1, stride) for at, count, stride, gap in axes))


def _windows(values, fill, kernel_shape, pads, strides=None, dilations=None):
    """What each place in the window meets, as an array for each."""
    rank = len(kernel_shape)
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    values = np.pad(values, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)], constant_values=fill)
    size = (np.array(values.shape[2:]) - (np.array(kernel_shape) - 1) * dilations - 1) // strides + 1
    return [values[index] for index in _taps(size, kernel_shape, strides, dilations)]


def _convolve(values, weights, group=1, **window):
    columns = np.stack(_windows(values, 0, **window), 2)
    rows = weights.reshape(group, len(weights) // group, -1)
    return (rows @ columns.reshape(len(values), group, rows.shape[2], -1)).reshape(len(values), -1, *columns.shape[3:])


def _with_bias(x, bias):
    return x + bias.reshape(-1, *[1] * (len(x.shape) - 2)) if bias else x


def convolution(x, weights, bias=None, **attributes):
    """ONNX does not say whether padding is multiplied by a weight that is not finite."""
    multiply = partial(_convolve, **attributes)
    result = contraction(multiply, x, weights, weights.low[0].size, LAYER_ERROR)
    if (vast := ~np.isfinite(weights.low) * 1.0).any():
        met = multiply(np.ones(x.shape), vast)
        result = result.unless(met < vast.reshape(len(vast), -1).sum(1).reshape(-1, *[1] * (met.ndim - 2)))
    return _with_bias(result, bias)


def transposed_convolution(x, weights, bias=None, *, group, kernel_shape, strides, dilations, pads):
    require(np.isfinite(weights.low).all())
    rank, size = len(kernel_shape), x.shape[2:]
    whole = (np.array(size) - 1) * strides + (np.array(kernel_shape) - 1) * dilations + 1
    require(all(whole > np.add(pads[:rank], pads[rank:])))

    def multiply(values, kernel):
        kernel = kernel.reshape(group, -1, kernel.shape[1], math.prod(kernel_shape))
        result = np.zeros((len(values), group * kernel.shape[2], *whole))
        for tap, index in enumerate(_taps(size, kernel_shape, strides, dilations)):
            products = kernel[..., tap].swapaxes(1, 2) @ values.reshape(len(values), group, kernel.shape[1], -1)
            result[index] += products.reshape(len(values), -1, *size)
        return result[(..., *map(slice, pads[:rank], whole - pads[rank:]))]

    return _with_bias(contraction(multiply, x, weights, weights.low.size, LAYER_ERROR), bias)


def of_integers(multiply, a, b, a_zero, b_zero, **attributes):
    a, b = apply(np.subtract, a, a_zero), apply(np.subtract, b, b_zero)
    multiply, ones = partial(multiply, **attributes), np.ones(b.shape)
    require(np.array_equal(b.low, b.high))
    value, radius = multiply(a.middle, b.low), multiply(a.radius, np.abs(b.low))
    result = Bounds(value - radius, value + radius, np.where(radius == 0, value, np.nan))
    return result.unless(multiply(a.unjudged * 1.0, ones) > 0)


def of_quantized(function, *operands, dtype, **attributes):
    result = function(dequantize(*operands[:3]), dequantize(*operands[3:6]), **attributes)
    return quantize(result, *operands[6:], dtype=dtype)


def max_pool(x, ceil_mode=0, **window):
    require(not ceil_mode and "pads" in window)
    require(reduce(np.maximum, _windows(np.ones((1, 1, *x.shape[2:])), 0, **window)).all())
    return extreme(lambda values: reduce(np.maximum, _windows(values, -np.inf, **window)), x)


def average_pool(x, count_include_pad=0, ceil_mode=0, **window):
    require(not ceil_mode and "pads" in window)
    counts = sum(_windows(np.ones((1, 1, *x.shape[2:])), count_include_pad, **window))
    return total(lambda values: sum(_windows(values, 0, **window)), x, counts.max()) / counts


def _interpolation(size, count, mode, coordinates):
    """The weight of each input in each output, and whether it is in that output's window."""
    outputs = np.arange(count)
    positions = {
        "asymmetric": outputs * size / count,
        "align_corners": outputs * (size - 1) / max(count - 1, 1),
    }.get(coordinates, (outputs + 0.5) * size / count - 0.5)
    inputs = np.arange(-3, size + 3)
    t = np.abs(positions[:, None] - inputs)
    cubic = np.where(t < 1, (1.25 * t - 2.25) * t * t + 1, ((-0.75 * t + 3.75) * t - 6) * t + 3)
    weights, width = (cubic, 2) if mode == "cubic" else (1 - t, 1)
    clamped = np.eye(size)[np.clip(inputs, 0, size - 1)]
    return (weights * (t < width)) @ clamped, np.minimum((t < width + 1e-3) @ clamped, 1)


def resize(x, roi, scales, sizes=None, *, mode, coordinate_transformation_mode="half_pixel"):
    """Positions are rounded, so each pixel of a window is a term whatever its weight, even if that may be 0."""
    counts = (sizes.low if sizes else scales.low * x.shape).astype(int)
    axes = [_interpolation(x.shape[i], counts[i], mode, coordinate_transformation_mode) for i in (2, 3)]
    weights, windows = zip(*axes, strict=True)

    def spread(values, matrices):
        return matrices[0] @ values @ matrices[1].T

    value = spread(finite_part(x.middle), weights)
    radius = spread(x.radius, [np.abs(each) for each in weights])
    terms = spread(x.magnitude, windows)
    is_nan = spread(np.isnan(x.low) * 1.0, [np.abs(each) > 1e-3 for each in weights]) > 0
    result = Bounds(value - radius, value + radius, value).inexact().widened(LAYER_ERROR * terms + 1e-43 * (terms > 0))
    doubt = (spread(~np.isfinite(x.low) * 1.0, windows) > 0) | (terms > LARGEST / 2)
    return select(given(is_nan), np.nan, result.unless(doubt))


def add_mask(scores, mask):
    """The score of a hidden key may or may not be computed."""
    return (scores + mask).unless((mask.high <= np.finfo(np.float32).min) & ~np.isfinite(scores.low))


def mix_values(weights, value):
    """The value of a hidden key may or may not be read."""
    return contraction(np.matmul, weights, value, value.shape[-2], skips_zeros=True)


def attention(query, key, value, mask=None, is_causal=0, scale=None):
    """What is masked may or may not be read. A row with nothing to attend to gives NaN or 0, by the opset."""
    key, value = (x.moved(lambda each: each.repeat(query.shape[1] // each.shape[1], 1)) for x in (key, value))
    root = (scale or query.shape[-1] ** -0.5) ** 0.5
    scores = ((query * root) @ (key * root).swapaxes(-1, -2)).unless((query @ key.swapaxes(-1, -2)).unjudged)
    mask = mask or given(0)
    if is_causal:
        mask = mask + np.where(np.tri(*scores.shape[-2:]), 0, -np.inf)
        mask = mask.unless(~np.tri(*scores.shape[-2:], dtype=bool) & np.isnan(mask.low))
    scores = add_mask(scores, mask)
    is_empty = ((mask.high == -np.inf) | (scores.high == -np.inf)).all(-1, keepdims=True)
    return mix_values(softmax(scores), value).unless(is_empty)


def rotary_embedding(x, cosines, sines, interleaved):
    half, cosines, sines = x.shape[-1] // 2, cosines[:, None], sines[:, None]
    real, imaginary = (x[..., ::2], x[..., 1::2]) if interleaved else (x[..., :half], x[..., half:])
    parts = real * cosines - imaginary * sines, real * sines + imaginary * cosines
    return joined(partial(np.stack, axis=-1 if interleaved else -2), parts).reshape(x.shape)


def _gates(x, count):
    size = x.shape[-1] // count
    return [x[:, i * size : (i + 1) * size] for i in range(count)]


def _plain_cell(inputs, hidden, cell, weights, bias):
    return tanh(inputs + hidden @ weights + bias), cell


def _gated_cell(inputs, hidden, cell, weights, bias, linear_before_reset):
    inputs, recurrent = _gates(inputs, 3), _gates(hidden @ weights + bias, 3)
    update, reset = sigmoid(inputs[0] + recurrent[0]), sigmoid(inputs[1] + recurrent[1])
    last = _gates(weights, 3)[2], _gates(bias, 3)[2]
    candidate = tanh(
        inputs[2] + (reset * recurrent[2] if linear_before_reset else (reset * hidden) @ last[0] + last[1])
    )
    return (1 - update) * candidate + update * hidden, cell


def _memory_cell(inputs, hidden, cell, weights, bias):
    entry, output, forget, candidate = _gates(inputs + hidden @ weights + bias, 4)
    cell = sigmoid(forget) * cell + sigmoid(entry) * tanh(candidate)
    return sigmoid(output) * tanh(cell), cell


def recurrence(advance, x, weights, recurrent, bias, lengths, state, *, hidden_size, direction, **attributes):
    """What lies past the length of a sequence is no term of anything."""
    steps, batch, _ = x.shape
    require(steps < 9)
    zeros, sequences, states = given(np.zeros((batch, hidden_size))), [], []
    for side in range(weights.shape[0]):
        biases = _gates(bias[side : side + 1] if bias else given(np.zeros((1, 2 * weights.shape[1]))), 2)
        inputs = x @ weights[side].swapaxes(0, 1) + biases[0]
        hidden, cell, outputs = state[side] if state else zeros, zeros, [zeros] * steps
        for time in range(steps)[:: -1 if side or direction == "reverse" else 1]:
            is_live = given(time < (lengths.low[:, None] if lengths else steps))
            new = advance(inputs[time], hidden, cell, recurrent[side].swapaxes(0, 1), biases[1], **attributes)
            hidden, cell = select(is_live, new[0], hidden), select(is_live, new[1], cell)
            outputs[time] = select(is_live, hidden, zeros)
        sequences.append(joined(np.stack, outputs))
        states.append(hidden)
    return joined(partial(np.stack, axis=1), sequences), joined(np.stack, states)


OPERATORS = {
    "Attention": attention,
    "AveragePool": average_pool,
    "Conv": convolution,
    "ConvInteger": partial(of_integers, _convolve),
    "ConvTranspose": transposed_convolution,
    "Einsum": einsum,
    "GRU": partial(recurrence, _gated_cell),
    "Gemm": gemm,
    "LSTM": partial(recurrence, _memory_cell),
    "MatMul": Bounds.__matmul__,
    "MatMulInteger": partial(of_integers, np.matmul),
    "MaxPool": max_pool,
    "QLinearConv": partial(of_quantized, convolution),
    "QLinearMatMul": partial(of_quantized, Bounds.__matmul__),
    "RNN": partial(recurrence, _plain_cell),
    "Resize": resize,
    "RotaryEmbedding": rotary_embedding,
}
