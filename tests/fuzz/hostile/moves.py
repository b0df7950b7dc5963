"""How a hostile graph starts and grows. Each opening has the shapes and data that some schedule or rewrite needs."""

import ml_dtypes
import numpy as np
from onnx import TensorProto

from fuzz import arithmetic, indexing, layers, moves
from fuzz.graphs import F32, RUNS, fixed, require
from fuzz.hostile import values
from fuzz.hostile.graphs import HostileGraph
from fuzz.hostile.layers import add_mask, mix_values
from onnx_cases import ints

LARGE = 1_200_000  # elements


def _dim(g, *sizes):
    return tuple(g.pick(*sizes) for _ in range(RUNS)) if g.is_symbolic and g.chance(0.6) else fixed(g.pick(*sizes))


def _image(g, channels, sides=(5, 8, 12, 13, 16, 19)):
    g.max_elements = max(g.max_elements, 30_000)
    return [_dim(g, 1, 1, 2), fixed(channels), _dim(g, *sides), _dim(g, *sides)]


def _conv(g, x, outputs, size, group=1, stride=1, weights=None):
    shape = [outputs, x.dims[1][0] // group, size, size]
    weights = g.array(shape, x.dtype, 1 / 4) if weights is None else np.full(shape, weights, x.dtype)
    bias = g.array([outputs], x.dtype) if g.chance(0.4) and len(np.unique(weights)) > 1 else None
    pads = [g.pick(size // 2, size // 2, 0)] * 4
    require(min(*x.dims[2], *x.dims[3]) + 2 * pads[0] >= size)
    return g.add("Conv", x, weights, bias, group=group, kernel_shape=[size] * 2, pads=pads, strides=[stride] * 2)


def _masks(g, dims):
    return g.given([g.pick(values.mask, values.mask, _ones)(g, shape).astype(g.dtype) for shape in g.shapes(dims)])


def _ones(g, shape):
    return np.ones(shape)


def any_tensor(g):
    return g.input([g.dim() for _ in range(g.pick(1, 2, 2, 3, 3, 4, 4))], g.dtype)


def dense_convolution(g):
    x = g.input(_image(g, g.pick(3, 8, 16, 16, 19, 32)), g.dtype)
    return _conv(g, x, g.pick(8, 16, 24, 32), g.pick(1, 3, 3, 3, 5), stride=g.pick(1, 1, 1, 1, 2))


def grouped_convolution(g):
    channels = g.pick(8, 16, 24, 32)
    group = channels // g.pick(1, 1, 1, 2, 4, 8)
    return _conv(g, g.input(_image(g, channels), g.dtype), channels, g.pick(3, 3, 5), group, g.pick(1, 1, 2))


def large_convolution(g):
    g.max_elements, channels = 150_000, g.pick(32, 64)
    return _conv(g, g.input(_image(g, channels, (28, 33, 40)), F32), g.pick(32, 64), 3)


def large_matmul(g):
    """Sometimes one feature is unscaled, and has weights to match."""
    g.max_elements, depth = 300_000, g.pick(256, 512)
    x, weights = g.input([fixed(1), _dim(g, 1, 64, 130), fixed(depth)], F32), g.array([depth, 512], F32, 1 / 16)
    if g.chance(0.3):
        weights[0] /= 1.7e9
        for each in x.values:
            each[..., 0] = 1.7e9 * (1 + values.normal(g, each.shape[:-1]) / 10)
    return g.add("MatMul", x, weights)


def long_sum(g):
    g.max_elements, length = LARGE, _dim(g, 5000, 20_000, 70_001, 150_000)
    rows = fixed(g.pick(1, 2, 3))
    kind = g.pick(values.flat, values.pixels, values.normal)
    x = g.given([values.spoiled(g, kind(g, shape), F32, g.chance(0.3)) for shape in g.shapes([rows, length])])
    if g.chance(0.4):
        x = g.add("MatMul", x, g.add("Transpose", x))
    else:
        x = g.add(g.pick("ReduceSum", "ReduceMean", "ReduceL2", "ReduceLogSumExp"), x, ints(*g.pick([1], [0, 1])))
    g.max_elements = 5000
    return x


def large_transpose(g):
    g.max_elements = 70_000
    return moves.transpose(g, g.input([_dim(g, 1, 3), _dim(g, 16, 67, 128), _dim(g, 32, 49, 160)], g.dtype))


def masked_attention(g):
    g.max_elements = 20_000
    batch, rows, keys, depth = (
        [_dim(g, 1, 2), fixed(g.pick(1, 3))],
        _dim(g, 1, 7, 33),
        _dim(g, 5, 32, 50),
        g.pick(8, 32),
    )
    query, key, value = (g.input([*batch, length, fixed(depth)], g.dtype) for length in (rows, keys, keys))
    scores = g.add("MatMul", query, g.add("Transpose", key, perm=[0, 1, 3, 2]))
    scores = g.add(g.pick("Mul", "Div"), scores, g.dtype.type(g.pick(0.125, 5.657)))
    kept = [values.mask(g, shape) > 0 for shape in g.shapes([g.pick(rows, fixed(1)), keys])]
    fill = g.dtype.type(g.pick(-np.inf, -1e4, np.finfo(g.dtype).min))
    if g.chance(0.5):
        scores = g.add("Where", g.given(kept), scores, fill)
    else:
        scores = g.add("Add", scores, g.given([np.where(each, 0, fill) for each in kept]), oracle=add_mask)
    return g.add("MatMul", g.add("Softmax", scores, axis=-1), value, oracle=mix_values)


def quantized_weights(g):
    g.max_elements, depth, columns = 20_000, g.pick(32, 64, 128), g.pick(16, 40, 64)
    x = g.input([_dim(g, 1, 1, 2, 5), fixed(depth)], F32)
    dtype = g.pick(np.int8, np.uint8, *[ml_dtypes.int4, ml_dtypes.uint4] * (g.opset >= 21))
    blocks = {"axis": 0, "block_size": 32} if g.opset >= 21 and g.chance(0.6) else {}
    shape = [depth // 32, columns] if blocks else [columns]
    limits, scales = ml_dtypes.iinfo(dtype), np.float32(g.numbers.uniform(0.001, 0.1, shape))
    stored, zeros = (g.numbers.integers(limits.min, limits.max + 1, each) for each in ([depth, columns], shape))
    return g.add("MatMul", x, g.add("DequantizeLinear", stored.astype(dtype), scales, zeros.astype(dtype), **blocks))


def quantized_image(g):
    return g.pick(layers.quantized_layer, moves.integer_product)(g, g.input(_image(g, g.pick(3, 8, 16)), F32))


def counted_mask(g):
    """A count or a share of ones, for a function that tells an exact one from a near one."""
    x, kind = _masks(g, _image(g, g.pick(1, 16, 32))), g.pick("conv", "conv", "mean", "mean", "pool", "matmul")
    if kind == "conv":
        x = _conv(g, x, g.pick(1, 16, 32), g.pick(3, 3, 5), weights=1)
    elif kind == "matmul":
        x = g.add("MatMul", x, _masks(g, [x.dims[-1], g.dim()]))
    elif kind == "pool":
        size = g.pick(3, 5, 7)
        x = g.add("AveragePool", x, kernel_shape=[size] * 2, pads=[size // 2] * 4, count_include_pad=g.pick(0, 1))
    else:
        x = g.add("ReduceMean", x, ints(*g.axes(x))) if g.chance(0.7) else g.add("GlobalAveragePool", x)
    return sensitive(g, x)


def guarded_mask(g):
    """The least epsilon keeps a logarithm or a quotient finite."""
    x = _masks(g, [_dim(g, 1, 3, 8), _dim(g, 4, 17, 64)])
    guarded = g.add(g.pick("Add", "Max"), x, g.dtype.type(g.pick(1, 1e3) * np.finfo(g.dtype).smallest_subnormal))
    return g.add("Log", guarded) if g.chance(0.7) else g.add("Div", x, guarded)


def centred(g):
    """Data far from 0, whose mean the model subtracts."""
    dims = _image(g, g.pick(1, 3, 8), (5, 8, 9))
    mean = np.float32(g.pick(128, 1e4, 101325, 3e6) * g.numbers.uniform(0.5, 1, (dims[1][0], 1, 1)))
    x = g.given([np.float32(values.normal(g, shape) + mean) for shape in g.shapes(dims)])
    x = g.add("Sub", x, mean) if g.chance(0.7) else g.add("Add", x, -mean)
    x = arithmetic.affine(g, x) if g.chance(0.4) else x
    return _conv(g, x, g.pick(4, 16), g.pick(1, 3)) if g.chance(0.7) else moves.matmul(g, x)


def written_out_norm(g):
    """In float16, the squares pass the largest number."""
    dtype, width = np.dtype(g.pick(np.float16, F32)), g.pick(8, 33, 64)
    x, last = g.input([_dim(g, 1, 3, 9), fixed(width)], dtype), ints(-1)
    x = g.add("Sub", x, g.add("ReduceMean", x, last)) if g.chance(0.5) else x
    squares = g.add("Mul", x, x, fused=True) if g.chance(0.5) else g.add("Pow", x, dtype.type(2), fused=True)
    variance = g.add("Add", g.add("ReduceMean", squares, last, fused=True), dtype.type(1e-5), fused=True)
    return g.add("Div", x, g.add("Sqrt", variance, fused=True))


def sensitive(g, x):
    """A function for which a last bit can be the whole answer."""
    require(x.dtype.kind == "f" and not x.is_empty)
    op = g.pick("Equal", "Greater", "Less", "Floor", "Ceil", "Sign", "Cast", "Log", "Sqrt", "Div", "Reciprocal")
    if op in ("Equal", "Greater", "Less"):
        threshold = x.dtype.type(g.pick(0, 1, g.pick(*x.values[0].flat[:50])))
        return g.add("Where", g.add(op, x, threshold), g.partner(x), x.dtype.type(-1))
    if op == "Cast":
        return g.add(op, x, to=g.pick(TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL))
    return g.add(op, g.partner(x), x) if op == "Div" else g.add(op, x)


def scaled_layer(g, x):
    """Constant scales and shifts on either side, which are folded into the weights."""
    x = arithmetic.affine(g, x) if g.chance(0.5) else x
    x = g.pick(moves.convolution, moves.matmul)(g, x)
    return g.pick(arithmetic.affine, arithmetic.affine, moves.norm)(g, x)


def power(g, x):
    require(x.dtype.kind == "f")
    return g.add("Pow", x, g.pick(x.dtype.type(g.pick(-2, -1, -0.5, 0.5, 1.5, 2, 3, 4)), g.partner(x)))


def floats(move):
    """`move`, on floats alone."""

    def checked(g, x):
        require(x.dtype.kind == "f" and not x.is_empty)
        return move(g, x)

    return checked


OPENINGS = {
    any_tensor: 600,
    dense_convolution: 70,
    grouped_convolution: 40,
    masked_attention: 45,
    quantized_weights: 30,
    quantized_image: 30,
    counted_mask: 60,
    guarded_mask: 25,
    centred: 40,
    written_out_norm: 30,
    large_transpose: 10,
    long_sum: 10,
    large_matmul: 5,
    large_convolution: 5,
}
MOVES = (
    *[moves.unary, moves.binary, arithmetic.affine, arithmetic.function, sensitive] * 3,
    *[moves.transpose, moves.reduction, moves.softmax, moves.norm, moves.conversion, scaled_layer] * 2,
    *map(floats, [moves.matmul, moves.convolution, moves.pooling, moves.attention, moves.running_sum] * 2),
    floats(moves.scatter),
    *[moves.reshape, moves.slice_, moves.concat, moves.pad, moves.gather, moves.expand, moves.tile, moves.triangle],
    *[moves.quotient, moves.choice, moves.arg_extreme, moves.resize, moves.integer_product, moves.narrow_weights],
    *[arithmetic.partial_function, arithmetic.clip, arithmetic.jump, arithmetic.variadic, arithmetic.logic, power],
    *[arithmetic.statistic, arithmetic.gemm, arithmetic.einsum, arithmetic.newest_function],
    *[indexing.crop_and_pad, indexing.split, indexing.blocks, indexing.by_coordinates, indexing.reversal],
    *[layers.other_norm, layers.other_pooling, layers.image_layer, layers.resampling, layers.recurrence],
    *[layers.attention_layer, layers.loss, layers.round_trip, layers.quantized_layer, layers.dense],
)


def grow(seed):
    graph = HostileGraph(seed)
    with np.errstate(all="ignore"):
        return graph.grow(MOVES, lambda: graph.random.choices(*zip(*OPENINGS.items(), strict=True))[0](graph))
