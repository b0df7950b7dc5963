"""Models that hold a compiler to docs/reference/numbers.md, on any processor. The oracle is float64."""

import numpy as np
from onnx import TensorProto

from onnx_cases import floats, integers, ints
from schedule.harness import Suite
from support import random, reference

TINY = np.float32(1e-45)


class Contract(Suite):
    def __init__(self):
        super().__init__()
        self.wanted = {}

    def gives(self, name, expected, rtol=0.0, atol=0.0):
        self.keep(name)
        self.wanted[name] = expected, rtol, atol

    def dynamic(self, x):
        """An input whose first size the compiler does not know."""
        return self.input(x, shape=[f"n{len(x)}", *x.shape[1:]])

    def judge(self, outputs):
        for name, (expected, rtol, atol) in self.wanted.items():
            np.testing.assert_allclose(np.float64(outputs[name]), expected, rtol, atol, err_msg=name)


def subnormals():
    suite = Contract()
    mask, counter = np.float32(random(5, 24) > 0), np.eye(24, dtype=np.float32)
    logarithms = np.log(np.float64(mask + TINY))
    m = suite.input(mask)
    filtered = suite.step("Conv", suite.input(mask.reshape(1, 24, 5)), np.ones((24, 1, 1), np.float32), group=24)
    for x in (m, suite.step("MatMul", m, counter), suite.step("Reshape", filtered, ints(5, 24)), mask):
        suite.gives(suite.step("Log", suite.step("Add", x, TINY)), logarithms, 1e-6)

    # The subnormal is an input, and a later kernel is the one that can tell.
    dust = suite.input(np.full_like(mask, 1e-42))
    summed = suite.step("Add", suite.step("MatMul", m, counter[::-1].copy()), dust)
    suite.gives(suite.step("Greater", suite.step("ReduceMin", summed, ints(1)), np.float32(0)), 1)

    # One query may see no key, and so sees all alike.
    allowed, values = mask[:, :16] * floats(0, 1, 1, 1, 1)[:, None], random(16, 8)
    scores = suite.step("MatMul", suite.input(np.zeros((5, 8), np.float32)), suite.input(random(8, 16)))
    bias = suite.step("Log", suite.step("Add", suite.input(allowed), TINY))
    mixed = suite.step("MatMul", suite.step("Softmax", suite.step("Add", scores, bias)), suite.input(values))
    weights = np.float64(allowed + TINY)
    suite.gives(mixed, weights / weights.sum(1, keepdims=True) @ values, atol=1e-5)

    low = np.linspace(-106, -80, 24, dtype=np.float32)
    for op in ("Exp", "Sigmoid", "Softplus"):
        suite.gives(suite.step(op, suite.input(low)), np.exp(np.float64(low)), 1e-6, 2e-45)
    product = suite.step("MatMul", suite.input(low[None]), 1 * counter)
    suite.gives(suite.step("Exp", product), np.exp(np.float64(low[None])), 1e-6, 2e-45)
    small = np.geomspace(1e-45, 1e-36, 24).astype(np.float32)
    for op, function in (("Log", np.log), ("Sqrt", np.sqrt), ("Tanh", np.tanh), ("Sign", np.sign)):
        suite.gives(suite.step(op, suite.input(small)), function(np.float64(small)), 1e-6, 2e-45)
    return suite


def exact_results():
    suite = Contract()
    ones = np.ones((1, 16, 41, 47), np.float32)
    x, count = suite.input(ones), np.float32(41)
    suite.gives(suite.step("ReduceMean", x, ints(2)), 1)
    suite.gives(suite.step("ReduceMean", suite.dynamic(ones[0, 0]), ints(0)), 1)
    suite.gives(suite.step("AveragePool", x, kernel_shape=[41, 1], pads=[20, 0, 20, 0]), 1)
    suite.gives(suite.step("Div", suite.step("ReduceSum", x, ints(2)), count), 1)
    suite.gives(suite.step("ReduceMean", suite.input(np.full(5, 2**30, np.int32))), 2**30)
    counts = suite.step("Conv", x, np.ones((16, 1, 41, 1), np.float32), group=16)
    suite.gives(suite.step("Log", suite.step("Div", counts, count)), 0)
    box = suite.step("Conv", x, np.ones((2, 16, 3, 3), np.float32))
    suite.gives(suite.step("Mul", box, np.float32(1 / 144)), np.float32(144) * np.float32(1 / 144))
    centered = suite.step("Sub", suite.step("Div", suite.input(ones * count), count), np.float32(1))
    suite.gives(suite.step("Conv", centered, random(4, 16, 1, 1)), 0)
    return suite


