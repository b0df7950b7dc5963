"""A call of each Relay operator, with what NumPy or ONNX Runtime gives for it."""

import math
from typing import NamedTuple

import numpy as np

from support import make_model, node, random, reference
from tenon.tvm import relay
from tenon.tvm.relay import nn, qnn


class Case(NamedTuple):
    build: object  # takes a variable for each input
    inputs: tuple
    expected: object  # takes the inputs


CASES = {}
A, B, IMAGE = random(2, 3, 4), random(3, 1, seed=1), random(2, 4, 5, 6, seed=2)
UNIT = np.abs(A) / (1 + np.abs(A))
INTS, DIVISORS = np.int32([[7, -7, 5], [-1, 0, 12]]), np.int32([2, -3, 5])
FLAGS = np.array([[True, False, True], [False, False, True]])
HALVES = np.float32([-2.5, -0.5, 0.49999997, 0.5, 1.5, 2.5, -1.2, np.inf])
ODD = np.float32([1, np.nan, -np.inf])
BYTES, OTHER_BYTES = np.uint8([[0, 17, 128], [200, 255, 3]]), np.uint8([[9, 250, 77], [1, 130, 64]])
CHANNELS = [np.abs(random(4, seed=seed)) + 0.5 for seed in range(4)]


def case(name, build, inputs, expected):
    CASES[name] = Case(build, inputs if isinstance(inputs, tuple) else (inputs,), expected)


def same(name, inputs, expected, *arguments, **attributes):
    function = relay
    for word in name.split()[0].split("."):
        function = getattr(function, word)
    case(name, lambda *xs: function(*xs, *arguments, **attributes), inputs, expected)


def onnx(op, *extra, opset=19, **attributes):
    def compute(*arrays):
        feeds = {f"x{index}": np.asarray(each) for index, each in enumerate((*arrays, *extra)) if each is not None}
        names = [f"x{index}" * (each is not None) for index, each in enumerate((*arrays, *extra))]
        return reference(make_model([node(op, names, ["y"], **attributes)], feeds, ["y"], opset=opset), feeds)["y"]

    return compute


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


erf = np.vectorize(math.erf, [np.float32])

# Element-wise operators.
for name in ["cos", "cosh", "exp", "log", "log2", "log10", "sin", "sinh", "sqrt", "tan", "tanh"]:
    same(name, UNIT, getattr(np, name))
for name in ["acos", "asin", "asinh", "atan", "atanh"]:
    same(name, UNIT, getattr(np, f"arc{name[1:]}"))
for name in ["abs", "ceil", "copy", "floor", "negative", "sign", "trunc"]:
    same(name, HALVES, getattr(np, name))
for name in ["isfinite", "isinf", "isnan"]:
    same(name, ODD, getattr(np, name))
for name in [
    "add",
    "subtract",
    "multiply",
    "divide",
    "maximum",
    "minimum",
    "less",
    "less_equal",
    "greater",
    "greater_equal",
]:
    same(name, (A, B), getattr(np, name))
for name in ["equal", "not_equal", "bitwise_and", "bitwise_or", "bitwise_xor", "floor_divide"]:
    same(name, (INTS, DIVISORS), getattr(np, name))
for name in ["logical_and", "logical_or", "logical_xor"]:
    same(name, (FLAGS, FLAGS[0]), getattr(np, name))
for name in ["left_shift", "right_shift"]:
    same(name, (INTS, np.abs(DIVISORS)), getattr(np, name))
for name, function in {"erf": erf, "fast_erf": erf, "fast_exp": np.exp, "fast_tanh": np.tanh}.items():
    same(name, A, function)
for name, function in {"mod": np.fmod, "trunc_mod": np.fmod, "floor_mod": np.mod}.items():
    same(name, (INTS, DIVISORS), function)
