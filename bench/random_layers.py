"""Draws single layers and short chains of them as ONNX models, from every family of operators."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

T = TypeVar("T")
CHANNELS = (3, 8, 16, 24, 32, 48, 64, 96, 128, 160, 256, 384, 512)
WIDTHS = (32, 64, 100, 128, 256, 384, 512, 768, 1000, 1024, 2048, 4096)
TYPES = (*[np.float32] * 12, np.float16, np.float64, np.int32, np.int64)


class Draw:
    """The model of one seed, as it is built."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.is_dynamic = self.chance(0.4)
        self.nodes: list[onnx.NodeProto] = []
        self.declared: list[onnx.ValueInfoProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.feeds: dict[str, NDArray[Any]] = {}
        self.words: list[str] = []
        self.tolerance = 1e-4

    def pick(self, *options: T) -> T:
        return options[self.between(0, len(options) - 1)]

    def between(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def chance(self, probability: float) -> bool:
        return bool(self.random.random() < probability)

    def shape(self, least_rank: int = 2) -> list[int]:
        """With about 0.2 to 2 million elements, spread unevenly over its axes."""
        logarithm = self.random.uniform(math.log(2e5), math.log(2e6))
        shares = self.random.dirichlet([2] * self.between(least_rank, 4))
        sizes = [max(2, round(math.exp(logarithm * share))) for share in shares]
        return [2 ** round(math.log2(size)) if self.chance(0.4) else size for size in sizes]

    def image(self, axes: int = 2, elements: float = 4e5) -> list[int]:
        batch, channels = self.pick(1, 1, 1, 2, 4), self.pick(*CHANNELS)
        side = (elements * self.random.uniform(0.3, 2) / batch / channels) ** (1 / axes)
        return [batch, channels, *(max(7, round(side * self.random.uniform(0.8, 1.25))) for _ in range(axes))]

    def values(self, shape: Sequence[int], dtype: DTypeLike = np.float32, scale: float = 1) -> NDArray[Any]:
        kind = np.dtype(dtype).kind
        if kind == "f":
            self.tolerance = max(self.tolerance, 1e-2 * (dtype == np.float16))
            return (scale * self.random.standard_normal(shape)).astype(dtype)
        return np.asarray(self.random.integers(-63 if kind == "i" else 0, 2 if kind == "b" else 64, shape), dtype)

    def input(self, array: NDArray[Any], fixed: Sequence[int] = ()) -> str:
        """In a dynamic model the axes that are not `fixed` are symbols, and equal sizes share one."""
        name = f"x{len(self.feeds)}"
        kept = [axis % array.ndim for axis in fixed]
        is_fixed = [
            not self.is_dynamic or axis in kept or (axis and size == 1) for axis, size in enumerate(array.shape)
        ]
        shape = [size if is_fixed[axis] else f"n{size}" for axis, size in enumerate(array.shape)]
        self.declared.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape))
        self.feeds[name] = array
        self.words.append(f"{array.dtype}{list(array.shape)}".replace(" ", ""))
        return name

    def tensor(self, shape: Sequence[int], dtype: DTypeLike = np.float32, fixed: Sequence[int] = ()) -> str:
        return self.input(self.values(shape, dtype), fixed)

    def weight(self, *shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        self.words.append(f"w{list(shape)}".replace(" ", ""))
        return self.values(shape, dtype, 1 / math.sqrt(math.prod(shape[1:])))

    def add(self, op: str, *operands: Any, outputs: int = 1, **attributes: Any) -> str:
        """An operand that is not a name is a constant. Returns the name of the first result."""
        names = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
        results = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
        domain, _, name = op.rpartition(".")
        self.nodes.append(helper.make_node(name, names, results, domain=domain, **attributes))
        lists = [operand for operand in operands if isinstance(operand, list)]
        settings = [*map(str, lists), *(f"{key}={value}" for key, value in attributes.items())]
        self.words.append(f"{name}({','.join(settings)})".replace(" ", ""))
        return results[0]

    def constant(self, value: Any) -> str:
        self.weights.append(numpy_helper.from_array(np.asarray(value), f"w{len(self.weights)}"))
        return str(self.weights[-1].name)

    def model(self) -> onnx.ModelProto:
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.nodes[-1].output]
        graph = helper.make_graph(self.nodes, "layer", self.declared, outputs, self.weights)
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def __str__(self) -> str:
        return " ".join(["dynamic"] * self.is_dynamic + self.words)


