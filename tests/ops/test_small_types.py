"""The 8-bit and 4-bit floats and the packed integers, against ml_dtypes and ONNX's reference evaluator."""

import subprocess

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import tenon
from support import make_model, node, random, refusal

FLOAT8 = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2, ml_dtypes.float8_e5m2fnuz]
INTEGERS = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
FLOAT4, POWER = ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e8m0fnu
PACKED = [*INTEGERS, FLOAT4]
OPSET = 25


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def every_value(dtype):
    bits = (ml_dtypes.iinfo if dtype in INTEGERS else ml_dtypes.finfo)(dtype).bits
    return np.arange(1 << bits, dtype=np.uint8).view(dtype)


def sample(dtype, *shape):
    values = every_value(dtype)
    return np.random.default_rng(shape).choice(values[np.isfinite(values.astype(np.float32))], shape)


def assert_same(actual, expected, label=""):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    with np.errstate(invalid="ignore"):
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected, err_msg=label)


def check(nodes, feeds, expected=None, weights=None, shapes=None):
    """Runs the nodes in generated code at two levels, and folded. The reference evaluator is the default oracle."""
    names = list(expected or (each.output[0] for each in nodes))
    model = make_model(nodes, feeds, names, weights, OPSET)
    expected = expected or dict(zip(names, ReferenceEvaluator(model).run(None, feeds), strict=True))
    runs = [tenon.compile(model, opt_level=level, shapes=shapes, threads=3).run(feeds) for level in (0, 3)]
    for outputs in [*runs, tenon.compile(model, constants=feeds).run({})]:
        for name in names:
            assert_same(outputs[name], expected[name], name)
    return runs[1]


def test_every_code_widens():
    feeds = {np.dtype(dtype).name: every_value(dtype) for dtype in [*FLOAT8, POWER, *PACKED]}
    nodes = [node("Cast", [name], [f"{name} wide"], to=code(np.float32)) for name in feeds]
    check(nodes, feeds, {f"{name} wide": value.astype(np.float32) for name, value in feeds.items()})


def test_narrowing_rounds_at_every_boundary():
    """Every float16 and its float32 neighbours include each halfway point of each small float."""
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    with np.errstate(invalid="ignore"):
        x = np.concatenate([halves, np.nextafter(halves, np.inf), np.nextafter(halves, -np.inf), [1e30, -1e30]])
        x = x.astype(np.float32)
        x[np.abs(x) < 1e-37] = 0
        nodes, expected = [node("Cast", ["x"], ["float4"], to=code(FLOAT4))], {"float4": x.astype(FLOAT4)}
        for dtype in FLOAT8:
            for saturate in (0, 1):
                name, limit = f"{np.dtype(dtype)} {saturate}", float(ml_dtypes.finfo(dtype).max)
                nodes.append(node("Cast", ["x"], [name], to=code(dtype), saturate=saturate))
                expected[name] = (np.clip(x, -limit, limit) if saturate else x).astype(dtype)
    for name, actual in check(nodes, {"x": x}, expected).items():
        zeros = expected[name].astype(np.float32) == 0
        np.testing.assert_array_equal(actual.view(np.uint8)[zeros], expected[name].view(np.uint8)[zeros], name)


def test_powers_of_two_round_as_asked():
    x = np.array([0, 1, 1.1, 1.5, 1.9, 0.7, 3e38, np.inf, np.nan], np.float32)
    rounded = {"up": [1, 2, 2, 2, 1], "down": [1, 1, 1, 1, 0.5], "nearest": [1, 1, 2, 2, 0.5]}
    nodes, expected = [], {}
    for mode, middle in rounded.items():
        for saturate, least, most in (1, 2.0**-127, 2.0**127), (0, np.nan, np.nan):
            name = f"{mode} {saturate}"
            nodes.append(node("CastLike", ["x", "like"], [name], round_mode=mode, saturate=saturate))
            expected[name] = np.array([least, *middle, most, most, np.nan], np.float32).astype(POWER)
    check(nodes, {"x": x}, expected, {"like": np.ones(1, POWER)})


def test_packed_integers_round_and_wrap():
    x = np.array([-9, -2.7, -0.5, 0.5, 1.5, 2.5, 7, 8, 17], np.float32)
    nodes = [node("Cast", ["x"], [np.dtype(dtype).name], to=code(dtype)) for dtype in INTEGERS]
    check(nodes, {"x": x}, {np.dtype(dtype).name: np.rint(x).astype(np.int32).astype(dtype) for dtype in INTEGERS})


