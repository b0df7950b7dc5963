"""Quantizes a model of one input to int8 on half of the samples, and measures its error on the other half.

python examples/quantize_model.py cnn.onnx samples int8.onnx
"""

import argparse
from pathlib import Path

import numpy as np

import tenon


def main() -> None:
    parser = argparse.ArgumentParser(description="Quantizes a model to int8, and tests it on held-out samples.")
    parser.add_argument("model", type=Path, help="a float32 ONNX model with one input and one output")
    parser.add_argument("samples", type=Path, help="a folder of .npy files")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    samples = [np.load(path) for path in sorted(arguments.samples.glob("*.npy"))]
    if len(samples) < 2:
        parser.error(f"{arguments.samples} needs at least two .npy files")
    calibration, held_out = samples[::2], samples[1::2]

    report = tenon.quantize(arguments.model, arguments.output, calibration)
    print(f"error on the calibration samples: {report.error:.3f}")

    original, quantized = tenon.compile(arguments.model), tenon.compile(arguments.output)
    pairs = [(original(sample), quantized(sample)) for sample in held_out]
    worst = max(float(np.linalg.norm(actual - expected) / np.linalg.norm(expected)) for expected, actual in pairs)
    print(f"error on the held-out samples:    {worst:.3f}")


if __name__ == "__main__":
    main()
