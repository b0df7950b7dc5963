"""`tenon.tune`, and the warnings of `tenon.compile`."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import tenon
from support import check_model, make_model, node, random, refusal

pytestmark = pytest.mark.filterwarnings("error::tenon.TenonWarning")


def dense(shape, *more):
    nodes = [node("MatMul", ["x", "w"], ["y"], name="dense"), *more]
    return make_model(nodes, {"x": (np.float32, shape)}, [nodes[-1].output[0]], {"w": random(32, 48)})


def test_tuning_resumes_and_its_records_compile(tmp_path):
    model, path = dense([20, 32]), tmp_path / "records"
    first, second = (tenon.tune(model, path, budget=0, threads=1) for _ in range(2))
    assert (first.kernels, first.untried, second.untried) == (1, 11, 10)
    assert 0 < second.tuned_seconds <= second.untuned_seconds
    check_model(model, {"x": random(20, 32)}, opt_levels=[3], tuning=path)
    with pytest.warns(tenon.TenonWarning, match="was measured with target") as caught:
        check_model(model, {"x": random(20, 32)}, opt_levels=[2], tuning=path)
    assert [warning.message.code for warning in caught] == ["tuning-ignored"]


def test_random_layers_do_not_count_as_disagreement(tmp_path):
    model = dense([20, 32], node("RandomNormalLike", ["y"], ["noise"]), node("Add", ["y", "noise"], ["z"]))
    assert tenon.tune(model, tmp_path / "records", budget=0, threads=1).kernels == 1


def test_choices_that_change_the_answers_are_discarded(tmp_path):
    """Winograd rounds otherwise than direct convolution, and the sine of a huge multiple shows it."""
    nodes = [node("Conv", ["x", "w"], ["c"]), node("Mul", ["c", "huge"], ["m"]), node("Sin", ["m"], ["y"])]
    model = make_model(nodes, {"x": random(1, 16, 8, 8)}, ["y"], {"w": random(16, 16, 3, 3), "huge": np.float32(1e6)})
    with pytest.warns(tenon.TenonWarning, match="changed the model's outputs"):
        assert tenon.tune(model, tmp_path / "records", budget=0, threads=1).improved == 0


def test_inputs(tmp_path):
    model, path = dense(["batch", 32]), tmp_path / "records"
    assert refusal(tenon.tune, model, path).code == "missing-input"
    assert refusal(tenon.tune, model, path, inputs={"z": 1}).code == "unknown-input"
    assert refusal(tenon.tune, model, path, inputs={"x": random(3, 5)}).code == "shape-mismatch"
    assert refusal(tenon.tune, model, path, inputs={"x": random(3, 32)}, budget=np.nan).code == "invalid-argument"
    assert not path.exists()
    assert tenon.tune(model, path, inputs={"x": random(3, 32, dtype=np.float64)}, budget=0).kernels == 1


def test_a_sequence_input_is_refused(tmp_path):
    model = make_model([node("SequenceLength", ["x"], ["y"])], {}, ["y"])
    model.graph.input.append(helper.make_tensor_sequence_value_info("x", TensorProto.FLOAT, [2]))
    assert "'x' is not a tensor" in refusal(tenon.tune, model, tmp_path / "records").message


def test_an_unknown_precision_is_refused():
    assert "float16 or tf32, not 'half'" in refusal(tenon.compile, dense([2, 32]), precision="half").message


def test_a_warning_points_at_the_caller_even_when_compiling_waits_for_a_run():
    inputs = {"x": (np.float32, [2, 3]), "axes": (np.int64, [1])}
    summing = make_model([node("ReduceSum", ["x", "axes"], ["y"], keepdims=0)], inputs, ["y"])
    waiting = tenon.compile(summing, target="llvm", precision="bfloat16")
    with pytest.warns(tenon.TenonWarning, match="stays float32") as caught:
        tenon.compile(dense([2, 32]), target="llvm", precision="bfloat16")
        waiting(random(2, 3), [1])
    assert [(warning.message.code, warning.filename) for warning in caught] == [("precision-unused", __file__)] * 2
