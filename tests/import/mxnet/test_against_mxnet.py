"""MXNet 1.9.1 itself as the oracle. With `-s`, each model of the Gluon zoo prints its error."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tenon
from mxnet_cases import FAMILIES, detector, suite_of
from mxnet_files import Graph
from support import assert_close, refusal

pytestmark = pytest.mark.slow

ZOO = ["alexnet", "vgg11_bn", "resnet18_v1", "resnet50_v2", "densenet121", "squeezenet1.1", "inceptionv3"]
ZOO += ["mobilenet1.0", "mobilenetv2_1.0"]


def in_mxnet(*arguments, **settings):
    python = os.environ.get("TENON_MXNET_PYTHON") or pytest.fail("run scripts/test --slow, or set TENON_MXNET_PYTHON")
    command = [python, Path(__file__).with_name("in_mxnet.py"), *map(str, arguments)]
    subprocess.run(command, check=True, env=os.environ | settings)


def check_against_mxnet(suite, prefix, *form):
    path = suite.save(prefix, *form)
    np.savez(f"{prefix}-inputs.npz", **suite.feeds)
    # Its own kernels define the operators: oneDNN's SoftmaxOutput takes other axes. But without oneDNN, RNN fails.
    in_mxnet("run", prefix, MXNET_MKLDNN_ENABLED=str(int(any(node[0] == "RNN" for node in suite.nodes))))
    outputs, answers = tenon.compile(path).run(suite.feeds), np.load(f"{prefix}-outputs.npz")
    for actual, answer, (label, expected) in zip(outputs.values(), answers.values(), suite.expected, strict=True):
        assert_close(expected, answer, label=f"the tests' own {label}")
        assert_close(actual, answer, label=label)


@pytest.mark.parametrize("family", FAMILIES)
def test_operators(family, tmp_path):
    check_against_mxnet(suite_of(family), tmp_path / "net")


@pytest.mark.parametrize("form", [("param", "legacy"), ("attr", "v1")], ids="-".join)
def test_old_files(form, tmp_path):
    check_against_mxnet(detector(), tmp_path / "net", *form)


@pytest.mark.parametrize("name", ZOO)
def test_gluon_zoo(name, tmp_path):
    in_mxnet("export", name, 299 if name == "inceptionv3" else 224, tmp_path / "net")
    sample = np.load(tmp_path / "net-sample.npz")
    y = tenon.compile(tmp_path / "net-symbol.json")(sample["x"])
    (tmp_path / "net-0000.params").unlink()
    print(f"\n{name}: relative error {np.linalg.norm(y - sample['y']) / np.linalg.norm(sample['y']):.1e}")
    assert_close(y, sample["y"], tolerance=1e-4)


def test_a_feature_pyramid_of_any_size(tmp_path):
    in_mxnet("export_pyramid", tmp_path / "net")
    model = tenon.compile(tmp_path / "net-symbol.json", shapes={"data": ("batch", 3, "height", "width")})
    arrays = list(np.load(tmp_path / "net-sample.npz").values())
    for x, y in zip(arrays[::2], arrays[1::2], strict=True):
        assert_close(model(x), y)


def test_live_objects(tmp_path):
    in_mxnet("live", tmp_path / "net")


def test_arrays_of_every_kind_are_stepped_over(tmp_path):
    in_mxnet("save_every_kind", tmp_path / "all.params")
    for name in ("w", "int8", "float16", "csr"):
        graph = Graph()
        graph.heads.append(graph.add("Cast", graph.variable(name), dtype="float32"))
        if name == "csr":
            assert "sparse" in refusal(tenon.compile, graph, params=tmp_path / "all.params").message
        else:
            assert tenon.compile(graph, params=tmp_path / "all.params")().tolist() == [[0, 2], [0, 0], [3, 0]]
