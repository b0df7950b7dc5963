"""Writes the small image classifier that the manual's guides use, and some inputs for it, into the current folder.

    pip install onnx
    python examples/make_cnn.py

The weights and the inputs are seeded random numbers, so nothing is downloaded.
"""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser

GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
cnn (float[batch, 3, 32, 32] image) => (float[batch, 10] logits) {
    conv1 = Conv <pads = [1, 1, 1, 1]> (image, w1)
    relu1 = Relu (conv1)
    conv2 = Conv <pads = [1, 1, 1, 1]> (relu1, w2)
    relu2 = Relu (conv2)
    pool = GlobalMaxPool (relu2)
    flat = Flatten (pool)
    logits = MatMul (flat, w3)
}
"""
WEIGHTS = {"w1": (32, 3, 3, 3), "w2": (64, 32, 3, 3), "w3": (64, 10)}


def main() -> None:
    random = np.random.RandomState(0)  # unlike default_rng, it gives the same numbers in every version of NumPy
    model = onnx.parser.parse_model(GRAPH)
    for name, shape in WEIGHTS.items():
        weight = random.normal(0, 0.1, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    onnx.save(model, "cnn.onnx")

    image, *samples = random.rand(9, 1, 3, 32, 32).astype(np.float32)
    np.save("image.npy", image)
    Path("samples").mkdir(exist_ok=True)
    for number, sample in enumerate(samples):
        np.save(f"samples/{number}.npy", sample)


if __name__ == "__main__":
    main()