ANYWHERE = ("Abs", "Neg", "Sign", "Relu", "Floor", "Round", "Exp", "Erf", "Tanh", "Sigmoid", "Softplus", "Softsign")
ANYWHERE_TOO = ("Elu", "Selu", "Mish", "Gelu", "HardSwish", "LeakyRelu", "Sin", "Cos", "Atan", "Sinh", "Cosh", "Asinh")


def unary(d: Draw) -> None:
    if d.chance(0.7):
        d.add(d.pick(*ANYWHERE, *ANYWHERE_TOO), d.tensor(d.shape(), d.pick(*TYPES[:-2])))
        return
    x = d.input(d.random.uniform(0.01, 0.99, d.shape()).astype(np.float32))
    op = d.pick("Log", "Sqrt", "Reciprocal", "Asin", "Acos", "Tan", "Atanh", "Pow")
    d.add(op, x, *[np.float32(d.pick(0.75, 2.2, 3))] * (op == "Pow"))


def binary(d: Draw) -> None:
    shape, dtype = d.shape(), d.pick(*TYPES)
    x, y = d.tensor(shape, dtype), d.tensor([size if d.chance(0.6) else 1 for size in shape], dtype)
    op = d.pick("Add", "Sub", "Mul", "Max", "Min", "Less", "Equal", "Where", "Cast")
    if op == "Where":
        d.add(op, d.tensor(shape, np.bool_), x, y)
    elif op == "Cast":
        d.add(op, d.add("Add", x, y), to=d.pick(1, 6, 7, 9, 10, 11))
    else:
        d.add(op, x, y)


def reduction(d: Draw) -> None:
    shape = d.shape()
    x, axis = d.tensor(shape, d.pick(*TYPES)), d.between(0, len(shape) - 1)
    op = d.pick("Sum", "Sum", "Mean", "Max", "Min", "L2", "SumSquare", "ArgMax", "ArgMin", "CumSum", "TopK")
    if op.startswith("Arg"):
        d.add(op, x, axis=axis)
    elif op == "CumSum":
        d.words.append(f"axis={axis}")
        d.add(op, x, np.int64(axis))
    elif op == "TopK":
        d.add(op, x, [min(d.pick(1, 5, 100), shape[axis])], axis=axis, outputs=2)
    else:
        d.add(f"Reduce{op}", x, [i for i in range(len(shape)) if i == axis or d.chance(0.3)])


def normalization(d: Draw) -> None:
    op = d.pick("Softmax", "Softmax", "LogSoftmax", "Lp", "Layer", "RMS", "Instance", "Batch", "Group")
    shape = d.image() if op in ("Instance", "Batch", "Group") else d.shape()
    axis = 1 if op in ("Instance", "Batch", "Group") else -1
    x, scale = d.tensor(shape, fixed=[axis]), 1 + d.values([shape[axis]]) ** 2
    if op in ("Softmax", "LogSoftmax", "Lp"):
        d.add("LpNormalization" if op == "Lp" else op, x, axis=d.pick(-1, d.between(0, len(shape) - 1)))
    elif op == "Group":
        d.add("GroupNormalization", x, scale, scale, num_groups=math.gcd(shape[1], 32))
    else:
        d.add(f"{op}Normalization", x, *[scale] * {"RMS": 1, "Batch": 4}.get(op, 2))


