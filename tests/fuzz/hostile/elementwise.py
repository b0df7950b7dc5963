"""The bounds of ONNX's element-wise operators. Each function takes a node's operands and attributes."""

import math
from functools import partial, reduce

import numpy as np
from onnx import helper

from fuzz.hostile.bounds import QUANTUM, STEP_ERROR, TINY, Bounds, apply, given, less, select, settled, truth


def smooth(function, x, turns=(), quantum=2 * QUANTUM):
    return apply(function, x, turns=turns).inexact().rounded(quantum=quantum)


exp, tanh = partial(smooth, np.exp), partial(smooth, np.tanh)
erf = partial(smooth, np.vectorize(math.erf, otypes=[float]))
# Every engine computes it as 1 / (1 + exp(-x)), which overflows to 0 where the answer is subnormal.
sigmoid = partial(smooth, lambda x: 1 / (1 + np.exp(-x)), quantum=TINY)
softplus = partial(smooth, lambda x: np.logaddexp(x, 0))
maximum, minimum = partial(apply, np.maximum), partial(apply, np.minimum)


def log(x):
    return smooth(np.log, x.strict())


def sqrt(x):
    return apply(np.sqrt, x).rounded()


def wave(function, x):
    """Its slope is at most 1."""
    value = function(x.middle)
    ends = (np.clip(value + side * x.radius, -1, 1) for side in (-1, 1))
    return Bounds(*ends, value).inexact().unless(x.unjudged).rounded()


def tangent(x):
    return smooth(np.tan, x).unless((x.radius > 1) | (np.tan(x.low) > np.tan(x.high)))


def power(x, exponent):
    # np.power would take a square root for 0.5, which differs at -inf.
    # A negative base has a power only at whole exponents, and the sign of a zero base decides that of a pole.
    doubt = ((x.low <= 0) & (exponent.low < exponent.high)) | ((x.low <= 0) & (x.high >= 0) & (exponent.low < 0))
    # A base of exactly 1, or an exponent of exactly 0, hides a NaN in the other.
    for near, value, other in ((x, 1, exponent), (exponent, 0, x)):
        doubt |= (near.low <= value) & (value <= near.high) & (near.low < near.high) & np.isnan(other.low)
    return apply(np.float_power, x, exponent, turns=(0,)).inexact().unless(doubt).rounded(quantum=4 * QUANTUM)


def clip(x, low=None, high=None):
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def leaky_relu(x, slope):
    return select(less(x, 0), x * slope, x)


def elu(x, alpha=1.0, width=1.0):
    return select(less(x, 0), (exp(x / width) - 1) * alpha, x)


def hard_sigmoid(x, alpha=0.2, beta=0.5):
    return clip(x.inexact() * alpha + beta, 0, 1)


def gelu(x, approximate="none"):
    curve = erf(x / 2**0.5) if approximate == "none" else smooth(lambda v: np.tanh(_gelu_cubic(v)), x)
    return x * 0.5 * (curve + 1)


def _gelu_cubic(x):
    return (2 / math.pi) ** 0.5 * (x + 0.044715 * x**3)


def swish(x, alpha=1.0):
    return x * sigmoid(x * alpha)


def step(function, x):
    return apply(function, x.strict())


def compare(function, a, b):
    return less(a.strict(), b.strict(), function)


def equal(a, b):
    return minimum(compare(np.less_equal, a, b), compare(np.less_equal, b, a))


def predicate(function, x):
    return truth(function(x.low) & ~x.unjudged, x.unjudged)


def cast(x, to):
    dtype = helper.tensor_dtype_to_np_dtype(to)
    if dtype.kind == "b":
        return apply(np.logical_not, equal(x, given(0)))
    if dtype.kind == "f":
        return apply(lambda value: value.astype(dtype), x)
    whole, limits = step(np.trunc, x), np.iinfo(dtype)
    return whole.unless(~((whole.low >= max(limits.min, -(2**53))) & (whole.high <= min(limits.max, 2**53))))


def _per_axis(parameter, x, axis, block_size):
    if block_size:
        return parameter.moved(lambda each: each.repeat(block_size, axis).take(range(x.shape[axis]), axis))
    return parameter.reshape(-1, *[1] * (len(x.shape) - 1 - axis)) if parameter.shape else parameter


