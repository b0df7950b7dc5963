"""ONNX as tools write it, beyond the standard."""

import numpy as np

import tenon
from support import assert_close, check_model, make_model, node, random

X = random(2, 3, 6, 5)
MICROSOFT = {"domain": "com.microsoft"}


def test_what_onnx_runtime_s_optimiser_saves():
    nodes = [
        node("LayerNormalization", ["x", "gain", "gain"], ["normed"]),
        node("Gelu", ["x"], ["activated"], **MICROSOFT),
        node("GridSample", ["x", "grid"], ["sampled"], mode="bilinear", **MICROSOFT),
    ]
    feeds = {"x": X, "grid": random(2, 4, 4, 2)}
    model = make_model(nodes, feeds, ["normed", "activated", "sampled"], {"gain": random(5)}, opset=13)
    del model.opset_import[1:]
    check_model(model, feeds, opt_levels=(3,))


def test_operators_that_onnx_has_dropped():
    nodes = [
        node("ImageScaler", ["x"], ["scaled"], scale=0.5, bias=[1.0, 2.0, 3.0]),
        node("Affine", ["x"], ["shifted"], alpha=2.0, beta=-1.0),
        node("Crop", ["x"], ["inner"], border=[1, 2, 0, 1]),
        node("Crop", ["x"], ["corner"], border=[1, 2, 0, 0], scale=[3, 2]),
    ]
    check_model(
        make_model(nodes, {"x": X}, ["scaled", "shifted", "inner", "corner"], opset=8), {"x": X}, opt_levels=(3,)
    )


def test_the_inverse_pivots_and_takes_any_size():
    model = tenon.compile(
        make_model([node("Inverse", ["x"], ["y"], **MICROSOFT)], {"x": (np.float32, [2, "n", "n"])}, ["y"])
    )
    for size in (1, 2, 9):
        x = random(2, size, size) * (1 - np.eye(size, dtype=np.float32) * (size > 1))
        assert_close(model(x), np.float32(np.linalg.inv(np.float64(x))))
    assert not np.isfinite(model(np.ones((2, 2, 2), np.float32))).any()


def test_a_pool_whose_window_is_larger_than_its_input():
    window = {"kernel_shape": [7, 7], "strides": [7, 3]}
    nodes = [
        node("MaxPool", ["x"], ["peak"], **window),
        node("AveragePool", ["x"], ["mean"], **window),
        node("AveragePool", ["x"], ["padded"], **window, count_include_pad=1, pads=[0, 1, 0, 0]),
    ]
    check_model(make_model(nodes, {"x": X}, ["peak", "mean", "padded"], opset=13), {"x": X}, opt_levels=(3,))