def movement(d: Draw) -> None:
    shape, dtype = d.shape(), d.pick(*TYPES, np.uint8)
    rank, axis = len(shape), d.between(0, len(shape) - 1)
    op = d.pick("Transpose", "Transpose", "Concat", "Slice", "Pad", "Gather", "GatherElements", "Tile", "Trilu")
    x = d.tensor(shape, dtype)
    if op == "Transpose":
        order = [int(i) for i in d.random.permutation(rank)]
        d.add(op, x, perm=order[::-1] if order == sorted(order) else order)
    elif op == "Concat":
        d.add(op, x, d.tensor(shape, dtype), axis=axis)
    elif op == "Slice":
        d.add(op, x, *d.pick(([1], [-1], [axis], [1]), ([0], [2**31], [axis], [2]), ([-1], [-(2**31)], [axis], [-1])))
    elif op == "Pad":
        d.add(op, x, [d.pick(0, 1) for _ in range(2 * rank)], mode=d.pick("constant", "constant", "reflect", "edge"))
    elif op == "Tile":
        d.add(op, x, [1 + (i == axis) for i in range(rank)])
    elif op == "Trilu":
        d.add(op, x)
    else:
        indices = d.random.integers(0, shape[axis], shape[axis] if op == "Gather" else shape)
        d.add(op, x, d.input(indices), axis=axis)


def resampling(d: Draw) -> None:
    shape = d.image()
    x, op = d.tensor(shape, fixed=[1]), d.pick("Resize", "Resize", "GridSample", "SpaceToDepth", "DepthToSpace")
    if op == "Resize":
        scale = d.pick(0.5, 1.5, 2, 2)
        d.words.append(f"scale={scale}")
        scales = np.array([1, 1, scale, scale], np.float32)
        d.add(op, x, "", scales, mode=d.pick("nearest", "linear", "linear", "cubic"))
    elif op == "GridSample":
        d.add(op, x, d.input(d.values([shape[0], *shape[2:], 2], scale=0.5), [-1]), mode=d.pick("linear", "nearest"))
    else:
        d.add(op, x, blocksize=2)


