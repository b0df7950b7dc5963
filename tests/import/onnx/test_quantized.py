"""Quantized operators. Scales are powers of two, so that roundings must agree exactly."""

import numpy as np

from onnx_cases import Cases, floats, integers
from support import random


def test_quantize_and_dequantize_by_tensor_axis_and_block():
    cases = Cases(21)
    x = cases.input(np.round(random(3, 5) * 400) / 4)
    blocks = floats(0.5, 1, 2, 4, 0.25, 1).reshape(3, 2)
    for scale, zero, attributes in [
        (np.float32(0.5), None, {}),
        (floats(0.5, 1, 2), np.array([-3, 0, 5], np.int8), {"axis": 0}),
        (blocks, integers(0, 9, 3, 2, dtype=np.uint8), {"axis": -1, "block_size": 3}),
    ]:
        quantized = cases.add("QuantizeLinear", x, scale, zero, **attributes)
        cases.add("DequantizeLinear", quantized, scale, zero, **attributes)
    cases.check()


def test_dynamic_quantization():
    cases = Cases()
    cases.add("DynamicQuantizeLinear", cases.input(random(4, 5), abs(random(4, 5)), 0 * random(4, 5)), outputs=3)
    cases.check()


def test_qlinear_matmul():
    cases = Cases()
    a, b = cases.input(integers(0, 256, 2, 3, 8, dtype=np.uint8)), integers(0, 256, 8, 4, dtype=np.uint8)
    right = (b, floats(0.5, 0.25, 1, 0.125), np.full(4, 128, np.uint8))
    cases.add("QLinearMatMul", a, np.float32(0.5), np.uint8(100), *right, np.float32(64), np.uint8(128))
    cases.check()


def test_integer_products_are_exact_beyond_float32():
    cases = Cases()
    a, b = integers(200, 256, 3, 999, dtype=np.uint8), integers(100, 128, 999, 3, dtype=np.int8)
    rows, columns = np.array([0, 1, 2], np.uint8), np.array([-5, -9, -100], np.int8)
    cases.add("MatMulInteger", cases.input(a), b, rows, columns)
    cases.expect((a.astype(np.int32) - rows[:, None]) @ (b.astype(np.int32) - columns))


def test_conv_integer_pads_with_the_zero_point():
    cases = Cases()
    x, weights = integers(0, 256, 1, 4, 5, 5, dtype=np.uint8), integers(0, 256, 6, 2, 3, 3, dtype=np.uint8)
    cases.add("ConvInteger", cases.input(x), weights, np.uint8(77), np.uint8(130), group=2, pads=[1] * 4)
    cases.check()


def test_scales_of_the_wrong_length_name_the_axis_and_both_counts():
    cases = Cases()
    levels = cases.input(integers(0, 256, 2, 4, 3, dtype=np.uint8))
    name = cases.add("DequantizeLinear", levels, floats(1, 2, 4), np.zeros(3, np.uint8), axis=1)
    message = str(cases.refusal())
    assert f"DequantizeLinear '{name}': the scale is float32[3]" in message
    assert "axis 1 has size 4, not 3" in message


def test_zero_negative_and_nan_scales_follow_the_formula():
    """It leaves the level of a NaN open, and ONNX Runtime also takes the lowest."""
    cases = Cases()
    x = cases.input(integers(0, 256, 2, 4, 3, 3, dtype=np.uint8))
    weights, zero = integers(-5, 7, 6, 2, 1, 1, dtype=np.int8), np.uint8(8)
    for odd in floats(0, -0.5, np.nan):
        for x_scale, y_scale in ((odd, np.float32(2)), (np.float32(2), odd)):
            cases.add("QLinearConv", x, x_scale, zero, weights, np.float32(0.25), np.int8(0), y_scale, zero, group=2)
        cases.add(
            "QuantizeLinear", cases.step("Tanh", cases.step("DequantizeLinear", x, odd, zero)), np.float32(1 / 64), zero
        )
    cases.check()
