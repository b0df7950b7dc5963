"""Model-local functions."""

import numpy as np
import pytest
from onnx import AttributeProto, helper

import tenon
from onnx_cases import branch
from support import assert_close, check_model, make_model, node, random, refusal

X = random(2, 3, 4)


def call(op, inputs, outputs, **attributes):
    return node(op, inputs, outputs, domain="local", **attributes)


def referring(inner, kind=AttributeProto.FLOAT, **references):
    inner.attribute.extend(AttributeProto(name=name, ref_attr_name=to, type=kind) for name, to in references.items())
    return inner


def function(name, inputs, outputs, nodes, opset=17, **more):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, outputs, nodes, opsets, **more)


def model_of(nodes, outputs, *functions, inputs=None):
    model = make_model(nodes, inputs or {"x": X}, outputs)
    model.functions.extend(functions)
    model.ir_version = 10
    return model


def leaky(x, slope):
    return np.where(x < 0, x * np.float32(slope), x)


def test_attributes_come_from_the_call_or_a_default_or_are_left_out():
    body = [referring(node("LeakyRelu", ["x"], ["y"]), alpha="slope")]
    functions = [
        function("Bare", ["x"], ["y"], body, attributes=["slope"]),
        function("Default", ["x"], ["y"], body, attribute_protos=[helper.make_attribute("slope", 0.5)]),
        function("Outer", ["x"], ["y"], [referring(call("Default", ["x"], ["y"]), slope="s")], attributes=["s"]),
    ]
    calls = [("Bare", {}), ("Bare", {"slope": 0.2}), ("Default", {}), ("Outer", {"s": 0.3}), ("Outer", {})]
    nodes = [call(name, ["x"], [f"y{i}"], **attributes) for i, (name, attributes) in enumerate(calls)]
    outputs = tenon.compile(model_of(nodes, [each.output[0] for each in nodes], *functions))(X)
    for actual, slope in zip(outputs, (0.01, 0.2, 0.5, 0.3, 0.5), strict=True):
        assert_close(actual, leaky(X, slope))


def test_overloads_opsets_and_inputs_that_are_left_out():
    functions = [
        function("F", ["a"], ["b"], [node("Neg", ["a"], ["b"])], overload="neg"),
        function("F", ["a"], ["b", "a"], [node("Softmax", ["a"], ["b"])], opset=11),
        function("Clip", ["a", "low", "high"], ["b"], [node("Clip", ["a", "low", "high"], ["b"])]),
    ]
    nodes = [
        call("F", ["x"], ["a#1"], overload="neg"),
        call("F", ["x"], ["b#2", "same"]),
        node("Constant", [], ["low"], value_float=0.5),
        call("Clip", ["x", "", "low"], ["b"]),
    ]
    negated, flat, same, clipped = tenon.compile(model_of(nodes, ["a#1", "b#2", "same", "b"], *functions))(X)
    assert_close(negated, -X)
    assert_close(flat, np.exp(X) / np.exp(X).sum((1, 2), keepdims=True))
    assert_close(same, X)
    assert_close(clipped, np.minimum(X, 0.5))


def test_branches_inside_functions_and_calls_inside_branches():
    double = function("Double", ["v"], ["w"], [node("Add", ["v", "v"], ["w"])])
    branches = {
        "then_branch": branch([call("Double", ["v"], ["t"])], "t"),
        "else_branch": branch([node("Abs", ["v"], ["e"])], "e"),
    }
    choose = function("Choose", ["flag", "v"], ["w"], [node("If", ["flag"], ["w"], **branches)])
    nodes = [call("Choose", ["c", "x"], ["once"]), call("Choose", ["c", "once"], ["y"])]
    model = model_of(nodes, ["y"], double, choose, inputs={"c": np.array(True), "x": (np.float32, ["n", 3, 4])})
    check_model(model, [{"c": np.array(True), "x": X}, {"c": np.array(False), "x": X[:1]}])


def test_an_error_inside_names_the_calls_that_led_there():
    inner = function("Inner", ["a"], ["b"], [node("Softmax", ["a"], ["b"], name="norm", axis=7)])
    outer = function("Outer", ["a"], ["b"], [call("Inner", ["a"], ["b"], name="head")])
    model = model_of([call("Outer", ["x"], ["y"], name="block")], ["y"], inner, outer)
    error = refusal(tenon.compile, model)
    assert (error.code, error.op, error.layer) == ("invalid-axis", "Softmax", "block/head/norm")


RELU = function("F", ["a"], ["b"], [node("Relu", ["a"], ["b"])])
CYCLE = [function(name, ["a"], ["b"], [call(other, ["a"], ["b"])]) for name, other in ("FG", "GF")]
DEEP = [function("F" + "x" * i, ["a"], ["b"], [call("Fx" + "x" * i, ["a"], ["b"])]) for i in range(200)]


@pytest.mark.parametrize(
    ("caller", "functions", "words"),
    [
        (call("F", ["x"], ["y"]), CYCLE, "calls itself"),
        (call("F", ["x"], ["y"]), DEEP, "nested more than"),
        (call("F", ["x"], ["y"]), [RELU, RELU], "defined twice"),
        (call("F", ["x", "x"], ["y"]), [RELU], "has only 1 and 1"),
        (call("F", ["x"], ["y"], beta=1), [RELU], "no attribute 'beta'"),
        (call("F", ["x"], ["y"]), [function("F", ["a"], ["b"], [node("Relu", ["x"], ["b"])])], "defines 'x#"),
        (call("G", ["x"], ["y"]), [RELU], "local.G"),
    ],
)
def test_wrong_functions_are_refused(caller, functions, words):
    assert words in refusal(tenon.compile, model_of([caller], ["y"], *functions)).message
