""".pt2 archives written here by hand, so that neither reading them nor refusing them needs PyTorch."""

import copy
import json
import pickle
import subprocess
import zipfile

import numpy as np
import pytest

import tenon
from pt2_files import described, expected, members, node, nodes_of, packed, tensor, weight_of
from support import assert_close, random, refusal


def test_the_command_runs_an_archive(tenon_command, tmp_path):
    (tmp_path / "net.pt2").write_bytes(packed(members()))
    np.save(tmp_path / "x.npy", x := random(3, 4))
    subprocess.run([tenon_command, "run", "net.pt2", "--input", "x.npy", "-o", "y.npz"], cwd=tmp_path, check=True)
    assert_close(np.load(tmp_path / "y.npz")["output"], expected(x))


def test_a_compressed_archive_and_the_sizes_that_it_was_exported_for(either_codecs):
    model = tenon.compile(packed(members(), "réseau", zipfile.ZIP_DEFLATED))
    assert model.inputs[0].shape == ("x_dim0", 4)
    assert_close(model(x := random(1, 4)), expected(x))
    assert "x.shape[0] <= 8, but x is" in refusal(model, random(9, 4)).message
    assert "% 4) != 0" in refusal(model, random(4, 4)).message


def takes(archive, rows):
    try:
        tenon.check(archive, shapes={"x": (rows, 4)})
    except tenon.TenonError as error:
        assert error.code == "shape-mismatch"
        return False
    return True


def guarded(*tests):
    contents = members()
    contents["models/model.json"]["guards_code"] = [test.replace("N", "L['x'].size()[0]") for test in tests]
    return packed(contents)


@pytest.mark.parametrize(
    ("test", "sizes"),
    [
        ("N != 1", [2, 3, 4, 5, 6, 7, 8]),
        ("N > 1 and not (N >= 3) or N == 7", [2, 7]),
        ("math.trunc(N / 2) == 2", [4, 5]),
        ("math.trunc((-1)*N / 2) == (-2)", [4, 5]),
        ("math.ceil(0.29999999999999999*torch.sym_float(N)) == 2", [4, 5, 6]),
        ("math.floor(torch._sym_sqrt(torch.sym_float(N))) == 1", [1, 2, 3]),
        ("round(N / 2) == 2", [3, 4, 5]),
        ("(N / 5) <= 1.2000000000000000e+0", [1, 2, 3, 4, 5, 6]),
        ("abs((-5) + N) ** 2 == max(1, min(4, N))", [7]),
        ("(3 if N < 3 else N // 2) == 3", [1, 2, 6, 7]),
        ("math.log2(N) < 3", [2]),
        ("L['y'].size()[0] > 1", [2]),
    ],
)
def test_every_guard_is_checked_and_one_that_cannot_be_read_leaves_the_examples_sizes(test, sizes):
    assert [rows for rows in range(9) if takes(guarded(test), rows)] == sizes


def test_a_guard_on_floats_is_checked_at_run_time_and_shown(tenon_command, tmp_path):
    (tmp_path / "net.pt2").write_bytes(archive := guarded("N / 4 > 1.25"))
    model = tenon.compile(archive)
    assert_close(model(x := random(6, 4)), expected(x))
    assert "x.shape[0] / 4 > 1.25, but x is" in refusal(model, random(5, 4)).message
    report = json.loads(subprocess.check_output([tenon_command, "check", "--json", tmp_path / "net.pt2"]))
    assert report["requirements"] == ["x.shape[0] >= 1", "x.shape[0] <= 8", "x.shape[0] / 4 > 1.25"]


def test_a_wrong_shape_points_at_the_users_line():
    error = refusal(tenon.check, packed(members()), shapes={"x": (1, 5)})
    assert (error.code, error.op, error.layer) == ("shape-mismatch", "aten.linear", "fc/linear")
    assert error.notes[0] == "at /home/ada/net.py:12: y = self.fc(x)"
    assert "weight 'fc.weight'" in str(error)


def test_a_failure_at_run_time_names_the_line_but_no_folder():
    model = tenon.compile(packed(members()), shapes={"x": (2, "width")})
    assert "the right has 4 rows (at net.py:12)" in refusal(model, random(2, 5)).message


def test_each_unknown_operator_is_named_and_can_be_supplied():
    contents = members()
    nodes_of(contents)[1:] = [
        node("mylib.scale.default", "relu_", x=tensor("linear"), factor={"as_float": 2.5}),
        node("aten.linalg_eigvals.default", "last", self=tensor("relu_")),
    ]
    error = refusal(tenon.check, packed(contents))
    assert [(fault.code, fault.op) for fault in (error, *error.others)] == [
        ("unsupported-operator", "mylib.scale"),
        ("unsupported-operator", "aten.linalg_eigvals"),
    ]
    assert "net.py:12" in error.notes[0] and "run_decompositions" in error.others[0].help

    nodes_of(contents).pop()
    contents["models/model.json"]["graph_module"]["signature"]["output_specs"][0]["user_output"]["arg"] = tensor(
        "relu_"
    )
    code = """#include <tenon/operator.h>
        const char *scale(const tenon_call *call) {
            for (int64_t i = 0; i < call->outputs[0].count; i++)
                ((float *)call->outputs[0].data)[i] =
                    ((const float *)call->inputs[0].data)[i] * *(const float *)call->attributes[0].data;
            return 0;
        }"""
    model = tenon.compile(packed(contents), operators={"mylib.scale(float32[...]; float factor) -> float32[...]": code})
    assert_close(np.maximum(model(x := random(2, 4)), 0), 2.5 * expected(x))


