"""Fourier transforms against NumPy's in float64, and their windows and filters."""

import numpy as np
import pytest

import tenon
from onnx_cases import Cases
from support import assert_close, random

# Powers of two, small factors, the largest radix, and primes beyond it.
LENGTHS = (1, 2, 3, 8, 30, 31, 37, 74, 128, 400, 961, 1009)


def parts(spectrum, dtype):
    return np.stack([spectrum.real, spectrum.imag], -1).astype(dtype)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-7), (np.float64, 1e-14)])
def test_transforms_of_any_length(dtype, tolerance):
    cases = Cases(opset=20)
    x, length = cases.input(random(1, 1, 2, dtype=dtype), shape=("rows", "n", 2)), cases.input(np.array(1))
    cases.add("DFT", x)
    cases.add("DFT", x, length, inverse=1)
    cases.add("DFT", cases.step("Gather", x, np.array([0]), axis=2), length, onesided=1)
    cases.add("DFT", x, length, onesided=1, inverse=1)
    cases.add("DFT", x, None, np.int64(0))
    model = tenon.compile(cases.model(), threads=2)
    for size, other in zip(LENGTHS, LENGTHS[5:] + LENGTHS[:5], strict=True):
        values = random(70, size, 2, dtype=dtype)
        signal = values.astype(np.float64) @ [1, 1j]
        expected = (
            parts(np.fft.fft(signal), dtype),
            parts(np.fft.ifft(signal, other), dtype),
            parts(np.fft.rfft(signal.real, other), dtype),
            np.fft.irfft(signal, other)[..., None].astype(dtype),
            parts(np.fft.fft(signal, axis=0), dtype),
        )
        for index, (actual, wanted) in enumerate(zip(model(values, other), expected, strict=True)):
            assert_close(actual, wanted, tolerance, f"output {index} at sizes {size} and {other}")


def test_a_mel_spectrogram():
    cases = Cases()
    x = cases.input(random(2, 900, 1), random(1, 100, 1), shape=("batch", "samples", 1))
    step = cases.input(np.array(30), np.array(7))
    cases.add("STFT", x, step, cases.step("HannWindow", np.int64(100)))
    cases.add("STFT", x, np.int64(16), None, np.int64(64), onesided=0)
    for op in ("HannWindow", "HammingWindow", "BlackmanWindow"):
        cases.add(op, step, periodic=0)
    cases.add("MelWeightMatrix", np.int64(80), np.int64(400), np.int64(16000), np.float32(20), np.float32(7600))
    cases.add("MelWeightMatrix", step, np.int64(512), np.int64(22050), np.float32(0), np.float32(8000))
    cases.check()


@pytest.mark.parametrize(
    ("op", "operands", "code"),
    [
        ("DFT", (random(1, 4, 3),), "invalid-value"),
        ("DFT", (random(1, 4, 2), np.int64(0)), "invalid-value"),
        ("DFT", (random(1, 4, 2), None, np.int64(-1)), "invalid-axis"),
        ("STFT", (random(1, 4, 1), np.int64(0)), "invalid-value"),
        ("STFT", (random(1, 4, 1), np.int64(1), random(5)), "shape-mismatch"),
        ("STFT", (random(1, 9, 1), np.int64(1), random(5), np.int64(4)), "shape-mismatch"),
    ],
)
def test_refusals(op, operands, code):
    cases = Cases(opset=20)
    cases.add(op, cases.input(operands[0]), *operands[1:])
    error = cases.refusal()
    assert (error.code, error.op) == (code, op)
