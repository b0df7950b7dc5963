"""Models of many cases for the GPU's schedules. Each case demands the algorithm that it is there to try."""

import ml_dtypes
import numpy as np
from onnx import TensorProto

from onnx_cases import integers, ints
from schedule.harness import Suite
from support import random

TILES = [(128, 128), (128, 64), (64, 64), (128, 32), (32, 64), (128, 16), (32, 32), (16, 64)]


class GpuSuite(Suite):
    def __init__(self, opset=19):
        super().__init__(opset)
        self.choices = {}

    def tiled(self, tile, name, parts=1):
        """Imposes a tile on the layer `name`."""
        self.choices[name] = f"blocks{f'-{parts}' if parts > 1 else ''} {tile[0]}x{tile[1]}"
        return self.takes(f"tile {tile[0]}x{tile[1]}" + (f".* {parts} parts" if parts > 1 else ""), name)


def tile_edges(tiles, depth, dtype=np.float32, edges=(-1, 0, 1, 4)):
    """GEMMs just below, at and above each edge of each tile, and a wide access above. `depth` is a whole step."""
    suite = GpuSuite()
    for number, (rows, columns) in enumerate(tiles):
        for edge in edges:
            wide = 2 * edge if edge == 4 else edge
            x = suite.random(rows + edge, depth + wide, dtype=dtype)
            weights = random(depth + wide, columns + wide, dtype=dtype, seed=number)
            suite.tiled((rows, columns), suite.add("MatMul", x, weights))
    return suite


def gemm_forms(dtype=np.float32):
    suite = GpuSuite()

    def x(*shape):
        return suite.random(*shape, dtype=dtype)

    def conv(tile, shape, weights, parts=1, **attributes):
        name = suite.step(
            "Conv", x(*shape), random(*weights, dtype=dtype), random(weights[0], dtype=dtype), **attributes
        )
        suite.add("Relu", suite.tiled(tile, name, parts) if tile else suite.takes("conv [0-9x]+($|, .* thread)", name))
        suite.choices.setdefault(name, "threads 1x1")

    conv((32, 64), (2, 16, 5, 4), (24, 16, 3, 3), pads=[1, 1, 1, 1])
    conv((32, 32), (1, 3, 9, 11), (33, 3, 3, 2), pads=[2, 0, 1, 1], strides=[2, 1], dilations=[1, 2])
    conv((16, 64), (1, 24, 3, 3), (10, 12, 3, 3), parts=2, pads=[1, 1, 1, 1], group=2)
    conv((32, 32), (1, 8, (5, 1, 9), (3, 7, 4)), (12, 8, 3, 3), pads=[1, 1, 1, 1])
    conv(None, (1, 8, 6, 7), (8, 1, 3, 3), pads=[1, 1, 1, 1], group=8)
    conv(None, (2, 6, 9), (12, 2, 2), group=3, strides=[2])
    # Both operands come at run time, each along its other axis, and the batches broadcast.
    turned = [suite.step("Transpose", x(*shape), perm=[0, 1, 3, 2]) for shape in ((2, 1, 19, 36), (1, 2, 9, 19))]
    suite.tiled((32, 32), suite.add("MatMul", *turned))
    suite.tiled((16, 64), suite.add("MatMul", x((1, 17, 0), (40, 3, 5)), x((40, 3, 5), (65, 8, 2))))
    suite.tiled((16, 64), suite.add("MatMul", x(3, 600), random(600, 20, dtype=dtype)), parts=8)
    suite.choices[
        suite.takes("threads for each column", suite.add("MatMul", x(1, 150), random(150, 37, dtype=dtype)))
    ] = "threads 1x1"
    return suite


def add_attention(suite, heads, rows, keys, width, dtype=np.float32, weigh=None):
    q, k, v = (suite.random(heads, length, width, dtype=dtype) for length in (rows, keys, keys))
    scores = suite.step("MatMul", q, suite.step("Transpose", k, perm=[0, 2, 1]))
    masked = suite.step("Add", scores, suite.random(1, 1, keys, dtype=dtype))
    return suite.add("MatMul", weigh(masked) if weigh else suite.step("Softmax", masked, axis=-1), v)


def attention(dtype=np.float32, sizes=((2, 17, 65, 8), (1, (3, 33, 1), (70, 1, 520), 12), (1, 2, 900, 68))):
    """The keys of the last two are cut into parts, and the third's values take two tiles."""
    suite = GpuSuite()
    for size in sizes:
        suite.takes("online softmax", add_attention(suite, *size, dtype))
    return suite


def attention_by_rows():
    """The first's scores fit in shared memory, and the second's have no bound."""
    suite = GpuSuite()

    def weigh(scores):
        return suite.step("Div", scores, suite.step("ReduceMax", scores, ints(-1)))

    for size in (2, 17, 65, 8), (1, (3, 33), (70, 1), 12):
        suite.takes("by rows", add_attention(suite, *size, weigh=weigh))
    return suite


def sized_at_launch():
    """Each run takes another variant."""
    suite = GpuSuite()
    product = suite.add("MatMul", suite.random((1, 9, 700), 64), random(64, 512))
    suite.takes("for each column", product)
    suite.takes("partial reduction", suite.add("ReduceMean", suite.random((5, 70, 3000), 2), ints(0)))
    suite.takes("tile", suite.add("Conv", suite.random((1, 2, 5), 16, 12, 12), random(64, 16, 3, 3), pads=[1, 1, 1, 1]))
    return suite


