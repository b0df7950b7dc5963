"""Operators that choose elements by their values, and so may have sizes that depend on data."""

import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import tenon
from onnx_cases import Cases, floats, integers, ints
from support import assert_close, random, reference, refusal


def boxes(batch, count):
    corners = np.abs(random(batch, count, 2)) * 20
    return np.concatenate([corners, corners + random(batch, count, 2, seed=1) * 12], -1)


def test_top_k_is_stable():
    cases = Cases()
    ties = integers(-40, 40, 3, 3000)
    for x in (random(3, 3000), ties.astype(np.float32), ties, ties.astype(np.int32), np.sort(ties).astype(np.float64)):
        name = cases.input(x)
        for k, largest in ((1, 1), (7, 0), (300, 1), (3000, 0)):
            cases.add("TopK", name, ints(k), largest=largest, outputs=2)
        cases.add("TopK", name, ints(2), axis=0, outputs=2)
    cases.check(opt_levels=(3,), threads=2)


def test_top_k_of_special_values():
    cases = Cases()
    x = floats(0, np.nan, -np.inf, -0.0, np.inf, -1, -np.nan, 0)
    order = ints(1, 6, 4, 0, 3, 7, 5, 2)
    for dtype in (np.float32, np.float16, np.float64):
        cases.outputs.append(cases.step("TopK", cases.input(x.astype(dtype)), ints(8), outputs=2)[1])
    cases.expect(order, order, order)


def test_k_at_run_time():
    cases = Cases()
    x = cases.input(random(2, 90), random(1, 5), random(3, 4), shape=("rows", "n"))
    cases.add("TopK", x, cases.input(ints(9), ints(5), ints(0)), outputs=2)
    cases.check()
    model = tenon.compile(cases.model())
    for k in (6, -1, 2**62):
        error = refusal(model, random(1, 5), ints(k))
        assert (error.code, error.op) == ("invalid-value", "TopK")


def test_nonzero_and_compress():
    cases = Cases()
    examples = [np.maximum(random(3, 5, 7), 0), np.zeros((2, 2, 7), np.float32), random(0, 4, 7), random(9, 30, 7)]
    x = cases.input(*examples, shape=("a", "b", 7))
    places = cases.add("NonZero", x)
    cases.add("Relu", cases.step("GatherND", x, cases.step("Transpose", places)))
    cases.add("NonZero", cases.input(floats(0, np.nan, -0.0, 1)))
    cases.add("Compress", x, cases.input(random(6) > 0, random(6) > 9), axis=-1)
    cases.add("Compress", x, cases.step("Reshape", cases.step("Greater", x, np.float32(1)), ints(-1)))
    cases.check()


@pytest.mark.parametrize("in_order", [0, 1])
def test_unique(in_order):
    cases = Cases()
    values = integers(-50, 50, 400), integers(0, 1, 3), integers(-(2**62), 2**62, 100)
    cases.add("Unique", cases.input(*values, shape=("n",)), sorted=in_order, outputs=4)
    cases.add("Unique", cases.input(np.round(random(20, 30) * 4)), sorted=in_order, outputs=4)
    for axis, shape in ((0, (200, 2, 2)), (-2, (2, 200, 2))):
        rows = cases.input(integers(-1, 2, *shape).astype(np.float32))
        cases.add("Unique", rows, axis=axis, sorted=in_order, outputs=4)
    cases.check()


def test_strings_are_selected_too():
    words = np.array(["pear", "", "fig", "Zucchini", "figs", "\u00e9"], object)[integers(0, 6, 40, 2)]
    cases = Cases()
    x = cases.input(words)
    cases.add("Unique", x, outputs=4)
    cases.add("Unique", x, axis=0, sorted=0, outputs=4)
    cases.add("Compress", x, random(40) > 0, axis=0)
    cases.add("ScatterElements", x, integers(0, 40, 40, 2), x)
    expected = reference(cases.model(), cases.feeds()[0])
    expected[cases.add("NonZero", x)] = np.array(np.nonzero(words != ""))
    for name, value in tenon.compile(cases.model()).run(cases.feeds()[0]).items():
        np.testing.assert_array_equal(value, expected[name], err_msg=name)


