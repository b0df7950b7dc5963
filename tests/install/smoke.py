"""Checks an installed Tenon against ONNX Runtime, from Python and through the command. It runs on any system."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import tenon

MODEL = """<ir_version: 8, opset_import: ["": 17]>
smoke (float[n, 3, 32, 32] x, float[16, 3, 3, 3] filters) => (float[n, 5] best, int64[n, 5] classes)
<int64[1] k = {5}> {
    features = Conv(x, filters)
    active = Relu(features)
    means = GlobalAveragePool(active)
    scores = Flatten(means)
    best, classes = TopK(scores, k)
}"""

generator = np.random.default_rng(0)
x, filters = (generator.standard_normal(shape, np.float32) for shape in [(2, 3, 32, 32), (16, 3, 3, 3)])
source = onnx.parser.parse_model(MODEL)
source.graph.input.pop()
source.graph.initializer.append(onnx.numpy_helper.from_array(filters, "filters"))
expected = onnxruntime.InferenceSession(source.SerializeToString()).run(None, {"x": x})

with tempfile.TemporaryDirectory(suffix=" two wörds") as name:
    folder = Path(name)
    model = tenon.compile(source, threads=2)
    model.save(folder / "model.so")
    np.save(folder / "x.npy", x)
    words = ["run", folder / "model.so", "--input", folder / "x.npy", "-o", folder / "out.npz"]
    subprocess.run([sys.executable, "-m", "tenon", *words], check=True)
    with np.load(folder / "out.npz") as written:
        for outputs in model.run({"x": x}), written:
            np.testing.assert_allclose(outputs["best"], expected[0], rtol=1e-5)
            np.testing.assert_array_equal(outputs["classes"], expected[1])
print("Tenon works")