def quantized_weights():
    """A vector and a matrix, by weights of 4 and 8 bits, with and without zero points, and a table that is tied."""
    suite = GpuSuite(opset=21)
    for dtype, low, high, has_zeros in (
        (ml_dtypes.int4, -8, 8, False),
        (ml_dtypes.uint4, 0, 16, True),
        (np.int8, -128, 128, False),
    ):
        stored, scales = integers(low, high, 72, 64, dtype=dtype), random(72, 2)
        zeros = [integers(low, high, 72, 2, dtype=dtype)] if has_zeros else []
        table = suite.step("DequantizeLinear", stored, scales, *zeros, axis=1, block_size=32)
        weights = suite.step("Transpose", table)
        suite.add("MatMul", suite.random(1, 64), weights)
        suite.tiled((32, 64), suite.add("MatMul", suite.random(33, 64), weights))
        suite.add("Gather", table, suite.input(integers(-40, 40, 5)))
    return suite


def ordered():
    """Long scans, scatters whose indices repeat, and sorts with ties."""
    suite = GpuSuite()
    suite.takes(
        "in chunks", suite.add("CumSum", suite.random(2, (3, 257, 5000), 3), np.int64(1), exclusive=1, reverse=1)
    )
    suite.takes("in chunks", suite.add("CumSum", suite.input(integers(-9, 9, 4500)), np.int64(0)))
    places = suite.input(*(integers(-50, 50, count, 1) for count in (70, 3, 600)), shape=["places", 1])
    updates = suite.input(*(random(count, 3) for count in (70, 3, 600)), shape=["places", 3])
    for reduction in "none", "add":
        suite.takes("scatter: merge", suite.add("ScatterND", suite.random(50, 3), places, updates, reduction=reduction))
    distinct = np.random.default_rng(0).permutation(90)[:80, None]
    suite.takes("scatter: update$", suite.add("ScatterND", suite.random(90), distinct, suite.random(80)))
    tied = suite.step("Round", suite.random(2, (9, 64, 700)))
    suite.takes("top-k: merge", suite.add("TopK", tied, ints(9), outputs=2)[0])
    suite.takes(
        "top-k: merge",
        suite.add("TopK", suite.input(integers(-9, 9, 70, 2)), ints(70), axis=0, largest=0, outputs=2)[0],
    )
    return suite


def reductions(lengths=(16, 127, 1028)):
    suite = GpuSuite()
    for length in lengths:
        suite.takes("for each row", suite.add("Softmax", suite.random(9, length), axis=-1))
    suite.takes(
        "for each row", suite.add("LayerNormalization", suite.random((3, 1, 0), 2, 132), random(132), random(132))
    )
    suite.takes("for each row", suite.add("ReduceMax", suite.random(5, (1, 300, 64)), ints(1)))
    suite.takes("for each column", suite.add("ReduceMean", suite.random(2, 7, 7, 33), ints(1, 2)))
    suite.takes("for each column", suite.add("Softmax", suite.random(40, 5), axis=0))
    suite.takes("partial reduction", suite.add("ReduceL1", suite.random(3, 7001), keepdims=0))
    suite.add("ReduceSum", suite.input(integers(-9, 9, 3, 70)), ints(1))
    suite.add("ArgMax", suite.random(4, 50), axis=1)
    # One reduction of all and one of each row: the first must not be repeated for each row.
    x = suite.random(6, 40)
    suite.add("Sub", suite.step("Div", x, suite.step("ReduceMax", x)), suite.step("ReduceSum", x, ints(1)))
    return suite


def maps():
    suite = GpuSuite()
    for count in (1, 31, 256, 1023, 1028):
        suite.add("Sigmoid", suite.step("Add", suite.random(count), suite.random(count)))
    x = suite.random(2, 3, (5, 1, 0), 8)
    suite.add("Mul", x, random(3, 1, 8))
    suite.add("Transpose", x, perm=[0, 3, 1, 2])
    suite.add(
        "Concat",
        suite.step("Exp", suite.random(3, 4)),
        suite.random(3, 6),
        suite.step("Abs", suite.random(3, 8)),
        axis=1,
    )
    suite.add("Pad", suite.random(3, 8), ints(1, 4, 2, 3), mode="reflect")
    suite.add("Slice", suite.random(4, 16), ints(1), ints(13), ints(1))
    suite.add("Gather", random(20, 12), suite.input(integers(-20, 20, 2, 3)))
    suite.add("MaxPool", suite.random(1, 4, 7, 7), kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
    suite.add("Cast", suite.random(3, 8), to=TensorProto.FLOAT16)
    suite.add(
        "Where", suite.step("Less", suite.random(2, 8), np.float32(0)), suite.input(integers(0, 99, 2, 8)), ints(-1)
    )
    suite.add("CumSum", suite.random(3, 9, 5), np.int64(1), exclusive=1, reverse=1)
    suite.add(
        "ScatterElements", suite.random(4, 3), suite.input(integers(0, 4, 6, 3)), suite.random(6, 3), reduction="add"
    )
    return suite
