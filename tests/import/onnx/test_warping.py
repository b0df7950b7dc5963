"""Operators that read or write images at computed positions."""

import itertools

import numpy as np
import pytest

import tenon
from onnx_cases import Cases, floats, ints
from support import random, refusal


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_grid_sample(mode):
    cases = Cases(opset=20)
    x = cases.input(random(2, 19, 5, 7), random(1, 19, 2, 3), shape=("n", 19, "h", "w"))
    grid = cases.input(random(2, 4, 6, 2) * 2, random(1, 1, 6, 2), shape=("n", "rows", 6, 2))
    for padding, aligned in itertools.product(("zeros", "border", "reflection"), (0, 1)):
        cases.add("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=aligned)
    if mode != "cubic":
        cases.add("GridSample", cases.input(random(2, 3, 4, 5, 6)), cases.input(random(2, 2, 3, 4, 3)), mode=mode)
    cases.check()


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_a_wild_grid_reads_nothing_outside(padding):
    cases = Cases(opset=20)
    grid = floats(1e30, -1e30, np.nan, 0, np.inf, -np.inf, 0, 0).reshape(1, 1, 4, 2)
    cases.add("GridSample", cases.input(np.ones((1, 1, 3, 3), np.float32)), cases.input(grid), padding_mode=padding)
    result = tenon.compile(cases.model()).run(cases.feeds()[0]).popitem()[1].ravel()
    assert (result[0], result[3]) == (padding != "zeros", 1)


def test_affine_grid():
    cases = Cases(opset=20)
    for aligned in (0, 1):
        size = cases.input(ints(2, 3, 4, 5), ints(2, 1, 7, 2))
        cases.add("AffineGrid", cases.input(random(2, 2, 3)), size, align_corners=aligned)
        cases.add("AffineGrid", cases.input(random(1, 3, 4)), ints(1, 1, 2, 3, 4), align_corners=aligned)
    cases.check()


def regions(count):
    corners = random(count, 2) * 9 + 8
    return np.concatenate([corners, corners + np.abs(random(count, 2, seed=1)) * 14], 1)


def test_regions():
    cases = Cases(opset=16)
    x = cases.input(random(2, 7, 12, 15))
    corners = cases.input(regions(30), regions(1), shape=("n", 4))
    owners = cases.input(np.arange(30) % 2, ints(1), shape=("n",))
    for mode, ratio, shift in itertools.product(("avg", "max"), (0, 2), ("half_pixel", "output_half_pixel")):
        given = {"mode": mode, "sampling_ratio": ratio, "coordinate_transformation_mode": shift}
        cases.add("RoiAlign", x, corners, owners, output_height=3, output_width=4, spatial_scale=0.6, **given)
    rows = np.concatenate([np.arange(30, dtype=np.float32)[:, None] % 2, regions(30)], 1)
    cases.add("MaxRoiPool", x, cases.input(rows), pooled_shape=[3, 7], spatial_scale=0.5)
    cases.check()


def test_wild_regions():
    cases = Cases(opset=16)
    x = np.ones((1, 2, 4, 4), np.float32)
    cases.add("RoiAlign", cases.input(x), cases.input(regions(1), shape=("n", 4)), cases.input(ints(0), shape=("n",)))
    model = tenon.compile(cases.model())
    wild = floats(-1e30, -1e30, 1e30, 1e30, np.nan, 0, 1, np.inf, 0, 0, 1e9, 1e9, 3, 3, 1, 1).reshape(4, 4)
    np.testing.assert_allclose(model(x, wild, ints(0, 0, 0, 0)), 0, atol=1e-9)
    assert model(x, regions(0), ints()).shape == (0, 2, 1, 1)
    for owner in (1, -1):
        error = refusal(model, x, regions(1), ints(owner))
        assert (error.code, error.op) == ("index-out-of-range", "RoiAlign")


@pytest.mark.parametrize(("groups", "offset_groups"), [(1, 1), (2, 3), (6, 2)])
def test_deform_conv(groups, offset_groups):
    cases = Cases(opset=19)
    x, weights = cases.input(random(2, 6, 7, 6), shape=("n", 6, "h", 6)), random(6, 6 // groups, 3, 2)
    offsets = cases.input(random(2, offset_groups * 12, 4, 5) * 2, shape=("n", offset_groups * 12, "rows", 5))
    mask = cases.input(random(2, offset_groups * 6, 4, 5))
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    cases.add("DeformConv", x, weights, offsets, random(6), mask, group=groups, offset_group=offset_groups, **window)
    cases.check()


def test_max_pool_indices_and_unpooling():
    cases = Cases()
    x = cases.input(np.round(random(2, 3, 9, 8)), random(1, 3, 4, 5), shape=("n", 3, "h", "w"))
    for order in (0, 1):
        cases.add("MaxPool", x, kernel_shape=[3, 2], strides=[2, 3], pads=[1, 0, 1, 1], storage_order=order, outputs=2)
    cases.add("MaxPool", x, kernel_shape=[2, 2], dilations=[2, 1], strides=[2, 2], ceil_mode=1, outputs=2)
    cases.add("MaxPool", cases.input(random(1, 2, 4, 5, 6)), kernel_shape=[2, 3, 2], storage_order=1, outputs=2)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    cases.add("MaxUnpool", *cases.step("MaxPool", x, outputs=2, **window), cases.step("Shape", x), **window)
    cases.add("MaxUnpool", *cases.step("MaxPool", cases.input(random(2, 2, 4, 6)), outputs=2, **window), **window)
    cases.check()


def test_col2im():
    cases = Cases(opset=18)
    x = cases.input(random(2, 18, 20), shape=("n", 18, "windows"))
    cases.add("Col2Im", x, cases.input(ints(7, 6)), ints(3, 2), strides=[2, 1], dilations=[1, 2], pads=[1, 0, 1, 1])
    cases.add("Col2Im", x, ints(22), ints(3))
    cases.check()


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "code"),
    [
        ("GridSample", (random(1, 2, 3, 3), random(1, 2, 2, 3)), {}, "shape-mismatch"),
        ("GridSample", (random(1, 2, 3, 3), random(1, 2, 2, 2)), {"mode": "area"}, "invalid-attribute"),
        ("AffineGrid", (random(1, 2, 2), ints(1, 1, 2, 2)), {}, "shape-mismatch"),
        ("RoiAlign", (random(1, 2, 3, 3), random(2, 4), ints(0)), {}, "shape-mismatch"),
        ("RoiAlign", (random(1, 2, 3, 3), random(1, 4), ints(0)), {"output_width": 0}, "invalid-value"),
        ("DeformConv", (random(1, 2, 3, 3), random(1, 2, 2, 2), random(1, 8, 3, 3)), {}, "shape-mismatch"),
        ("DeformConv", (random(1, 2, 3, 3), random(1, 2, 4, 4), random(1, 32, 1, 1)), {}, "shape-mismatch"),
        ("Col2Im", (random(1, 4, 5), ints(3, 3), ints(2, 2)), {}, "shape-mismatch"),
        ("Col2Im", (random(1, 4, 4), ints(3, 3), ints(2, 0)), {}, "invalid-attribute"),
        ("MaxUnpool", (random(1, 1, 2), ints(0, 1)), {"kernel_shape": [2]}, "rank-mismatch"),
    ],
)
def test_refusals(op, operands, attributes, code):
    cases = Cases(opset=20)
    cases.add(op, cases.input(operands[0]), *operands[1:], **attributes)
    error = cases.refusal()
    assert (error.code, error.op) == (code, op)
