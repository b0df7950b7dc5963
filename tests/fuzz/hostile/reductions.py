"""The bounds of ONNX's reductions, softmax and norms. Each function takes a node's operands and attributes."""

import math
from functools import partial

import numpy as np

from fuzz.hostile.bounds import STEP_ERROR, Bounds, extreme, finite_part, given, joined, sum_error, total
from fuzz.hostile.elementwise import exp, log, power, sqrt


def _reduction(function):
    def operator(x, axes=None, keepdims=1):
        axes = range(len(x.shape)) if axes is None else np.ravel(given(axes).low).astype(int)
        axes = tuple(int(axis) for axis in axes)
        result = function(x, axes)
        return result if keepdims else result.moved(lambda array: array.squeeze(axes))

    return operator


def _count(x, axes):
    return math.prod(x.shape[axis] for axis in axes)


def add_up(x, axes):
    return total(partial(np.sum, axis=axes, keepdims=True), x, _count(x, axes))


def mean(x, axes):
    return add_up(x, axes) / _count(x, axes)


def largest(x, axes):
    return extreme(partial(np.max, axis=axes, keepdims=True), x)


def least(x, axes):
    return -largest(-x, axes)


def length(x, axes):
    return sqrt(add_up(x * x, axes))


def log_sum_exp(x, axes):
    def function(values):
        peak = np.max(values, axes, keepdims=True)
        shift = np.where(np.isfinite(peak), peak, 0)
        return np.log(np.sum(np.exp(values - shift), axes, keepdims=True)) + shift

    # Its terms are the largest element and the logarithm of a sum.
    error = sum_error(_count(x, axes)) + STEP_ERROR * largest(x, axes).magnitude
    return extreme(function, x).inexact().widened(error).rounded()


def running_sum(x, axis, exclusive=0, reverse=0):
    axis = int(axis.low)

    def add(values):
        values = np.moveaxis(values, axis, 0)[:: -1 if reverse else 1]
        values = np.concatenate([np.zeros_like(values[:1]), values[:-1]]) if exclusive else values
        return np.moveaxis(np.cumsum(values, 0)[:: -1 if reverse else 1], 0, axis)

    return total(add, x, x.shape[axis])


def scatter(x, indices, updates, axis, reduction):
    places = list(np.indices(indices.shape))
    places[axis] = indices.low.astype(int)

    def combine(function, both):
        result = both[: x.low.size].reshape(x.shape).copy()
        function.at(result, tuple(places), both[x.low.size :].reshape(updates.shape))
        return result

    both = joined(np.concatenate, [x.reshape(-1), updates.reshape(-1)])
    if reduction == "add":
        return total(partial(combine, np.add), both, updates.shape[axis] + 1)
    return extreme(partial(combine, np.maximum), both)


def index_of_largest(x, axis, keepdims, select_last_index):
    """NaN is the largest, as in NumPy and PyTorch."""
    x = x.strict()[(slice(None),) * axis + (slice(None, None, -1 if select_last_index else 1),)]
    index = np.argmax(x.low, axis, keepdims=True)
    best, positions = np.take_along_axis(x.low, index, axis), np.indices(x.shape, sparse=True)[axis]
    rivals = (x.high > best) & (positions != index) | (x.high == best) & (positions < index) | x.unjudged
    result = given(x.shape[axis] - 1 - index if select_last_index else index).unless(rivals.any(axis, keepdims=True))
    return result if keepdims else result.moved(lambda array: array.squeeze(axis))


def _log_of_others(values):
    """For each element, the logarithm of the sum of the exponentials of the others in its row."""
    nothing = np.full_like(values[..., :1], -np.inf)
    before, after = (
        np.logaddexp.accumulate(np.concatenate([nothing, each[..., :-1]], -1), -1)
        for each in (values, values[..., ::-1])
    )
    return np.logaddexp(before, after[..., ::-1])


def log_softmax(x, axis=-1):
    """An element is least where it is at its lowest and all others are at their highest."""
    x = x.swapaxes(axis, -1)
    peak = np.max(x.high, -1, keepdims=True)
    low, high = x.low - peak, x.high - peak
    # Far below a peak that is itself in doubt, float64 loses the differences between the elements.
    lost = finite_part(np.abs(low)) * 2.0**-50
    low, high = (-np.logaddexp(0, _log_of_others(b) - a) for a, b in ((low - lost, high), (high + lost, low)))
    low, high = (np.where(np.isfinite(peak), end, np.nan) for end in (low, high))
    result = Bounds(low, high, low).inexact().widened(sum_error(x.shape[-1])).rounded()
    return result.unless(x.unjudged.any(-1, keepdims=True)).swapaxes(axis, -1)


