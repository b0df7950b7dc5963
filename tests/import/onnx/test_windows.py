"""Convolutions, pools and resampling."""

import itertools

import numpy as np
import pytest

from onnx_cases import Cases, floats, integers, ints
from support import random


def image(cases, symbolic):
    if symbolic:
        return cases.input(random(1, 4, 9, 8), random(2, 4, 7, 10), shape=["n", 4, "h", "w"])
    return cases.input(random(2, 4, 9, 8))


@pytest.mark.parametrize("symbolic", [False, True])
def test_conv(symbolic):
    cases = Cases()
    x = image(cases, symbolic)
    cases.add("Conv", x, random(6, 2, 3, 2), random(6), group=2, pads=[0, 1, 2, 0], strides=[2, 1], dilations=[1, 2])
    cases.add("Conv", x, random(4, 1, 3, 3), group=4, auto_pad="VALID")
    for auto_pad in ["SAME_UPPER", "SAME_LOWER"]:
        cases.add("Conv", x, random(3, 4, 4, 2), auto_pad=auto_pad, strides=[2, 3])
    cases.check()


def test_windows_of_one_and_three_axes():
    cases = Cases()
    for spatial in [(9,), (4, 5, 6)]:
        x, twos = cases.input(random(2, 3, *spatial)), [2] * len(spatial)
        cases.add("Conv", x, random(5, 3, *twos), random(5))
        cases.add("ConvTranspose", x, random(3, 2, *[3] * len(spatial)), strides=twos)
        cases.add("AveragePool", x, kernel_shape=twos, pads=[1] * 2 * len(spatial))
        for op in ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"]:
            cases.add(op, x)
    cases.check()


@pytest.mark.parametrize("symbolic", [False, True])
def test_conv_transpose(symbolic):
    cases = Cases()
    x = image(cases, symbolic)
    cases.add("ConvTranspose", x, random(4, 3, 3, 4), random(6), group=2, strides=[2, 3], pads=[1, 0, 0, 2])
    cases.add("ConvTranspose", x, random(4, 2, 2, 3), random(2), strides=[3, 2], output_padding=[2, 1])
    cases.add("ConvTranspose", x, random(4, 2, 3, 2), strides=[2, 1], dilations=[2, 3])
    for auto_pad in ["SAME_UPPER", "SAME_LOWER"]:
        cases.add("ConvTranspose", x, random(4, 2, 3, 4), strides=[2, 1], auto_pad=auto_pad)
    if not symbolic:
        cases.add("ConvTranspose", x, random(4, 2, 3, 3), strides=[2, 2], output_shape=[18, 14])
    cases.check()


def test_conv_transpose_keeps_nan_and_infinity_to_their_windows():
    cases, pixels = Cases(), random(1, 4, 6, 7)
    pixels[0, 0, 1, 1], pixels[0, 3, 4, 5] = np.nan, np.inf
    x = cases.input(pixels)
    cases.add("ConvTranspose", x, random(4, 2, 3, 3), strides=[2, 2], pads=[1] * 4)
    cases.add("ConvTranspose", x, random(4, 1, 1, 5), strides=[2, 3], group=2)
    cases.add("ConvTranspose", x, random(4, 2, 2, 3), strides=[1, 2], dilations=[3, 2])
    cases.check()


@pytest.mark.parametrize("symbolic", [False, True])
def test_pools(symbolic):
    cases = Cases(22)
    x = image(cases, symbolic)
    windows = [
        {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 1, 1, 1], "ceil_mode": 1},
        {"kernel_shape": [2, 3], "strides": [3, 2], "ceil_mode": 1},
        {"kernel_shape": [2, 3], "dilations": [2, 2], "pads": [1, 2, 0, 1]},
        {"kernel_shape": [3, 4], "strides": [2, 3], "auto_pad": "SAME_LOWER"},
    ]
    for window in windows:
        cases.add("MaxPool", x, **window)
        for count_include_pad in [0, 1]:
            cases.add("AveragePool", x, count_include_pad=count_include_pad, **window)
    cases.add("LpPool", x, kernel_shape=[2, 2], p=3)
    cases.check()


TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_by_each_transform(mode):
    cases = Cases(19)
    x = cases.input(random(1, 2, 6, 7))
    for transform in TRANSFORMS:
        cases.add("Resize", x, None, floats(1, 1, 1.7, 0.62), mode=mode, coordinate_transformation_mode=transform)
        cases.add("Resize", x, None, None, ints(1, 2, 4, 12), mode=mode, coordinate_transformation_mode=transform)
    cases.check()


def test_resize_options():
    cases = Cases(19)
    x = cases.input(random(1, 2, 8, 10))
    for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]:
        cases.add("Resize", x, None, floats(1, 1, 2, 0.5), nearest_mode=rounding)
    for mode, outside in itertools.product(["linear", "cubic"], [0, 1]):
        cases.add("Resize", x, None, None, ints(1, 2, 3, 13), mode=mode, antialias=1, exclude_outside=outside)
    cases.add("Resize", x, None, floats(1, 1, 2, 2), mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5)
    for policy in ["not_larger", "not_smaller"]:
        cases.add("Resize", x, None, None, ints(5, 12), axes=[2, 3], keep_aspect_ratio_policy=policy)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    cases.add("Resize", x, floats(0, 0, 0.3, -0.2, 1, 1, 1.3, 0.7), None, ints(1, 2, 5, 6), mode="linear", **crop)
    cases.add("Resize", cases.input(integers(0, 99, 1, 1, 3, 3, dtype=np.uint8)), None, floats(1, 1, 2, 3))
    cases.check()


def test_resize_follows_sizes_and_scales_known_only_at_run_time():
    cases = Cases(19)
    x = image(cases, symbolic=True)
    cases.add("Resize", x, None, floats(1, 1, 2, 0.7), mode="linear")
    cases.add("Resize", x, None, cases.input(floats(1.5, 2), floats(0.5, 1)), axes=[2, 3])
    cases.add("Resize", x, None, None, cases.input(ints(5, 11), ints(14, 3)), axes=[2, 3], mode="linear")
    cases.check()


@pytest.mark.parametrize("opset", [7, 9, 10])
def test_upsample_and_the_first_resize(opset):
    cases = Cases(opset)
    x = cases.input(random(1, 2, 5, 6))
    for mode in ["nearest", "linear"]:
        if opset == 7:
            cases.add("Upsample", x, scales=[1.0, 1.0, 2.0, 1.5], mode=mode)
        else:
            cases.add("Upsample" if opset == 9 else "Resize", x, floats(1, 1, 2.5, 3 if opset == 9 else 0.6), mode=mode)
    cases.check()
