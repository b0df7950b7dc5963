"""check, ir and compile, with --shape and --const."""

import numpy as np
import onnx
import pytest

from support import assert_close, make_model, node, random, reference


@pytest.mark.parametrize(
    ("shape", "batch"),
    [("x=2x4", "2"), ("x=n,4", "n"), ("x=[5, 4]", "5"), ("x=Nx4", "N"), ("3x4", "3"), ("x=max_size,4", "max_size")],
)
def test_check_prints_the_signature(cli, dense, shape, batch):
    rows = f"{batch}x" if str(batch).isdigit() else f"{batch},"
    expected = f"input  x: float32[{rows}4]\noutput y: float32[{rows}300]\n"
    assert cli("check", cli.model(dense), "--shape", shape) == expected


@pytest.mark.parametrize("options", [[], ["-O0"], ["--target", "llvm", "-O", "2"]])
def test_an_artifact_has_the_source_signature_and_answers(cli, dense, options):
    assert cli("compile", cli.model(dense), "-o", "model.so", *options) == ""
    assert cli("check", "model.so").startswith(cli("check", "model.onnx"))
    x = random(3, 4)
    outputs = cli.run("model.so", "--input", cli.array(x), "--threads", 2, env={"TENON_CC": "absent"})
    assert_close(outputs["y"], reference(dense, {"x": x})["y"])


def test_ir_with_weights_is_a_source_model(cli, dense):
    complete = cli("ir", cli.model(dense), "--after", "import", "--weights")
    assert len(cli("ir", "model.onnx", "--after", "import")) < len(complete)
    (cli.folder / "model.ir").write_text(complete)
    x = random(2, 4)
    assert_close(cli.run("model.ir", "--input", cli.array(x))["y"], reference(dense, {"x": x})["y"])
    assert "IR text" in cli.refuses("check", "model.ir", "--shape", "x=1x4")


def test_an_unknown_pass_lists_the_known_ones(cli, dense):
    assert "simplify" in cli.refuses("ir", cli.model(dense), "--after", "polish")


def test_generated_c_can_be_kept(cli, dense):
    cli("compile", cli.model(dense), "-o", "model.so", "--keep-c", "kept")
    assert any("tenon_entry_0" in path.read_text() for path in (cli.folder / "kept").glob("*.c"))


def test_compile_asks_for_what_decides_structure(cli, summing):
    assert "--const axes=" in cli.refuses("compile", cli.model(summing), "-o", "model.so")
    assert "--const axes=" in cli.refuses("bench", "model.onnx")
    cli("compile", "model.onnx", "-o", "model.so", "--const", "axes=-1")
    x = random(2, 3, 4)
    assert_close(cli.run("model.so", "--input", cli.array(x))["y"], x.sum(-1))


def test_run_specialises_on_what_decides_structure(cli, summing):
    x = random(2, 3, 4)
    outputs = cli.run(cli.model(summing), "-i", cli.array(x), "-i", cli.array(np.array([1]), "axes.npy"))
    assert_close(outputs["y"], x.sum(1))


def test_an_undeclared_rank_comes_from_the_shape_or_the_input(cli):
    model = cli.model(make_model([node("Relu", ["x"], ["y"])], {"x": (np.float32, None)}, ["y"]))
    assert "--shape x=" in cli.refuses("compile", model, "-o", "model.so")
    assert "y: float32[n,2]" in cli("check", model, "--shape", "x=n,2")
    x = random(2, 3, 5)
    assert_close(cli.run(model, "--input", cli.array(x))["y"], np.maximum(x, 0))


@pytest.mark.parametrize(
    ("shape", "dtype", "value", "expected"),
    [
        ([], np.int64, "9007199254740993", 9007199254740993),
        ([2, 2], np.float32, "1,2.5,-3,4e2", [[1, 2.5], [-3, 400]]),
        (["n", 2], np.int32, "[1, 2, 3, 4]", [[1, 2], [3, 4]]),
        ([2], np.bool_, "true,False", [True, False]),
        ([3], np.uint8, "x.npy", [0, 1, 2]),
    ],
)
def test_constants(cli, shape, dtype, value, expected):
    cli.array(np.arange(3))
    actual = cli.run(cli.identity(shape, dtype), "--const", f"x={value}")["y"]
    np.testing.assert_array_equal(actual, np.array(expected, dtype), strict=True)


@pytest.mark.parametrize(
    ("option", "value", "status", "expected"),
    [
        ("--shape", "axis=1", 1, "did you mean 'axes'?"),
        ("--shape", "x=2x-3x4", 2, "'-3' is neither a size nor a symbol"),
        ("--shape", "2x3x4", 2, "NAME=VALUE"),
        ("--shape", "x=" + "1x" * 20 + "1", 1, "axes, not 21"),
        ("--const", "axes=1.5", 1, "cannot hold 1.5"),
        ("--const", "axes=1,2", 1, "must be int64[1]"),
        ("--const", "axes=one", 1, "neither a list of numbers nor a file"),
    ],
)
def test_bad_assignments(cli, summing, option, value, status, expected):
    assert expected in cli.refuses("check", cli.model(summing), option, value, status=status)


@pytest.mark.parametrize(
    ("shape", "advice"),
    [
        ("1x3x8x8", "this model takes channels last; use --shape x=1x8x8x3"),
        ("n,3,h,9", "this model takes channels last; use --shape x=n,h,9,3"),
        ("8x8x3", "this model takes a batch axis; use --shape x=1x8x8x3"),
        ("3x8x8", "this model takes a batch axis, and channels last; use --shape x=1x8x8x3"),
    ],
)
def test_a_refused_shape_comes_with_one_that_works(cli, channels_last, shape, advice):
    assert advice in cli.refuses("check", cli.model(channels_last), "--shape", f"x={shape}")
    assert "output y" in cli("check", "model.onnx", "--shape", advice.split()[-1])


def test_no_shape_is_offered_if_none_works(cli, channels_last):
    channels_last.graph.node.append(node("Not", ["x"], ["wrong_at_any_shape"]))
    channels_last.graph.output.add(name="wrong_at_any_shape")
    message = cli.refuses("check", cli.model(channels_last), "--shape", "x=1x3x8x8")
    assert "Conv 'conv'" in message
    assert "--shape" not in message


def test_an_artifact_cannot_be_compiled_again(cli, dense):
    cli("compile", cli.model(dense), "-o", "model.so")
    assert "not a source model" in cli.refuses("compile", "model.so", "-o", "other.so")
    assert "compiled already" in cli.refuses("run", "model.so", "-O0", status=2)


def test_external_data_is_found_beside_the_model(cli, dense):
    x = random(1, 4)
    expected = reference(dense, {"x": x})["y"]
    (cli.folder / "inner").mkdir()
    onnx.save(dense, cli.folder / "inner/model.onnx", save_as_external_data=True, location="weights")
    assert_close(cli.run("inner/model.onnx", "--input", cli.array(x))["y"], expected)
