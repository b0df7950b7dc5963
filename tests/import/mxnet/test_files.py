"""Reading MXNet's two files in every form that they have had, finding one from the other, and refusing wrong ones."""

import json
import pickle
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tenon
from mxnet_cases import detector
from mxnet_files import LAYOUTS, SPELLINGS, Graph, array_bytes, params_bytes
from support import assert_close, random, refusal

SHAPES = {"data": (1, 3, 13, 12)}


@pytest.fixture(name="net")
def saved_detector(tmp_path):
    suite = detector()
    suite.path, suite.params = suite.save(tmp_path / "net"), tmp_path / "net-0000.params"
    return suite


@pytest.fixture(name="command")
def command_in_folder(tenon_command, tmp_path):
    def run(*arguments):
        result = subprocess.run([tenon_command, *arguments], cwd=tmp_path, capture_output=True, text=True, check=False)
        return result.returncode, result.stderr

    return run


def whole_ir(model, **options):
    return tenon.ir(model, after="import", weights=True, shapes=SHAPES, **options)


def refused(model, **options):
    return refusal(tenon.check, model, **{"shapes": SHAPES, **options})


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_form_gives_the_same_model(net, spelling, layout, tmp_path):
    assert whole_ir(net.save(tmp_path / "other", spelling, layout)) == whole_ir(net.path)


def test_json_as_tools_rewrite_it(net, either_codecs):
    expected = whole_ir(net.path)
    text = json.dumps(json.loads(net.tojson()), sort_keys=True, indent=1).replace("\n", "\r\n")
    net.path.write_bytes(b"\xef\xbb\xbf\r\n" + text.encode())
    assert whole_ir(net.path) == expected


def test_arrays_that_the_graph_does_not_need(net):
    shape = struct.pack("<i2q", 2, 3, 2)
    sparse = struct.pack("<Iii2q", 0xF993FAC9, 1, 2, 1, 2) + shape + struct.pack("<5iq", 1, 0, 0, 6, 1, 1) + bytes(16)
    others = {"sparse": sparse, "unset": struct.pack("<I", 0), "unknown": struct.pack("<Iii", 0xF993FACA, 0, -1)}
    others |= {"scalar": array_bytes(np.float32(2), "v3"), "odd": np.int8([1, 2, 3]), "arg:data": random(1, 3, 4, 4)}
    assert whole_ir(net.path, params=params_bytes(others | net.arrays)) == whole_ir(net.path)
    error = refused(net.path, params=params_bytes(net.arrays | {"arg:conv1_bias": sparse}))
    assert "'conv1_bias'" in error.message
    assert "tostype" in error.help


def test_run_takes_the_shape_from_the_array_and_compile_asks(net, command, tmp_path):
    np.save(tmp_path / "x.npy", net.feeds["data"])
    assert command("run", "net-symbol.json", "-i", "x.npy", "-o", "y.npz") == (0, "")
    assert_close(np.load(tmp_path / "y.npz")["prob_output"], net.expected[0][1])
    status, text = command("compile", "net-symbol.json", "-o", "net.so")
    assert status == 1
    assert "--shape data=" in text
    net.params.rename(tmp_path / "weights")
    assert (
        command("compile", "net-symbol.json", "--params", "weights", "--shape", "data=1x3x13x12", "-o", "net.so")[0]
        == 0
    )
    assert_close(tenon.load(tmp_path / "net.so")(net.feeds["data"]), net.expected[0][1])


def test_a_waiting_model_does_not_need_its_files(net):
    model = tenon.compile(net.path)
    net.path.unlink()
    net.params.unlink()
    assert_close(model(net.feeds["data"]), net.expected[0][1])


def test_the_last_epoch_is_taken_with_a_warning(net, tmp_path):
    expected = whole_ir(net.path)
    net.params.rename(tmp_path / "net-10000.params")
    for name in ("net.params", "net-9999.params", "net-b-99999.params", "net-99999.states"):
        (tmp_path / name).write_bytes(b"")
    with pytest.warns(tenon.TenonWarning, match="of the 3 files.*net-10000.params"):
        assert whole_ir(net.path) == expected


def test_the_weights_are_never_overwritten(net, command):
    before = net.params.read_bytes()
    assert refusal(tenon.compile_to_file, net.path, net.params, shapes=SHAPES).code == "output-is-input"
    assert "output-is-input" in command("explain", "net-symbol.json", "-o", "net-0000.params")[1]
    assert net.params.read_bytes() == before


def test_inner_values_have_mxnets_names(net):
    outputs = tenon.check(net.path, shapes=SHAPES, output_values=["pool1_output", "bn1"]).outputs
    assert [port.shape for port in outputs] == [(1, 2, 6, 5), (1, 10, 6, 5), (1, 10, 11, 10)]


def test_missing_params(net):
    assert refused(net.path, params=net.params.with_name("absent")).code == "unreadable-file"
    net.params.unlink()
    error = refused(net.path)
    assert error.code == "missing-params"
    assert "net-NNNN.params" in error.message
    assert "params=" in error.help
    assert refused(net.path.read_bytes()).code == "missing-params"


