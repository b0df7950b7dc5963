"""tenon.convert and its frontends, and what can be learnt of a source without loading it."""

import sys
from fractions import Fraction
from types import SimpleNamespace

import pytest

import tenon
from support import assert_close, make_model, node, random, refusal
from tenon._binding.optional import require
from tenon._frontends import dispatch

X, W = random(2, 8), random(8, 4)
DENSE = make_model([node("MatMul", ["x", "w"], ["y"], name="dense")], {"x": X}, ["y"], {"w": W})


def test_check_lists_the_signature_and_refuses_a_wrong_model():
    inputs, outputs = tenon.check(DENSE, shapes={"x": ("batch", 8)})
    assert list(map(str, inputs + outputs)) == ["x: float32[batch, 8]", "y: float32[batch, 4]"]
    assert refusal(tenon.check, DENSE, shapes={"x": (2, 9)}).layer == "dense"
    assert tenon.declared_inputs(DENSE, shapes={"x": (2, 9)})[0].shape == (2, 9)


def test_ir_with_weights_is_a_source_model():
    assert_close(tenon.compile(tenon.ir(DENSE, after="import", weights=True).encode())(X), X @ W)
    assert "no-such-pass" in str(refusal(tenon.ir, DENSE, after="no-such-pass"))


def test_compiling_to_a_file(tmp_path):
    tenon.compile_to_file(DENSE, tmp_path / "m.so", target="llvm")
    assert_close(tenon.load(tmp_path / "m.so")(X), X @ W)
    assert "no-such-cc" in str(refusal(tenon.compile_to_file, DENSE, tmp_path / "m.so", cc="no-such-cc"))


def test_a_frontend_is_given_the_request_and_its_shapes_are_defaults(monkeypatch):
    requests = []

    def convert(model, request):
        requests.append(request)
        return tenon.Source(DENSE.SerializeToString(), "a fraction", shapes={"x": (5, 8)})

    monkeypatch.setitem(sys.modules, "frontend", SimpleNamespace(convert=convert))
    row = ("frontend", lambda model: dispatch.is_instance(model, "absent.Model", "fractions.Fraction"))
    monkeypatch.setattr(dispatch, "_FRONTENDS", [row])
    source = tenon.convert(Fraction(1), example_inputs=(X,), dynamic_shapes={})
    assert tenon.check(source).outputs[0].shape == (5, 4)
    assert tenon.check(Fraction(1), shapes={"x": (7, 8)}).outputs[0].shape == (7, 4)
    assert requests == [dispatch.Request((X,), {}, {}), dispatch.Request(None, None, {"x": (7, 8)})]


@pytest.mark.parametrize("keyword", ["example_inputs", "dynamic_shapes"])
def test_export_options_are_refused_for_what_is_already_exported(keyword):
    assert "shapes=" in refusal(tenon.compile, DENSE, **{keyword: (X,)}).help


def test_a_missing_package_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    error = refusal(tenon.compare, DENSE, reference="onnxruntime")
    assert (error.code, error.help) == ("missing-library", "pip install onnxruntime")
    assert refusal(require, "no_such_package.part", "this test").help == "pip install no_such_package"
