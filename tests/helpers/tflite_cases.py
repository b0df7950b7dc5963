"""A case or more for each of TFLite's operators: the arguments of Subgraph.add."""

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType
from flatbuffers import flexbuffers

from tflite_support import Tensor, constant, options, result, variable

CASES = {}
RELU, RELU_N1_TO_1, RELU6, TANH = range(1, 5)
SAME, VALID = range(2)
INT, LONG, BOOL = result(np.int32), result(np.int64), result(bool)
_random = np.random.default_rng(0)


def case(name, *inputs, gives=None, how=None):
    assert name not in CASES
    CASES[name] = name.split()[0], list(inputs), gives, how


def normal(*shape):
    return _random.standard_normal(shape, np.float32)


def weights(*shape):
    return constant(normal(*shape) / 2)


def integers(*shape, dtype=np.int8):
    return _random.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, shape, dtype, endpoint=True)


A, B, IMAGE = 3 * normal(2, 3, 4), normal(3, 1), normal(2, 7, 6, 4)
WHOLE, DIVISORS = np.int32([[7, -7, 6, 0], [-9, 9, 1, -6]]), np.int32([2, 2, -4, -3])

# Element-wise operators.
for op in [
    "ABS",
    "CEIL",
    "COS",
    "ELU",
    "EXP",
    "FLOOR",
    "GELU",
    "HARD_SWISH",
    "LOGISTIC",
    "NEG",
    "RELU",
    "RELU6",
    "RELU_0_TO_1",
    "RELU_N1_TO_1",
]:
    case(op, A)
for op in ["SIGN", "SIN", "SQUARE", "TANH", "ZEROS_LIKE", "LOG_SOFTMAX"]:
    case(op, A)
for op in ["LOG", "RSQRT", "SQRT"]:
    case(op, abs(A))
for op, activation in {"ADD": RELU6, "SUB": RELU, "MUL": RELU_N1_TO_1, "DIV": 0}.items():
    case(op, A, B, how=options(op.title(), fusedActivationFunction=activation))
    case(f"{op} of integers", WHOLE, DIVISORS, gives=INT, how=options(op.title()))
