"""tenon.compile, load and save: sources, options, specialisation and refusals."""

import gc
import os
import subprocess

import numpy as np
import onnx
import pytest

import tenon
from support import assert_close, check_model, make_model, node, random, refusal, runnable_targets

X, W = random(2, 8), random(8, 4)


def dense_layer():
    return make_model([node("MatMul", ["x", "w"], ["y"], name="dense")], {"x": X}, ["y"], {"w": W})


def sum_over_given_axes():
    nodes = [node("ReduceSum", ["x", "axes"], ["y"], keepdims=0)]
    return make_model(nodes, {"axes": np.array([0]), "x": X}, ["y"])


def test_every_kind_of_source(tmp_path):
    model, path = dense_layer(), tmp_path / "modèle à tester.onnx"
    data = model.SerializeToString()
    path.write_bytes(data)
    for source in (model, path, str(path), data, bytearray(data), memoryview(data)):
        assert_close(tenon.compile(source)(X), X @ W)


def test_external_data_is_found_beside_the_file_and_needed_no_longer(tmp_path):
    onnx.save(dense_layer(), tmp_path / "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    model = tenon.compile(tmp_path / "m.onnx")
    (tmp_path / "weights").write_bytes(b"")
    assert_close(model(X), X @ W)


def test_levels_and_targets():
    check_model(dense_layer(), {"x": X}, opt_levels=(0, 1, 2, 3))
    check_model(dense_layer(), {"x": X}, opt_levels=(3,), targets=runnable_targets())


def test_shapes_take_sizes_and_symbols():
    assert tenon.compile(dense_layer(), shapes={"x": np.array([5, 8])}).outputs[0].shape == (5, 4)
    assert tenon.compile(dense_layer(), shapes={"x": ("batch", 8)}).outputs[0].shape == ("batch", 4)
    x = random(7, 8)
    assert_close(tenon.compile(dense_layer(), shapes={"x": [None, 8]})(x), x @ W)


def test_a_constant_is_no_longer_an_input():
    model = tenon.compile(sum_over_given_axes(), constants={"axes": [1]})
    assert [port.name for port in model.inputs] == ["x"]
    assert_close(model(X), X.sum(1))


def test_an_input_that_decides_structure_is_specialised_on(tmp_path):
    model = tenon.compile(sum_over_given_axes())
    gc.collect()
    assert [port.name for port in model.inputs] == ["axes", "x"]
    for seed, axis in enumerate((0, 1, 0, -1)):
        x = random(2, 8, seed=seed)
        assert_close(model([axis], x), x.sum(axis))
    assert refusal(model, [2], X).op == "ReduceSum"
    assert refusal(lambda: model.outputs).code == "needs-constant"
    assert "'axes'" in str(refusal(model.save, tmp_path / "m.so"))


def test_an_input_without_a_rank_is_specialised_on():
    model = tenon.compile(make_model([node("Abs", ["x"], ["y"])], {"x": (np.float32, None)}, ["y"]))
    assert repr(model) == "<tenon.Model (x: float32[...]) -> (...)>"
    for x in (X, X[0], X):
        assert_close(model(x), np.abs(x))


def test_a_saved_model_loads_in_a_process_without_a_c_compiler_or_onnx(tmp_path, python_command):
    tenon.compile(dense_layer()).save(tmp_path / "m.so")
    np.save(tmp_path / "x.npy", X)
    script = (
        "import sys; sys.modules['onnx'] = sys.modules['ml_dtypes'] = None; import numpy, tenon;"
        "numpy.save('y.npy', tenon.load('m.so', threads=1)(numpy.load('x.npy')))"
    )
    environment = {**os.environ, "TENON_CC": "no-such-compiler"}
    subprocess.run([*python_command, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert_close(np.load(tmp_path / "y.npy"), X @ W)


def test_loading_a_replaced_file_gives_the_new_model(tmp_path):
    models = []
    for op in ("Neg", "Abs"):
        tenon.compile(make_model([node(op, ["x"], ["y"])], {"x": X}, ["y"])).save(tmp_path / "m.so")
        models.append(tenon.load(tmp_path / "m.so"))
    np.testing.assert_array_equal([model(X) for model in models], [-X, np.abs(X)])


def test_an_error_names_the_layer():
    error = refusal(tenon.compile, dense_layer(), shapes={"x": (2, 9)})
    assert (error.code, error.op, error.layer) == ("shape-mismatch", "MatMul", "dense")
    assert str(error).startswith("error[shape-mismatch]: MatMul 'dense': ")


def test_a_name_cannot_steer_the_terminal():
    model = make_model([node("NoSuchOp", ["x"], ["y"], name="\x1b[2J")], {"x": X}, ["y"])
    assert "\x1b" not in str(refusal(tenon.compile, model))


@pytest.mark.parametrize("open_file", [tenon.compile, tenon.load])
@pytest.mark.parametrize(
    "content",
    [None, b"", b"plain text", dense_layer().SerializeToString()[:-40]],
    ids=["missing", "empty", "foreign", "truncated"],
)
def test_a_bad_file_is_named(open_file, content, tmp_path):
    if content is not None:
        (tmp_path / "bad.file").write_bytes(content)
    assert "bad.file" in str(refusal(open_file, tmp_path / "bad.file"))


def test_a_missing_c_compiler_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("TENON_CC", "no-such-compiler")
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path))
    assert "no-such-compiler" in str(refusal(tenon.compile, dense_layer()))


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"target": "abacus"}, "abacus"),
        ({"target": "native\0"}, "null"),
        ({"opt_level": 4}, "4"),
        ({"opt_level": 2**32 + 3}, "opt_level"),
        ({"threads": 0}, "threads"),
        ({"shapes": {"z": (2, 8)}}, "'z'"),
        ({"shapes": {"x": (-2, 8)}}, "-2"),
        ({"shapes": {"x": (2**64 + 2, 8)}}, "out of range"),
        ({"constants": {"z": 1}}, "'z'"),
        ({"constants": {"x": "text"}}, "'x'"),
    ],
    ids=ascii,
)
def test_a_bad_option_is_named(options, word):
    assert word in str(refusal(tenon.compile, dense_layer(), **options))


@pytest.mark.parametrize("options", [{"shapes": {"x": "2x8"}}, {"shapes": {"x": (2.5, 8)}}, {"target": None}], ids=str)
def test_an_option_of_the_wrong_python_type(options):
    with pytest.raises(TypeError):
        tenon.compile(dense_layer(), **options)


def test_a_source_of_the_wrong_python_type():
    with pytest.raises(TypeError, match="ModelProto"):
        tenon.compile(42)


def test_a_constant_does_not_overflow_to_infinity():
    model = make_model([node("Add", ["x", "c"], ["y"])], dict.fromkeys("xc", (np.float16, [1])), ["y"])
    assert "cannot hold the given value 70000" in refusal(tenon.check, model, constants={"c": [70000.0]}).message
    assert len(tenon.check(model, constants={"c": [np.inf]}).inputs) == 1
