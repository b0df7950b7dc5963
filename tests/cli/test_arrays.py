"""The array files that `run` reads and writes, against NumPy and ONNX."""

import io

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from support import make_model, node, random

pytestmark = pytest.mark.parametrize("cli", ["program", pytest.param("package", marks=pytest.mark.slow)], indirect=True)

TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]


def echo(inputs):
    """A model that returns each input under its name and "_out"."""
    nodes = [node("Identity", [name], [f"{name}_out"]) for name in inputs]
    return make_model(nodes, inputs, [f"{name}_out" for name in inputs])


def assert_echoed(outputs, inputs):
    assert list(outputs) == [f"{name}_out" for name in inputs]
    for name, array in inputs.items():
        np.testing.assert_array_equal(outputs[f"{name}_out"], array, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize(("byte_order", "order"), [("<", "C"), (">", "C"), ("<", "F"), (">", "F")])
def test_npy(cli, version, byte_order, order):
    inputs = {f"x{i}": (np.arange(24).reshape(2, 3, 4) % 11).astype(code) for i, code in enumerate(TYPES)}
    inputs |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3), np.int32)}
    arguments = []
    for name, array in inputs.items():
        with open(cli.folder / f"{name}.npy", "wb") as file:
            np.lib.format.write_array(file, array.astype(array.dtype.newbyteorder(byte_order), order=order), version)
        arguments += ["--input", f"{name}.npy"]
    assert_echoed(cli.run(cli.model(echo(inputs)), *arguments), inputs)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_binds_by_name_or_in_order(cli, save):
    inputs = {"z": random(3), "a/b": random(2, 2), "größe": np.arange(4)}
    save(cli.folder / "named.npz", **dict(reversed(inputs.items())))
    save(cli.folder / "ordered.npz", *inputs.values())
    save(cli.folder / "other.npz", p=random(3), q=random(3))
    assert_echoed(cli.run(cli.model(echo(inputs)), "--input", "named.npz"), inputs)
    assert_echoed(cli.run("model.onnx", "--input", "ordered.npz"), inputs)
    assert_echoed(cli.run("model.onnx", *(f"--input={name}=named.npz" for name in inputs)), inputs)
    assert "no input 'p'" in cli.refuses("run", "model.onnx", "--input", "other.npz")


def test_pb_with_raw_and_typed_data(cli):
    inputs = {"a": random(2, 3), "b": np.array([-5, 7], np.int8)}
    (cli.folder / "a.pb").write_bytes(numpy_helper.from_array(inputs["a"]).SerializeToString())
    (cli.folder / "b.pb").write_bytes(helper.make_tensor("", TensorProto.INT8, [2], [-5, 7]).SerializeToString())
    assert_echoed(cli.run(cli.model(echo(inputs)), "-i", "a.pb", "-i", "b.pb"), inputs)


def test_names_may_hold_equals_signs_and_named_inputs_bind_first(cli):
    inputs = {"a": random(1), "a=b": random(2), "c:0 (=)": random(3)}
    files = [cli.array(array, f"lr={i}.npy") for i, array in enumerate(inputs.values())]
    arguments = ["-i", files[2], "-i", f"a=b={files[1]}", "-i", f"a={files[0]}", "--shape", "a=b=n"]
    assert_echoed(cli.run(cli.model(echo(inputs)), *arguments), inputs)


@pytest.mark.parametrize(
    ("array", "dtype"),
    [
        (np.array([0.1, -np.inf, np.nan, 1e-60]), np.float32),
        (np.array([0.0, -3.0, 2.0**62, -(2.0**63)]), np.int64),
        (np.array([0, 1, 128, 255]), np.uint8),
        (np.array([True, False, True, True]), np.float16),
        (np.array([1, 0, 0, 1]), np.bool_),
    ],
)
def test_harmless_conversions(cli, array, dtype):
    actual = cli.run(cli.identity([4], dtype), "--input", cli.array(array))["y"]
    np.testing.assert_array_equal(actual, array.astype(dtype), strict=True)


def test_a_pipe_in_and_a_npy_out(cli):
    x, stream = random(100, 300), io.BytesIO()
    np.save(stream, x)
    cli("run", cli.identity(x.shape), "--input", "/dev/stdin", "-o", "y.npy", input=stream.getvalue())
    np.testing.assert_array_equal(np.load(cli.folder / "y.npy"), x, strict=True)


def test_bfloat16_is_written_as_float32(cli):
    model = make_model([node("Cast", ["x"], ["y"], to=TensorProto.BFLOAT16)], {"x": random(2)}, ["y"])
    actual = cli.run(cli.model(model), "--input", cli.array(np.float32([1.5, 1.001])))["y"]
    np.testing.assert_array_equal(actual, np.float32([1.5, 1]), strict=True)


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.pb"])
def test_truncated_files(cli, name):
    x = random(8, 8)
    cli.array(x)
    np.savez_compressed(cli.folder / "x.npz", x=x)
    (cli.folder / "x.pb").write_bytes(numpy_helper.from_array(x).SerializeToString())
    whole, model = (cli.folder / name).read_bytes(), cli.identity(x.shape)
    for size in (7, 9, 30, len(whole) // 2, len(whole) - 1):
        (cli.folder / name).write_bytes(whole[:size])
        assert f"'{name}'" in cli.refuses("run", model, "--input", name)


def test_a_changed_byte_in_a_npz_is_noticed(cli):
    x = random(8, 8)
    np.savez(cli.folder / "x.npz", x=x)
    whole = bytearray((cli.folder / "x.npz").read_bytes())
    whole[whole.index(x.tobytes()) + 5] ^= 1
    (cli.folder / "x.npz").write_bytes(whole)
    assert "damaged" in cli.refuses("run", cli.identity(x.shape), "--input", "x.npz")


def test_summaries(cli):
    inputs = {"few": np.array([2**53 + 1, -2]), "many": np.float32([*range(11), np.nan]), "flag": np.array(True)}
    np.savez(cli.folder / "x.npz", **inputs)
    assert cli("run", cli.model(echo(inputs)), "--input", "x.npz").splitlines() == [
        "few_out: int64[2] = 9007199254740993, -2",
        "many_out: float32[12]  min 0  max 10  mean 5  1 NaN",
        "flag_out: bool[] = true",
    ]


def test_files_named_for_other_inputs_are_not_bound_in_order(cli):
    model = cli.model(make_model([node("Sub", ["a", "b"], ["y"])], dict.fromkeys("ab", (np.float32, [1])), ["y"]))
    for name, value in {"a": 5, "b": 3, "other": 1}.items():
        cli.array(np.float32([value]), f"{name}.npy")
    (cli.folder / "input_0.pb").write_bytes(numpy_helper.from_array(np.float32([3]), "b").SerializeToString())
    for first, second in [
        ("b.npy", "a.npy"),
        ("./b.npy", "other.npy"),
        ("other.npy", "a.npy"),
        ("input_0.pb", "a.npy"),
    ]:
        assert "ambiguous-input" in cli.refuses("run", model, "-i", first, "-i", second)
    allowed = {("a.npy", "b.npy"): 2, ("b=b.npy", "a.npy"): 2, ("a=b.npy", "b=a.npy"): -2, ("a.npy", "a.npy"): 0}
    for (first, second), expected in allowed.items():
        assert cli.run(model, "-i", first, "-i", second)["y"] == expected