same("acosh", 1 + UNIT, np.arccosh)
same("sigmoid", A, sigmoid)
same("rsqrt", UNIT, lambda x: 1 / np.sqrt(x))
same("round", HALVES, lambda _: np.float32([-3, -1, 0, 1, 2, 3, -1, np.inf]))
same("power", (UNIT, B), np.power)
same("trunc_divide", (INTS, DIVISORS), lambda a, b: np.trunc(a / b).astype(np.int32))
same("floor_divide of floats", (A, B), lambda a, b: np.floor(a / b))
same("logical_not", FLAGS, np.logical_not)
same("bitwise_not", INTS, np.invert)
same("clip", A, lambda x: np.clip(x, -0.5, 0.25), -0.5, 0.25)
same("clip beyond the type", BYTES, lambda x: np.minimum(x, 200), -1000.0, 200.0)
same("cast", A * 9, lambda x: x.astype(np.int8), "int8")
same("cast_like", (INTS, A), lambda x, _: x.astype(np.float32))
same("reinterpret", A, lambda x: x.view(np.int32), "int32")
same("fixed_point_multiply", INTS, lambda x: np.floor(x * 0.375 + 0.5).astype(np.int32), 3 << 29, -1)
same("where", (FLAGS, INTS, DIVISORS), np.where)
same("nn.relu", A, lambda x: np.maximum(x, 0))
same("nn.leaky_relu", A, lambda x: np.where(x < 0, x / 4, x), 0.25)
same("annotation.stop_fusion", A, np.copy)
same("annotation.checkpoint", A, np.copy)
same("annotation.cast_hint", A, np.copy, "int8")

# Reductions.
for name in ["sum", "prod", "min", "max", "mean"]:
    same(name, A, lambda x, name=name: getattr(np, name)(x, (0, 2), keepdims=True), 1, True, True)
same("all", FLAGS, lambda x: x.all(0), 0)
same("any", FLAGS, np.any)
same("argmax", A, lambda x: np.int32(x.argmax(-1)), -1)
same("argmin", A, lambda x: np.int32(x.transpose(1, 0, 2).reshape(3, 8).argmin(1)), (0, 2))
same("variance", A, lambda x: x.var(1, ddof=1), 1, unbiased=True)
same("mean_std", A, lambda x: [x.mean(2), x.std(2)], 2)
same("logsumexp", A, lambda x: np.log(np.exp(x).sum(0)), 0)
same("cumsum", FLAGS, lambda x: np.cumsum(x, dtype=np.int32) - x.ravel(), None, "int32", True)
same("cumprod", A, lambda x: np.cumprod(x, 1), 1)
same("collapse_sum_like", (A, B), lambda x, _: x.sum((0, 2))[:, None])
same("collapse_sum_to", A, lambda x: x.sum((0, 1)), [4])
same("sort", A, lambda x: -np.sort(-x, 1), 1, False)
same("argsort", A, lambda x: np.int32(np.argsort(x)))
same("topk", A, lambda x: [-np.sort(-x)[..., :2], np.int32(np.argsort(-x)[..., :2])], 2)
same("searchsorted", (np.int32([-7, 0, 0, 7]), INTS), lambda table, x: np.int32(np.searchsorted(table, x)))
same("searchsorted right", (np.sort(A), A), lambda _, x: np.int32(x.argsort().argsort() + 1), True)
same("unique", np.int32([5, 1, 5, 3]), lambda _: list(map(np.int32, ([1, 3, 5, 0], [1, 3, 0, 0], [2, 0, 2, 1], [3]))))