def pool(d: Draw, x: str, axes: int) -> None:
    op, size = d.pick("MaxPool", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"), d.pick(2, 3, 3, 5)
    window: dict[str, Any]
    window = {"kernel_shape": [size] * axes, "strides": [d.pick(1, 2)] * axes, "pads": [(size - 1) // 2] * 2 * axes}
    d.add(op, x, **({} if op.startswith("Global") else window))


def pooling(d: Draw) -> None:
    axes = d.pick(1, 2, 2, 2, 3)
    pool(d, d.tensor(d.image(axes), fixed=[1]), axes)


def convolve(d: Draw, x: str, channels: int, axes: int, dtype: DTypeLike = np.float32) -> tuple[str, int]:
    groups = d.pick(1, 1, 1, channels, math.gcd(channels, d.pick(2, 4, 32)))
    outputs = channels * d.pick(1, 1, 2) if groups > 1 else d.pick(*CHANNELS[:-2])
    size = d.pick(1, 3, 3, *[(5, 7, 15, 31), (1, 5, 7), (3,)][axes - 1])
    stride, dilation = d.pick((1, 1), (1, 1), (1, 1), (2, 1), (1, 2))
    window: dict[str, Any]
    window = {"strides": [stride] * axes, "dilations": [dilation] * axes, "pads": [size // 2 * dilation] * 2 * axes}
    weights = d.weight(outputs, channels // groups, *[size] * axes, dtype=dtype)
    if dtype != np.int8:
        return d.add("Conv", x, weights, d.values([outputs], dtype), group=groups, **window), outputs
    scales = [np.float32(scale) for scale in (1, 1 / 64 / math.sqrt(weights[0].size), 1)]
    operands = [x, scales[0], np.uint8(30), weights, scales[1], np.int8(0), scales[2], np.uint8(128)]
    d.tolerance = 1e-2
    return d.add("QLinearConv", *operands, group=groups, **window), outputs


def convolution(d: Draw) -> None:
    axes = d.pick(1, 2, 2, 2, 2, 3)
    shape = d.image(axes, 1e5)
    if d.chance(0.15):
        size, stride = d.pick((2, 2), (3, 2), (4, 2), (3, 1))
        x = d.tensor(shape, fixed=[1])
        d.add("ConvTranspose", x, d.weight(shape[1], d.pick(*CHANNELS[:7]), *[size] * axes), strides=[stride] * axes)
        return
    is_quantized = d.chance(0.2)
    x = d.tensor(shape, np.uint8 if is_quantized else np.float32, [1])
    convolve(d, x, shape[1], axes, np.int8 if is_quantized else np.float32)


def convolution_chain(d: Draw) -> None:
    shape = d.image(2, 1e5)
    x, channels = d.tensor(shape, fixed=[1]), shape[1]
    for _ in range(d.between(1, 2)):
        x, channels = convolve(d, x, channels, 2)
        x = d.add(d.pick("Relu", "Relu", "HardSwish", "Sigmoid"), x)
    if d.chance(0.6):
        pool(d, x, 2)


def matmul(d: Draw) -> None:
    rows, depth, columns = d.pick(1, 2, 7, 16, 49, 128, 500), d.pick(*WIDTHS), d.pick(1, 10, *WIDTHS)
    kind, dtype = d.pick("weights", "weights", "run-time", "batched", "transposed"), d.pick(*TYPES[:-1])
    batch = [d.pick(4, 12)] * (kind == "batched")
    depth, columns = (min(depth, 256), min(columns, 256)) if batch else (depth, columns)
    x = d.tensor([*batch, rows, depth], dtype, [-1])
    if kind == "transposed":
        d.add("Gemm", x, d.tensor([columns, depth], dtype, [-1]), transB=1)
    elif kind == "weights":
        y = d.add("MatMul", x, d.weight(depth, columns, dtype=dtype))
        if dtype == np.float32 and d.chance(0.5):
            d.add(d.pick("Gelu", "Softmax", "Tanh"), y)
    else:
        d.add("MatMul", x, d.tensor([*batch, depth, columns], dtype, [-2]))


def quantized_matmul(d: Draw) -> None:
    rows, depth, columns = d.pick(1, 4, 32, 128), d.pick(256, 512, 768, 2048), d.pick(*WIDTHS[4:])
    d.tolerance = 2e-2
    if d.chance(0.4):
        d.add("MatMulInteger", d.tensor([rows, depth], np.uint8, [-1]), d.weight(depth, columns, dtype=np.int8))
        return
    bits, block = d.pick(4, 4, 8), d.pick(32, 64, 128)
    weights = d.random.integers(0, 256, (columns, depth // block, block * bits // 8), np.uint8)
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block, "accuracy_level": d.pick(0, 4)}
    x = d.tensor([rows, depth], fixed=[-1])
    d.add("com.microsoft.MatMulNBits", x, weights, d.values([columns * depth // block]), outputs=1, **sizes)


def sequence(d: Draw) -> None:
    op = d.pick("Attention", "Attention", "LSTM", "GRU", "RNN")
    if op == "Attention":
        heads, size, keys = d.pick(4, 8, 12), d.pick(32, 64, 80, 128), d.pick(77, 128, 300, 1024)
        queries, groups = d.pick(1, 16, keys, keys), d.pick(heads, heads // 4)
        shapes = [(1, heads, queries, size), *[(1, groups, keys, size)] * 2]
        operands = [d.tensor(shape, fixed=[1, 3]) for shape in shapes]
        d.add(op, *operands, is_causal=int(queries == keys and d.chance(0.5)))
        return
    gates, size, hidden = {"LSTM": 4, "GRU": 3, "RNN": 1}[op], d.pick(*WIDTHS[:5]), d.pick(*WIDTHS[:7])
    x = d.tensor([d.pick(10, 50), d.pick(1, 1, 4, 16), size], fixed=[-1])
    ways, direction = d.pick((1, "forward"), (2, "bidirectional"))
    weights = [d.weight(ways, gates * hidden, length) for length in (size, hidden)]
    d.add(op, x, *weights, hidden_size=hidden, direction=direction)


FAMILIES: tuple[Callable[[Draw], None], ...] = (
    *(unary, binary, reduction, normalization, movement, resampling, pooling),
    *(convolution, convolution_chain, matmul, quantized_matmul, sequence),
)


def draw(seed: int) -> Draw:
    """The seeds go through the families in turn."""
    d = Draw(seed)
    FAMILIES[seed % len(FAMILIES)](d)
    return d