def large_means_and_scales():
    suite = Contract()
    mean = np.full(8, 101325, np.float32)
    x, weights = random(1, 8, 30) + mean[:, None], random(6, 8, 1)
    centered, pressure = np.float64(x) - mean[:, None], suite.input(x)
    layer = suite.step("Conv", suite.step("Sub", pressure, mean[:, None]), weights)
    suite.gives(layer, weights[..., 0] @ centered, atol=1e-5)
    shifted = suite.step("Add", suite.step("Sub", suite.input(x), mean[:, None]), np.float32(0.3))
    suite.gives(suite.step("Conv", shifted, 2 * weights), 2 * weights[..., 0] @ (centered + 0.3), atol=1e-4)
    gain, shift = random(8), random(8, seed=1)
    norm = suite.step("BatchNormalization", pressure, gain, shift, mean, np.ones(8, np.float32), epsilon=0.0)
    suite.gives(norm, centered * gain[:, None] + shift[:, None], atol=1e-5)
    for size in (1e-25, 1e25):  # the weights times the scale are out of range
        rows, matrix = np.abs(random(3, 8)) / np.float32(size), np.abs(random(8, 5)) * np.float32(size)
        scaled = suite.step("Mul", suite.step("MatMul", suite.input(rows), matrix), np.float32(size))
        suite.gives(scaled, np.float64(rows) @ matrix * size, 1e-5)
    return suite


def float16_norms():
    suite = Contract()
    for shape, axis in (((4, 64), 1), ((300, 6), 0), ((2, 9, 5), 1)):
        values = np.float16(random(*shape) * 2000)
        x = suite.input(values)
        centered = suite.step("Sub", x, suite.step("ReduceMean", x, ints(axis)))
        squares = suite.step("Pow", centered, np.float16(2)) if axis else suite.step("Mul", centered, centered)
        deviation = suite.step("Sqrt", suite.step("ReduceMean", squares, ints(axis)))
        wide = np.float64(values)
        wide -= wide.mean(axis, keepdims=True)
        suite.gives(suite.step("Div", centered, deviation), wide / wide.std(axis, keepdims=True), 1e-3, 1e-5)
        # With a second use, the squares are stored.
        suite.gives(suite.step("Sqrt", suite.step("ReduceMax", squares)), np.abs(wide).max(), 1e-3)

    large = np.full((3, 16), 300, np.float16)
    x = suite.input(large)
    square = suite.step("Mul", x, x)
    rounded = suite.step("Cast", suite.step("Cast", square, to=TensorProto.FLOAT), to=TensorProto.BFLOAT16)
    suite.gives(suite.step("Cast", rounded, to=TensorProto.FLOAT), 90112)
    suite.gives(suite.step("Div", suite.step("MatMul", x, large.T.copy()), np.float16(4800)), 300)
    joined = suite.step("Concat", square, suite.step("Add", square, square), axis=0)
    suite.gives(suite.step("Sqrt", suite.step("ReduceMean", joined)), np.sqrt(135_000), 1e-3)

    # The largest value is stored as float16, and must still be found among the unrounded ones.
    values = np.float16(np.arange(48).reshape(3, 16))
    thirds = suite.step("Div", suite.input(values), np.float16(7))
    suite.gives(suite.step("ReduceMax", thirds, ints(1)), np.float16(values[:, -1:] / np.float16(7)))
    suite.gives(suite.step("ArgMax", thirds, axis=1), 15)
    return suite