# Movement.
same("reshape", IMAGE, lambda x: x.reshape(2, 2, 2, 30), (0, -4, 2, -1, -3))
same("reverse_reshape", A, lambda x: x.reshape(6, 4), (-1, 0))
same("reshape_like", (IMAGE, random(1, 10, 3)), lambda x, _: x.reshape(2, 4, 10, 3), 2, None, 1)
same("nn.batch_flatten", A, lambda x: x.reshape(2, 12))
same("transpose", A, np.transpose)
same("squeeze", B, np.squeeze)
same("expand_dims", B, lambda x: x[:, None, None], -2, 2)
same("repeat", A, lambda x: np.repeat(x, 2, 1), 2, 1)
same("tile", B, lambda x: np.tile(x, (2, 1, 3)), (2, 1, 3))
same("broadcast_to", B, lambda x: np.broadcast_to(x, (2, 3, 2)), (2, 3, 2))
same("broadcast_to_like", (B, A), lambda x, like: np.broadcast_to(x, like.shape))
same("layout_transform", IMAGE, lambda x: x.reshape(2, 2, 2, 5, 6).transpose(0, 1, 3, 4, 2), "NCHW", "NCHW2c")
same("nn.depth_to_space", IMAGE, onnx("DepthToSpace", blocksize=2, mode="CRD"), 2, mode="CRD")
same("nn.space_to_depth", IMAGE[:, :, :4], onnx("SpaceToDepth", blocksize=2), 2)
same(
    "vision.yolo_reorg",
    np.arange(16, dtype="f").reshape(1, 4, 2, 2),
    lambda x: x.reshape(2, 2, 2, 2).transpose(1, 3, 0, 2).reshape(1, 16, 1, 1),
    2,
)
case("concatenate", lambda a, b: relay.concatenate([a, b], -1), (A, A[..., :1]), lambda *xs: np.concatenate(xs, -1))
case("stack", lambda a, b: relay.stack([a, b], 2), (A, UNIT), lambda *xs: np.stack(xs, 2))
case("meshgrid", lambda a, b: relay.meshgrid([a, b], "xy"), (ODD, HALVES), lambda *xs: list(np.meshgrid(*xs)))
same("reverse", A, lambda x: x[:, ::-1], 1)
same("strided_slice", A, lambda x: x[1:, 2:0:-1, :99:2], [1, 2, 0], [2, 0, 99], [1, -1, 2])
same("strided_slice by size", A, lambda x: x[:, 1:, 1:3], [1, 1], [2, -1], axes=[2, 1], slice_mode="size")
same("strided_set", (DIVISORS, np.int32([8, 9])), lambda *_: np.int32([9, -3, 8]), [2], [-9], [-2])
same("slice_like", (A, B), lambda x, _: x[:, :1], [1])
same("split", A, lambda x: np.split(x, [1, 3], 2), [1, 3], 2)
same("nn.pad", B, lambda x: np.pad(x, ((1, 0), (2, 1)), constant_values=7), ((1, 0), (2, 1)), 7)
same("nn.mirror_pad", INTS, lambda x: np.pad(x, ((1, 2), (2, 0)), "symmetric"), ((1, 2), (2, 0)))
same("nn.dilate", INTS[:, :2], lambda _: np.int32([[7, 1, 1, -7], [-1, 1, 1, 0]]), (1, 3), 1)
same("nn.fifo_buffer", (INTS[:, :1], INTS), lambda x, buffer: np.hstack([buffer[:, 1:], x]), 1)
same(
    "nn.space_to_batch_nd",
    A,
    lambda x: np.concatenate([np.pad(x, ((0, 0), (1, 0), (0, 0)))[:, i::2] for i in (0, 1)]),
    [2],
    [[1, 0]],
)
same("nn.batch_to_space_nd", A, lambda x: x.transpose(1, 0, 2).reshape(1, 6, 4)[:, 1:], [2], [[1, 0]])
same(
    "sliding_window",
    IMAGE,
    lambda x: np.lib.stride_tricks.sliding_window_view(x, (2, 3), (2, 3))[:, :, :, ::2],
    2,
    [2, 3],
    [1, 2],
)

