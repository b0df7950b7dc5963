"""The five failures of other compilers that Tenon's design rules out."""

import numpy as np
import pytest

from onnx_cases import Cases, branch, floats, integers, ints
from support import node, random, runnable_targets


@pytest.mark.parametrize("slope_shape", [(1,), (1, 1, 1), (64, 1, 1)])
def test_prelu_with_one_slope_for_many_channels(slope_shape):
    cases = Cases(14)
    x = cases.step("Conv", cases.input(random(1, 3, 10, 10)), random(64, 3, 3, 3), pads=[1] * 4)
    x = cases.step("BatchNormalization", x, *(random(64, seed=seed) for seed in range(3)), random(64) ** 2 + 0.5)
    cases.add("PRelu", x, random(*slope_shape))
    cases.check()


def test_quantized_convolution_in_groups_has_a_scale_for_each_output():
    cases = Cases(14)
    x = cases.input(integers(0, 256, 1, 8, 6, 7, dtype=np.uint8))
    weights, bias = integers(-20, 20, 40, 4, 3, 3, dtype=np.int8), integers(-99, 99, 40, dtype=np.int32)
    # Powers of two keep every product exact, so the roundings must agree.
    scales, zeros = (2.0 ** integers(-7, -4, 40)).astype(np.float32), np.zeros(40, np.int8)
    source, result = (np.float32(0.25), np.uint8(120)), (np.float32(2), np.uint8(128))
    cases.add("QLinearConv", x, *source, weights, scales, zeros, *result, bias, group=2)
    real_weights = cases.step("DequantizeLinear", weights, scales, zeros, axis=0)
    real = cases.step("Conv", cases.step("DequantizeLinear", x, *source), real_weights, group=2)
    cases.add("QuantizeLinear", real, *result)
    cases.check()


def test_ten_channels_with_prelu_on_every_target():
    cases = Cases(14)
    x = cases.input(random(1, 3, 21, 18), random(2, 3, 12, 15), shape=["n", 3, "h", "w"])
    x = cases.step("PRelu", cases.step("Conv", x, random(10, 3, 3, 3), random(10)), random(10, 1, 1))
    x = cases.step("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    x = cases.step("PRelu", cases.step("Conv", x, random(16, 10, 3, 3) / 9), random(16, 1, 1))
    cases.add("Softmax", cases.step("Conv", x, random(2, 16, 1, 1) / 4), axis=1)
    cases.check(targets=runnable_targets())


@pytest.mark.parametrize("shape", [None, [5, 2, "width"]])
def test_negative_reflection_pad_then_an_exported_squeeze(shape):
    cases = Cases(14)
    widths = [4] if shape is None else [4, 6]
    x = cases.input(*(random(5, 2, width) for width in widths), shape=shape)
    padded = cases.step("Pad", x, ints(0, 1, -1, 0, 0, -2), mode="reflect")
    is_one = cases.step("Equal", cases.step("Gather", cases.step("Shape", padded), ints(2)), ints(1))
    axes = cases.step("Identity", ints(2))
    squeezed = branch([node("Squeeze", [padded, axes], ["squeezed"])], "squeezed")
    kept = branch([node("Identity", [padded], ["kept"])], "kept")
    cases.add("Mul", cases.step("If", is_one, then_branch=squeezed, else_branch=kept), floats(2))
    cases.check()


def keras_model():
    cases = Cases(10)
    x = cases.step("Transpose", cases.input(random(2, 12, 10, 3), shape=["N", 12, 10, 3]), perm=[0, 3, 1, 2])
    x = cases.step("Conv", x, random(8, 3, 3, 3), auto_pad="SAME_UPPER", strides=[2, 2], name="conv2d")
    x = cases.step("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], auto_pad="SAME_UPPER")
    cases.add("MatMul", cases.step("Flatten", x), random(72, 4))
    return cases


def test_auto_pad_is_honoured():
    keras_model().check()


def test_a_channels_first_shape_for_a_channels_last_model_names_the_layer_and_the_fix():
    error = keras_model().refusal(shapes={"x0": (1, 3, 12, 10)})
    assert (error.code, error.op, error.layer) == ("shape-mismatch", "Conv", "conv2d")
    assert "10 channels" in error.message
    assert 'shapes={"x0": (1, 12, 10, 3)}' in error.help