def long_sums(length=300_000):
    """Like terms round in the same direction, and so are the worst."""
    suite = Contract()
    term = np.float32(0.1)
    line, columns = np.full(length, term), np.full((length, 3), term)
    running = np.arange(1, length + 1) * np.float64(term)
    for x in (suite.input(line), suite.dynamic(line), suite.dynamic(columns)):
        suite.gives(suite.step("ReduceSum", x, ints(0)), running[-1], 1e-5)
    suite.gives(suite.step("ReduceSum", suite.step("Sin", suite.dynamic(line))), length * np.sin(term), 1e-5)
    suite.gives(suite.step("AveragePool", suite.input(line[None, None]), kernel_shape=[length - 2]), term, 1e-5)
    suite.gives(suite.step("CumSum", suite.dynamic(line), ints(0)), running, 1e-6)
    backwards = suite.step("CumSum", suite.input(columns), ints(0), exclusive=1, reverse=1)
    suite.gives(backwards, np.tile(running[::-1, None] - term, 3), 1e-6)
    suite.gives(suite.step("CumSum", line[:200_000], ints(0)), running[:200_000], 1e-6)
    spoiled = np.where(np.arange(length) == 9, np.inf, line).astype(np.float32)
    suite.gives(suite.step("CumSum", suite.dynamic(spoiled), ints(0)), np.cumsum(np.float64(spoiled)), 1e-6)
    suite.gives(suite.step("ReduceSum", suite.dynamic(spoiled)), np.inf)

    places = integers(0, 2, length, 1)
    counts, zeros = np.bincount(places[:, 0])[:, None], np.zeros((2, 3), np.float32)
    totals = suite.step("ScatterND", zeros, suite.dynamic(places), suite.dynamic(columns), reduction="add")
    suite.gives(totals, np.tile(counts * np.float64(term), 3), 1e-6)
    ones = np.ones(3000, np.float16)
    for updates in (suite.input(ones), ones):
        tally = suite.step("ScatterElements", np.zeros(1, np.float16), np.zeros(3000, int), updates, reduction="add")
        suite.gives(tally, 3000)

    image, region = suite.input(np.full((1, 2, 500, 500), term)), floats(0, 0, 500, 500)[None]
    suite.gives(suite.step("RoiAlign", image, suite.input(region), ints(0)), term, 1e-4)
    return suite


def long_matmuls(length=100_000):
    suite = Contract()
    term = np.float32(0.1)
    rows = np.full((16, length), term)
    x, total = suite.input(rows), length * np.float64(term)
    suite.gives(suite.step("MatMul", x, suite.step("Transpose", x)), total * term, 1e-4)
    suite.gives(suite.step("MatMul", suite.input(rows[:1]), np.ones((length, 4), np.float32)), total, 1e-4)
    tall = suite.input(np.full((1, 2, length, 1), term))
    suite.gives(suite.step("Conv", tall, np.ones((2, 1, length, 1), np.float32), group=2), total, 1e-4)
    keys = suite.dynamic(rows[:4].T.copy())
    scores = suite.step("MatMul", suite.input(rows[:2, :4].copy()), suite.step("Transpose", keys))
    suite.gives(suite.step("MatMul", suite.step("Softmax", scores), keys), term, 1e-4)
    return suite


def windows_beside_a_nan():
    """A NaN reaches only the outputs that its own window covers."""
    suite = Contract()
    x = random(1, 4, 5, 6)
    x[0, 1, 2, 3] = np.nan
    forms = [((3, 3), (2, 2), (1, 1)), ((1, 5), (2, 3), (1, 1)), ((3, 4), (1, 4), (2, 6))]
    for kernel, strides, dilations in forms:
        suite.add("ConvTranspose", suite.input(x), random(4, 3, *kernel), strides=strides, dilations=dilations, group=2)
    line = random(1, 1, 1, 40)
    line[..., 17] = np.nan
    for mode in ("linear", "cubic"):
        suite.add("Resize", suite.input(line), None, None, ints(1, 1, 1, 17), mode=mode, antialias=1)
    suite.wanted = {name: (y, 0, 1e-5) for name, y in reference(suite.model(), suite.feeds()[0]).items()}
    return suite