def test_casts_through_a_small_type_are_kept():
    feeds = {"flag": np.array([False, True]), "power": np.array([2.0**100, 1], POWER), "half": sample(FLOAT8[2], 9)}
    routes = {"flag": POWER, "power": np.float16, "half": FLOAT8[0]}
    nodes = [node("Cast", [name], [f"{name} via"], to=code(via)) for name, via in routes.items()]
    nodes += [node("Cast", [f"{name} via"], [f"{name} back"], to=code(np.float32)) for name in routes]
    expected = {
        "flag back": np.array([2.0**-127, 1], np.float32),
        "power back": np.array([np.inf, 1], np.float32),
        "half back": np.clip(feeds["half"].astype(np.float32), -448, 448).astype(FLOAT8[0]).astype(np.float32),
    }
    check(nodes, feeds, expected)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint2, FLOAT4])
def test_rows_of_odd_length_move_across_threads(dtype):
    nodes = [
        node("Transpose", ["a"], ["turned"]),
        node("Concat", ["a", "b", "a"], ["joined"], axis=1),
        node("Slice", ["a", "one", "end", "one"], ["cut"]),
        node("Gather", ["a", "rows"], ["picked"]),
        node("ScatterND", ["a", "one_row", "b_row"], ["scattered"]),
        node("Flatten", ["joined"], ["flat"], axis=0),
    ]
    weights = {"one": np.array([1]), "end": np.array([-1]), "rows": np.array([3, 0, -1])}
    weights |= {"one_row": np.array([[5]]), "b_row": sample(dtype, 1, 167)}
    feeds = {"a": sample(dtype, 301, 167), "b": sample(dtype, 301, 3)}
    check(nodes, feeds, weights=weights, shapes={"a": ("n", "m"), "b": ("n", 3)})


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint2, FLOAT4, FLOAT8[0], FLOAT8[3], np.uint8])
def test_quantizing_in_blocks_that_do_not_divide_the_axis(dtype):
    zero = np.zeros((5, 3, 3), dtype) if dtype in FLOAT8 or dtype is FLOAT4 else np.ones((5, 3, 3), dtype)
    nodes = [
        node("QuantizeLinear", ["x", "scale", "zero"], ["q"], axis=1, block_size=4),
        node("DequantizeLinear", ["q", "scale", "zero"], ["y"], axis=-2, block_size=4),
        node("QuantizeLinear", ["x", "one"], ["plain"], output_dtype=code(dtype), precision=code(np.float16)),
        node("DequantizeLinear", ["plain", "one"], ["half"], output_dtype=code(np.float16)),
    ]
    feeds = {"x": 4 * random(5, 11, 3), "scale": np.abs(random(5, 3, 3)) + np.float32(0.01)}
    weights = {"zero": zero, "one": np.float32(0.25)}
    check(nodes, feeds, weights=weights, shapes={"x": (5, "n", 3), "scale": (5, 3, 3)})


def test_scales_may_be_powers_of_two():
    x, scale = sample(FLOAT4, 2, 64), np.array([[0.5, 4], [2.0**-20, 1]], POWER)
    nodes = [node("DequantizeLinear", ["x", "scale"], ["y"], block_size=32, output_dtype=code(np.float32))]
    check(nodes, {"x": x, "scale": scale}, {"y": x.astype(np.float32) * scale.astype(np.float32).repeat(32, 1)})


@pytest.mark.parametrize("rows", [256, 250])
def test_dequantized_weights_are_a_constant(rows, tenon_command, tmp_path):
    weights = {"q": sample(ml_dtypes.int4, rows, 99), "scale": random(8, 99), "zero": sample(ml_dtypes.int4, 8, 99)}
    nodes = [
        node("DequantizeLinear", ["q", "scale", "zero"], ["w"], axis=0, block_size=32),
        node("MatMul", ["x", "w"], ["y"]),
    ]
    x = random(3, rows)
    model = make_model(nodes, {"x": x}, ["y"], weights, OPSET)
    np.testing.assert_allclose(tenon.compile(model)(x), ReferenceEvaluator(model).run(None, {"x": x})[0], atol=2e-3)
    onnx.save(model, tmp_path / "model.onnx")
    arguments = [tenon_command, "bench", tmp_path / "model.onnx", "--profile", "--runs", "1"]
    profile = subprocess.run(arguments, check=True, capture_output=True, text=True).stdout
    assert "matmul" in profile
    assert "element-wise" not in profile
    assert "pack" not in profile


