"""Types of 16 and 8 bits, which are float32s while they are in vectors, against NumPy bit for bit."""

import numpy as np
from onnx import TensorProto

import tenon
from onnx_cases import integers, ints
from schedule.harness import Suite


def assert_outputs(machine, suite, *expected):
    outputs = tenon.load(machine.compile(suite)).run(suite.feeds()[0])
    for (name, actual), wanted in zip(outputs.items(), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted, err_msg=name, strict=True)


def test_every_float16(machine):
    suite = Suite()
    halves = np.arange(1 << 16).astype(np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        wide = halves.astype(np.float32)
        ties = np.append((wide[:-1] + wide[1:]) / 2, np.float32([65520, -65520, 1e9]))
        singles = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        x = suite.input(halves)
        suite.add("Cast", x, to=TensorProto.FLOAT)
        suite.add("Cast", suite.input(singles), to=TensorProto.FLOAT16)
        suite.add("Add", suite.step("Mul", x, x), x)
        suite.add("Transpose", suite.step("Reshape", x, ints(256, 256)))
        expected = wide, singles.astype(np.float16), (wide * wide + wide).astype(np.float16), halves.reshape(256, 256).T
    assert_outputs(machine, suite, *expected)


def test_bytes(machine):
    suite = Suite()
    signed, unsigned = integers(-128, 128, 19, 37, dtype=np.int8), integers(0, 256, 19, 37, dtype=np.uint8)
    fractions = np.linspace(-127.9, 127.9, 301, dtype=np.float32)
    s, u, f = map(suite.input, (signed, unsigned, fractions))
    suite.add("Cast", s, to=TensorProto.UINT8)
    suite.add("Cast", u, to=TensorProto.INT8)
    suite.add("Cast", suite.step("Cast", f, to=TensorProto.INT8), to=TensorProto.FLOAT)
    suite.add("Add", suite.step("Max", s, np.int8(-5)), s)
    suite.add("ReduceMin", s, ints(0), keepdims=0)
    suite.add("ReduceMax", u, ints(1), keepdims=0)
    suite.add("Where", suite.step("Less", u, np.uint8(200)), s, np.int8(-128))
    suite.add("Pad", s, ints(1, 3, 0, 18), np.int8(-7))
    suite.add("QuantizeLinear", f, np.float32(0.5), np.uint8(100))
    assert_outputs(
        machine,
        suite,
        signed.view(np.uint8),
        unsigned.view(np.int8),
        np.trunc(fractions),
        np.maximum(signed, -5) + signed,
        signed.min(0),
        unsigned.max(1),
        np.where(unsigned < 200, signed, np.int8(-128)),
        np.pad(signed, [(1, 0), (3, 18)], constant_values=-7),
        np.clip(np.rint(fractions * 2) + 100, 0, 255).astype(np.uint8),
    )


def test_a_float16_value_whose_size_is_data_has_room_for_float32(machine):
    suite, x = Suite(), np.linspace(-9, 9, 60_000).astype(np.float16)
    padded = suite.step("Pad", suite.input(x), suite.input(np.int64([1, 2])))
    joined = suite.step("Concat", suite.input(x), suite.step("Round", padded), axis=0)
    suite.add("Div", joined, np.float16(2))
    machine.check(suite, oracle=lambda _: [np.concatenate([x, np.pad(np.round(x), (1, 2))]) / np.float16(2)])
