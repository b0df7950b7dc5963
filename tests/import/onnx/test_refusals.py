"""What a wrong model, or a wrong option for it, is told."""

import subprocess

import numpy as np
import onnx
import pytest

import tenon
from onnx_cases import Cases, floats, ints
from support import assert_close, random, refusal

IMAGE = random(1, 3, 5, 5)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "code", "words"),
    [
        ("Relu", [], {"alpha": 0.1}, "unsupported-attribute", "'alpha'"),
        ("Squeeze", [], {"axes": [0]}, "unsupported-attribute", "opset 17"),
        ("LeakyRelu", [], {"alpha": 1}, "invalid-attribute", "must be a float"),
        ("MaxPool", [], {}, "invalid-attribute", "'kernel_shape' is missing"),
        ("MaxPool", [], {"kernel_shape": [2, 2], "auto_pad": "SAME"}, "invalid-attribute", "SAME_UPPER"),
        ("MaxPool", [], {"kernel_shape": [2, 2], "strides": [0, 1]}, "invalid-attribute", "'strides'"),
        ("Conv", [random(2, 4, 3, 3)], {}, "shape-mismatch", "3 channels"),
        ("Conv", [random(2, 1, 3, 3)], {"group": 3}, "shape-mismatch", "3 groups"),
        ("Conv", [random(2, 3, 3, 3), random(5)], {}, "shape-mismatch", "the bias"),
        ("Conv", [], {}, "invalid-model", "at least 2 inputs"),
        ("Add", [random(4)], {}, "shape-mismatch", "do not broadcast"),
        ("Add", [ints(1)], {}, "type-mismatch", "int64"),
        ("Add", ["nowhere"], {}, "invalid-model", "'nowhere'"),
        ("Not", [], {}, "type-mismatch", "float32"),
        ("Softmax", [], {"axis": 4}, "invalid-axis", "rank 4"),
        ("Transpose", [], {"perm": [0, 1, 1, 2]}, "invalid-axis", "twice"),
        ("Reshape", [ints(2, -1)], {}, "shape-mismatch", "75 elements"),
        ("Reshape", [floats(75)], {}, "type-mismatch", "integer"),
        ("Slice", [ints(0), ints(1), ints(0), ints(0)], {}, "invalid-value", "step"),
        ("Unsqueeze", [np.arange(9)], {}, "unsupported-rank", "13 axes"),
        ("Einsum", [], {"equation": "ij->i"}, "invalid-attribute", "ij->i"),
        ("Cast", [], {"to": onnx.TensorProto.COMPLEX64}, "unsupported-type", "complex64"),
        ("Gelu", [], {}, "invalid-model", "opset 20"),
    ],
)
def test_a_wrong_node_is_named(op, operands, attributes, code, words):
    cases = Cases()
    cases.add(op, cases.input(IMAGE), *operands, name="culprit", **attributes)
    error = cases.refusal()
    assert (error.code, error.op, error.layer) == (code, op, "culprit")
    assert words in error.message


def test_unsupported_operators_are_listed_together():
    cases = Cases()
    x = cases.step("Warp", cases.step("Warp", cases.input(IMAGE)))
    cases.add("Fold", x, domain="org.example")
    error = cases.refusal()
    assert error.code == "unsupported-operator"
    assert "Warp (2 nodes), org.example.Fold (1 node)" in error.message


def test_a_misspelt_input_suggests_the_nearest():
    cases = Cases()
    cases.add("Add", cases.input(IMAGE), cases.input(IMAGE))
    error = cases.refusal(shapes={"X1": (1, 3, 5, 5)})
    assert error.code == "unknown-input"
    assert "'x1'" in error.help


def test_axes_from_an_input_must_be_given_to_compile(tmp_path, tenon_command):
    cases = Cases()
    cases.add("ReduceSum", cases.input(IMAGE), cases.step("Neg", cases.input(ints(1))), name="total")
    onnx.save(cases.model(), tmp_path / "model.onnx")
    command = [tenon_command, "compile", tmp_path / "model.onnx", "-o", tmp_path / "model.so"]
    failed = subprocess.run(command, capture_output=True, text=True, check=False)
    assert failed.returncode == 1
    assert "needs-constant" in failed.stderr
    assert "--const x1=" in failed.stderr
    assert_close(tenon.compile(cases.model(), constants={"x1": [2]})(IMAGE), IMAGE.sum(-2, keepdims=True))
    assert_close(tenon.compile(cases.model())(IMAGE, ints(3)), IMAGE.sum(-3, keepdims=True))


def test_only_a_real_name_makes_two_sizes_equal():
    def joined(name):
        cases = Cases()
        cases.add("Concat", cases.input(random(2), shape=[name]), cases.input(random(3), shape=[name]), axis=0)
        return tenon.compile(cases.model())

    for placeholder in ["?", "", None, -1]:
        assert joined(placeholder)(random(2), random(3)).shape == (5,)
    assert refusal(joined("n"), random(2), random(3)).code == "shape-mismatch"
