"""The founding reports, as their authors' scripts. Each leaves Tenon's `actual` beside its framework's `expected`."""

import os
import pickle
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import assert_close, refusal, runnable_targets
from tenon import tvm
from tenon.tvm import relay

pytestmark = pytest.mark.frameworks
os.environ.setdefault("KERAS_BACKEND", "torch")
REPORTS = Path(__file__).with_name("reports")

# MXNet has a Python of its own. After the script, the network goes through a checkpoint and is imported as a symbol.
IN_MXNET = """
import pathlib, pickle, runpy, sys
globals().update(runpy.run_path(sys.argv[1]))
net.hybridize()
net(mx.nd.array(image))
net.export("pnet")
symbol, weights, statistics = mx.model.load_checkpoint("pnet", 0)
mod, _ = relay.frontend.from_mxnet(symbol, {"data": image.shape}, arg_params=weights, aux_params=statistics)
of_symbol = [output.numpy() for output in relay.create_executor(mod=mod).evaluate()(image)]
pathlib.Path("results").write_bytes(pickle.dumps((image, expected, actual, of_symbol)))
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: runpy.run_path(str(REPORTS / f"{name}.py"))


def test_a_traced_resnet_has_one_prelu_slope_for_all_channels(run):
    script = run("torch_shared_prelu")
    assert_close(script["actual"], script["expected"])


def test_a_quantized_convolution_has_groups(run):
    script = run("torch_quantized_groups")
    steps = np.rint((script["actual"] - script["expected"]) / script["step"])
    assert script["actual"].shape == (1, 40, 4, 8)
    assert np.abs(steps).max() <= 1 and np.count_nonzero(steps) <= steps.size // 100


def test_a_negative_reflection_pad_is_squeezed(run):
    script = run("torch_negative_pad")
    assert_close(script["actual"], script["expected"], tolerance=0)


def test_input_infos_name_and_type_inputs_by_position():
    import torch

    def function(table, indices, pair):
        return table[indices] + pair[0] - pair[1]

    arguments = torch.randn(5, 3), torch.tensor([4, 0]), (torch.randn(3), torch.randn(3))
    traced = torch.jit.trace(function, arguments)
    infos = [("0", [5, 3]), ("input.1", ((relay.Any(),), "int64")), ("pair", ((3,), (3,)))]
    mod, _ = relay.frontend.from_pytorch(traced, infos)
    assert [each.name_hint for each in mod["main"].params] == ["0", "input.1", "pair_0", "pair_1"]
    actual = relay.create_executor("vm", mod).evaluate()(*arguments[:2], *arguments[2])
    assert_close(actual.numpy(), function(*arguments).numpy())
    assert "in the order" in refusal(relay.frontend.from_pytorch, traced, [("indices", (2,)), ("table", (5, 3))]).help
    with pytest.raises(TypeError, match=r"torch\.jit\.trace"):
        relay.frontend.from_pytorch(torch.nn.ReLU(), infos)


@pytest.mark.skipif("llvm -mcpu=core-avx2" not in runnable_targets(), reason="this CPU lacks AVX2")
def test_a_gluon_face_detector_with_ten_channels_is_built_for_avx2(tmp_path):
    python = os.environ.get("TENON_MXNET_PYTHON") or pytest.fail(
        "run scripts/test --frameworks, or set TENON_MXNET_PYTHON"
    )
    subprocess.run([python, "-c", IN_MXNET, REPORTS / "gluon_face_detector.py"], cwd=tmp_path, check=True)
    image, expected, actual, of_symbol = pickle.loads((tmp_path / "results").read_bytes())
    assert_close(actual, expected)
    assert_close(of_symbol, expected)
    mod, _ = relay.frontend.from_mxnet(tmp_path / "pnet-symbol.json", {"data": image.shape})
    of_file = relay.create_executor("graph", mod, tvm.cpu()).evaluate()(image)
    assert_close([output.numpy() for output in of_file], expected)


def test_a_keras_cnn_is_deployed_and_a_channels_first_shape_gets_its_fix(run):
    script = run("keras_through_onnx")
    assert_close(script["actual"], script["expected"])
    error = refusal(relay.frontend.from_onnx, script["onnx_model"], {"conv2d_input": (1, 3, 28, 28)})
    assert (error.code, error.op) == ("shape-mismatch", "Conv")
    assert "takes channels last; use the shape (1, 28, 28, 3) for 'conv2d_input'" in str(error)
