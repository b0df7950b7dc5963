"""How `tenon.ray` runs a model over columns, and what it refuses. The test that starts Ray is in frontends/."""

import sys

import numpy as np
import pytest

import tenon
from support import make_model, node, random, refusal
from tenon._tools.batches import Layout

X = random(11, 3)


def compile_pair(shape):
    nodes = [node("Neg", ["x"], ["y"]), node("ReduceMax", ["x"], ["top"], axes=[1], keepdims=0)]
    return tenon.compile(make_model(nodes, {"x": (np.float32, shape)}, ["y", "top"]), opt_level=0)


@pytest.fixture(scope="module")
def flexible():
    return compile_pair(["batch", "length"])


@pytest.fixture(scope="module")
def fixed():
    return compile_pair([4, 3])


def run(model, batch, inputs=None, outputs=None, keep=None):
    return Layout(model, inputs, outputs, keep).run(model, batch)


@pytest.mark.parametrize("rows", [1, 4, 11])
def test_any_number_of_rows_suits_a_fixed_batch(flexible, fixed, rows):
    for model in (flexible, fixed):
        result = run(model, {"id": np.arange(rows), "x": X[:rows].astype(np.float64)})
        assert list(result) == ["id", "y", "top"]
        np.testing.assert_array_equal(result["y"], -X[:rows], strict=True)
        np.testing.assert_array_equal(result["top"], X[:rows].max(1), strict=True)


def test_columns_are_chosen_and_named(flexible):
    result = run(flexible, {"id": np.arange(11), "image": X}, {"x": "image"}, {"top": "score"}, ["image"])
    assert list(result) == ["image", "score"]
    np.testing.assert_array_equal(result["score"], X.max(1))
    assert run(flexible, {"x": X[:0]}) == {}


def test_rows_of_different_shapes_keep_their_order(flexible):
    rows = [random(length, seed=seed) for seed, length in enumerate([2, 5, 2, 1, 5, 2])]
    result = run(flexible, {"x": np.fromiter(rows, object)})
    assert [y.tolist() for y in result["y"]] == [(-row).tolist() for row in rows]
    np.testing.assert_array_equal(result["top"], [row.max() for row in rows], strict=True)
    np.testing.assert_array_equal(run(flexible, {"x": np.fromiter(X, object)})["y"], -X, strict=True)


@pytest.mark.parametrize(
    ("batch", "arguments", "words"),
    [
        ({"image": X}, {}, "no column 'x' for input 'x'; the columns are 'image'"),
        ({"x": X}, {"keep": ["id"]}, "no column 'id'"),
        ({"x": X, "y": X}, {}, "output 'y' would overwrite the column 'y'"),
        ({"x": X}, {"inputs": {"X": "x"}}, "did you mean 'x'?"),
        ({"x": X}, {"outputs": {"to": "a"}}, "did you mean 'top'?"),
        ({"x": X}, {"outputs": {"y": "a", "top": "a"}}, "two outputs"),
    ],
)
def test_wrong_columns_are_named(flexible, batch, arguments, words):
    assert words in str(refusal(run, flexible, batch, **arguments))


def test_an_output_without_a_row_for_each_must_be_left_out():
    nodes = [node("Neg", ["x"], ["y"]), node("Transpose", ["x"], ["t"]), node("ReduceMax", ["x"], ["top"], keepdims=0)]
    model = tenon.compile(make_model(nodes, {"x": (np.float32, ["n", 3])}, ["y", "t", "top"]), opt_level=0)
    assert "top: float32[] has no axis" in refusal(tenon.ray.map_batches, None, model).message
    assert "'t' has 3 rows for 11" in refusal(run, model, {"x": X}, outputs={"t": "t"}).message
    assert list(run(model, {"x": X}, outputs={"y": "y"})) == ["y"]


def test_the_model_must_be_compiled_and_ray_installed(flexible, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(TypeError, match=r"tenon\.compile"):
        tenon.ray.map_batches(None, "model.onnx")
    assert refusal(tenon.ray.map_batches, None, flexible).help == "pip install 'ray[data]'"