def quantize(x, scale, zero, *, dtype, axis=1, block_size=0):
    """ONNX does not define how NaN is quantized."""
    scale, zero = (_per_axis(each, x, axis, block_size) for each in (scale, zero))
    # Unlike a quotient that goes on, one that overflows saturates all the same.
    ratio = clip(x, apply(np.multiply, abs(scale), -(2**20)), apply(np.multiply, abs(scale), 2**20)) / scale
    limits = np.iinfo(dtype)
    result = clip(apply(np.add, step(np.rint, ratio), zero), limits.min, limits.max)
    return result.unless(np.isnan(result.low))


def dequantize(x, scale, zero=None, axis=1, block_size=0):
    scale, zero = (_per_axis(each, x, axis, block_size) for each in (scale, zero or given(0)))
    return apply(np.subtract, x, zero) * scale


def remainder(x, divisor, fmod):
    x = x.strict()
    return apply(np.fmod, x, divisor).unless(x.low < x.high)


def _terms(*operands):
    """Of a sum that may be taken in any order."""
    error = STEP_ERROR * sum(x.magnitude for x in operands)
    result = reduce(Bounds.__add__, operands).widened(error)
    return settled(result.low, result.high, result.exact if len(operands) < 3 else result.inexact().exact)


_MONOTONIC = {"Atan": np.arctan, "Asinh": np.arcsinh, "Sinh": np.sinh, "Acosh": np.arccosh, "Expm1": np.expm1}
_TURNING = {"Cosh": np.cosh, "Asin": np.arcsin, "Acos": np.arccos, "Atanh": np.arctanh}
_STEPS = {"Floor": np.floor, "Ceil": np.ceil, "Round": np.rint, "Sign": np.sign}
_LOGIC = {"Not": np.logical_not, "And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}

OPERATORS = {
    **{name: partial(smooth, function) for name, function in _MONOTONIC.items()},
    **{name: partial(smooth, function, turns=(0,)) for name, function in _TURNING.items()},
    **{name: partial(step, function) for name, function in _STEPS.items()},
    **{name: partial(apply, function) for name, function in _LOGIC.items()},
    "Abs": abs,
    "Add": Bounds.__add__,
    "Cast": cast,
    "Celu": lambda x, alpha=1.0: elu(x, alpha, alpha),
    "Clip": clip,
    "Cos": partial(wave, np.cos),
    "DequantizeLinear": dequantize,
    "Div": Bounds.__truediv__,
    "Elu": elu,
    "Equal": equal,
    "Erf": erf,
    "Exp": exp,
    "GeGLU": lambda x, other, **attributes: gelu(x, **attributes) * other,
    "Gelu": gelu,
    "Greater": lambda a, b: compare(np.less, b, a),
    "GreaterOrEqual": lambda a, b: compare(np.less_equal, b, a),
    "HardSigmoid": hard_sigmoid,
    "HardSwish": lambda x: x * hard_sigmoid(x, 1 / 6),
    "IsInf": partial(predicate, np.isinf),
    "IsNaN": partial(predicate, np.isnan),
    "LeakyRelu": lambda x, alpha=0.01: leaky_relu(x, np.float32(alpha)),
    "Less": partial(compare, np.less),
    "LessOrEqual": partial(compare, np.less_equal),
    "Log": log,
    "Log1p": partial(smooth, np.log1p),
    "Max": lambda *operands: reduce(maximum, operands),
    "Mean": lambda *operands: _terms(*operands) / len(operands),
    "Min": lambda *operands: reduce(minimum, operands),
    "Mish": lambda x: x * tanh(softplus(x)),
    "Mod": remainder,
    "Mul": Bounds.__mul__,
    "Neg": Bounds.__neg__,
    "PRelu": leaky_relu,
    "Pow": power,
    "QuantizeLinear": quantize,
    "Reciprocal": lambda x: 1 / x,
    "Relu": lambda x: maximum(x, 0),
    "Selu": lambda x, alpha=1.6732632: elu(x, alpha).inexact() * 1.050701,
    "Sigmoid": sigmoid,
    "Sin": partial(wave, np.sin),
    "Softplus": softplus,
    "Softsign": lambda x: smooth(lambda value: value / (1 + np.abs(value)), x),
    "Sqrt": sqrt,
    "Sub": Bounds.__sub__,
    "Sum": _terms,
    "SwiGLU": lambda x, other, **attributes: swish(x, **attributes) * other,
    "Swish": swish,
    "Tan": tangent,
    "Tanh": tanh,
    "ThresholdedRelu": lambda x: select(compare(np.less, given(1), x), x, 0).unless(x.unjudged),
    "Where": select,
}
