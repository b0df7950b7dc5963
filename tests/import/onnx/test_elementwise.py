"""Element-wise operators, activations and broadcasting."""

import numpy as np
import pytest
from onnx import TensorProto

import tenon
from onnx_cases import Cases, floats, integers, ints
from support import random, refusal


def test_functions_of_one_operand():
    cases = Cases(20)
    x, unit = cases.input(3 * random(3, 19)), cases.input(np.tanh(random(3, 19)) * 0.9)
    positive = cases.input(random(3, 19) ** 2 + 1)
    for op in ["Abs", "Neg", "Ceil", "Floor", "Round", "Exp", "Erf", "Sin", "Cos", "Atan", "Sinh", "Cosh", "Asinh"]:
        cases.add(op, x)
    for op in ["Tan", "Asin", "Acos", "Atanh"]:
        cases.add(op, unit)
    for op in ["Sqrt", "Log", "Reciprocal", "Acosh"]:
        cases.add(op, positive)
    cases.check()


def test_activations_with_default_and_given_attributes():
    cases = Cases(20)
    x = cases.input(4 * random(3, 19))
    for op in ["Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "Mish", "HardSwish", "Selu", "Shrink", "Gelu"]:
        cases.add(op, x)
    for op in ["LeakyRelu", "Elu", "Celu", "ThresholdedRelu", "HardSigmoid"]:
        cases.add(op, x)
        cases.add(op, x, alpha=1.7)
    cases.add("Gelu", x, approximate="tanh")
    cases.add("Shrink", x, bias=0.5, lambd=2.0)
    cases.add("Clip", x, None, np.float32(1))
    cases.add("Clip", x, np.float32(2), np.float32(1))
    cases.add("Dropout", x, np.float32(0.3), outputs=2)
    cases.check()


def test_special_values():
    cases = Cases(20)
    x = cases.input(floats(np.nan, np.inf, -np.inf, 0, -2, 200, -200))
    cases.add("IsNaN", x)
    for negative, positive in [(1, 1), (0, 1), (1, 0)]:
        cases.add("IsInf", x, detect_negative=negative, detect_positive=positive)
    for op in ["Sign", "LeakyRelu", "Softplus"]:
        cases.add(op, x)
    for op in ["Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal"]:
        cases.add(op, x, floats(0))
    cases.check()


def test_integers_and_bools():
    cases = Cases(18)
    a, b = cases.input(integers(-50, 50, 4, 6)), cases.input(ints(-7, -2, -1, 1, 3, 9))
    for op in ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "BitwiseAnd", "BitwiseOr", "BitwiseXor"]:
        cases.add(op, a, b)
    cases.add("Mod", a, b, fmod=1)
    cases.add("Pow", a, ints(3))
    cases.add("Pow", cases.input(random(6)), b)
    cases.add("Pow", cases.step("Abs", a), floats(1.5))
    cases.add("Sign", a)
    for direction in ["LEFT", "RIGHT"]:
        unsigned = cases.step("Cast", a, to=TensorProto.UINT8)
        cases.add("BitShift", unsigned, np.arange(6, dtype=np.uint8), direction=direction)
    p, q = cases.step("Less", a, b), cases.step("Not", cases.step("Less", b, ints(0)))
    for op in ["And", "Or", "Xor"]:
        cases.add(op, p, q)
    cases.add("Where", q, a, ints(5))
    cases.add("CastLike", p, floats(0))
    cases.check()


def test_a_symbolic_size_may_turn_out_to_be_one():
    cases = Cases()
    sizes = [(4, 4, 3), (1, 5, 1), (5, 1, 3), (1, 1, 1), (0, 1, 3)]
    a = cases.input(*(random(n, 3) for n, _, _ in sizes), shape=["n", 3])
    b = cases.input(*(random(2, m, k) for _, m, k in sizes), shape=[2, "m", "k"])
    for op in ["Sub", "Max"]:
        cases.add(op, a, b)
    cases.add("Mean", a, b, floats(1, 2, 3))
    cases.add("Where", cases.step("Less", a, floats(0)), b, a)
    cases.add("Expand", a, cases.step("Shape", b))
    cases.check()


def test_sizes_that_do_not_broadcast_at_run_time_name_the_layer():
    cases = Cases()
    cases.add("Add", cases.input(random(2), shape=["n"]), cases.input(random(3), shape=["m"]), name="sum")
    error = refusal(tenon.compile(cases.model()).run, cases.feeds()[0])
    assert (error.code, error.layer) == ("shape-mismatch", "sum")


def test_a_slope_of_lower_rank_lines_up_with_the_last_axis():
    cases = Cases()
    x = cases.input(random(2, 4, 3, 4))
    for shape in [(), (4,), (3, 1), (4, 1, 1)]:
        cases.add("PRelu", x, random(*shape))
    cases.check()


@pytest.mark.parametrize("opset", [1, 6])
def test_before_opset_7_operands_line_up_at_an_axis(opset):
    cases = Cases(opset)
    x, b = random(2, 3, 4, 3), random(3)
    name = cases.input(x)
    cases.add("Sub", name, b, broadcast=1, axis=1)
    cases.add("Mul", name, b, broadcast=1)
    cases.add("Greater", name, b, broadcast=1, axis=1)
    cases.add("PRelu", name, b)
    cases.add("Clip", name, min=-0.5, **({"consumed_inputs": [0]} if opset == 1 else {}))
    cases.add("Cast", name, to="DOUBLE" if opset == 1 else TensorProto.DOUBLE)
    along = b[:, None, None]
    cases.expect(x - along, x * b, x > along, np.where(x < 0, x * along, x), np.maximum(x, -0.5), x.astype(np.float64))


def test_log1p_and_expm1_keep_small_results():
    cases = Cases(17)
    x = floats(1e-8, -3e-9, 2e-10)
    cases.add("Log1p", cases.input(x))
    cases.add("Expm1", "x0")
    model = cases.model()
    model.opset_import[0].version = 29
    for result in tenon.compile(model)(x):
        np.testing.assert_allclose(result, x, rtol=1e-5)


def test_clip_at_opset_6_bounds_infinities():
    cases = Cases(opset=6)
    x = cases.input(np.float32([-np.inf, -1, 1, np.inf]))
    cases.add("Clip", x, min=0.0)
    cases.add("Clip", x, max=0.0)
    largest = np.finfo(np.float32).max
    cases.expect(np.float32([0, 0, 1, largest]), np.float32([-largest, -1, 0, 0]))


def test_powers_keep_the_digits_of_a_wide_exponent():
    cases = Cases()
    odd = 2**24 + 1
    base, exponents = np.float32([-1, -1, -2, -0.0, -2]), np.int64([odd, odd + 1, odd, -odd, 3])
    x = cases.input(base)
    for exponent in (exponents, cases.input(exponents), cases.input(np.float64(exponents))):
        cases.add("Pow", x, exponent)
    cases.add("Pow", cases.input(np.int32([0, -1])), cases.input(np.int64([2**32, 2**32 + 1])))
    cases.expect(*[np.float32([-1, 1, -np.inf, -np.inf, -8])] * 3, np.int32([0, -1]))