@pytest.mark.parametrize("centered", [0, 1])
def test_suppression(centered):
    cases = Cases()
    sizes = [(2, 3, 300), (1, 1, 1), (1, 2, 0), (1, 9, 1000)]
    corners = cases.input(*(boxes(b, n) for b, _, n in sizes), shape=("b", "n", 4))
    scores = cases.input(*(np.round(random(*size), 1) for size in sizes), shape=("b", "c", "n"))
    limits = (
        (ints(2**63 - 1), floats(0.3)),
        (ints(5), floats(0.5), floats(0.2)),
        (cases.input(ints(40), ints(0), ints(3), ints(-1)), None, floats(-1)),
        (ints(5), floats(0.5), floats(99)),
        (),
    )
    for limit in limits:
        cases.add("NonMaxSuppression", corners, scores, *limit, center_point_box=centered)
    cases.check(threads=2)


def test_determinants_and_bitcasts():
    cases = Cases(opset=26)
    matrices, bits = random(2, 3, 7, 7), np.arange(2**16, dtype=np.uint16)
    cases.add("Det", cases.input(matrices, shape=("n", 3, "m", "m")))
    cases.add("Det", cases.input(floats(0, 1, 1, 0, 1, 2, 2, 4).reshape(2, 2, 2)))
    cases.add("Det", cases.input(random(0, 0)))
    halves = cases.step("BitCast", cases.input(bits), to=onnx.TensorProto.FLOAT16)
    cases.add("BitCast", halves, to=onnx.TensorProto.INT16)
    cases.add("BitCast", floats(1, -2), to=onnx.TensorProto.INT32)
    cases.expect(
        np.linalg.det(matrices), floats(-1, 0), np.float32(1), bits.view(np.int16), floats(1, -2).view(np.int32)
    )


@pytest.mark.parametrize("as_text", [False, True])
def test_ngrams(as_text):
    cases = Cases()
    tokens = [integers(0, 4, 3, 30), integers(0, 4, 1, 2)]
    pool = [1, 3, 0, 1, 1, 1, 3, 0, 0, 1, 2, 3, 3, 3]
    x = cases.input(*(each.astype(str).astype(object) if as_text else each for each in tokens), shape=("b", "n"))
    given = {"pool_strings": list(map(str, pool))} if as_text else {"pool_int64s": pool}
    given |= {"ngram_counts": [0, 2, 8], "ngram_indexes": list(range(7)), "weights": [0.5, 1, 2, 3, 4, 5, 6.0]}
    for mode, least, most, skipped in (("TF", 1, 3, 2), ("IDF", 2, 2, 0), ("TFIDF", 2, 3, 50)):
        cases.add(
            "TfIdfVectorizer",
            x,
            mode=mode,
            min_gram_length=least,
            max_gram_length=most,
            max_skip_count=skipped,
            **given,
        )
    cases.check()


def tree_ensemble(**changes):
    """Seven stumps, one for each mode, and a tree that passes through two of them."""
    attributes = {
        "n_targets": 4,
        "tree_roots": list(range(8)),
        "nodes_featureids": [0, 1, 0, 1, 0, 1, 0, 1],
        "nodes_modes": numpy_helper.from_array(np.uint8([0, 1, 2, 3, 4, 5, 6, 0])),
        "nodes_splits": numpy_helper.from_array(floats(1, 1, 2, 2, 3, 3, 0, 2)),
        "membership_values": numpy_helper.from_array(floats(1, 4, 2, np.nan)),
        "nodes_missing_value_tracks_true": [1, 0, 0, 1, 0, 0, 0, 1],
        "nodes_truenodeids": [0, 2, 4, 6, 8, 10, 12, 4],
        "nodes_trueleafs": [1] * 7 + [0],
        "nodes_falsenodeids": [1, 3, 5, 7, 9, 11, 13, 5],
        "nodes_falseleafs": [1] * 7 + [0],
        "leaf_targetids": [leaf % 3 for leaf in range(14)],
        "leaf_weights": numpy_helper.from_array(random(14)),
    }
    node = helper.make_node("TreeEnsemble", ["x"], ["y"], domain="ai.onnx.ml", **attributes | changes)
    x, y = (helper.make_tensor_value_info(name, 1, ["rows", None]) for name in "xy")
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 5)]
    return helper.make_model(helper.make_graph([node], "trees", [x], [y]), opset_imports=opsets, ir_version=10)


