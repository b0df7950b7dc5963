"""Each kind of bad input ends in status 1 and a short message that names the cause, and nothing is lost."""

import numpy as np
import pytest

from support import make_model, node, random

SUBCOMMANDS = [["check"], ["ir"], ["compile", "-o", "model.so"], ["run"], ["bench"]]


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_a_missing_model(cli, subcommand):
    assert "'absent.onnx': No such file" in cli.refuses(*subcommand, "absent.onnx")
    assert "folder" in cli.refuses(*subcommand, ".")


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_a_truncated_model(cli, dense, subcommand):
    whole = dense.SerializeToString()
    (cli.folder / "cut.onnx").write_bytes(whole[: len(whole) // 2])
    assert "truncated" in cli.refuses(*subcommand, "cut.onnx")


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(b"", "empty"), (b"<!DOCTYPE html><p>404", "HTML"), (b"PK\3\4" + bytes(40), "zip"), (b"\x7fELF" + bytes(9), "")],
)
def test_a_foreign_model(cli, contents, cause):
    (cli.folder / "foreign.onnx").write_bytes(contents)
    message = cli.refuses("check", "foreign.onnx")
    assert "'foreign.onnx'" in message
    assert cause in message


def test_a_truncated_artifact(cli, dense):
    cli("compile", cli.model(dense), "-o", "model.so")
    whole = (cli.folder / "model.so").read_bytes()
    (cli.folder / "cut.so").write_bytes(whole[: len(whole) // 2])
    assert "truncated" in cli.refuses("run", "cut.so", "--input", cli.array(random(1, 4)))


def unsupported():
    return make_model([node("Levitate", ["x"], ["y"], name="magic")], {"x": random(2)}, ["y"])


def ill_typed():
    return make_model([node("MatMul", ["x", "w"], ["y"], name="head")], {"x": random(2, 3)}, ["y"], {"w": random(4, 5)})


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (unsupported(), [], "Levitate 'magic'"),
        (ill_typed(), [], "MatMul 'head'"),
        (None, ["--cc", "no-such-compiler"], "no-such-compiler"),
        (None, ["--cc", "false"], "compiler"),
    ],
)
def test_a_failed_compile_leaves_the_output_alone(cli, dense, model, options, cause):
    (cli.folder / "model.so").write_text("precious")
    assert cause in cli.refuses("compile", cli.model(model or dense), "-o", "model.so", *options)
    assert (cli.folder / "model.so").read_text() == "precious"
    assert sorted(path.name for path in cli.folder.iterdir()) == ["model.onnx", "model.so"]


def test_no_c_compiler_at_all(cli, dense):
    message = cli.refuses("compile", cli.model(dense), "-o", "model.so", env={"PATH": str(cli.folder), "TENON_CC": ""})
    assert "C compiler" in message


def test_the_output_may_not_be_the_model_or_an_input(cli, dense):
    cli.model(dense)
    cli.array(random(1, 4))
    (cli.folder / "link.so").symlink_to("model.onnx")
    before = {path: path.read_bytes() for path in cli.folder.iterdir()}
    for output in ("model.onnx", "./link.so"):
        assert "would destroy" in cli.refuses("compile", "model.onnx", "-o", output)
    for output in ("model.onnx", "x.npy"):
        assert "would destroy" in cli.refuses("run", "model.onnx", "--input", "x.npy", "-o", output)
    assert {path: path.read_bytes() for path in cli.folder.iterdir()} == before


@pytest.mark.parametrize("output", ["absent/out.npz", "absent/out.npy", "."])
def test_an_output_that_cannot_be_written(cli, dense, output):
    message = cli.refuses("run", cli.model(dense), "--input", cli.array(random(1, 4)), "-o", output)
    assert f"cannot write '{output}'" in message


def test_an_input_of_the_wrong_shape(cli, dense):
    (cli.folder / "out.npz").write_text("precious")
    message = cli.refuses("run", cli.model(dense), "--input", cli.array(random(2, 5)), "-o", "out.npz")
    assert "input 'x' must be float32[batch,4], but has the shape 2x5" in message
    assert (cli.folder / "out.npz").read_text() == "precious"


@pytest.mark.parametrize(
    ("shape", "advice"),
    [
        ((2, 3, 8, 8), "channels last; transpose the array by (0, 2, 3, 1) to 2x8x8x3"),
        ((8, 8, 3), "a batch axis; reshape the array to 1x8x8x3"),
        ((3, 8, 8), "transpose the array by (1, 2, 0) and reshape it to 1x8x8x3"),
    ],
)
def test_an_input_in_the_wrong_layout(cli, channels_last, shape, advice):
    assert advice in cli.refuses("run", cli.model(channels_last), "--input", cli.array(random(*shape)))


@pytest.mark.parametrize(
    ("value", "dtype", "cause"),
    [
        (0.5, np.int64, "cannot hold 0.5"),
        (np.nan, np.int32, "cannot hold nan"),
        (2.0**63, np.int64, "cannot hold 9.22"),
        (256, np.uint8, "cannot hold 256"),
        (-1, np.uint64, "cannot hold -1"),
        (np.uint64(2**63), np.int64, "cannot hold 9223372036854775808"),
        (2, np.bool_, "cannot hold 2"),
        (1e300, np.float32, "float32, which cannot hold"),
        (70000, np.float16, "cannot hold 70000"),
        (1j, np.float32, "c16"),
        ("text", np.float32, "string[1] cannot be converted"),
    ],
)
def test_an_input_that_cannot_be_converted(cli, value, dtype, cause):
    assert cause in cli.refuses("run", cli.identity([1], dtype), "--input", cli.array(np.array([value])))


def test_inputs_that_are_missing_extra_or_misnamed(cli, dense):
    cli.model(dense)
    cli.array(random(1, 4))
    assert "add --input x=FILE" in cli.refuses("run", "model.onnx")
    assert "'absent.npy': No such file" in cli.refuses("run", "model.onnx", "-i", "absent.npy")
    assert "none is left" in cli.refuses("run", "model.onnx", "-i", "x.npy", "-i", "x.npy")
    assert "given twice" in cli.refuses("run", "model.onnx", "-i", "x=x.npy", "-i", "x=x.npy")
    assert "no input 'image'; its inputs are 'x'" in cli.refuses("run", "model.onnx", "-i", "image=x.npy")
    assert "not in a format" in cli.refuses("run", "model.onnx", "-i", "model.onnx")


def test_names_cannot_control_the_terminal(cli):
    name = "x\033[2J\n\x9b"
    model = cli.model(make_model([node("Relu", [name], ["y\a"])], {name: (np.float32, ["n\033"])}, ["y\a"]))
    for text in (cli("check", model), cli.refuses("run", model), cli("bench", model, "--runs", 1, "--profile")):
        assert "x\\x1b[2J\\x0a\\xc2\\x9b" in text
        assert not set(text) & set("\033\a\x9b")