for op in ["FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]:
    case(op, A, B)
    case(f"{op} of integers", WHOLE, DIVISORS, gives=INT)
for op in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
    case(op, WHOLE, np.int32([7, 9, 1, -3]), gives=BOOL)
for op in ["LOGICAL_AND", "LOGICAL_OR"]:
    case(op, A > 0, B > 0, gives=BOOL)
case("LOGICAL_NOT", A > 0, gives=BOOL)
case("ROUND", np.float32([0.5, 1.5, -2.5, 2.4]))
case("POW", abs(A), B)
case("ATAN2", A, normal(2, 3, 4))
case("ADD_N", A, A * 2, -A / 3)
case("BITWISE_XOR", WHOLE, DIVISORS, gives=INT)
case("CAST", A, gives=INT)
case("DEQUANTIZE of float16", constant(A, np.float16))
case("GELU by tanh", A, how=options("Gelu", approximate=True))
case("LEAKY_RELU", A, how=options("LeakyRelu", alpha=0.2))
case("PRELU", IMAGE, weights(1, 1, 4))
case("SELECT", np.array([True, False]), A, -A)
case("SELECT_V2", B > 0, A, normal(4))


# Layers.
def window(kind, padding, width=1, height=1, **more):
    return options(kind, padding=padding, strideW=width, strideH=height, **more)


case("CONV_2D", IMAGE, weights(5, 3, 2, 4), weights(5), how=window("Conv2D", SAME, 2, 3, fusedActivationFunction=RELU6))
case("CONV_2D in groups", IMAGE, weights(6, 3, 2, 2), weights(6), how=window("Conv2D", VALID, dilationWFactor=3))
case("CONV_2D dilated", IMAGE, weights(2, 2, 3, 4), weights(2), how=window("Conv2D", SAME, dilationHFactor=3))
DOUBLED = window("DepthwiseConv2D", SAME, 2, depthMultiplier=2, fusedActivationFunction=RELU)
case("DEPTHWISE_CONV_2D", IMAGE, weights(1, 3, 3, 8), weights(8), how=DOUBLED)
DEEP = window("Conv3D", SAME, 2, strideD=3, dilationHFactor=2)
case("CONV_3D", normal(1, 5, 6, 7, 2), weights(2, 3, 4, 2, 3), weights(3), how=DEEP)
for name, padding, shape in [("", SAME, (14, 18)), (" odd", SAME, (13, 16)), (" valid", VALID, (16, 19))]:
    operands = constant([2, *shape, 3]), weights(3, 3, 4, 4), IMAGE, weights(3)
    case(f"TRANSPOSE_CONV{name}", *operands, how=window("TransposeConv", padding, 3, 2))
for op in ["MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"]:
    case(op, IMAGE, how=window("Pool2D", SAME, 2, 3, filterWidth=3, filterHeight=4, fusedActivationFunction=RELU))
case("FULLY_CONNECTED", A, weights(5, 6), weights(5), how=options("FullyConnected", fusedActivationFunction=RELU))
case("FULLY_CONNECTED keeping axes", A, weights(5, 4), None, how=options("FullyConnected", keepNumDims=True))
case("BATCH_MATMUL", A, normal(5, 1, 2, 3), how=options("BatchMatMul", adjX=True, adjY=True))
case("SOFTMAX", A, how=options("Softmax", beta=0.5))
case("L2_NORMALIZATION", A * np.float32([[0], [1], [1]]), how=options("L2Norm"))
RESPONSE = options("LocalResponseNormalization", radius=1, bias=2, alpha=0.3, beta=0.7)
case("LOCAL_RESPONSE_NORMALIZATION", IMAGE, how=RESPONSE)
for op, kind in {"RESIZE_BILINEAR": "ResizeBilinear", "RESIZE_NEAREST_NEIGHBOR": "ResizeNearestNeighbor"}.items():
    for flags in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
        for size in ([14, 41], [5, 1]):
            case(f"{op} {size} {flags}", IMAGE, constant(size), how=options(kind, **flags))

# Movement.
case("RESHAPE", A, constant([-1, 2, 2]))
case("RESHAPE by options", A, how=options("Reshape", newShape=[4, -1]))
case("RESHAPE at run time", A, np.int32([6, -1]))
case("SQUEEZE", A[None, :, :1], how=options("Squeeze", squeezeDims=[-2]))
case("SQUEEZE all", A[None, :, :1], how=options("Squeeze", squeezeDims=[]))
case("EXPAND_DIMS", A, constant(-2))
case("TRANSPOSE", A, constant([2, 0, -2]))
case("CONCATENATION", A, A[:, :1], how=options("Concatenation", axis=-2))
case("PACK", A, -A, how=options("Pack", valuesCount=2, axis=-2))
case("UNPACK", A, gives=[result()] * 3, how=options("Unpack", num=3, axis=1))
case("SPLIT", constant(-1), A, gives=[result()] * 2, how=options("Split", numSplits=2))
case("SPLIT_V", A, constant([1, -1]), constant(2), gives=[result()] * 2, how=options("SplitV", numSplits=2))
case("SLICE", A, constant([1, 0, 1]), constant([1, -1, 2]))
case("SLICE at run time", A, np.int32([1, 0, 1]), np.int32([1, -1, 2]))
for masks in (
    {},
    {"beginMask": 2, "endMask": 4},
    {"beginMask": 4, "shrinkAxisMask": 1},
    {"ellipsisMask": 2},
    {"newAxisMask": 2, "shrinkAxisMask": 1},
):
    bounds = constant([-1, 1, 4]), constant([9, -1, -3]), constant([1, 2, -2])
    case(f"STRIDED_SLICE {masks}", IMAGE[:, :, :, :3], *bounds, how=options("StridedSlice", **masks))
case(
    "STRIDED_SLICE by lengths",
    A,
    constant([1, 0, 1]),
    constant([1, 3, 2]),
    constant([1, 2, 1]),
    how=options("StridedSlice", offset=True),
)
PADS = constant([[0, 1], [2, 0], [1, 3]])
case("PAD", A, PADS)
case("PADV2", A, PADS, constant(2.5))
case("MIRROR_PAD", A, PADS, how=options("MirrorPad", mode=0))
case("MIRROR_PAD symmetric", A, PADS, how=options("MirrorPad", mode=1))
case("TILE", A, constant([2, 1, 3]))
case("REVERSE_V2", A, constant([1, 2]))
case("DEPTH_TO_SPACE", normal(1, 2, 3, 8), how=options("DepthToSpace", blockSize=2))
case("SPACE_TO_DEPTH", normal(1, 4, 6, 2), how=options("SpaceToDepth", blockSize=2))
case("SPACE_TO_BATCH_ND", IMAGE, constant([2, 3]), constant([[1, 0], [1, 2]]))
case("BATCH_TO_SPACE_ND", normal(12, 3, 2, 2), constant([2, 3]), constant([[1, 0], [1, 2]]))

# Sources, reductions and indices.
case("SHAPE", A, gives=LONG, how=options("Shape", outType=TensorType.INT64))
case("RANK", A, gives=INT)
case("FILL", np.int32([2, 3]), np.float32(1.5))
case("BROADCAST_TO", B, constant([2, 3, 4]))
case("BROADCAST_ARGS", constant([3, 1]), np.int32([2, 1, 4]), gives=INT)
case("RANGE", np.int32(2), np.int32(9), constant(3), gives=INT)
case("RANGE of floats", np.float32(2), np.float32(-1), np.float32(-0.7))
for op in ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"]:
    case(op, A, constant([-1, 0, 2]), how=options("Reducer", keepDims=op == "SUM"))
for op in ["REDUCE_ANY", "REDUCE_ALL"]:
    case(op, A > -1, constant(1), gives=BOOL, how=options("Reducer"))
case("ARG_MAX", A.round(), constant(1), gives=INT, how=options("ArgMax", outputType=TensorType.INT32))
case("ARG_MIN", A.round(), constant(-1), gives=LONG, how=options("ArgMin", outputType=TensorType.INT64))
case("CUMSUM", A, constant(1), how=options("Cumsum", exclusive=True, reverse=True))
ROWS = np.int32([[1, 2], [0, 2]])
case("GATHER", A, ROWS, how=options("Gather", axis=-1))
case("GATHER in batches", IMAGE, np.stack([ROWS, ROWS.T]), how=options("Gather", axis=2, batchDims=1))
case("GATHER_ND", A, ROWS)
case("SCATTER_ND", np.int32([[1, 2], [0, 0], [1, 2]]), normal(3, 4), constant([2, 3, 4]))
case("EMBEDDING_LOOKUP", np.int32([2, 0, 2]), weights(3, 5))
case("DYNAMIC_UPDATE_SLICE", A, normal(1, 2, 2), np.int32([1, 5, -1]))
case("ONE_HOT", ROWS - 1, constant(3), constant(2.0), constant(-1.0), how=options("OneHot", axis=1))
case("TOPK_V2", A.round(), constant(2), gives=[result(), INT])
case("WHERE", A > 0, gives=LONG)

# Detection.
CORNERS = _random.random((30, 2), np.float32)
BOXES, LIMITS = np.hstack([CORNERS, CORNERS + 0.4]), (constant(20), constant(0.3), constant(0.2))
case("NON_MAX_SUPPRESSION_V4", BOXES, normal(30), *LIMITS, gives=[INT, INT])
case("NON_MAX_SUPPRESSION_V5", BOXES, normal(30), *LIMITS, constant(0.0), gives=[INT, result(), INT])
for settings in ({}, {"max_classes_per_detection": 2}, {"use_regular_nms": True, "detections_per_class": 2}):
    how = {"max_detections": 5, "max_classes_per_detection": 1, "num_classes": 3, "nms_score_threshold": 0.25}
    how |= {"nms_iou_threshold": 0.4, "y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0} | settings
    operands = (
        normal(1, 30, 4),
        _random.random((1, 30, 4), np.float32),
        constant(np.hstack([CORNERS, CORNERS / 3 + 0.2])),
    )
    case(f"TFLite_Detection_PostProcess {settings}", *operands, gives=[result()] * 4, how=flexbuffers.Dumps(how))


# Recurrent layers. The input has 4 features, and a cell 5.
def lstm_weights(has_input_gate=True, has_peepholes=False, shown=5):
    def gates(count, *shape):
        return [weights(*shape) if index or has_input_gate else None for index in range(count)]

    projection = [weights(shown, 5), weights(shown)] if shown != 5 else [None] * 2
    return (
        *gates(4, 5, 4),
        *gates(4, 5, shown),
        *(gates(3, 5) if has_peepholes else [None] * 3),
        *gates(4, 5),
        *projection,
    )


def lstm_options(kind, **more):
    return options(kind, fusedActivationFunction=TANH, **more)


SEQUENCE = "UnidirectionalSequenceLSTM"
case("UNIDIRECTIONAL_SEQUENCE_LSTM", A, *lstm_weights(), variable(2, 5), variable(2, 5), how=lstm_options(SEQUENCE))
case(
    "UNIDIRECTIONAL_SEQUENCE_LSTM with every option",
    A,
    *lstm_weights(False, True, 2),
    variable(3, 2),
    variable(3, 5),
    how=lstm_options(SEQUENCE, timeMajor=True, cellClip=0.6, projClip=0.7),
)
case("LSTM", A[0], *lstm_weights(has_peepholes=True), variable(3, 5), variable(3, 5), how=lstm_options("LSTM"))
case("RNN", A[0], weights(5, 4), weights(5, 5), weights(5), variable(3, 5), how=lstm_options("RNN"))
case(
    "UNIDIRECTIONAL_SEQUENCE_RNN",
    A,
    weights(5, 4),
    weights(5, 5),
    weights(5),
    variable(2, 5),
    how=lstm_options("SequenceRNN"),
)
case("SVDF", A[0], weights(6, 4), weights(6, 5), weights(3), variable(3, 30), how=options("SVDF", rank=2))

# Quantized operators.
for dtype, middle in ((np.int8, 0), (np.uint8, 128)):
    kind, x = dtype.__name__, Tensor(integers(2, 7, 6, 4, dtype=dtype), scale=0.05, zero=middle - 9)
    like_x, y = result(dtype, 0.05, middle - 9), result(dtype, 0.11, middle + 20)
    scales, zero = (np.linspace(0.001, 0.002, 8), 0) if dtype == np.int8 else (np.array(0.002), 120)
    bias = constant(_random.integers(-9999, 9999, 8), np.int32, scale=scales * 0.05)

    def filters(*shape, axis=0, dtype=dtype, scales=scales, zero=zero):
        return constant(integers(*shape, dtype=dtype), scale=scales, zero=zero, axis=axis)

    case(
        f"CONV_2D {kind}",
        x,
        filters(8, 3, 3, 4),
        bias,
        gives=y,
        how=window("Conv2D", SAME, fusedActivationFunction=RELU),
    )
    case(f"DEPTHWISE_CONV_2D {kind}", x, filters(1, 3, 3, 8, axis=3), bias, gives=y, how=DOUBLED)
    case(f"FULLY_CONNECTED {kind}", x, filters(8, 24), bias, gives=y, how=options("FullyConnected"))
    operands = constant([2, 14, 12, 8]), filters(8, 3, 3, 4), x, bias
    case(f"TRANSPOSE_CONV {kind}", *operands, gives=y, how=window("TransposeConv", SAME, 2, 2))
    for op in ["ADD", "SUB", "MUL"]:
        other = Tensor(integers(4, dtype=dtype), scale=0.02, zero=middle + 3)
        case(f"{op} {kind}", x, other, gives=y, how=options(op.title()))
    for op in ["MAX_POOL_2D", "AVERAGE_POOL_2D"]:
        case(f"{op} {kind}", x, gives=like_x, how=window("Pool2D", SAME, 2, 2, filterWidth=3, filterHeight=3))
    case(f"SOFTMAX {kind}", x, gives=result(dtype, 1 / 256, middle - 128), how=options("Softmax", beta=1))
    case(f"LOGISTIC {kind}", x, gives=result(dtype, 1 / 256, middle - 128))
    case(f"HARD_SWISH {kind}", x, gives=y)
    case(f"MEAN {kind}", x, constant([1, 2]), gives=y, how=options("Reducer"))
    case(f"PAD {kind}", x, constant([[0, 0], [1, 2], [0, 1], [0, 0]]), gives=like_x)
    case(f"TRANSPOSE {kind}", x, constant([0, 3, 1, 2]), gives=like_x)
    case(f"QUANTIZE to {kind}", 4 * A, gives=y)
    case(f"QUANTIZE {kind} again", x, gives=result(np.uint8, 0.07, 100))
    case(f"DEQUANTIZE {kind}", x)
case(
    "CONCATENATION of two scales", x, Tensor(x.array, scale=0.2, zero=3), gives=y, how=options("Concatenation", axis=3)
)
case("TANH int16", Tensor(integers(50, dtype=np.int16), scale=2**-12), gives=result(np.int16, 2**-15))
case("EMBEDDING_LOOKUP int8", np.int32([2, 0]), constant(integers(3, 8), scale=[0.1, 0.2, 0.3]))