def test_the_command_and_the_text_form(tenon_command, tmp_path):
    """Both of a TensorProto's encodings are read, and what NumPy lacks is saved in a wider type."""
    weights = {np.dtype(dtype).name: every_value(dtype)[:-1] for dtype in [*FLOAT8, POWER, *PACKED]}
    x = sample(ml_dtypes.int4, 5)
    nodes = [node("Identity", [name], [f"{name} out"]) for name in ["x", *weights]]
    model = make_model(nodes, {"x": x}, [each.output[0] for each in nodes], weights, OPSET)
    onnx.save(model, tmp_path / "model.onnx")
    typed = helper.make_tensor("x", code(x.dtype), x.shape, x)
    assert typed.int32_data
    text = subprocess.run([tenon_command, "ir", "--weights", tmp_path / "model.onnx"], check=True, capture_output=True)
    (tmp_path / "model.tir").write_bytes(text.stdout)
    for source, tensor in ("model.onnx", typed), ("model.tir", numpy_helper.from_array(x)):
        (tmp_path / "x.pb").write_bytes(tensor.SerializeToString())
        subprocess.run([tenon_command, "run", source, "--input", "x.pb", "-o", "y.npz"], check=True, cwd=tmp_path)
        with np.load(tmp_path / "y.npz") as saved:
            for name, value in {"x": x, **weights}.items():
                assert_same(saved[f"{name} out"], value.astype(np.int8 if value.dtype in INTEGERS else np.float32))


def test_inputs_are_converted_unless_that_harms_them():
    for dtype, harmful in (ml_dtypes.int4, 8), (FLOAT4, 7.0), (FLOAT4, np.nan), (FLOAT8[0], 500.0), (POWER, -1.0):
        model = tenon.compile(make_model([node("Identity", ["x"], ["y"])], {"x": (dtype, [1])}, ["y"], opset=OPSET))
        assert_same(model([2]), np.array([2], dtype))
        assert refusal(model, [harmful]).code == "lossy-conversion"


@pytest.mark.parametrize(
    ("inputs", "attributes", "words"),
    [
        (["x", "one"], {"output_dtype": code(np.float16)}, "float16 is not a quantized type"),
        (["x", "one", "zero"], {"output_dtype": code(ml_dtypes.uint4)}, "the zero point is int4"),
        (["x", "x"], {"block_size": 2}, "has 2 blocks"),
    ],
)
def test_bad_quantization_is_refused(inputs, attributes, words):
    weights = {"one": np.float32(1), "zero": np.zeros((), ml_dtypes.int4)}
    model = make_model([node("QuantizeLinear", inputs, ["y"], **attributes)], {"x": random(2, 4)}, ["y"], weights, 25)
    assert words in refusal(tenon.compile, model).message


def test_infinities_and_nans_are_found():
    feeds = {np.dtype(dtype).name: every_value(dtype) for dtype in FLOAT8}
    tests = {"IsInf": np.isinf, "IsNaN": np.isnan}
    nodes = [node(op, [name], [f"{op} {name}"]) for op in tests for name in feeds]
    with np.errstate(invalid="ignore"):
        expected = {f"{op} {name}": test(value) for op, test in tests.items() for name, value in feeds.items()}
    check(nodes, feeds, expected)


@pytest.mark.parametrize("dtype", [FLOAT8[0], FLOAT4, ml_dtypes.int4])
def test_arithmetic_is_refused(dtype):
    model = make_model([node("Add", ["x", "x"], ["y"], "sum")], {"x": (dtype, [2])}, ["y"], opset=OPSET)
    error = refusal(tenon.compile, model)
    assert (error.code, error.layer) == ("type-mismatch", "sum")


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, FLOAT8[0]])
def test_a_quantized_product_of_small_weights(dtype):
    """Scales are powers of two, so that integer and float arithmetic agree exactly."""
    nodes = [
        node("DequantizeLinear", ["x", "half", "x zero"], ["a"]),
        node("DequantizeLinear", ["w", "scales", "w zero"], ["b"]),
        node("MatMul", ["a", "b"], ["product"]),
        node("QuantizeLinear", ["product", "wide"], ["y"], output_dtype=code(ml_dtypes.int4)),
    ]
    rng = np.random.default_rng(0)
    x, w = rng.integers(120, 136, (9, 67), np.uint8), sample(ml_dtypes.int4, 67, 35).astype(np.int8).astype(dtype)
    scales, zero = np.exp2(rng.integers(-2, 1, 35)).astype(np.float32), np.full(35, dtype in INTEGERS).astype(dtype)
    weights = {"half": np.float32(0.5), "x zero": np.uint8(128), "w": w, "scales": scales, "w zero": zero}
    product = (x - 128.0) / 2 @ ((w.astype(np.float64) - zero.astype(np.float64)) * scales)
    expected = {"y": np.clip(np.rint(product / 8), -8, 7).astype(ml_dtypes.int4)}
    check(nodes, {"x": x}, expected, weights | {"wide": np.float32(8)})
