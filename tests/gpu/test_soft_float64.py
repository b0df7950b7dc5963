"""An OpenCL device without float64 emulates it, and gives NumPy's bits."""

import numpy as np
import pytest
from onnx.helper import np_dtype_to_tensor_dtype

from gpu.suites import GpuSuite
from onnx_cases import ints

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
COUNT = 20_000
INTEGERS = np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64


def edges():
    """Both signs of the limits of every format, and of their neighbours."""
    exponents = [-1074, -1023, -1022, -537, -150, -149, -126, -53, -1, 0, 31, 32, 52, 53, 63, 64, 128, 512, 1023]
    values = np.concatenate([np.ldexp(1.0, exponents), [0, 1.5, 2.5, 3, 0.1, 2.0**128 - 2.0**103, np.inf, np.nan]])
    values = np.concatenate([values, np.nextafter(values, 0), np.nextafter(values, np.inf)])
    return np.concatenate([values, -values])


def random_bits(rng):
    """Half have few bits set, which makes ties and exact results common."""
    bits = rng.integers(0, 2**64, (5, COUNT), np.uint64)
    return np.concatenate([bits[0], bits[1] & bits[2] & bits[3] & bits[4]])


def operands():
    """Every pair of edges; any two numbers; two of like size; and two that nearly cancel."""
    rng = np.random.default_rng(0)
    wild = [random_bits(rng).view(np.float64) for _ in range(2)]
    tame = [np.ldexp(np.frexp(x)[0], rng.integers(-4, 66, x.size)) for x in wild]
    close = [tame[0], -(tame[0].view(np.uint64) ^ rng.integers(0, 4096, 2 * COUNT, np.uint64)).view(np.float64)]
    pairs = [side.ravel() for side in np.meshgrid(edges(), edges())]
    return [np.concatenate(parts) for parts in zip(pairs, wild, tame, close, strict=True)]


def assert_same_bits(device, suite, expected):
    device.build_suite(suite)
    for name, actual in device.run(suite.feeds())[0].items():
        wanted = expected[name]
        np.testing.assert_array_equal(actual, wanted, err_msg=name, strict=True)
        assert (np.signbit(actual) == np.signbit(wanted))[wanted == wanted].all(), name


def test_arithmetic(modest):
    suite, (a, b) = GpuSuite(), operands()
    left, right = suite.input(a), suite.input(b)
    unary = {
        "Neg": -a,
        "Abs": abs(a),
        "Sqrt": np.sqrt(a),
        "Floor": np.floor(a),
        "Ceil": np.ceil(a),
        "Round": np.rint(a),
    }
    binary = {"Add": a + b, "Sub": a - b, "Mul": a * b, "Div": a / b, "Less": a < b, "LessOrEqual": a <= b}
    binary |= {
        "Equal": a == b,
        "Min": np.where(np.isnan(a) | (a < b), a, b),
        "Max": np.where(np.isnan(a) | (a > b), a, b),
    }
    expected = {suite.add(op, left): result for op, result in unary.items()}
    expected |= {suite.add(op, left, right): result for op, result in binary.items()}
    expected[suite.add("Mod", left, right, fmod=1)] = np.fmod(a, b)
    expected[suite.add("Mul", left, np.float64(-0.1))] = a * -0.1
    assert_same_bits(modest, suite, expected)


def test_conversions(modest):
    suite, expected, reals = GpuSuite(), {}, operands()[0]

    def convert(x, dtype):
        expected[suite.add("Cast", suite.input(x), to=np_dtype_to_tensor_dtype(np.dtype(dtype)))] = x.astype(dtype)

    bits = random_bits(np.random.default_rng(1))
    for dtype in INTEGERS:
        limits = np.iinfo(dtype)
        convert(reals[(np.trunc(reals) >= limits.min) & (reals < limits.max + 1.0)], dtype)
        convert(np.concatenate([bits.astype(dtype), np.array([limits.min, 0, limits.max], dtype)]), np.float64)
    for dtype in np.float32, np.bool_:
        convert(reals, dtype)
        convert(reals.astype(dtype), np.float64)
    convert(bits.view(np.float32), np.float64)
    assert_same_bits(modest, suite, expected)


def test_casts_out_of_range_give_what_the_hardware_path_gives(modest, opencl):
    suite = GpuSuite()
    x = suite.input(edges())
    for dtype in INTEGERS:
        suite.add("Cast", x, to=np_dtype_to_tensor_dtype(np.dtype(dtype)))
    assert_same_bits(modest, suite, opencl.compile(suite.model()).run(suite.feeds()[0]))


def test_the_remainder_with_the_divisors_sign(modest):
    path, (a, b) = modest.folder / "mod.tir", operands()
    inputs = "".join(f"input %{name}: float64[{a.size}]\n" for name in "ab")
    path.write_text(f"tenon-ir 1\n{inputs}%y = mod(%a, %b)\noutput y = %y\n")
    modest.build(path)
    np.testing.assert_array_equal(modest.run([{"a": a, "b": b}])[0]["y"], np.mod(a, b), strict=True)


def test_layers(modest):
    suite = GpuSuite()
    x = suite.random((3, 5), 700, dtype=np.float64)
    suite.add("MatMul", x, suite.random(700, 4, dtype=np.float64))
    suite.add("ReduceL2", x, ints(1))
    suite.add("CumSum", x, np.int64(1))
    suite.add("TopK", x, ints(5), outputs=2)
    modest.check(suite, tolerance=1e-13)
