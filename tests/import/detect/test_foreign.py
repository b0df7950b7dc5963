"""A file or folder in a format that Tenon does not read is named for what it is, with a way to convert it."""

import gzip
import io
import pickle
import re
import struct
import subprocess
import tarfile
import zipfile

import numpy as np
import onnx
import pytest

import tenon
from support import make_model, node, random, refusal


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """A protobuf message from pairs of a field number and an integer or bytes."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, "{}")
    return buffer.getvalue()


def pickled(module):
    return b"\x80\x02c" + module + b"\nModel\n)\x81."


MODEL = make_model([node("Relu", ["x"], ["y"])], {"x": random(2)}, ["y"])
GRAPH_DEF = message((1, message((1, b"x"), (2, b"Placeholder"))), (4, message((1, 1205))))
META_GRAPH = message((1, message((1, b"v1"), (2, b""), (4, b"serve"))), (2, GRAPH_DEF))
SAVED_MODEL = message((1, 1), (2, META_GRAPH))
CORE_ML = message((1, 4), (2, message((1, message((1, b"x"))))), (500, b""))
OPENVINO = b'<?xml version="1.0"?>\n<net name="m" version="11"><layers/></net>'
SAFETENSORS = struct.pack("<Q", 8) + b'{"w":{}}'
NCNN = b"7767517\n1 1\nInput in 0 1 in\n"
TAR = tarfile.TarInfo("model.onnx").tobuf()
RAW = bytes(range(256))

# The contents, words of the message, and words of the help. Each is saved as "m.x", so only its contents identify it.
BY_CONTENTS = [
    (SAVED_MODEL, "a TensorFlow SavedModel", "--saved-model '.'"),
    (META_GRAPH, "graph of a TensorFlow checkpoint", "--checkpoint 'm.x'"),
    (GRAPH_DEF, "a TensorFlow GraphDef", "--graphdef 'm.x'"),
    (b'node {\n  name: "x"\n  op: "Placeholder"\n}', "GraphDef in text", "--graphdef 'm.pb'"),
    (bytes(40) + struct.pack("<Q", 0xDB4775248B80FB57), "TensorFlow checkpoint", "tf.saved_model.save"),
    (b'model_checkpoint_path: "ckpt-1"\n', "TensorFlow checkpoint", "tf.saved_model.save"),
    (b'{"format": "graph-model", "modelTopology": {"node": [{"op": "Const"}]}}', "TensorFlow.js", "--tfjs 'm.x'"),
    (b'{"format": "layers-model", "modelTopology": {}}', "TensorFlow.js layers", "tensorflowjs_converter"),
    (zipped("metadata.json"), "a Keras model", "--trust"),
    (b"\x89HDF\r\n\x1a\n", "HDF5", "--trust"),
    (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "torch.save's legacy", "load_state_dict"),
    (zipped("m/data.pkl"), "state_dict", "load_state_dict"),
    (b"\x20\0\0\0ET12", "ExecuTorch", "torch.export.save"),
    (SAFETENSORS, "safetensors", "optimum-cli export onnx"),
    (b'{"model_type": "bert"}', "Hugging Face", "optimum-cli export onnx"),
    (b"GGUF\3\0\0\0", "GGUF", "optimum-cli export onnx"),
    (b"tjgg\3\0\0\0", "GGML", "optimum-cli export onnx"),
    (b"\x81\xa6params\x80", "Flax", "jax2onnx"),
    (message((1, b"net"), (100, message((1, b"a"), (2, b"ReLU")))), "a Caffe model", "--caffemodel 'm.caffemodel'"),
    (message((1, b"net"), (2, message((4, b"a"), (5, 18)))), "a Caffe model", "caffe2onnx"),
    (b'name: "net"\nlayer {\n  type: "ReLU"\n}', "graph of a Caffe model", "--prototxt 'm.prototxt'"),
    (b"[net]\nbatch=1\n", "Darknet", "--cfg 'm.cfg'"),
    (message((1, message((1, 0), (2, 2**64 - 1), (4, b"")))), "PaddlePaddle", "--model_filename 'm.pdmodel'"),
    (OPENVINO, "an OpenVINO IR model", "openvino2onnx 'm.xml'"),
    (CORE_ML, "Core ML", "convert_coreml"),
    (NCNN, "ncnn", "made from"),
    (b"ftrt\0\0\0\0", "TensorRT", "made from"),
    (b"\x14\0\0\0ORTM", "ONNX Runtime's own format", "made from"),
    (bytes.fromhex("b79c04054f8de5f7") + bytes(24), "TVM's parameters", "TVM was given"),
    (b"module @m {\n  func.func public @main() {}\n}", "MLIR", "jax2onnx"),
    (b"ML\xefR\x0dStableHLO_v1", "MLIR", "jax2onnx"),
    (b'{"learner":{"attributes":{}}}', "XGBoost", "onnxmltools"),
    (b"{L" + struct.pack(">q", 7) + b"learner{", "XGBoost", "onnxmltools"),
    (pickled(b"xgboost.sklearn"), "XGBoost", "onnxmltools"),
    (b"tree\nversion=v4\nmax_feature_idx=3\n", "LightGBM", "onnxmltools"),
    (b"CBM1\0\0\0\0", "CatBoost", "save_model"),
    (pickled(b"sklearn.svm"), "scikit-learn", "joblib.load"),
    (b'<?xml version="1.0"?>\n<PMML version="4.4"/>', "PMML", "onnxmltools"),
    (pickle.dumps({}, 5), "a Python pickle", "if you trust it"),
    (onnx.numpy_helper.from_array(random(3), "x").SerializeToString(), "an ONNX tensor", "--input"),
    (written(lambda file: np.save(file, random(3))), "a NumPy array", "--input"),
    (written(lambda file: np.savez(file, x=random(3))), ".npz", "--input"),
    (zipped("model.onnx"), "a zip archive", "unzip 'm.x'"),
    (TAR, "a tar archive", "tar xf 'm.x'"),
    (gzip.compress(TAR), "gzip", "tar xf 'm.x'"),
    (b"\xfd7zXZ\0", "compressed archive", "unpack"),
    (b"\n<!DOCTYPE html><html><pre>layer {</pre></html>", "HTML", "raw file"),
    (b'<?xml version="1.0"?><Error>AccessDenied</Error>', "XML page", "raw file"),
    (b'{"nodes": []}', "JSON text", ".onnx"),
]

# The files, of which the first is passed, and words of the message.
BY_NAME = [
    ({"m.bin": RAW, "m.xml": OPENVINO}, "the weights of an OpenVINO"),
    ({"m.bin": RAW, "m.param": NCNN}, "the weights of an ncnn"),
    ({"ckpt.data-00000-of-00001": RAW}, "TensorFlow checkpoint"),
    ({"group1-shard1of1.bin": RAW}, "TensorFlow.js"),
    ({"yolo.weights": RAW}, "Darknet"),
    ({"m.pdiparams": RAW}, "PaddlePaddle"),
    ({"m.pdparams": pickle.dumps({})}, "PaddlePaddle checkpoint"),
    ({"m.MNN": RAW}, "MNN"),
    ({"m.plan": RAW}, "TensorRT"),
    ({"flax_model.msgpack": RAW}, "Flax"),
    ({"m.joblib": b"\x78\x5e" + RAW}, "joblib"),
    ({"m.mnn": b"version https://git-lfs.github.com/spec/v1\n"}, "Git LFS"),
]

# The files in the folder "m", and words of the error.
FOLDERS = [
    ({"saved_model.pb": SAVED_MODEL, "variables/variables.index": b""}, "SavedModel", "--saved-model 'm'"),
    ({"config.json": b"{}", "model.safetensors": SAFETENSORS}, "Hugging Face", "--model 'm'"),
    ({"config.json": b"{}", "model.safetensors": b"", "onnx/model.onnx": b""}, "is a folder", "'m/onnx/model.onnx'"),
    ({"Manifest.json": b"{}", "Data/com.apple.CoreML/model.mlmodel": CORE_ML}, "Core ML package", "made from"),
    ({"net.bin": RAW, "net.xml": OPENVINO}, "'m/net.xml' is an OpenVINO", "openvino2onnx 'm/net.xml'"),
    ({"net.mnn": RAW, "notes.txt": b"hello"}, "'m/net.mnn' is an MNN", "made from"),
    ({"net-symbol.json": b"", "net-0000.params": b""}, "is a folder", "the model inside it: 'm/net-symbol.json'"),
    ({f"{name}.onnx": b"" for name in "abcde"}, "is a folder", "'m/a.onnx', 'm/b.onnx', 'm/c.onnx' and 2 more"),
    ({"best.pt": b""}, "is a folder", "'m/best.pt'"),
    ({"notes.txt": b"hello"}, "is a folder", "there is none"),
]


@pytest.fixture(name="refused")
def refused_by_both(tenon_command, tmp_path, monkeypatch):
    """Writes the files, and returns the error for `path`, which the command and tenon.compile must agree on."""
    monkeypatch.chdir(tmp_path)

    def refused(path, files):
        for name, contents in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(contents)
        error = refusal(tenon.compile, path)
        result = subprocess.run([tenon_command, "check", path], capture_output=True, text=True, check=False)
        assert (result.returncode, result.stderr.strip()) == (1, str(error).strip())
        return error

    return refused


@pytest.mark.parametrize(("contents", "name", "advice"), BY_CONTENTS, ids=[row[1] for row in BY_CONTENTS])
def test_a_file_is_recognised_by_its_contents(refused, contents, name, advice):
    error = refused("m.x", {"m.x": contents})
    assert error.code == "foreign-file" and name in error.message and advice in error.help


@pytest.mark.parametrize(("files", "name"), BY_NAME, ids=[row[1] for row in BY_NAME])
def test_a_file_with_no_signature_is_recognised_by_its_name(refused, files, name):
    error = refused(next(iter(files)), files)
    assert error.code == "foreign-file" and name in error.message and error.help


@pytest.mark.parametrize(("files", "name", "advice"), FOLDERS, ids=[row[2] for row in FOLDERS])
def test_a_folder_is_explained(refused, files, name, advice):
    error = refused("m", {f"m/{path}": contents for path, contents in files.items()})
    assert name in error.message and advice in error.help


def test_a_bin_file_alone_is_not_guessed_at(refused):
    assert refused("m.bin", {"m.bin": RAW}).message == "'m.bin' is not an ONNX model"


@pytest.mark.parametrize("name", ["saved_model.pb", "m.engine"])
def test_an_onnx_model_is_one_under_any_name(refused, name, tmp_path):
    whole = MODEL.SerializeToString()
    assert refused(name, {name: whole[:-12]}).code == "truncated-file"
    (tmp_path / name).write_bytes(whole)
    assert tenon.check(name).inputs[0].name == "x"


def test_a_file_from_memory_gets_a_placeholder_for_its_path():
    assert "--saved-model 'FOLDER'" in refusal(tenon.check, SAVED_MODEL).help


@pytest.mark.filterwarnings("ignore:.*experimental")
@pytest.mark.parametrize("form", ["json", "textproto", "onnxtxt"])
def test_the_advice_for_onnx_in_text_works(refused, form, tmp_path):
    model = onnx.shape_inference.infer_shapes(MODEL)
    onnx.save(model, tmp_path / "m.x", format=form)
    exec(re.search(r"onnx\.save.*", refused("m.x", {}).help)[0], {"onnx": onnx})
    assert tenon.check("binary.onnx").inputs[0].name == "x"
