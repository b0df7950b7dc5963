"""Each element of the answers of the smaller zoo models, at default settings. tests/models has all of them."""

import numpy as np
import onnx
import pytest

import tenon
from common import exported
from support import random, reference

pytestmark = pytest.mark.frameworks


@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v2", "pnet"])
def test_every_element_agrees_with_onnx_runtime(name):
    path, feeds = exported(name), {"x": random(1, 3, 224, 224)}
    actual = tenon.compile(path).run(feeds)
    for output, expected in reference(onnx.load(path), feeds).items():
        # An element near 0 is the sum of terms as large as its neighbours'.
        floor = 1e-4 * np.abs(expected).mean()
        np.testing.assert_allclose(actual[output], expected, rtol=1e-4, atol=floor, strict=True, err_msg=output)
