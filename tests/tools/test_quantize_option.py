"""`quantize="int4"` and `"int8"`: weights rounded by blocks as the model is compiled."""

import numpy as np
import pytest

import tenon
from support import assert_close, make_model, node, random, refusal, runnable_targets

DEPTH, WIDTH = 256, 72
WEIGHTS = random(DEPTH, WIDTH)


def hidden_layer(weights=WEIGHTS):
    """The residual connection keeps the matmul from being the last layer, which has 8 bits at least."""
    nodes = [node("MatMul", ["x", "w"], ["h"]), node("Add", ["h", "rest"], ["y"])]
    inputs = {"x": (np.float32, ["n", DEPTH]), "rest": (np.float32, ["n", WIDTH])}
    return make_model(nodes, inputs, ["y"], {"w": weights})


def multiply(model, x):
    return model(x, np.zeros((len(x), WIDTH), np.float32))


def rounded_weights(quantize, weights=WEIGHTS):
    return multiply(tenon.compile(hidden_layer(weights), quantize=quantize, opt_level=0), np.eye(DEPTH, dtype="f"))


def nearest(x, largest):
    """Each block of 32 along the last axis, rounded so that its extreme is -largest."""
    blocks = x.reshape(len(x), -1, 32).astype(np.float64)
    scales = np.take_along_axis(blocks, abs(blocks).argmax(-1)[..., None], -1) / -largest
    return (np.minimum(np.rint(blocks / scales), largest - (largest == 8)) * scales).reshape(x.shape)


def bounded(x):
    """The same for int8s whose pairs are within 127, and whose alternate pairs have a norm within 179."""
    pairs = x.reshape(len(x), -1, 8, 2, 2).astype(np.float64)
    scales = np.maximum(abs(pairs).sum(4).max((2, 3)) / 127, np.sqrt(np.square(pairs).sum((2, 4)).max(2)) / 179)
    return (np.rint(pairs / scales[..., None, None, None]) * scales[..., None, None, None]).reshape(x.shape)


@pytest.mark.parametrize("quantize", ["int4", "int8"])
def test_kernels_multiply_the_rounded_weights_by_rounded_activations(quantize):
    weights = rounded_weights(quantize)
    assert max(len(np.unique(block)) for block in weights.T.reshape(-1, 32)) <= (16 if quantize == "int4" else 32)
    assert_close(weights, WEIGHTS, 0.09 if quantize == "int4" else 0.008)
    for target in runnable_targets():
        model = tenon.compile(hidden_layer(), quantize=quantize, target=target)
        is_bounded = quantize == "int8" and target != "llvm"  # which is then x86 without VNNI
        round_rows = bounded if is_bounded else lambda x: nearest(x, 127)
        for rows in (1, 2, 5, 37):
            x = random(rows, DEPTH) * np.float32(10.0 ** (rows % 5 - 2))
            assert_close(multiply(model, x), (round_rows(x) @ weights).astype(np.float32), 1e-4, target)
        # The sums are largest where the activations are parallel to the weights.
        for x in (weights.T * np.float32(scale) for scale in (1, 1e-25, 1e25)):
            assert_close(multiply(model, x), x @ weights, 0.015, target)
    x[0, 3] = np.nan
    assert np.isnan(multiply(model, x)).all(1).tolist() == [True] + [False] * (WIDTH - 1)


def test_four_bits_are_rounded_better_than_to_the_nearest():
    errors = [np.square(each - WEIGHTS).sum() for each in (rounded_weights("int4"), nearest(WEIGHTS.T, 8).T)]
    assert errors[0] < 0.97 * errors[1]


@pytest.mark.parametrize("scale", [1e-12, 1e9])
def test_weights_beyond_float16s_range_keep_their_accuracy(scale):
    weights = WEIGHTS * np.float32(scale)
    assert_close(rounded_weights("int8", weights), weights, 0.008)


def test_a_tied_embedding_is_stored_once(tmp_path):
    table, ids = random(4096, 256), np.array([0, 77, -1])
    nodes = [node("Gather", ["table", "ids"], ["e"]), node("Gemm", ["e", "table"], ["y"], transB=1)]
    model = tenon.compile(make_model(nodes, {"ids": ids}, ["e", "y"], {"table": table}), quantize="int8")
    for actual, expected in zip(model(ids), (table[ids], table[ids] @ table.T), strict=True):
        assert_close(actual, expected, 0.015)
    model.save(tmp_path / "tied.so")
    assert (tmp_path / "tied.so").stat().st_size < 1.2 * table.size


def test_a_request_that_cannot_be_met_is_reported():
    assert refusal(tenon.compile, hidden_layer(), quantize="int3").code == "invalid-argument"
    with pytest.warns(tenon.TenonWarning, match="nothing is quantized"):
        tenon.compile(make_model([node("Relu", ["x"], ["y"])], {"x": random(3)}, ["y"]), quantize="int8")
