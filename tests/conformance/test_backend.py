"""tenon.backend, as ONNX's own test runner and other users of the standard API call it."""

import unittest

import numpy as np
import onnx.backend.test

import tenon
from support import make_model, node, random, refusal


def test_the_standard_runner():
    runner = onnx.backend.test.BackendTest(tenon.backend).include(r"^test_(relu|reduce_sum_keepdims_example)_cpu$")
    result = unittest.TestResult()
    runner.test_suite.run(result)
    assert (result.errors, result.failures, result.testsRun - len(result.skipped)) == ([], [], 2)


def test_outputs_by_position_and_by_name():
    x = random(2, 3)
    model = make_model([node("Neg", ["x"], ["a.0"]), node("Abs", ["x"], ["b"])], {"x": x}, ["a.0", "b"])
    prepared = tenon.backend.prepare(model, opt_level=0)
    for inputs in x, [x], {"x": x}:
        outputs = prepared.run(inputs)
        np.testing.assert_array_equal(outputs[0], -x)
        np.testing.assert_array_equal(outputs["a.0"], -x)
        np.testing.assert_array_equal(outputs.b, abs(x))
    np.testing.assert_array_equal(tenon.backend.run_model(model, [x])[1], abs(x))


def test_one_node():
    x = random(2, 3)
    (clipped,) = tenon.backend.run_node(node("Clip", ["x", "", "high"], ["y"]), [x, np.float32(0.5)])
    np.testing.assert_array_equal(clipped, np.minimum(x, 0.5))
    (old,) = tenon.backend.run_node(node("Clip", ["x"], ["y"], min=0.0), [x], opset_version=6)
    np.testing.assert_array_equal(old, np.maximum(x, 0))


def test_refusals():
    x = random(2)
    assert not tenon.backend.supports_device("CUDA")
    model = make_model([node("Relu", ["x"], ["y"])], {"x": x}, ["y"])
    assert refusal(tenon.backend.prepare, model, "CUDA").code == "invalid-argument"
    assert refusal(tenon.backend.run_node, node("Unheard", ["x"], ["y"]), [x]).code == "unsupported-operator"
