"""Models that are very long or very heavy."""

import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import tenon
from support import assert_close, make_model, node, random

pytestmark = pytest.mark.slow

STEPS = {"Mul": np.multiply, "Add": np.add, "Tanh": np.tanh, "MatMul": np.matmul}
STEPS["Softmax"] = lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True)


@pytest.mark.parametrize("kind", ["element-wise", "alternating"])
def test_a_chain_of_100000_nodes_needs_little_stack(kind, tenon_command, tmp_path):
    import scaling

    model = scaling.chain(kind, 100_000)
    onnx.save(model, tmp_path / "chain.onnx")
    limited = ["sh", "-c", 'ulimit -S -s 1024 && exec "$@"', "sh", tenon_command]
    subprocess.run([*limited, "compile", "chain.onnx", "-o", "chain.so"], cwd=tmp_path, check=True)
    weights = {weight.name: onnx.numpy_helper.to_array(weight) for weight in model.graph.initializer}
    expected = x = random(3, scaling.WIDTH)
    for step in model.graph.node:
        expected = STEPS[step.op_type](expected, *(weights[name] for name in step.input[1:]))
    assert_close(tenon.load(tmp_path / "chain.so")(x), expected)


def add_external(model, file, name, array):
    weight = model.graph.initializer.add(name=name, data_type=TensorProto.FLOAT, dims=array.shape)
    weight.data_location = TensorProto.EXTERNAL
    for key, value in (("location", "weights.bin"), ("offset", file.tell()), ("length", array.nbytes)):
        weight.external_data.add(key=key, value=str(value))
    array.tofile(file)


def test_over_4_gib_of_external_weights(tmp_path):
    """One table and one matrix each pass 2 GiB, so the last weight lies beyond 4 GiB."""
    nodes = [
        node("Gather", ["table", "ids"], ["embedded"]),
        node("MatMul", ["embedded", "matrix"], ["product"]),
        node("Add", ["product", "bias"], ["y"]),
    ]
    model, rows, width = make_model(nodes, {"ids": (np.int64, ["n"])}, ["y"]), 135_000, 4096
    ids, generator = np.array([0, rows - 1, rows // 2]), np.random.default_rng(0)
    with (tmp_path / "weights.bin").open("wb") as file:
        weights = generator.random((rows, width), np.float32)
        weights -= 0.5
        add_external(model, file, "table", weights)
        add_external(model, file, "matrix", weights.reshape(width, rows))
        add_external(model, file, "bias", random(rows))
        expected = weights[ids] @ weights.reshape(width, rows) + random(rows)
        del weights
    onnx.save(model, tmp_path / "model.onnx")
    try:
        compiled = tenon.compile(tmp_path / "model.onnx")
    finally:
        (tmp_path / "weights.bin").unlink()
    assert_close(compiled(ids), expected)
    assert_close(compiled(ids[1:2]), expected[1:2])