def scales_after_missing_pixels():
    """The lowest float marks a missing pixel. Its sums are finite, but their terms would overflow if scaled first."""
    suite, x = Contract(), random(1, 27, 4, 6)
    x[..., :3] = np.finfo(np.float32).min
    image, rows = suite.input(x), suite.input(x[0].reshape(27, 24).T.copy())

    def sums(seed):
        """Of a convolution, with what float64 gives."""
        weights = random(24, 27, 1, 1, seed=seed) / 32
        return suite.step("Conv", image, weights), np.einsum("nchw,oc->nohw", np.float64(x), weights[..., 0, 0])

    def quantizes(name, value):
        quantized = suite.step("QuantizeLinear", name, np.float32(1 / 64), np.int8(3))
        suite.gives(quantized, np.clip(np.rint(64 * value) + 3, -128, 127), atol=1)

    (name, value), ones = sums(1), np.ones(24, np.float32)
    normed = suite.step("BatchNormalization", name, 64 * ones, ones, ones / 8, ones, epsilon=0.0)
    suite.gives(suite.step("Clip", normed, np.float32(0), np.float32(6)), np.clip(64 * value - 7, 0, 6), atol=1e-3)

    weights, bias = random(27, 24, seed=2) / 32, random(24, seed=3)
    scaled = suite.step("Mul", suite.step("Add", suite.step("MatMul", rows, weights), bias), np.float32(64))
    suite.gives(
        suite.step("Tanh", scaled), np.tanh(64 * (np.float64(x[0].reshape(27, 24).T) @ weights + bias)), atol=1e-3
    )

    quantizes(*sums(4))
    (first, left), (second, right) = sums(5), sums(6)
    quantizes(suite.step("Add", first, second), left + right)
    return suite


def softmax_times(q, k, v, mask):
    with np.errstate(invalid="ignore"):
        scores = np.float64(q) @ np.float64(k).T + mask
        powers = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
        return powers / powers.sum(-1, keepdims=True) @ np.float64(v)


def extreme_attention(keys=600, largest=3e38):
    """Its rows have a NaN, a peak that keeps rising, hidden first tiles, and every key hidden in two ways."""
    suite = Contract()
    q, k, mask = random(6, 4), random(keys, 4, seed=1), np.zeros((6, keys), np.float32)
    q[0, 1], mask[1], mask[2, :500], mask[3] = np.nan, np.arange(keys) / 3, -np.inf, -np.inf
    q[4], mask[4] = 0, np.finfo(np.float32).min
    for v, count in (
        (1 + random(keys, 3) ** 2, keys),
        (np.full((keys, 3), largest, np.float32), keys),
        (random(0, 3), 0),
    ):
        turned = suite.step("Transpose", suite.dynamic(k[:count]))
        scores = suite.step(
            "Add", suite.step("MatMul", suite.input(q), turned), suite.input(mask[:, :count], shape=[6, f"n{count}"])
        )
        result = suite.step("MatMul", suite.step("Softmax", scores), suite.dynamic(v))
        suite.gives(result, softmax_times(q, k[:count], v, mask[:, :count]), 1e-4)
    return suite


def orders_of_special_values(length=300):
    """The zeros are equal, NaNs are the largest, and ties keep their order."""
    suite = Contract()
    x = floats(0, -0.0, np.nan, -np.nan, np.inf, -np.inf, TINY, -TINY, 1, -1)[integers(0, 10, length)]
    ranks = np.unique(x, return_inverse=True)[1]
    for largest in 0, 1:
        _, places = suite.step("TopK", suite.dynamic(x), ints(length - 7), largest=largest, outputs=2)
        suite.gives(places, np.argsort(-ranks if largest else ranks, kind="stable")[:-7])
    return suite


SUITES = [
    subnormals,
    exact_results,
    large_means_and_scales,
    scales_after_missing_pixels,
    float16_norms,
    long_sums,
    long_matmuls,
    windows_beside_a_nan,
    extreme_attention,
    orders_of_special_values,
]