# Sources.
same("arange", (), lambda: np.float32([1, 1.75, 2.5]), 1, 3, 0.75)
same("zeros", (), lambda: np.zeros((2, 1), np.int8), (2, 1), "int8")
same("ones", (), lambda: np.ones(3, np.float16), (3,), "float16")
same("full", np.array(2.5, "f"), lambda x: np.full((2, 2), x), (2, 2))
same("full_like", (INTS, np.array(2.5, "f")), np.full_like)
same("zeros_like", INTS, np.zeros_like)
same("ones_like", A, np.ones_like)
same("shape_of", A, lambda x: np.int32(x.shape))
same("ndarray_size", A, lambda x: np.int64(x.size), "int64")
same("one_hot", DIVISORS, lambda x: np.where(np.arange(4)[:, None] == x, 5, 1).astype("f"), 5, 1, 4, 0, "float32")
same("sequence_mask", (A, np.int32([0, 2, 1])), lambda x, n: np.where((np.arange(2)[:, None] < n)[..., None], x, 9), 9)
same("trilu", A, lambda x: np.tril(x, 1), 1, False)
same(
    "matrix_set_diag",
    (INTS, np.int32([[1, 2], [3, 4], [0, 6]])),
    lambda *_: np.int32([[3, 1, 5], [6, 4, 2]]),
    (-1, 1),
    "LEFT_RIGHT",
)

# Indexing.
PLACES = np.int32([[1, 0, 1], [2, 2, 0]])
same("take", (A, INTS), lambda x, at: np.take(x, at, 2, mode="clip"), 2)
same("take wrapped", (A, INTS), lambda x, at: np.take(x, at, mode="wrap"), mode="wrap")
same("take in batches", (A, PLACES), lambda x, at: np.stack([x[i][at[i]] for i in (0, 1)]), 1, 1)
case("gather", lambda x, at: relay.gather(x, 1, at), (INTS, PLACES), lambda x, at: np.take_along_axis(x, at, 1))
same("gather_nd", (A, PLACES), lambda x, at: x[tuple(at)])
case("adv_index", lambda *xs: relay.adv_index(xs), (A, PLACES[0], PLACES), lambda x, i, j: x[i, j])
same("scatter", (INTS, PLACES[:1], INTS[1:]), onnx("ScatterElements"), 0)
same("scatter_add", (INTS, PLACES, INTS), onnx("ScatterElements", axis=1, reduction="add"), 1)
same("scatter_elements", (INTS, PLACES, INTS), onnx("ScatterElements", axis=1, reduction="max"), 1, "max")
same(
    "scatter_nd",
    (A, PLACES, A[0]),
    lambda x, at, new: onnx("ScatterND", reduction="add")(x, np.int64(at.T), new),
    "add",
)
same("segment_sum", (A[0], PLACES[0]), lambda x, _: np.stack([x[1], x[0] + x[2]]))
same("argwhere", FLAGS, lambda x: np.int32(np.argwhere(x)))
same("unravel_index", (np.int32([5, 2]), np.int32([2, 3])), lambda *xs: np.int32(np.unravel_index(*xs)))
same("invert_permutation", np.int32([2, 0, 1]), lambda x: np.int32(np.argsort(x)))
same("reverse_sequence", (A, np.int64([2, 3])), onnx("ReverseSequence", batch_axis=0, time_axis=1))
same(
    "sparse_reshape",
    (PLACES[:1, :2], np.int32([2, 3]), np.int32([-1, 2])),
    lambda *_: [np.int32([[1, 1]]), np.int32([3, 2])],
)
case(
    "sparse_to_dense",
    lambda at, x: relay.sparse_to_dense(at, [4], x, 9),
    (np.int32([3, 1]), INTS[0, :2]),
    lambda *_: np.int32([9, -7, 9, 7]),
)

