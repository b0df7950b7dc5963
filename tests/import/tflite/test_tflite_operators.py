"""TFLite's operators against LiteRT's reference kernels."""

import re
from pathlib import Path

import numpy as np
import pytest

import tenon
from support import assert_close
from tflite_cases import CASES
from tflite_support import File, litert

NAMES = list(CASES)
BATCH = 60  # cases in one library


def add_case(file, name):
    outputs = file.main.add(*CASES[name])
    outputs = outputs if isinstance(outputs, list) else [outputs]
    file.main.give(*outputs)
    return outputs


def assert_matches(actual, expected, tensor):
    """LiteRT rounds in fixed point, and its ties go away from zero. Its int16 functions come from a table."""
    if tensor.scale is None:
        return assert_close(actual, expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    return np.testing.assert_allclose(np.int64(actual), expected, rtol=0, atol=1 if actual.itemsize == 1 else 2)


@pytest.mark.parametrize("first", range(0, len(NAMES), BATCH))
def test_values(first, subtests):
    """Each runs twice, so that the second run shows what the first left in its variables."""
    whole, names = File(), NAMES[first : first + BATCH]
    outputs = {name: add_case(whole, name) for name in names}
    compiled = tenon.compile(bytes(whole), opt_level=2)
    runs = [iter(compiled.run(whole.main.feeds).values()) for _ in range(2)]
    for name in names:
        actual = [[next(run) for _ in outputs[name]] for run in runs]
        with subtests.test(name):
            add_case(alone := File(), name)
            # The reference kernel of this one leaves out a neighbour, unlike TensorFlow's and LiteRT's default.
            reference = litert(alone, "BUILTIN" if name == "LOCAL_RESPONSE_NORMALIZATION" else "BUILTIN_REF")
            for results in actual:
                for each in zip(results, reference(alone.main.feeds), outputs[name], strict=True):
                    assert_matches(*each)


@pytest.mark.parametrize("name", NAMES)
def test_each_is_a_model_alone(name):
    outputs = add_case(file := File(), name)
    assert [port.dtype for port in tenon.check(bytes(file)).outputs] == [each.array.dtype for each in outputs]


def test_every_operator_has_a_test_and_is_in_the_manual():
    root = Path(__file__).parents[3]
    sources = "".join(path.read_text() for path in (root / "src/import/tflite/families").glob("*.c"))
    known = set(re.findall(r'^    \{"(\w+)", \d', sources, re.MULTILINE))
    tested = set(re.findall(r'"(\w+)"', Path(__file__).with_name("test_tflite_models.py").read_text()))
    assert len(known) > 100 and not known - tested - {op for op, *_ in CASES.values()}
    assert not known - set(re.findall(r"\w+", (root / "docs/reference/tflite.md").read_text()))
