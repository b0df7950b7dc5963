"""Models run on an OpenCL device that has no more than version 1.2 promises, or say what it lacks."""

import numpy as np
import pytest

from gpu.suites import GpuSuite
from onnx_cases import integers, ints
from support import parse_model, random

pytestmark = pytest.mark.gpu


def test_a_sum_of_more_tensors_than_a_kernel_takes(modest):
    suite = GpuSuite()

    def add_up(terms):
        half = len(terms) // 2
        return suite.step("Add", add_up(terms[:half]), add_up(terms[half:])) if half else terms[0]

    suite.keep(add_up([suite.random(3, 5) for _ in range(90)]))
    suite.add(
        "Add", suite.step("MatMul", suite.random(3, 4), random(4, 5)), add_up([suite.random(3, 5) for _ in range(70)])
    )
    modest.check(suite)


def emulates_float64(device):
    _, kernels = (device.folder / "c" / "module_0.cl").read_text().split("\nTN_TASK(", 1)
    return "_f64" in kernels


def test_resizing_to_dynamic_sizes_needs_no_float64(modest):
    suite = GpuSuite()
    x, sizes = suite.random(1, 2, (5, 9), (7, 4)), suite.step("Shape", suite.random(1, 2, (11, 6), (3, 10)))
    for mode, transform in ("nearest", "asymmetric"), ("linear", "half_pixel"), ("cubic", "align_corners"):
        suite.add("Resize", x, None, None, sizes, mode=mode, coordinate_transformation_mode=transform)
    modest.check(suite)
    assert not emulates_float64(modest)


def test_keeping_a_dynamic_aspect_ratio_emulates_float64(modest):
    suite = GpuSuite()
    x, sizes = suite.random(1, 2, (5, 9), (7, 4)), suite.step("Shape", suite.random((11, 6), (3, 10)))
    for policy in "not_larger", "not_smaller":
        suite.add("Resize", x, None, None, sizes, axes=[2, 3], mode="nearest", keep_aspect_ratio_policy=policy)
    modest.check(suite)
    assert emulates_float64(modest)


@pytest.mark.slow
def test_weights_beyond_the_largest_buffer(modest):
    suite = GpuSuite()
    places = suite.input(ints(0, 4999, -1))
    for seed in range(3):
        suite.add("Gather", np.tile(integers(0, 99 + seed, 5000, 1, dtype=np.int32), 2500), places)
    modest.check(suite)


@pytest.mark.parametrize(
    ("text", "flaw", "words"),
    [
        (
            "g (double[2] x) => (y) { [grow] y = Exp(x) }",
            "",
            "unsupported-device]: layer 'grow' computes a transcendental function in float64",
        ),
        ("g (float[2] x) => (y) { y = Exp(x) }", "busy", "is busy"),
        (
            "g (float[2] x) => (y) { y = Exp(x) }",
            "narrow",
            "too small: a kernel needs work-groups of 32, and it allows 16",
        ),
        (
            "g (float[2] x) => (y) { s = Constant <value_ints = [20000000, 2]> () y = Expand(x, s) }",
            "",
            "too small: the model needs 160000000 bytes in one buffer, and it has 134217728",
        ),
    ],
    ids=["float64", "busy", "work-groups", "buffer"],
)
def test_what_it_lacks(modest, tenon_command, text, flaw, words):
    modest.build(parse_model(text))
    assert words in modest.complaint(tenon_command, MODEST_FLAW=flaw)