# Layers.
LOGS = onnx("LogSoftmax")(A[0])
same("nn.dense", (A, random(5, 4)), lambda x, w: x @ w.T)
same("nn.dense of bytes", (BYTES, np.int8(INTS)), lambda x, w: np.int32(x) @ np.int32(w).T, out_dtype="int32")
same("nn.matmul", (A[0], B), lambda a, b: a.T @ b, transpose_a=True)
same("nn.batch_matmul", (A, UNIT), lambda a, b: a @ b.transpose(0, 2, 1))
case("einsum", lambda *xs: relay.einsum(xs, "abc,bd->dac"), (A, B), lambda *xs: np.einsum("abc,bd->dac", *xs))
same("nn.bias_add", (IMAGE, CHANNELS[0]), lambda x, b: x + b[:, None, None])
same("nn.prelu", (A, CHANNELS[0]), lambda x, slope: np.where(x < 0, x * slope, x), 2)
same("nn.softmax", A, onnx("Softmax", axis=1), 1)
same("nn.fast_softmax", A, onnx("Softmax"))
same("nn.log_softmax", A, onnx("LogSoftmax"))
same("nn.dropout", A, np.copy)
same("nn.batch_norm", (IMAGE, *CHANNELS), lambda *xs: [onnx("BatchNormalization")(*xs), *xs[3:]])
same(
    "nn.batch_norm unscaled",
    (IMAGE, *CHANNELS),
    lambda x, g, *rest: [onnx("BatchNormalization")(x, g / g, *rest), *rest[1:]],
    scale=False,
)
same("nn.instance_norm", (IMAGE, *CHANNELS[:2]), onnx("InstanceNormalization"))
same("nn.layer_norm", (A, *CHANNELS[:2]), onnx("LayerNormalization"))
same("nn.group_norm", (IMAGE, *CHANNELS[:2]), onnx("GroupNormalization", opset=21, num_groups=2), 2)
same("nn.lrn", IMAGE, onnx("LRN", size=3, alpha=0.5, bias=2.0), 3, alpha=0.5)
same("nn.l2_normalize", A, lambda x: x / np.linalg.norm(x, axis=1, keepdims=True), 1e-9, [1])
same("nn.cross_entropy", (UNIT[0], UNIT[1]), lambda p, t: -(np.log(p) * t).sum() / np.float32(3))
same("nn.cross_entropy_with_logits", (LOGS, UNIT[1]), lambda p, t: -(p * t).sum() / np.float32(3))
same(
    "nn.nll_loss",
    (LOGS, np.int64([3, 1, 0]), CHANNELS[0]),
    onnx("NegativeLogLikelihoodLoss", ignore_index=1),
    ignore_index=1,
)

# Windows, in each rank.
for rank in (1, 2, 3):
    x, w = random(1, 4, *(6, 5, 4)[:rank]), random(4, 2, *(3, 2, 1)[:rank], seed=1)
    steps, pads, ones = (2, 1, 2)[:rank], (1, 0, 0)[:rank] + (0, 1, 0)[:rank], (1, 0, 1)[:rank]
    window = {"kernel_shape": (2,) * rank, "strides": steps, "pads": pads}
    same(f"nn.conv{rank}d", (x, w), onnx("Conv", strides=steps, pads=pads, group=2), steps, pads, groups=2)
    same(
        f"nn.conv{rank}d_transpose",
        (x, w),
        onnx("ConvTranspose", strides=steps, pads=pads, output_padding=ones),
        steps,
        pads,
        output_padding=ones,
    )
    same(f"nn.max_pool{rank}d", x, onnx("MaxPool", **window, ceil_mode=1), 2, steps, padding=pads, ceil_mode=True)
    same(f"nn.avg_pool{rank}d", x, onnx("AveragePool", **window), 2, steps, padding=pads)
    same(f"nn.global_max_pool{rank}d", x, onnx("GlobalMaxPool"))
    same(f"nn.global_avg_pool{rank}d", x, onnx("GlobalAveragePool"))
    for kind, reduce in {"max": np.max, "avg": np.mean}.items():
        bins = (0, 2), (1, 3), (3, 5), (4, 6)
        same(
            f"nn.adaptive_{kind}_pool{rank}d",
            x,
            lambda x, reduce=reduce, bins=bins: np.stack([reduce(x[:, :, a:b], 2) for a, b in bins], 2),
            (4, *x.shape[3:]),
        )
    sizes = (4, 9, 3)[:rank]
    same(f"image.resize{rank}d", x, onnx("Resize", None, None, np.int64([1, 4, *sizes]), mode="linear"), sizes)
KERNEL = random(4, 4, 3, 3)


def in_layout(build, layout, kernel_layout):
    def convolve(x, w):
        x, w = relay.layout_transform(x, "NCHW", layout), relay.layout_transform(w, "OIHW", kernel_layout)
        return relay.layout_transform(build(x, w, data_layout=layout, kernel_layout=kernel_layout), layout, "NCHW")

    return convolve


