"""A source model's named weights: listing them, and compiling with others. PyTorch's are in tests/python/frontends."""

import json
import pickle
from dataclasses import replace

import numpy as np
import onnx
import pytest

import tenon
from support import assert_close, make_model, node, parse_model, random, reference, refusal

X = random(2, 3)
WEIGHTS = {"kernel": random(3, 4, seed=1), "bias": random(4, seed=2), "mask": np.array([True, False, True, True])}
OTHERS = {"kernel": random(4, 3, seed=3).T, "mask": ~WEIGHTS["mask"]}


def dense_layer(weights, x=X):
    nodes = [node("Gemm", ["x", "kernel", "bias"], ["sum"]), node("Where", ["mask", "sum", "bias"], ["y"])]
    return make_model(nodes, {"x": x}, ["y"], weights)


MODEL = dense_layer(WEIGHTS)
WITH_OTHERS = reference(dense_layer(WEIGHTS | OTHERS), {"x": X})["y"]


def assert_same(actual, expected):
    assert list(actual) == list(expected)
    for name, array in expected.items():
        assert_close(actual[name], array, tolerance=0, label=name)


def test_weights_are_listed_and_replaced(tmp_path):
    onnx.save(dense_layer(WEIGHTS), tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    for model in (MODEL, tmp_path / "model.onnx"):
        assert_same(tenon.weights(model), WEIGHTS)
        assert_same(tenon.weights(model, params=OTHERS), WEIGHTS | OTHERS)
        assert_close(tenon.compile(model, params=OTHERS, target="llvm")(X), WITH_OTHERS)


def test_a_model_that_waits_for_its_shapes_keeps_the_weights_that_it_was_given():
    given = {name: array.copy() for name, array in OTHERS.items()}
    model = tenon.compile(dense_layer(WEIGHTS, (np.float32, None)), params=given, target="llvm")
    given["kernel"][:] = 0
    assert_close(model(X), WITH_OTHERS)
    assert_close(pickle.loads(pickle.dumps(model))(X), WITH_OTHERS)


def test_weights_of_branches_have_names_of_their_own():
    model = parse_model("""
        g (bool c, float[2] x) => (float[2] y) {
            y = If (c) <
                then_branch = a () => (float[2] p) <float[2] w = {1, 2}> { p = Add (x, w) },
                else_branch = b () => (float[2] q) <float[2] w = {3, 4}> { q = Add (x, w) }
            >
        }""")
    assert_same(tenon.weights(model), {"w": np.float32([1, 2]), "w#2": np.float32([3, 4])})
    compiled = tenon.compile(model, params={"w#2": np.float32([5, 6])}, target="llvm")
    assert [compiled(np.array(c), np.zeros(2)).tolist() for c in (True, False)] == [[1, 2], [5, 6]]


def test_constant_nodes_are_the_weights_of_a_model_without_initializers():
    model = parse_model("""
        g (float[2] x) => (float[1, 2] y) {
            w = Constant <value = float[2] {1, 2}> ()
            shape = Constant <value = int64[2] {1, 2}> ()
            sum = Add (x, w)
            y = Reshape (sum, shape)
        }""")
    assert_same(tenon.weights(model), {"w": np.float32([1, 2])})
    assert tenon.compile(model, params={"w": np.float32([5, 6])}, target="llvm")(np.ones(2)).tolist() == [[6, 7]]


def test_packed_weights():
    int4 = pytest.importorskip("ml_dtypes").int4
    stored, other = np.array([-8, 7, 1], int4), np.array([3, -2, 5], int4)
    model = make_model([node("DequantizeLinear", ["w", "x"], ["y"])], {"x": np.float32(2)}, ["y"], {"w": stored}, 21)
    assert tenon.weights(model)["w"].tolist() == [-8, 7, 1]
    assert tenon.compile(model, params={"w": other}, target="llvm")(np.float32(2)).tolist() == [6, -4, 10]


def test_an_mxnet_graph_takes_all_its_weights_and_then_replacements():
    nodes = [{"op": "null", "name": name, "inputs": []} for name in ("data", "fc_weight", "fc_bias")]
    inputs = [[index, 0, 0] for index in range(3)]
    nodes.append({"op": "FullyConnected", "name": "fc", "attrs": {"num_hidden": "4"}, "inputs": inputs})
    graph = json.dumps({"nodes": nodes, "arg_nodes": [0, 1, 2], "heads": [[3, 0, 0]]}).encode()
    stored, bias = {"fc_weight": random(4, 3), "fc_bias": random(4)}, random(4, seed=5)
    source = tenon.convert(graph, params=stored | {"unused": X}, shapes={"data": X.shape})
    assert_same(tenon.weights(source), stored)
    model = tenon.compile(replace(source, weights={"fc_bias": bias}), target="llvm")
    assert_close(model(X), X @ stored["fc_weight"].T + bias)


@pytest.mark.parametrize(
    ("params", "code", "words"),
    [
        ({"kernal": X}, "unknown-weight", "did you mean 'kernel'?"),
        ({"x": X}, "unknown-weight", "tenon.weights(model)"),
        ({"kernel": random(4, 3)}, "shape-mismatch", "is float32[3x4], but is given float32[4x3]"),
        ({"bias": np.zeros(4)}, "type-mismatch", "convert it to float32"),
    ],
)
def test_wrong_replacements(params, code, words):
    for action in (tenon.check, tenon.weights):
        error = refusal(action, MODEL, params=params)
        assert error.code == code and words in str(error)


def test_replacements_are_never_dropped(tmp_path):
    text = tenon.ir(MODEL, weights=True).encode()
    assert tenon.weights(text) == {}
    assert refusal(tenon.check, text, params=OTHERS).code == "unknown-weight"
    source = tenon.convert(MODEL, params=OTHERS)
    assert refusal(tenon.quantize, source, tmp_path / "small.onnx", mode="weights8").code == "cannot-quantize"
