"""tenon.compare and tenon.explain, and the options of compile that go with them."""

import numpy as np
import pytest

import tenon
from support import assert_close, make_model, node, random, reference, refusal

X = random(2, 6, 16)


def attention(outputs=("y",)):
    nodes = [
        node("MatMul", ["x", "w"], ["q"], name="query"),
        node("Transpose", ["x"], ["k"], name="key", perm=[0, 2, 1]),
        node("MatMul", ["q", "k"], ["scores"], name="score"),
        node("Softmax", ["scores"], ["shares"], name="softmax"),
        node("MatMul", ["shares", "x"], ["mixed"], name="mix"),
        node("LayerNormalization", ["mixed", "scale"], ["y"], name="norm"),
    ]
    return make_model(nodes, {"x": X}, list(outputs), {"w": random(16, 16) / 8, "scale": random(16)})


def test_values_become_outputs():
    expected = reference(attention(["y", "shares", "q"]), {"x": X})
    actual = tenon.compile(attention(), output_values=["shares", "q"]).run({"x": X})
    assert list(actual) == list(expected)
    for name, value in expected.items():
        assert_close(actual[name], value)


@pytest.mark.parametrize("name", ["dead-code", "simplify", "clean-up", "fuse", "schedules"])
def test_the_answer_is_right_without_a_pass(name):
    assert_close(tenon.compile(attention(), disabled_passes=[name])(X), reference(attention(), {"x": X})["y"])


def test_onnx_runtime_agrees():
    assert tenon.compare(attention(), {"x": X}, reference="onnxruntime") is None


def test_onnx_runtime_gives_every_value():
    """With no tolerance, some layer before the last rounds differently."""
    finding = tenon.compare(attention(), {"x": X}, reference="onnxruntime", rtol=0, atol=0)
    assert finding.stage == "import"
    assert finding.layer in ("query", "score", "softmax")
    assert "its inputs agree" in str(finding)


def test_a_finding_has_a_reproducer():
    values = reference(attention(["q", "k", "scores", "shares"]), {"x": X})
    finding = tenon.compare(attention(), {"x": X}, reference=values | {"shares": values["shares"] * 2})
    assert (finding.code, finding.op, finding.layer, finding.value) == ("wrong-number", "Softmax", "softmax", "shares")
    assert_close(finding.expected, values["shares"] * 2)
    text, inputs = finding.reproducer()
    assert list(inputs) == ["scores"]
    assert_close(tenon.compile(text).run(inputs)["shares"], values["shares"])


def test_integers_are_compared_exactly():
    x = np.int64([2**62, 5])
    model = make_model([node("Neg", ["x"], ["y"])], {"x": x}, ["y"])
    assert "1 of 2 elements differ" in str(tenon.compare(model, {"x": x}, reference={"y": -x + np.int64([1, 0])}))
    assert tenon.compare(model, {"x": x}, reference={"y": -x + 1}, int_atol=1) is None


def test_explain_writes_a_page_even_for_a_refused_model(tmp_path):
    page = tmp_path / "page.html"
    tenon.explain(attention(), page, profile=True, threads=1)
    assert '"profile":{"runs"' in page.read_text()
    assert refusal(tenon.explain, attention(), page, shapes={"x": (2, 6, 15)}).layer == "query"
    assert '"errors":[{"code":"shape-mismatch","layer":"query"' in page.read_text()


def test_wrong_arguments_are_refused():
    assert refusal(tenon.compile, attention(), disabled_passes=["fusion"]).code == "unknown-pass"
    assert "did you mean 'shares'?" in str(refusal(tenon.compile, attention(), output_values=["share"]))
    assert refusal(tenon.compare, attention(), reference="torch").code == "invalid-argument"
    assert refusal(tenon.compare, attention(), {"x": X[0]}).code == "shape-mismatch"
    with pytest.raises(TypeError):
        tenon.compile(attention(), output_values="shares")