case("nn.conv2d channels last", in_layout(nn.conv2d, "NHWC", "HWIO"), (IMAGE, KERNEL), onnx("Conv"))
case("nn.contrib_conv2d_NCHWc", in_layout(nn.contrib_conv2d_nchwc, "NCHW2c", "OIHW2i2o"), (IMAGE, KERNEL), onnx("Conv"))
same(
    "nn.contrib_depthwise_conv2d_NCHWc",
    (IMAGE, KERNEL),
    lambda x, w: onnx("Conv", group=4)(x, w.reshape(16, 1, 3, 3)),
    groups=4,
)
same(
    "nn.deformable_conv2d",
    (IMAGE, np.ones((2, 18, 3, 4), "f"), KERNEL),
    lambda x, _, w: onnx("Conv", pads=(0, 0, 1, 1))(x[:, :, 1:, 1:], w),
)
same(
    "image.dilation2d",
    (IMAGE, KERNEL[0]),
    lambda x, w: (np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3)) + w[:, None, None]).max((4, 5)),
)
same(
    "nn.correlation",
    (IMAGE, IMAGE[::-1].copy()),
    lambda a, b: np.stack(
        [(a[:, :, 1:4, 1:5] * b[:, :, i : i + 3, j : j + 4]).mean(1) for i in range(3) for j in range(3)], 1
    ),
)

# Images.
GRID, BOXES = np.tanh(random(2, 3, 2, 2)) * 1.2, np.float32([[1, 0, 1, 4, 3], [0, 2, 0, 5, 4]])
same(
    "image.resize2d cubic",
    IMAGE,
    onnx("Resize", None, None, np.int64([2, 4, 7, 4]), mode="cubic", cubic_coeff_a=-0.5),
    (7, 4),
    method="cubic",
)
same("nn.upsampling", IMAGE, lambda x: x.repeat(2, 2).repeat(3, 3), 2, 3)
same("nn.upsampling3d", IMAGE[None], lambda x: x.repeat(2, 2), 2, coordinate_transformation_mode="asymmetric")
same(
    "image.crop_and_resize",
    (IMAGE, np.float32([[0.25, 0, 0.75, 0.2]]), np.int32([1])),
    lambda x, *_: x[1:, :, 1:4, :2],
    (3, 2),
    "NCHW",
)
same(
    "image.affine_grid",
    random(1, 2, 3),
    lambda t: onnx("AffineGrid", np.int64([1, 1, 2, 3]), opset=20, align_corners=1)(t).transpose(0, 3, 1, 2),
    (2, 3),
)
same(
    "image.grid_sample",
    (IMAGE, GRID.transpose(0, 3, 1, 2).copy()),
    lambda x, _: onnx("GridSample", align_corners=1)(x, GRID),
)
same(
    "vision.roi_align",
    (IMAGE, BOXES),
    lambda x, r: onnx("RoiAlign", output_height=2, output_width=2, coordinate_transformation_mode="output_half_pixel")(
        x, r[:, 1:], np.int64(r[:, 0])
    ),
    (2, 2),
    1.0,
)
same("vision.roi_pool", (IMAGE, BOXES), onnx("MaxRoiPool", pooled_shape=(2, 2)), (2, 2), 1.0)

