"""The models that the tests of deployment share."""

import numpy as np

from onnx_cases import Cases, branch, floats, integers, ints
from support import node, random


def small_cnn():
    """Two convolutions and a classifier, with a symbolic batch."""
    cases = Cases(14)
    x = cases.input(random(1, 3, 16, 16), random(3, 3, 16, 16), shape=["n", 3, 16, 16])
    for channels, outputs in (3, 16), (16, 32):
        x = cases.step("Conv", x, random(outputs, channels, 3, 3) / 9, random(outputs), pads=[1] * 4)
        x = cases.step("MaxPool", cases.step("Relu", x), kernel_shape=[2, 2], strides=[2, 2])
    cases.add("Softmax", cases.step("MatMul", cases.step("Flatten", x), random(512, 10) / 20), axis=1)
    return cases


def founding():
    """The shapes of the founding failures, side by side: tests/import/onnx/test_founding.py has them one by one."""
    cases = Cases(14)
    x = cases.input(random(1, 3, 21, 18), random(2, 3, 12, 15), shape=["n", 3, "h", "w"])
    x = cases.step("PRelu", cases.step("Conv", x, random(10, 3, 3, 3), random(10)), random(10, 1, 1))
    x = cases.step("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    cases.add("Softmax", cases.step("PRelu", cases.step("Conv", x, random(16, 10, 3, 3) / 9), random(1)), axis=1)

    x = cases.input(integers(0, 256, 1, 16, 6, 7, dtype=np.uint8))
    weights, scales = integers(-20, 20, 40, 8, 3, 3, dtype=np.int8), (2.0 ** integers(-7, -4, 40)).astype(np.float32)
    source, result = (np.float32(0.25), np.uint8(120)), (np.float32(2), np.uint8(128))
    cases.add("QLinearConv", x, *source, weights, scales, np.zeros(40, np.int8), *result, group=2)

    x = cases.input(random(5, 2, 4), random(5, 2, 6), shape=[5, 2, "width"])
    padded = cases.step("Pad", x, ints(0, 1, -1, 0, 0, -2), mode="reflect")
    is_one = cases.step("Equal", cases.step("Gather", cases.step("Shape", padded), ints(2)), ints(1))
    negated = branch([node("Neg", [padded], ["negated"])], "negated")
    kept = branch([node("Identity", [padded], ["kept"])], "kept")
    cases.add("Mul", cases.step("If", is_one, then_branch=negated, else_branch=kept), floats(2))

    x = cases.step("Transpose", cases.input(random(2, 12, 10, 3)), perm=[0, 3, 1, 2])
    x = cases.step("Conv", x, random(8, 3, 3, 3), auto_pad="SAME_UPPER", strides=[2, 2])
    cases.add("MatMul", cases.step("Flatten", x), random(240, 4))
    return cases


def static():
    """Static shapes with each kind of memory: a workspace, scratch, a loop's buffers and a routine's."""
    cases = Cases(14)
    x = cases.step("Conv", cases.input(random(1, 32, 14, 14)), random(32, 32, 3, 3) / 17, pads=[1] * 4)
    rows = cases.step("Reshape", x, ints(32, 1, 196))
    states = cases.step("RNN", rows, random(1, 5, 196) / 14, random(1, 5, 5) / 3, hidden_size=5)
    cases.add("TopK", cases.step("Reshape", states, ints(160)), ints(3), outputs=2)
    cases.add("Gather", random(4, 2), cases.input(ints(3)), name="look_up")
    cases.add("Relu", cases.input(random(0, 3)))
    return cases
