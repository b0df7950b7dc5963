"""Reading ONNX files: each way to store a tensor, old and untidy files, external data, and files that are no model."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tenon
from onnx_cases import branch, floats, ints
from support import assert_close, make_model, node, random, refusal

X, W = random(2, 3), random(2, 3, seed=1)


def adder():
    return make_model([node("Add", ["x", "w"], ["y"])], {"x": X}, ["y"], {"w": W})


def compile_bytes(folder, contents):
    (folder / "model.onnx").write_bytes(contents)
    return tenon.compile(folder / "model.onnx")


def test_typed_data_fields():
    dtypes = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]
    arrays = {f"w{index}": ints(-3, 0, 100).astype(dtype) for index, dtype in enumerate(dtypes)}
    model = make_model([], {}, list(arrays))
    for name, array in arrays.items():
        model.graph.initializer.append(
            helper.make_tensor(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array.tolist())
        )
    for name, value in tenon.compile(model).run({}).items():
        assert_close(value, arrays[name], 0)


@pytest.mark.parametrize("indices", [ints(1, 5), ints(0, 1, 1, 2).reshape(2, 2)])
def test_a_sparse_initializer(indices):
    model = make_model([node("Add", ["x", "w"], ["y"])], {"x": X}, ["y"])
    values = numpy_helper.from_array(floats(4, 7), "w")
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [2, 3]))
    assert_close(tenon.compile(model)(X), X + floats(0, 4, 0, 0, 0, 7).reshape(2, 3))
    model.graph.sparse_initializer[0].dims[0] = 1
    assert "outside its shape" in refusal(tenon.compile, model).message


def test_a_file_of_the_first_ir_version():
    nodes = [node("Add", ["x", "w"], ["sum"]), node("Reshape", ["sum"], ["y"], shape=[3, 2])]
    model = make_model(nodes, {"x": X, "w": W}, ["y"], {"w": W})
    model.ir_version = 1
    del model.opset_import[:]
    model.graph.node[1].attribute[0].ClearField("type")
    assert_close(tenon.compile(model)(X), (X + W).reshape(3, 2))


def test_nodes_out_of_order_and_wrong_declared_outputs():
    inner = branch([node("Neg", ["late"], ["negated"])], "negated")
    nodes = [node("If", ["yes"], ["y"], then_branch=inner, else_branch=inner), node("Exp", ["x"], ["late"])]
    model = make_model(nodes, {"x": X}, ["y"], {"yes": np.array(True)})
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", TensorProto.FLOAT, [9]))
    assert_close(tenon.compile(model)(X), -np.exp(X))


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([node("Add", ["x", "z"], ["y"]), node("Neg", ["y"], ["z"])], "cycle"),
        ([node("Neg", ["x"], ["y"]), node("Abs", ["x"], ["y"])], "defined already"),
        ([node("Neg", ["x"], ["z"])], "defines 'y'"),
    ],
)
def test_a_broken_graph(nodes, words):
    assert words in refusal(tenon.compile, make_model(nodes, {"x": X}, ["y"])).message


@pytest.mark.parametrize(("dims", "words"), [([2, 4], "32 bytes"), ([-2, -3], "size -2"), ([1 << 40] * 2, "size")])
def test_a_tensor_whose_shape_is_false(dims, words):
    model = adder()
    model.graph.initializer[0].dims[:] = dims
    assert words in refusal(tenon.compile, model).message


def test_an_empty_file(tmp_path):
    assert "empty" in refusal(compile_bytes, tmp_path, b"").message


def test_every_truncation_is_called_one(tmp_path):
    contents = adder().SerializeToString()
    for size in range(2, len(contents)):
        assert "truncated" in refusal(compile_bytes, tmp_path, contents[:size]).message


def test_nesting_is_bounded(tmp_path):
    def field(number, payload):
        size = len(payload)
        return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + payload

    graph = b""
    for _ in range(2000):
        graph = field(1, field(5, field(6, graph)))
    assert "nested too deeply" in refusal(compile_bytes, tmp_path, b"\x08\x07" + field(7, graph)).message


def save_with_external_data(folder, location, **entries):
    """Returns the path of an adder whose weights the caller must put at `location`."""
    model = adder()
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_external_data_at_an_odd_offset(tmp_path):
    path = save_with_external_data(tmp_path, "weights", offset=3, length=W.nbytes)
    assert refusal(tenon.compile, path).code == "unreadable-file"
    (tmp_path / "weights").write_bytes(W.tobytes())
    assert refusal(tenon.compile, path).code == "truncated-file"
    (tmp_path / "weights").write_bytes(b"abc" + W.tobytes())
    assert_close(tenon.compile(path)(X), X + W)
    assert "from memory" in refusal(tenon.compile, onnx.load(path, load_external_data=False)).message


def test_external_data_stays_inside_the_folder(tmp_path):
    folder, outside = tmp_path / "model", tmp_path / "model-neighbour"
    folder.mkdir()
    outside.write_bytes(W.tobytes())
    (folder / "link").symlink_to(outside)
    for location in ["../model-neighbour", outside, "link"]:
        assert "outside the model's folder" in refusal(tenon.compile, save_with_external_data(folder, location)).message


KEY = b"-----BEGIN OPENSSH PRIVATE KEY-----\n" + b"b3BlbnNzaC1rZXktdjEA\n" * W.size


@pytest.mark.parametrize(
    ("location", "contents", "cause"),
    [
        (".env", W.tobytes(), "hidden"),
        (".cache/weights", W.tobytes(), "hidden"),
        ("id_rsa", KEY, "text"),
        ("model.onnx.data", KEY, "text"),
        ("wallet.db", W.tobytes() + b"\0", "only a part"),
    ],
    ids=range(5),
)
def test_external_data_is_not_an_unrelated_file(tmp_path, location, contents, cause):
    (tmp_path / location).parent.mkdir(exist_ok=True)
    (tmp_path / location).write_bytes(contents)
    (tmp_path / "weights").symlink_to(location)
    for name in [location] if "/" in location else [location, "weights"]:
        for read in (tenon.compile, tenon.weights):
            error = refusal(read, save_with_external_data(tmp_path, name))
            assert (error.code, cause in error.message) == ("unrelated-data", True)


@pytest.mark.parametrize(("location", "rest"), [("wallet.db", b""), ("shared.onnx.data", b"\0")])
def test_external_data_that_may_be_unrelated_is_named(tmp_path, location, rest):
    (tmp_path / location).write_bytes(W.tobytes() + rest)
    with pytest.warns(tenon.TenonWarning, match=location):
        assert_close(tenon.compile(save_with_external_data(tmp_path, location))(X), X + W)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", ["model.onnx.data", "model.onnx_data_1", "model.bin", "fc.weight", "onnx__Add_7", "5e.data"]
)
def test_external_data_as_exporters_name_it(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(4096) + W.tobytes())
    assert tenon.check(save_with_external_data(tmp_path, name, offset=4096)).outputs


@pytest.mark.parametrize("store", ["models--a--b/blobs", "blobs/5e"])
def test_a_hugging_face_cache_of_links(tmp_path, store):
    blobs = save_with_external_data(tmp_path / store, "model.onnx_data").parent
    (blobs / "5e11").write_bytes(W.tobytes())
    snapshot = tmp_path / "models--a--b/snapshots/main/onnx"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to(blobs / "model.onnx")
    (snapshot / "model.onnx_data").symlink_to(blobs / "5e11")
    assert_close(tenon.compile(snapshot / "model.onnx")(X), X + W)