# Detection. The first two rows overlap by a half and are of one class; the third is like them, but of another.
ROWS = np.float32([[[0, 0.6, 0, 0, 2, 1], [0, 0.9, 0, 0, 2, 2], [1, 0.3, 0, 0, 2, 2], [1, 0.1, 5, 5, 6, 6]]])
BLANK, COUNTED = np.full(6, -1, "f"), (ROWS, np.int32([3]), np.int32([[4, 5, 6, 7]]))
same(
    "vision.get_valid_counts",
    ROWS[:, ::-1].copy(),
    lambda _: [np.int32([2]), np.stack([ROWS[0, 1], ROWS[0, 0], BLANK, BLANK])[None], np.int32([[2, 3, -1, -1]])],
    0.5,
)
same("vision.non_max_suppression", COUNTED, lambda *_: [np.int32([[5, 6, -1, -1]]), np.int32([[2]])])
same(
    "vision.non_max_suppression of rows",
    COUNTED,
    lambda *_: np.stack([ROWS[0, 1], BLANK, BLANK, BLANK])[None],
    force_suppress=True,
    return_indices=False,
)
same(
    "vision.all_class_non_max_suppression",
    (ROWS[..., 2:].copy(), ROWS[None, :, :, 1].copy()),
    lambda *_: [np.int64([[0, 0, 1], [0, 0, 3], [0] * 3, [0] * 3]), np.int64([2])],
    9,
    0.4,
)
same(
    "vision.multibox_prior",
    IMAGE[:, :, :1, :1].copy(),
    lambda _: np.float32([[[0.25, 0.25, 0.75, 0.75], [0, 0.375, 1, 0.625]]]),
    [0.5],
    [1, 4],
)
same(
    "vision.multibox_transform_loc",
    (
        np.float32([[[0.9, 0.2], [0.05, 0.1], [0.05, 0.7]]]),
        np.float32([[0] * 4 + [1, 0, 0, 5 * np.log(0.5)]]),
        np.float32([[[0, 0, 1, 1]] * 2]),
    ),
    lambda *_: [np.float32([[[1, 0.7, 0.1, 0.25, 1, 0.75], BLANK]]), np.int32([1])],
    threshold=0.5,
)

# QNN. Each tensor has the scale 0.5 and the zero point 100, and each result 0.75 and 30.
GIVEN, WANTED = (0.5, 100), (0.75, 30)


def real(x):
    return (x - np.float32(100)) / 2


def stored(y):
    return np.clip(np.rint(y / np.float32(0.75)) + 30, 0, 255).astype(np.uint8)


def steps(x):
    return np.floor(x / 0.75 + 0.5)


def saturated(x):
    return np.clip(x + 30, 0, 255).astype(np.uint8)


LARGE = np.uint8([101, 107, 128, 200, 255])
FUNCTIONS = {
    "abs": np.abs,
    "erf": erf,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "tanh": np.tanh,
    "sigmoid": sigmoid,
}
FUNCTIONS |= {
    "rsqrt": lambda x: x**-0.5,
    "hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "softmax": onnx("Softmax"),
}
for name, function in FUNCTIONS.items():
    same(f"qnn.{name}", LARGE, lambda x, function=function: stored(function(real(x))), *GIVEN, *WANTED)
