"""MXNet's operators give the answers of NumPy and ONNX Runtime."""

import numpy as np
import pytest

import tenon
from mxnet_cases import FAMILIES, Suite, detector, in_onnx, suite_of
from support import assert_close, random


def check_suite(suite, path, **options):
    outputs = tenon.compile(path, **options).run(suite.feeds)
    for actual, (label, expected) in zip(outputs.values(), suite.expected, strict=True):
        assert_close(actual, expected, label=label)


@pytest.mark.parametrize("family", FAMILIES)
def test_operators(family, tmp_path):
    suite = suite_of(family)
    check_suite(suite, suite.save(tmp_path / "net"), opt_level=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_operators_take_symbolic_sizes(family, tmp_path):
    """Each input in turn has symbols for all of its sizes. That may only be refused by asking for them."""
    suite = suite_of(family)
    path, shapes = suite.save(tmp_path / "net"), {name: array.shape for name, array in suite.feeds.items()}
    for name, array in suite.feeds.items():
        try:
            outputs = tenon.check(path, shapes=shapes | {name: (None,) * array.ndim}).outputs
        except tenon.TenonError as error:
            assert (error.code, error.help) == ("needs-shape", f'compile with shapes={{"{name}": SIZES}}')
            continue
        for port, (label, expected) in zip(outputs, suite.expected, strict=True):
            assert all(isinstance(a, str) or a in (b, None) for a, b in zip(port.shape, expected.shape, strict=True)), (
                label
            )


def test_one_compiled_detector_takes_any_image(tmp_path):
    suite = detector()
    model = tenon.compile(suite.save(tmp_path / "net"), shapes={"data": ("batch", 3, "height", "width")})
    assert_close(model(suite.feeds["data"]), suite.expected[0][1])
    assert model(random(2, 3, 20, 31)).shape == (2, 2, 9, 15)


def test_channels_last_and_half_precision(tmp_path):
    """MXNet runs both only on a GPU. The input takes its type from the weights that it reaches."""
    suite, x, w = Suite(), random(1, 5, 6, 3).astype(np.float16), random(4, 3, 2, 3).astype(np.float16)
    y = in_onnx("Conv", *(array.astype(np.float32).transpose(0, 3, 1, 2) for array in (2 * x, w))).transpose(0, 2, 3, 1)
    doubled = suite.add("_mul_scalar", suite.input(x), scalar=2)
    suite.expect(y, "Convolution", doubled, w, kernel=(3, 2), num_filter=4, no_bias=True, layout="NHWC")
    model = tenon.compile(suite.save(tmp_path / "net"), opt_level=0)
    assert model.inputs[0].dtype == np.float16
    assert_close(model(x), y.astype(np.float16), tolerance=1e-3)


def test_same_pooling(tmp_path):
    """MXNet 1.9.1 documents it, but fails on it."""
    suite, x = Suite(), random(2, 3, 7)
    y = np.stack([x[..., start : start + 3].max(-1) for start in range(0, 7, 2)], -1)
    suite.expect(y, "Pooling", suite.input(x), kernel=(3,), stride=(2,), pooling_convention="same")
    check_suite(suite, suite.save(tmp_path / "net"), opt_level=0)


def test_argmax_of_old_files_has_no_negative_axes(tmp_path):
    suite = Suite()
    suite.expect(0, "argmax", suite.variable("data"), axis=-1)
    for spelling, shape in {"param": (1,), "attr": (2,)}.items():
        assert tenon.check(suite.save(tmp_path / "net", spelling), shapes={"data": (2, 3)}).outputs[0].shape == shape
