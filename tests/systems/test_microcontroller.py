"""`--emit c` for a Cortex-M, on an emulated board."""

import re

import numpy as np
import onnx
import pytest

import firmware
import tenon
from artifact import harness, samples
from onnx_cases import Cases, integers, ints
from support import assert_close, random, reference, refusal

pytestmark = pytest.mark.systems
TARGET = firmware.TARGET


def quantized():
    """Odd counts of pixels, channels and columns leave part of each tile empty."""
    cases = Cases(14)
    x = cases.input(integers(0, 256, 1, 3, 11, 9, dtype=np.uint8))
    point = np.float32(0.25), np.uint8(0)
    layers = [(8, 3, 3, 1, 2), (8, 1, 3, 8, 1), (7, 8, 1, 1, 1), (7, 1, 3, 7, 1), (6, 7, 2, 1, 1), (4, 3, 1, 2, 1)]
    for outputs, channels, side, groups, stride in layers:
        weights = integers(-12, 20, outputs, channels, side, side, dtype=np.int8)
        options = {"group": groups, "strides": [stride] * 2, "pads": [side // 2] * 4}
        x = cases.step("QLinearConv", x, *point, weights, np.float32(2**-6), np.int8(0), *point, **options)
    cases.add("MatMulInteger", cases.step("Reshape", x, ints(3, 56)), integers(-128, 128, 56, 5, dtype=np.int8))
    return cases


def floating():
    cases = Cases(14)
    x = cases.step("Conv", cases.input(random(1, 3, 9, 7)), random(8, 3, 3, 3) / 5, random(8), dilations=[2, 1])
    x = cases.step("Conv", cases.step("Relu", x), random(8, 1, 3, 3) / 3, group=8, pads=[1] * 4)
    x = cases.step("Reshape", cases.step("MaxPool", x, kernel_shape=[2, 2]), ints(8, 1, 16))
    x = cases.step("RNN", x, random(1, 9, 16) / 4, random(1, 9, 9) / 3, hidden_size=9)
    cases.add("Softmax", cases.step("Det", cases.step("Reshape", x, ints(8, 3, 3))))
    return cases


@pytest.mark.parametrize(
    ("sample", "core"),
    [
        pytest.param(quantized, firmware.M4, marks=pytest.mark.sample),
        (floating, firmware.M4),
        (quantized, ["-mcpu=cortex-m3"]),
    ],
)
def test_firmware_gives_the_reference_answer(sample, core, tmp_path):
    cases = sample()
    tenon.emit_c(cases.model(), tmp_path, target=TARGET)
    (feed,) = cases.feeds()
    (expected,) = reference(cases.model(), feed).values()
    assert np.unique(expected).size > 4
    program = firmware.build(tmp_path, core)
    assert_close(firmware.run(program, *feed.values(), expected)[0], expected)
    assert not re.search(r"malloc|printf", harness.call("arm-none-eabi-nm", program))


def test_the_command_prints_the_flash_and_the_ram(tmp_path):
    onnx.save(quantized().model(), tmp_path / "model.onnx")
    words = ["compile", tmp_path / "model.onnx", "--emit", "c", "--target", TARGET, "-o", tmp_path / "out"]
    flash, memory, ports = map(int, re.findall(r"(\d+) bytes", harness.call(harness.BUILD / "tenon", *words)))
    assert flash == (tmp_path / "out/model.c.weights").stat().st_size
    assert f"bytes[{memory}]" in (tmp_path / "out/model.h").read_text()
    assert ports == 3 * 11 * 9 + 3 * 5 * 4


def test_a_model_that_needs_a_heap_is_refused(tmp_path):
    cases = Cases()
    cases.add("NonZero", cases.input(random(4)), name="find")
    error = refusal(tenon.emit_c, cases.model(), tmp_path, target=TARGET)
    assert error.code == "unsupported-target"
    assert "'find'" in error.message
    assert "--shape" in str(refusal(tenon.emit_c, samples.small_cnn().model(), tmp_path, target=TARGET)).replace(
        "shapes=", "--shape"
    )
    assert (
        "microcontroller" in refusal(tenon.compile_to_file, floating().model(), tmp_path / "a", target=TARGET).message
    )
    assert not list(tmp_path.iterdir())
