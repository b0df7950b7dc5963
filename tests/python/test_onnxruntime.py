"""tenon.onnxruntime, against ONNX Runtime through the same calls."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import tenon
import tenon.onnxruntime
from support import assert_close, make_model, node, random, refusal

X, WEIGHTS = random(2, 64), random(64, 8, seed=1)
BOTH = tenon.onnxruntime, onnxruntime


def network(weights=WEIGHTS):
    nodes = [node("MatMul", ["x", "w"], ["y"]), node("Relu", ["y"], ["z"])]
    model = make_model(nodes, {"x": (np.float32, ["batch", 64])}, [], {"w": weights})
    model.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 8]) for name in "yz")
    helper.set_model_props(model, {"character": "a\né"})
    model.producer_name, model.model_version = "tests", 3
    return model


def ports(listed):
    return [(each.name, each.type, each.shape) for each in listed]


def test_a_session_describes_and_runs_its_model():
    ours, theirs = (
        ort.InferenceSession(network().SerializeToString(), providers=["CPUExecutionProvider"]) for ort in BOTH
    )
    assert (ports(ours.get_inputs()), ports(ours.get_outputs())) == (
        ports(theirs.get_inputs()),
        ports(theirs.get_outputs()),
    )
    for name, value in vars(ours.get_modelmeta()).items():
        assert value == getattr(theirs.get_modelmeta(), name)
    for names in (None, [], ["z"], ["z", "y"]):
        assert_close(ours.run(names, {"x": X}), theirs.run(names, {"x": X}))
    assert_close(ours.run(None, {"x": tenon.onnxruntime.OrtValue.ortvalue_from_numpy(X)}), theirs.run(None, {"x": X}))
    assert refusal(ours.run, ["zz"], {"x": X}).code == "unknown-output"
    assert refusal(ours.run, None, {}).code == "missing-input"
    assert refusal(ours.run, None, {"x": X}, tenon.onnxruntime.RunOptions(terminate=True)).code == "cancelled"


def test_options_that_change_a_result_are_honoured():
    def run(ort):
        options, value = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(-WEIGHTS)
        options.intra_op_num_threads, options.graph_optimization_level = 1, ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_free_dimension_override_by_name("batch", 2)
        options.add_initializer("w", value)
        session = ort.InferenceSession(network().SerializeToString(), options)
        assert session.get_inputs()[0].shape == [2, 64]
        with pytest.raises(Exception, match="x"):
            session.run(None, {"x": X[:1]})
        return session.run(None, {"x": X})

    assert_close(*map(run, BOTH))


def test_others_are_refused_or_warned_of():
    ort = tenon.onnxruntime
    options = ort.SessionOptions()
    assert refusal(options.add_session_config_entry, "session.set_denormal_as_zero", "1").code == "not-offered"
    assert refusal(options.register_custom_ops_library, "ops.so").code == "not-offered"
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1
    with pytest.warns(tenon.TenonWarning, match="CUDAExecutionProvider is not available"):
        session = ort.InferenceSession(network().SerializeToString(), providers=[("CUDAExecutionProvider", {})])
    assert session.get_providers() == ort.get_available_providers()


def test_bindings():
    def run(ort):
        session = ort.InferenceSession(network().SerializeToString())
        x, z = ort.OrtValue.ortvalue_from_numpy(X.copy()), ort.OrtValue.ortvalue_from_shape_and_type([2, 8], np.float32)
        binding = session.io_binding()
        binding.bind_ortvalue_input("x", x)
        binding.bind_ortvalue_output("z", z)
        binding.bind_output("y")
        x.update_inplace(-X)
        session.run_with_iobinding(binding)
        return [
            z.numpy().copy(),
            *binding.copy_outputs_to_cpu(),
            session.run_with_ort_values(["y"], {"x": x})[0].numpy().copy(),
        ]

    assert_close(*map(run, BOTH))


def test_a_zip_map_gives_dicts():
    nodes = [node("ZipMap", ["x"], ["y"], domain="ai.onnx.ml", classlabels_strings=["cat", "é"])]
    model = make_model(nodes, {"x": X[:, :2]}, [])
    rows = helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, None))
    model.graph.output.append(helper.make_value_info("y", helper.make_sequence_type_proto(rows)))
    ours, theirs = (ort.InferenceSession(model.SerializeToString()) for ort in BOTH)
    assert ours.run(None, {"x": X[:, :2]}) == theirs.run(None, {"x": X[:, :2]})
    assert ports(ours.get_outputs()) == ports(theirs.get_outputs())


def test_the_cache_serves_a_second_start_until_the_weights_change(tmp_path, monkeypatch):
    compilations, compile = [], tenon.compile
    monkeypatch.setattr(
        tenon._api, "compile", lambda *given, **named: compilations.append(1) or compile(*given, **named)
    )
    for count, weights in enumerate((WEIGHTS, -WEIGHTS), start=1):
        (tmp_path / "data").unlink(missing_ok=True)
        onnx.save(network(weights), tmp_path / "m.onnx", save_as_external_data=True, location="data")
        for _ in range(2):
            assert_close(tenon.onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["y"], {"x": X}), [X @ weights])
        assert len(compilations) == count


def test_a_bad_file_is_explained(tmp_path):
    session = tenon.onnxruntime.InferenceSession
    assert refusal(session, tmp_path / "absent.onnx").code == "unreadable-file"
    assert refusal(session, network().SerializeToString()[:300]).code == "truncated-file"
    assert refusal(session, b"def @main(%x: float32) { %x }").code == "not-offered"