same("qnn.leaky_relu", BYTES, lambda x: stored(np.maximum(real(x), real(x) / 8)), 0.125, *GIVEN, *WANTED)
same("qnn.quantize", A * 50, stored, *WANTED, out_dtype="uint8")
same(
    "qnn.quantize past its zero point", A * 50, lambda x: np.clip(np.rint(x) + 200, -128, 127).astype(np.int8), 1.0, 200
)
same("qnn.dequantize", BYTES, lambda x: (x - np.float32([[1], [2]])) * np.float32([[2], [4]]), [2.0, 4.0], [1, 2], 0)
same("qnn.requantize", INTS, lambda _: np.int8([[4, -3, 3], [0, 0, 6]]), 1.0, 0, 2.0, 0)
same(
    "qnn.requantize away from zero",
    INTS,
    lambda _: np.int8([[4, -4, 3], [-1, 0, 6]]),
    1.0,
    0,
    2.0,
    0,
    rounding="TONEAREST",
)
same("qnn.add", (BYTES, OTHER_BYTES), lambda a, b: saturated(steps(real(a)) + steps(real(b))), *GIVEN, *GIVEN, *WANTED)
same(
    "qnn.subtract",
    (BYTES, OTHER_BYTES),
    lambda a, b: saturated(steps(real(a)) - steps(real(b))),
    *GIVEN,
    *GIVEN,
    *WANTED,
)
same("qnn.mul", (BYTES, OTHER_BYTES), lambda a, b: saturated(steps(real(a) * real(b))), *GIVEN, *GIVEN, *WANTED)
same("qnn.simulated_quantize", A * 50, lambda x: np.float32(stored(x)), *map(relay.const, WANTED), out_dtype="uint8")
same("qnn.simulated_dequantize", np.float32(BYTES), real, *map(relay.const, GIVEN), in_dtype="uint8")
case(
    "qnn.concatenate",
    lambda *xs: qnn.concatenate(xs, [relay.const(0.5)] * 2, [relay.const(100)] * 2, *WANTED, 1),
    (BYTES, OTHER_BYTES),
    lambda *xs: saturated(steps(real(np.hstack(xs)))),
)
PIXELS, FILTERS, ZEROS = np.uint8(np.abs(IMAGE) * 70), np.uint8(np.abs(KERNEL) * 70), (100, 3, 1.0, 1.0)
same("qnn.dense", (BYTES, OTHER_BYTES), lambda x, w: (np.int32(x) - 100) @ (np.int32(w) - 3).T, *ZEROS, 2)
same(
    "qnn.batch_matmul",
    (BYTES[None], OTHER_BYTES[None]),
    lambda a, b: (np.int32(a) - 100) @ (np.int32(b[0]) - 3).T,
    *ZEROS,
)
same(
    "qnn.conv2d",
    (PIXELS, FILTERS),
    onnx("ConvInteger", np.uint8(100), np.uint8(3), pads=[1] * 4),
    *ZEROS,
    (3, 3),
    4,
    padding=1,
)
DEPTHWISE, KERNEL_ZEROS = FILTERS.reshape(-1)[: PIXELS.shape[1] * 18].reshape(-1, 2, 3, 3), np.arange(PIXELS.shape[1])
same(
    "qnn.conv2d depthwise, with a zero point for each input channel",
    (PIXELS, DEPTHWISE),
    lambda x, w: np.int32(
        onnx("Conv", group=len(w))(np.float32(x) - 100, np.float32(w.T - KERNEL_ZEROS).T.reshape(-1, 1, 3, 3))
    ),
    100,
    relay.const(KERNEL_ZEROS, "int32"),
    1.0,
    1.0,
    (3, 3),
    2 * len(DEPTHWISE),
    groups=len(DEPTHWISE),
)
same(
    "qnn.conv2d_transpose",
    (PIXELS, FILTERS),
    lambda x, w: np.int32(onnx("ConvTranspose")(np.float32(x) - 100, np.float32(w) - 3)),
    *ZEROS,
)

same(
    "nn.max_pool1d over padding alone",
    (np.float32([[[1, 2]]]),),
    lambda _: np.float32([[[np.finfo(np.float32).min, 2]]]),
    2,
    strides=2,
    padding=(2, 0),
)

# Dynamic forms.
TWO = np.array(2, np.int32)
same("reshape dynamic", (A, np.int64([0, -1])), lambda x, _: x.reshape(2, 12))
same("tile dynamic", (B, np.int32([2, 3])), np.tile)
same("broadcast_to dynamic", (B, np.int32([3, 2])), np.broadcast_to)
same("expand_dims dynamic", (A, TWO), lambda x, _: x[:, :, None])
same("strided_slice dynamic", (A, np.int32([0, -1]), np.int32([9, -9]), np.int32([1, -2])), lambda x, *_: x[:, ::-2])
same("zeros dynamic", np.int32([2, 1]), lambda shape: np.zeros(shape, "f"), "float32")
same("topk dynamic", (A, TWO), lambda x, _: np.sort(x)[..., :2], ret_type="values", is_ascend=True)
same("nn.pad dynamic", (B, np.int32([[1, 0], [0, 2]])), np.pad)
same(
    "nn.upsampling dynamic",
    (IMAGE, np.float32(TWO)[...], np.float32(TWO)[...]),
    lambda x, *_: x.repeat(2, 2).repeat(2, 3),
)
same(
    "image.resize2d dynamic",
    (IMAGE, np.int32([3, 7])),
    lambda x, _: onnx("Resize", None, None, np.int64([2, 4, 3, 7]), mode="linear")(x),
)