def softmax(x, axis=-1):
    logarithm = log_softmax(x, axis)
    # A logarithm that overflows is that of 0.
    is_nothing = logarithm.unjudged & ~x.unjudged.any(axis, keepdims=True)
    ends = (np.where(is_nothing, end, each) for end, each in ((-1e3, logarithm.low), (0, logarithm.high)))
    return exp(Bounds(*ends, logarithm.exact))


def _trailing(x, axis):
    return tuple(range(axis % len(x.shape), len(x.shape)))


def _per_channel(parameter, x):
    return parameter.reshape(-1, *[1] * (len(x.shape) - 2))


def root_mean_square_norm(x, scale, axis=-1, epsilon=1e-5):
    x = x.inexact()
    return x / sqrt(mean(x * x, _trailing(x, axis)) + epsilon) * scale


def layer_norm(x, scale, bias=None, axis=-1, epsilon=1e-5):
    result = root_mean_square_norm(x - mean(x, _trailing(x, axis)), scale, axis, epsilon)
    return result + bias if bias else result


def group_norm(x, scale, bias, num_groups=None, epsilon=1e-5):
    groups = x.reshape(x.shape[0], num_groups or x.shape[1], -1)
    return layer_norm(groups, 1, epsilon=epsilon).reshape(x.shape) * _per_channel(scale, x) + _per_channel(bias, x)


def batch_norm(x, *parameters, epsilon=1e-5):
    """Every engine scales the input and the mean apart, so both are terms."""
    scale, bias, centre, variance = (_per_channel(each, x) for each in parameters)
    scale = scale.inexact() / sqrt(variance + epsilon)
    centred, apart = (x - centre) * scale + bias, x * scale + (bias - centre * scale)
    return apart.unless(centred.unjudged | (np.isnan(centred.low) != np.isnan(apart.low)))


def lp_norm(x, axis, p):
    """ONNX's reference and ONNX Runtime give 0 where the norm is 0."""
    norm = length(x, (axis,)) if p == 2 else add_up(abs(x), (axis,))
    return (x.inexact() / norm).unless(norm.low == 0)


def response_norm(x, size, alpha, beta):
    def add(values):
        padded = np.pad(values, [(0, 0), ((size - 1) // 2, size // 2), *[(0, 0)] * (values.ndim - 2)])
        return sum(padded[:, i : i + values.shape[1]] for i in range(size))

    return x / power(total(add, x * x, size) * (alpha / size) + 1, given(beta))


def likelihood_loss(x, labels, reduction):
    losses = -x.moved(lambda array: np.take_along_axis(array, labels.low.astype(int)[:, None], 1)[:, 0])
    return losses if reduction == "none" else _reduction(mean if reduction == "mean" else add_up)(losses, keepdims=0)


OPERATORS = {
    "ArgMax": index_of_largest,
    "ArgMin": lambda x, **attributes: index_of_largest(-x, **attributes),
    "BatchNormalization": batch_norm,
    "CumSum": running_sum,
    "GlobalAveragePool": lambda x: mean(x, _trailing(x, 2)),
    "GlobalLpPool": lambda x: length(x, _trailing(x, 2)),
    "GlobalMaxPool": lambda x: largest(x, _trailing(x, 2)),
    "GroupNormalization": group_norm,
    "InstanceNormalization": group_norm,
    "LRN": response_norm,
    "LayerNormalization": layer_norm,
    "LogSoftmax": log_softmax,
    "LpNormalization": lp_norm,
    "NegativeLogLikelihoodLoss": likelihood_loss,
    "RMSNormalization": root_mean_square_norm,
    "ReduceL1": _reduction(lambda x, axes: add_up(abs(x), axes)),
    "ReduceL2": _reduction(length),
    "ReduceLogSum": _reduction(lambda x, axes: log(add_up(x, axes))),
    "ReduceLogSumExp": _reduction(log_sum_exp),
    "ReduceMax": _reduction(largest),
    "ReduceMean": _reduction(mean),
    "ReduceMin": _reduction(least),
    "ReduceSum": _reduction(add_up),
    "ReduceSumSquare": _reduction(lambda x, axes: add_up(x * x, axes)),
    "ScatterElements": scatter,
    "Softmax": softmax,
    "SoftmaxCrossEntropyLoss": lambda x, labels, reduction: likelihood_loss(log_softmax(x, 1), labels, reduction),
}