class Trap:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickled_weight_is_refused_unread(tmp_path):
    contents = members()
    contents["data/weights/weight_1"] = pickle.dumps(Trap(tmp_path / "sprung"))
    weight_of(contents).update(path_name="weight_1", use_pickle=True)
    error = refusal(tenon.check, packed(contents))
    assert error.code == "pickled-payload" and "'fc.weight'" in error.message and "plain tensor" in error.help
    assert not (tmp_path / "sprung").exists()


FAULTS = {
    "newer": (lambda c: c["models/model.json"]["schema_version"].update(major=9), "unsupported-schema", "version 9"),
    "argument": (
        lambda c: nodes_of(c)[1]["inputs"].append({"name": "out", "arg": tensor("x")}),
        "unsupported-attribute",
        "'out'",
    ),
    "state": (lambda c: nodes_of(c)[1]["inputs"][0].update(arg=tensor("b")), "not-inference", "'fc.bias'"),
    "short": (lambda c: c.update({"data/weights/weight_0": bytes(40)}), "invalid-model", "beyond the 40 bytes"),
    "fake": (lambda c: c.update({"data/weights/weight_0": b""}), "invalid-model", "load real weights"),
    "huge": (lambda c: weight_of(c).update(tensor_meta=described([2**40] * 2, [2**40, 1])), "invalid-model", "damaged"),
    "absent": (lambda c: weight_of(c).update(path_name="weight_9"), "invalid-model", "weight_9"),
    "cut": (lambda c: c.update({"models/model.json": b'{"graph_module": {'}), "truncated-file", "model.json"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_archive(fault, either_codecs):
    change, code, words = FAULTS[fault]
    change(contents := members())
    error = refusal(tenon.check, packed(contents))
    assert error.code == code and words in str(error)


OTHER_ARCHIVES = {
    "state_dict": ({"data.pkl": pickle.dumps({"fc.weight": 0}), "data/0": b""}, "load_state_dict"),
    "module that torch.save has pickled": ({"data.pkl": pickle.dumps({"_forward_hooks": {}})}, "torch.load"),
    "TorchScript": ({"data/0": b"", "data.pkl": b"", "constants.pkl": b""}, "example_inputs"),
    "older PyTorch": ({"serialized_exported_program.json": b"{}"}, "torch.export.load"),
    "AOTInductor": ({"data/aotinductor/model/model.so": b""}, "torch.export.save"),
}


@pytest.mark.parametrize("kind", OTHER_ARCHIVES)
def test_pytorchs_other_archives_are_named(kind, tenon_command, tmp_path):
    contents, advice = OTHER_ARCHIVES[kind]
    (tmp_path / "model.pt").write_bytes(packed(contents))
    result = subprocess.run([tenon_command, "check", "model.pt"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.startswith("error[foreign-file]: 'model.pt' is")
    assert kind in result.stderr and advice in result.stderr


def test_a_small_storage_cannot_stand_for_a_vast_weight():
    contents = members()
    contents["data/weights/weight_0"] = bytes(4 << 16)
    weight_of(contents)["tensor_meta"] = described([1 << 15] * 2, [1, 1])
    assert "overlaps itself" in refusal(tenon.check, packed(contents)).message


def test_a_truncated_or_damaged_download(either_codecs):
    whole = packed(members())
    assert refusal(tenon.check, whole[: len(whole) // 2]).code == "truncated-file"
    assert "damaged" in refusal(tenon.check, whole.replace(b"aten.relu_", b"aten.tanh_")).message
    weight = members()["data/weights/weight_0"]
    assert "weight_0 cannot be read" in refusal(tenon.check, whole.replace(weight, weight[:-1] + b"\x7f")).message


@pytest.mark.parametrize(
    "text",
    [b'{"a": 1,, "b": 2}', b'{"a": "\\u0000"}', b'["\xff"]', b"[" * 5000 + b"]" * 5000, b"[%d]" % 2**64],
    ids=["comma", "null", "bytes", "deep", "vast"],
)
def test_json_that_cannot_be_taken(text, either_codecs):
    assert "not valid JSON" in refusal(tenon.check, packed(members() | {"models/model.json": text})).message


def test_ctrl_c_while_python_reads_an_archive(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    archive = packed(members())
    monkeypatch.setattr(json, "loads", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tenon.check(archive)


def places(tree):
    for key in range(len(tree)) if isinstance(tree, list) else tree if isinstance(tree, dict) else ():
        yield tree, key
        yield from places(tree[key])


def test_any_part_of_the_json_may_be_something_else():
    refused = 0
    for replacement in (None, -1, 2**62, "x", [], {}):
        contents = copy.deepcopy(members())
        for tree, key in list(places(contents)):
            original, tree[key] = tree[key], replacement
            try:
                tenon.check(packed(contents))
            except tenon.TenonError as error:
                assert error.code != "internal"
                refused += 1
            tree[key] = original
    assert refused > 300