def test_mismatched_params(net):
    error = refused(net.path, params={name: array for name, array in net.arrays.items() if "bn1" not in name})
    assert error.code == "params-mismatch"
    assert "lacks 4 of the 8 weights" in error.message
    assert "'bn1_gamma'" in error.message
    error = refused(net.path, params=detector(channels=8).arrays)
    assert (error.code, error.layer) == ("params-mismatch", "conv1")
    assert "10x?x3x3, but 'conv1_weight' has the shape 8x3x3x3" in error.message
    assert "save_parameters" in refused(net.path, params={"features.0.weight": random(2)}).help
    graph = Graph()
    graph.heads.append(graph.add("relu", graph.variable("table", __shape__=(0, 4))))
    assert "(0, 4)" in refused(graph, params={"table": random(2, 3)}, shapes=None).message


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"PK\3\4" + bytes(30), "MXNet 2"),
        (struct.pack("<2Q", 0xF7E58D4F05049CB7, 0), "TVM's parameters"),
        (params_bytes({"w": random(2)}, named=False), "0 names for its 1 arrays"),
        (params_bytes({"w": struct.pack("<I", 99)}), "rank 99"),
        (params_bytes({"w": struct.pack("<2I3i", 1, 1, 1, 0, 77)}), "element type 77"),
        (params_bytes({"w": struct.pack("<Ii2q3i", 0xF993FAC8, 2, 2**40, 2**40, 1, 0, 0)}), "axis of size"),
    ],
    ids=range(8),
)
def test_other_files_in_place_of_params(net, contents, words):
    error = refused(net.path, params=contents)
    assert error.code == "invalid-params"
    assert words in error.message


def test_files_in_place_of_the_graph(net):
    assert "symbol.json" in refused(net.params).help
    built = {"nodes": [{"op": "tvm_op", "name": "fused", "inputs": []}], "arg_nodes": [], "heads": [[0, 0, 0]]}
    assert "TVM's executor" in refused(json.dumps(built).encode()).message
    assert refused(b"\x08\x08", params=net.params).code == "invalid-argument"


def test_truncated_files(net, either_codecs):
    graph, weights = net.path.read_bytes(), net.params.read_bytes()
    assert {refused(graph, params=weights[:size]).code for size in range(8, len(weights), 23)} == {"truncated-file"}
    assert {refused(graph[:size], params=weights).code for size in range(40, len(graph), 97)} == {"truncated-file"}


def test_unknown_operators_are_listed_unless_only_training_needs_them():
    graph = Graph()
    x = graph.add("ROIPooling", graph.add("ROIPooling", graph.variable("data"), name="first"))
    label = graph.add("_contrib_MultiBoxTarget", graph.variable("label"))
    graph.heads.append(graph.add("SoftmaxOutput", graph.add("Custom", x, op_type="proposal"), label))
    error = refused(graph)
    assert (error.code, error.layer) == ("unsupported-operator", "first")
    assert error.message.endswith("ROIPooling (2 nodes), Custom 'proposal' (1 node)")


@pytest.mark.parametrize(
    ("op", "attributes", "code", "words"),
    [
        ("Pooling", {"kernel": "(2, two)"}, "invalid-attribute", "'kernel'"),
        ("Pooling", {"kernel": (2, 2), "stride": (0, 1)}, "invalid-attribute", "'stride' must be at least 1, not 0"),
        ("Pooling", {"kernel": (2,)}, "rank-mismatch", "needs rank 3"),
        ("Pooling", {"kernel": (2, 2), "dilate": (2, 2)}, "unsupported-attribute", "'dilate'"),
        ("Activation", {"act_type": "mish"}, "unsupported-attribute", "'mish', but Tenon supports only"),
        ("Dropout", {"mode": "always"}, "unsupported-attribute", "'always', but Tenon supports only"),
        ("Reshape", {"shape": (0, -4, 2, -1, -2)}, "shape-mismatch", "size 3 cannot be split"),
        ("Reshape", {"shape": (-3, -3, 0)}, "rank-mismatch", "more axes"),
        ("SliceChannel", {"num_outputs": 2}, "shape-mismatch", "2 equal parts"),
        ("softmax", {"axis": 4}, "invalid-axis", "axis 4"),
        ("elemwise_add", {}, "invalid-model", "takes 2 inputs"),
    ],
)
def test_wrong_layers(op, attributes, code, words):
    graph = Graph()
    graph.heads.append(graph.add(op, graph.variable("data"), name="wrong", **attributes))
    error = refused(graph)
    assert (error.code, error.op, error.layer) == (code, op, "wrong")
    assert words in error.message


def test_each_independent_fault_is_reported_once():
    graph = Graph()
    x = graph.variable("data")
    part = (graph.add("SliceChannel", x, name="split", num_outputs=2)[0], 1)
    graph.heads += [graph.add("relu", graph.add("relu", part)), graph.add("softmax", x, name="soft", axis=7)]
    error = refused(graph)
    assert [fault.layer for fault in (error, *error.others)] == ["split", "soft"]


def test_a_channels_last_shape_gets_the_fix(net):
    error = refused(net.path, shapes={"data": (1, 13, 12, 3)})
    assert error.layer == "conv1"
    assert 'shapes={"data": (1, 3, 13, 12)}' in error.help


def test_a_checkpoint_that_waits_for_its_shapes_outlives_its_files(net):
    images = [random(*shape) for shape in [(2, 3, 13, 12), (3, 3, 16, 9), (5, 3, 4, 21)]]
    expected = [tenon.compile(net.path, shapes={"data": x.shape}, opt_level=0)(x) for x in images]
    model = tenon.compile(net.path)
    for path in (net.path, net.params):
        Path(path).write_bytes(b"")
    for x, y in zip(images, expected, strict=True):
        assert_close(model(x), y)
    assert_close(pickle.loads(pickle.dumps(model))(images[0]), expected[0])