@pytest.mark.parametrize("function", [0, 1, 2, 3])
def test_tree_ensemble(function):
    x = floats(0, 1, 2, 3, 4, np.nan)[integers(0, 6, 200, 2)]
    model = tree_ensemble(aggregate_function=function)
    (expected,) = ReferenceEvaluator(model).run(None, {"x": x})
    # The reference leaves its starting value in a target that no leaf reaches.
    assert_close(tenon.compile(model)(x), np.where(np.abs(expected) > 1e30, 0, expected).astype(np.float32))


def test_broken_trees():
    assert refusal(tenon.compile, tree_ensemble(tree_roots=[8])).code == "invalid-attribute"
    assert refusal(tenon.compile, tree_ensemble(nodes_trueleafs=[1])).code == "invalid-attribute"
    circle = tree_ensemble(nodes_truenodeids=[0, 2, 4, 6, 8, 10, 12, 7])
    assert refusal(tenon.compile(circle), np.zeros((1, 2))).code == "index-out-of-range"
    assert refusal(tenon.compile(tree_ensemble()), np.zeros((1, 1))).code == "shape-mismatch"


def test_the_text_form_keeps_routines(tenon_command, tmp_path):
    cases = Cases(opset=18)
    x = cases.input(random(2, 6, 4), shape=("n", 6, 4))
    cases.add("TopK", cases.step("CumSum", x, np.int64(1)), ints(2), outputs=2)
    cases.add("Unique", cases.step("NonZero", cases.step("Relu", x)), outputs=4)
    cases.add("ScatterND", x, ints(0).reshape(1, 1), random(1, 6, 4), reduction="max")
    cases.add("NonMaxSuppression", x, cases.step("Transpose", x, perm=[0, 2, 1]), ints(3))
    cases.add("DFT", cases.step("Unsqueeze", x, ints(-1)), onesided=1)
    cases.add("RandomNormalLike", x, seed=1.0)
    onnx.save(cases.model(), tmp_path / "model.onnx")
    text = subprocess.check_output([tenon_command, "ir", tmp_path / "model.onnx", "--weights"])
    (tmp_path / "model.tir").write_bytes(text)
    expected, actual = (tenon.compile(tmp_path / name).run(cases.feeds()[0]) for name in ("model.onnx", "model.tir"))
    for name, value in expected.items():
        np.testing.assert_array_equal(actual[name], value)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "code"),
    [
        ("TopK", (random(3), ints(4)), {}, "invalid-value"),
        ("TopK", (random(), ints(1)), {}, "invalid-axis"),
        ("Unique", (random(),), {"axis": 0}, "invalid-axis"),
        ("Compress", (random(3), ints(1)), {}, "type-mismatch"),
        ("NonMaxSuppression", (random(1, 3, 4), random(1, 1, 4)), {}, "shape-mismatch"),
        ("NonMaxSuppression", (random(1, 3, 4), random(1, 1, 3), ints(1), floats(2)), {}, "invalid-value"),
        ("Det", (random(2, 3),), {}, "shape-mismatch"),
        ("BitCast", (random(2),), {"to": onnx.TensorProto.INT64}, "type-mismatch"),
    ],
)
def test_refusals(op, operands, attributes, code):
    cases = Cases(opset=26)
    cases.add(op, cases.input(operands[0]), *operands[1:], **attributes)
    error = cases.refusal()
    assert (error.code, error.op) == (code, op)
