"""MXNet's operators, many to a graph, each with its answer from NumPy or ONNX Runtime. The slow tests give the same
graphs to MXNet, which shows that these answers are its own."""

import itertools
import math

import numpy as np

from mxnet_files import Graph
from support import make_model, node, random, reference

erf = np.vectorize(math.erf)


class Suite(Graph):
    """A graph with its inputs, and what each of its heads should be."""

    def __init__(self):
        super().__init__()
        self.feeds, self.expected = {}, []

    def input(self, array):
        name = f"in{len(self.feeds)}"
        self.feeds[name] = array
        return self.variable(name)

    def expect(self, expected, op, *inputs, dtype=np.float32, **attributes):
        """`expected` is a list for an operator with several outputs."""
        index, _ = self.add(op, *inputs, **attributes)
        for output, array in enumerate(expected if isinstance(expected, list) else [expected]):
            self.heads.append((index, output))
            self.expected.append((f"{op} {attributes}", np.atleast_1d(array).astype(dtype)))


def in_onnx(op, *arrays, opset=17, **attributes):
    feeds = {f"x{index}": array for index, array in enumerate(arrays)}
    return reference(make_model([node(op, list(feeds), ["y"], **attributes)], feeds, ["y"], opset=opset), feeds)["y"]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def standardized(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def along_channels(vector):
    return vector[:, None, None]


def pooled(x, pool_type, kernel, stride, pad, full=False, count_include_pad=True):
    rounded = math.ceil if full else math.floor
    sizes = [1 + rounded((size + 2 * pad - kernel) / stride) for size in x.shape[2:]]
    y = np.empty((*x.shape[:2], *sizes), np.float32)
    for place in np.ndindex(*sizes):
        starts = [index * stride - pad for index in place]
        window = x[(..., *(slice(max(start, 0), start + kernel) for start in starts))].reshape(*x.shape[:2], -1)
        padded = math.prod(min(kernel, size + pad - start) for start, size in zip(starts, x.shape[2:], strict=True))
        if pool_type == "max":
            y[(..., *place)] = window.max(-1, initial=np.finfo(np.float32).min)
        else:
            divisor = 1 if pool_type == "sum" else padded if count_include_pad else window.shape[-1]
            y[(..., *place)] = window.sum(-1) / divisor
    return y


def deformed(x, offsets, weights):
    """A 3x3 kernel with a pad of 1."""
    y = np.zeros((len(x), len(weights), *x.shape[2:]))
    for member, row, column, i, j in np.ndindex(len(x), *x.shape[2:], 3, 3):
        place = np.array([row + i - 1, column + j - 1]) + offsets[member, 6 * i + 2 * j :, row, column][:2]
        if (place >= 0).all() and (place < x.shape[2:]).all():
            hats = [
                np.maximum(0, 1 - abs(np.arange(size) - min(at, size - 1)))
                for at, size in zip(place, x.shape[2:], strict=True)
            ]
            y[member, :, row, column] += weights[:, :, i, j] @ (hats[0] @ x[member] @ hats[1])
    return y


def convolutions(suite):
    x, w, b = random(2, 4, 7, 8), random(6, 2, 3, 2), random(6)
    data = suite.input(x)
    y = in_onnx("Conv", x, w, b, group=2, strides=[2, 1], pads=[1, 2, 1, 2], dilations=[1, 2])
    geometry = {"kernel": "(3L, 2L)", "stride": "[2,1]", "pad": (1, 2), "dilate": (1, 2)}
    suite.expect(y, "Convolution", data, w, b, num_filter=6, num_group=2, workspace=256, layout=None, **geometry)
    line, w = random(2, 3, 9), random(5, 3, 3)
    y = in_onnx("Conv", line, w)
    suite.expect(y, "Convolution", suite.input(line), w, kernel=(3,), num_filter=5, no_bias=1, stride=(), layout="NCW")
    w, geometry = random(4, 3, 3, 3), {"kernel": (3, 3), "stride": (2, 2), "num_filter": 6, "num_group": 2}
    y = in_onnx("ConvTranspose", x, w, b, group=2, strides=[2, 2], pads=[1, 0, 1, 0], output_padding=[1, 0])
    suite.expect(y, "Deconvolution", data, w, b, pad=(1, 0), adj=(1, 0), no_bias=False, target_shape=(0, 0), **geometry)
    y = in_onnx("ConvTranspose", x, w, group=2, strides=[2, 2])
    suite.expect(y[:, :, 1:, 1:-1], "Deconvolution", data, w, target_shape=(14, 15), **geometry)
    w = random(4, 1, 4, 4)
    y = in_onnx("ConvTranspose", x, w, group=4, strides=[2, 2], pads=[1] * 4)
    suite.expect(y, "UpSampling", data, w, scale=2, sample_type="bilinear", num_filter=4, num_args=2)
    offsets, w = random(2, 18, 7, 8), random(3, 4, 3, 3)
    geometry = {"kernel": (3, 3), "pad": (1, 1), "num_filter": 3, "no_bias": True}
    suite.expect(deformed(x, offsets, w), "_contrib_DeformableConvolution", data, suite.input(offsets), w, **geometry)


def pools(suite):
    x = random(1, 2, 6, 7)
    data = suite.input(x)
    # The last of the maxima has a window that starts past the input.
    for kind, kernel, stride, pad in [("avg", 3, 2, 1), ("sum", 2, 3, 1), ("max", 3, 2, 0), ("max", 2, 2, 1)]:
        for convention in ("valid", "full"):
            geometry = {"kernel": (kernel,) * 2, "stride": (stride,) * 2, "pad": (pad,) * 2}
            y = pooled(x, kind, kernel, stride, pad, convention == "full")
            suite.expect(y, "Pooling", data, pool_type=kind, pooling_convention=convention, **geometry)
    y = pooled(x, "avg", 3, 1, 1, count_include_pad=False)
    suite.expect(y, "Pooling", data, pool_type="avg", kernel=(3, 3), pad=(1, 1), count_include_pad=False)
    y = np.sqrt(pooled(x * x, "sum", 2, 1, 0))
    suite.expect(y, "Pooling", data, pool_type="lp", p_value=2, kernel=(2, 2))
    y = pooled(x.transpose(0, 3, 1, 2), "max", 2, 1, 0).transpose(0, 2, 3, 1)
    suite.expect(y, "Pooling", data, kernel=(2, 2), layout="NHWC")
    suite.expect(x.mean((2, 3), keepdims=True), "Pooling", data, pool_type="avg", global_pool=True, kernel=(9, 9))
    suite.expect(x.max((2, 3), keepdims=True), "Pooling", data, global_pool=True)
    y = [
        [x[..., i * 6 // 4 : -(-(i + 1) * 6 // 4), 2 * j : 2 * j + 3].mean((2, 3)) for j in range(3)] for i in range(4)
    ]
    suite.expect(np.transpose(y, (2, 3, 0, 1)), "_contrib_AdaptiveAvgPooling2D", data, output_size=(4, 3))
    suite.expect(x.mean((2, 3), keepdims=True), "_contrib_AdaptiveAvgPooling2D", data, output_size=1)
    tripled, large = x.repeat(3, 2).repeat(3, 3), random(1, 2, 18, 21)
    nearest = {"scale": 3, "sample_type": "nearest"}
    suite.expect(tripled, "UpSampling", data, num_args=1, workspace=512, **nearest)
    suite.expect(np.concatenate([tripled, large], 1), "UpSampling", data, suite.input(large), num_args=2, **nearest)
    for sizes, attributes in [((9, 4), {"height": 9, "width": 4}), ((9, 14), {"scale_height": 1.5, "scale_width": 2})]:
        scales = np.float32([1, 1, sizes[0] / 6 + 1e-3, sizes[1] / 7 + 1e-3])
        y = in_onnx("Resize", x, np.float32([]), scales, mode="linear", coordinate_transformation_mode="align_corners")
        suite.expect(y, "_contrib_BilinearResize2D", data, **attributes)


def normalizations(suite):
    x = random(2, 4, 3, 4)
    data, parameters = suite.input(x), [*random(3, 4), abs(random(4)) / 100]
    gamma, beta, mean, variance = map(along_channels, parameters)
    suite.expect((x - mean) / np.sqrt(variance + 1e-3) + beta, "BatchNorm", data, *parameters)
    y = (x - parameters[2]) / np.sqrt(parameters[3] + 2e-5) * parameters[0] + parameters[1]
    suite.expect(y, "BatchNorm", data, *parameters, fix_gamma="false", eps="2e-05", axis=-1, momentum=0.9)
    suite.expect(standardized(x, (2, 3), 1e-3) * gamma + beta, "InstanceNorm", data, *parameters[:2])
    suite.expect(standardized(x, 1, 1e-5) * gamma + beta, "LayerNorm", data, *parameters[:2], axis=1)
    y = standardized(x.reshape(2, 2, -1), 2, 1e-5) * gamma[:2, 0] + beta[:2, 0]
    suite.expect(y.reshape(x.shape), "GroupNorm", data, parameters[0][:2], parameters[1][:2], num_groups=2)
    for mode, axes in {"instance": (1, 2, 3), "channel": 1, "spatial": (2, 3)}.items():
        suite.expect(x / np.sqrt((x * x).sum(axes, keepdims=True)), "L2Normalization", data, mode=mode)
    suite.expect(in_onnx("LRN", x, size=3, alpha=0.5, bias=2.0), "LRN", data, nsize=3, alpha=0.5)


def activations(suite):
    x = random(2, 3, 3, 3)
    data, slopes = suite.input(x), random(3)
    kinds = {"relu": np.maximum(x, 0), "sigmoid": sigmoid(x), "tanh": np.tanh(x)}
    for kind, y in (kinds | {"softrelu": np.log1p(np.exp(x)), "softsign": x / (1 + abs(x))}).items():
        suite.expect(y, "Activation", data, act_type=kind)
    for kind, below in {"leaky": x / 4, "rrelu": x * 0.2295, "elu": np.expm1(x) / 4}.items():
        suite.expect(np.where(x < 0, below, x), "LeakyReLU", data, act_type=kind)
    suite.expect(in_onnx("Selu", x), "LeakyReLU", data, act_type="selu")
    suite.expect(x * (1 + erf(x / math.sqrt(2))) / 2, "LeakyReLU", data, act_type="gelu")
    for slope in (slopes, slopes[:1]):
        suite.expect(np.where(x < 0, x * along_channels(slope), x), "LeakyReLU", data, slope, act_type="prelu")
    suite.expect(np.clip(x * 0.2 + 0.5, 0, 1), "hard_sigmoid", data)
    suite.expect(softmax(x / 2, -1), "softmax", data, temperature=2.0)
    suite.expect(np.log(softmax(x, 1)), "log_softmax", data, axis=1)
    suite.expect(softmax(-x, 2), "softmin", data, axis=2)
    suite.expect(softmax(x, 1), "SoftmaxActivation", data, mode="channel")
    suite.expect(softmax(x, -1), "SoftmaxActivation", data)
    for flag, axes in {"use_ignore": (1, 2, 3), "multi_output": 1, "preserve_shape": 3}.items():
        suite.expect(softmax(x, axes), "SoftmaxOutput", data, suite.variable(f"{flag}_label"), **{flag: True})
    suite.expect(sigmoid(x), "LogisticRegressionOutput", data, suite.variable("logistic_label"))
    suite.expect(x, "LinearRegressionOutput", data, suite.variable("linear_label"), grad_scale=0.5)
    suite.expect(x, "Dropout", data, p=0.4, axes=(), mode="training")
    suite.expect(x, "BlockGrad", data)


def products(suite):
    x, w, b = random(2, 3, 4), random(5, 12), random(5)
    data = suite.input(x)
    suite.expect(x.reshape(2, 12) @ w.T + b, "FullyConnected", data, w, b, num_hidden=5)
    w = random(5, 4)
    suite.expect(x @ w.T, "FullyConnected", data, w, num_hidden=5, flatten=False, no_bias=True)
    suite.expect(np.tensordot(x, w.T, 1), "dot", data, suite.input(w), transpose_b=True)
    suite.expect(np.tensordot(x, x, (0, 0)), "dot", data, data, transpose_a=True)
    suite.expect(x.transpose(0, 2, 1) @ x, "batch_dot", data, data, transpose_a=True)
    suite.expect(x @ x.transpose(0, 2, 1) / 2, "_linalg_gemm2", data, data, transpose_b=True, alpha=0.5)
    ids = suite.input(np.float32([[0, 4], [2, 1]]))
    suite.expect(w[[[0, 4], [2, 1]]], "Embedding", ids, w, input_dim=5, output_dim=4, dtype="float32")
    suite.expect(x.take([[0, 2], [2, 1]], 1), "take", data, ids, axis=1)
    suite.expect(x.take([[0, 0], [2, 1]], 2), "take", data, ids, axis=-1, mode="wrap")


def arithmetic(suite):
    x, row = np.float32([[0.5, 1.5, 2.5], [2, 0.25, 3]]), np.float32([2, 1.5, 0.75])
    data, other, short = suite.input(x), suite.input(x[::-1] * 2), suite.input(row)
    binary = {"sub": np.subtract, "add": np.add, "mul": np.multiply, "div": np.divide, "mod": np.mod}
    binary |= {"power": np.power, "maximum": np.maximum, "minimum": np.minimum, "equal": np.equal}
    binary |= {"not_equal": np.not_equal, "greater": np.greater, "greater_equal": np.greater_equal}
    for name, function in (binary | {"lesser": np.less, "lesser_equal": np.less_equal}).items():
        name_with_scalar = {"add": "plus", "sub": "minus"}.get(name, name)
        suite.expect(function(x, x[::-1] * 2), f"_{name}", data, other)
        suite.expect(function(x, row), f"broadcast_{name}", data, short)
        suite.expect(function(x, 1.5), f"_{name_with_scalar}_scalar", data, scalar=1.5, is_int=False)
        if name in ("sub", "div", "mod", "power"):
            suite.expect(function(2, x), f"_r{name_with_scalar}_scalar", data, scalar=2)
    suite.expect(2 * x + x[::-1] * 2, "add_n", data, other, data, num_args=3)
    signed = (x - 2) / 2
    small = suite.input(signed)
    angular = ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh")
    for name in ("abs", "negative", "square", "sign", "floor", "ceil", "exp", "expm1", *angular):
        suite.expect(getattr(np, name)(signed), name, small)
    for name in ("sqrt", "log", "log2", "log10", "log1p", "reciprocal", "trunc"):
        suite.expect(getattr(np, name)(x), name, data)
    suite.expect(x**-0.5, "rsqrt", data)
    suite.expect(-np.floor(x + 0.5), "round", suite.input(-x))
    suite.expect(x.clip(1, 2), "clip", data, a_min=1, a_max=2.0)
    suite.expect(np.where(signed != 0, x, signed), "where", small, data, small)
    suite.expect(np.stack([signed[0], x[1]]), "where", suite.input(np.float32([0, 7])), data, small)
    whole = suite.add("Cast", data, dtype="int32")
    suite.expect(x.astype(int) * 3, "_mul_scalar", whole, scalar=3, is_int=True, dtype=np.int32)
    suite.expect(x.astype(int) * 0.5, "_mul_scalar", whole, scalar=0.5, is_int=False, dtype=np.float64)


def reductions(suite):
    x = random(2, 3, 4)
    data = suite.input(x)
    for name in ("sum", "mean", "prod", "max", "min"):
        suite.expect(getattr(x, name)((0, 2)), name, data, axis=(-1, 0))
    suite.expect(x.sum(), "sum", data)
    suite.expect(x.mean((0, 2), keepdims=True), "mean", data, axis=1, exclude=True, keepdims=True)
    suite.expect(np.linalg.norm(x, axis=1), "norm", data, axis=1)
    suite.expect(abs(x).sum(2), "norm", data, axis=2, ord=1)
    suite.expect(x.argmax(-1), "argmax", data, axis=-1)
    suite.expect(x.argmin(1, keepdims=True), "argmin", data, axis=1, keepdims=True)


def movement(suite):
    x, small = random(2, 4, 6, 4), random(2, 1, 3, 1)
    data, like = suite.input(x), suite.input(small)
    codes = {
        (0, 2, -1, 0): (2, 2, 12, 4),
        (-3, -2): (8, 6, 4),
        (0, -4, -1, 2, -3): (2, 2, 2, 24),
        (8, 0, -1): (8, 4, 6),
    }
    for shape, result in codes.items():
        suite.expect(x.reshape(result), "Reshape", data, shape=shape)
    suite.expect(x.reshape(8, 6, 4), "Reshape", data, shape=(-1, 0, 0), reverse=True)
    suite.expect(x.reshape(2, 96), "Reshape", data, target_shape=(9, 0), keep_highest=True)
    ranges = {"lhs_begin": 2, "lhs_end": -1, "rhs_end": 3}
    suite.expect(x.reshape(2, 4, 2, 1, 3, 4), "reshape_like", data, like, **ranges)
    suite.expect(x.reshape(2, 96), "Flatten", data)
    suite.expect(x[..., None], "expand_dims", data, axis=-1)
    suite.expect(small.squeeze(), "squeeze", like)
    suite.expect(small.squeeze(1), "squeeze", like, axis=1)
    suite.expect(x.T, "transpose", data)
    suite.expect(x.transpose(0, 2, 3, 1), "transpose", data, axes=(0, 2, 3, 1))
    suite.expect(x.swapaxes(0, 2), "SwapAxis", data, dim2=2)
    suite.expect(np.concatenate([x, x], 1), "Concat", data, data, num_args=2)
    suite.expect(np.stack([small, small], -1), "stack", like, like, num_args=2, axis=-1)
    suite.expect(np.split(x, 2, 1), "SliceChannel", data, num_outputs=2)
    suite.expect(list(x), "SliceChannel", data, num_outputs=2, axis=0, squeeze_axis=True)
    suite.expect(x[:, 1:-1, 4::-2], "slice", data, begin=(None, 1, 4), end=(None, -1, None), step=(None, 1, -2))
    suite.expect(x[..., -3:], "slice_axis", data, axis=3, begin=-3, end=None)
    suite.expect(x[:, :, :3, :1], "slice_like", data, like, axes=(2, -1))
    suite.expect(x[:, :, 1:4, 2:3], "Crop", data, like, num_args=2, offset=(1, 2))
    suite.expect(x[:, :, 1:4, 1:3], "Crop", data, num_args=1, h_w=(3, 2), center_crop=True)
    suite.expect(x[::-1, :, ::-1], "reverse", data, axis=(0, 2))
    for mode in ("edge", "reflect", "constant"):
        y = np.pad(x, [(0, 0), (0, 0), (1, 2), (3, 0)], mode, **({"constant_values": 2} if mode == "constant" else {}))
        suite.expect(y, "Pad", data, mode=mode, pad_width=(0, 0, 0, 0, 1, 2, 3, 0), constant_value=2)
    suite.expect(np.tile(small, (2, 3)), "tile", like, reps=(2, 3))
    suite.expect(small.repeat(2, 2), "repeat", like, repeats=2, axis=2)
    suite.expect(small.repeat(3), "repeat", like, repeats=3)
    stretched = np.broadcast_to(small, (2, 4, 3, 1))
    suite.expect(stretched, "broadcast_to", like, shape=(0, 4, 0, 0))
    suite.expect(stretched, "broadcast_axis", like, axis=1, size=4)
    suite.expect(stretched, "broadcast_like", like, data, lhs_axes=(1,), rhs_axes=(-1,))
    suite.expect(in_onnx("DepthToSpace", x, blocksize=2), "depth_to_space", data, block_size=2)
    suite.expect(in_onnx("SpaceToDepth", x, blocksize=2), "space_to_depth", data, block_size=2)
    suite.expect(np.ones_like(small), "ones_like", like)
    suite.expect(np.full((2, 3), 1.5), "_full", shape=(2, 3), value=1.5)
    suite.expect(np.arange(1, 4, 0.7).repeat(2), "_arange", start=1, stop=4, step=0.7, repeat=2)
    suite.expect(np.array(x.shape), "shape_array", data, dtype=np.int64)


def recurred(mode, x, weights, hidden, cell):
    """One layer, forwards. `weights` is the two matrices and their biases."""
    outputs = []
    for step in x:
        fresh, past = step @ weights[0].T + weights[2], hidden @ weights[1].T + weights[3]
        if mode == "lstm":
            admit, keep, candidate, show = np.split(fresh + past, 4, 1)
            cell = sigmoid(keep) * cell + sigmoid(admit) * np.tanh(candidate)
            hidden = sigmoid(show) * np.tanh(cell)
        elif mode == "gru":
            reset, update, _ = np.split(sigmoid(fresh + past), 3, 1)
            candidate = np.tanh(np.split(fresh, 3, 1)[2] + reset * np.split(past, 3, 1)[2])
            hidden = (1 - update) * candidate + update * hidden
        else:
            hidden = np.maximum(fresh + past, 0)
        outputs.append(hidden)
    return np.stack(outputs), hidden, cell


def recurrences(suite):
    size, sequence = 3, random(4, 2, 5)
    data = suite.input(sequence)
    for mode, gates, layers, directions in [("lstm", 4, 2, 2), ("gru", 3, 1, 1), ("rnn_relu", 1, 1, 2)]:
        x, states, cells, seeds = sequence, random(2, layers * directions, 2, size), [], itertools.count()
        lasts = []
        for _ in range(layers):
            outputs = []
            for step in (1, -1)[:directions]:
                shapes = [(gates * size, x.shape[2]), (gates * size, size), (gates * size,), (gates * size,)]
                cells.append([random(*shape, seed=next(seeds)) / 2 for shape in shapes])
                y, *last = recurred(mode, x[::step], cells[-1], *states[:, len(lasts)])
                outputs.append(y[::step])
                lasts.append(last)
            x = np.concatenate(outputs, 2)
        packed = np.concatenate([part.ravel() for half in (0, 2) for cell in cells for part in cell[half : half + 2]])
        firsts = [suite.input(state) for state in states[: 1 + (mode == "lstm")]]
        attributes = {"state_size": size, "num_layers": layers, "bidirectional": directions == 2, "mode": mode}
        expected = [x, *np.swapaxes(lasts, 0, 1)[: len(firsts)]]
        suite.expect(expected, "RNN", data, packed, *firsts, state_outputs=True, projection_size=None, **attributes)
    zeros = suite.add("_zeros", shape=(2, 0, size))
    y = [
        recurred("rnn_relu", sequence[::step], cell, np.zeros((2, size)), None)[0]
        for step, cell in zip((1, -1), cells, strict=True)
    ]
    suite.expect(np.concatenate([y[0], y[1][::-1]], 2), "RNN", data, packed, zeros, **attributes)


FAMILIES = [convolutions, pools, normalizations, activations, products, arithmetic, reductions, movement, recurrences]


def suite_of(family):
    suite = Suite()
    family(suite)
    return suite


def detector(channels=10):
    """A net like MTCNN's first, with a batch norm, as a suite whose only input is "data"."""
    suite, x = Suite(), random(1, 3, 13, 12)
    suite.feeds["data"] = x
    w, b, slopes, last = (
        random(channels, 3, 3, 3),
        random(channels),
        random(channels, seed=1),
        random(2, channels, 1, 1),
    )
    statistics = [*random(3, channels), abs(random(channels))]
    value = suite.add("Convolution", suite.variable("data"), w, b, name="conv1", kernel="(3,3)", num_filter=channels)
    value = suite.add("BatchNorm", value, *statistics, name="bn1", fix_gamma=False, eps=0.001)
    value = suite.add("LeakyReLU", value, suite.weight("prelu1_gamma", slopes), name="prelu1", act_type="prelu")
    value = suite.add("Pooling", value, name="pool1", kernel="(2,2)", stride="(2,2)", pooling_convention="full")
    value = suite.add("Convolution", value, last, name="conv2", kernel="(1,1)", num_filter=2, no_bias=True)
    y = in_onnx("BatchNormalization", in_onnx("Conv", x, w, b), *statistics, epsilon=1e-3)
    y = in_onnx("Conv", pooled(np.where(y < 0, y * along_channels(slopes), y), "max", 2, 2, 0, full=True), last)
    suite.expect(softmax(y, 1), "SoftmaxOutput", value, suite.variable("prob_label"), name="prob", multi_output=True)
    return suite
