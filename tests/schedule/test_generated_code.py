"""What holds for all generated C: a model's names stay text, and the same model gives the same bytes."""

import subprocess

import numpy as np
import pytest

import tenon
from onnx_cases import ints
from schedule.harness import Suite, read_steps
from support import make_model, node, random, refusal

NAMES = ['a"; b', "*/ c /*", "d\n#error e", "f\\", "// g ??/", "%s%n%d", "h\r\t\x1b\u00e9\u4e16"]


@pytest.mark.parametrize("name", ["".join(NAMES), "\\".join(reversed(NAMES)) + "\\"], ids=["joined", "escaped"])
def test_names_stay_text(name, tmp_path):
    x, indices, output, size = (f"{role}{name}" for role in ("x", "indices", "y", "n"))
    nodes = [
        node("Gather", [x, indices], ["picked"], name=f"gather{name}"),
        node("Reshape", ["picked", "shape"], [output], name=f"reshape{name}"),
    ]
    inputs = {x: (np.float32, [size]), indices: (np.int64, [f"m{name}"])}
    model = tenon.compile(make_model(nodes, inputs, [output], {"shape": ints(2, 2)}))
    values = random(5)
    np.testing.assert_array_equal(model.run([values, ints(0, 1, 2, 3)])[output], values[:4].reshape(2, 2))
    assert model.inputs[0].shape == (size,)
    assert refusal(model, values, ints(0, 1, 2, 9)).layer == f"gather{name}"
    assert refusal(model, values, ints(0, 1, 2)).layer == f"reshape{name}"
    model.save(tmp_path / "model.so")
    assert f"gather{name}" in read_steps(tmp_path / "model.so")[0][0]


def test_the_same_model_gives_the_same_bytes(tenon_command, tmp_path, monkeypatch):
    suite = Suite()
    x = suite.step("Conv", suite.random((1,), 16, 12, 12), random(16, 16, 3, 3), pads=[1] * 4)
    suite.add("Softmax", suite.step("MatMul", suite.step("Flatten", suite.heavy(x)), random(2304, 10)))
    for attempt in ("first", "second one"):
        folder = tmp_path / attempt
        folder.mkdir()
        (folder / "model.onnx").write_bytes(suite.model().SerializeToString())
        monkeypatch.setenv("TENON_CACHE_DIR", str(folder / "cache"))
        monkeypatch.setenv("TMPDIR", str(folder))
        subprocess.run([tenon_command, "compile", folder / "model.onnx", "-o", folder / "model.so"], check=True)
    assert (tmp_path / "first/model.so").read_bytes() == (tmp_path / "second one/model.so").read_bytes()
