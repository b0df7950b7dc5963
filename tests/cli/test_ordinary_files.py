"""Files as people really name and save them give the same result as clean ones, or an error that names the cause.

The layouts of arrays and the modes of images are in test_arrays.py and test_images.py.
"""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image

import tenon
from support import assert_close, make_model, node, random, reference, refusal

MARK = b"\xef\xbb\xbf"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 4800\n"
PAGE = b"<!DOCTYPE html>\n<html><head><title>model.onnx at main</title></head></html>\n"
FAILED_DOWNLOADS = [
    (POINTER, "Git LFS pointer"),
    (MARK + POINTER.replace(b"\n", b"\r\n"), "Git LFS pointer"),
    (b"\n" * 300 + PAGE, "HTML"),
    (MARK + PAGE.lower(), "HTML"),
    (b"From: <Saved by Blink>\r\nSnapshot-Content-Location: about:blank\r\n", "HTML"),
]


@pytest.mark.parametrize("name", ["{}.{}", "{}"])
def test_extensions_may_be_upper_case_or_missing(cli, name):
    x = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    np.save(cli.folder / "a.npy", x)
    np.savez(cli.folder / "b.npz", x=x)
    (cli.folder / "c.pb").write_bytes(numpy_helper.from_array(x).SerializeToString())
    Image.fromarray(x).save(cli.folder / "d.png")
    cli("compile", cli.identity(x.shape, np.uint8), "-o", "library.so")
    for path in list(cli.folder.iterdir()):
        path.rename(cli.folder / name.format(path.stem, path.suffix[1:].upper()))
    for model, file in [
        ("model.ONNX", "a.NPY"),
        ("model.ONNX", "b.NPZ"),
        ("library.SO", "c.PB"),
        ("library.SO", "d.PNG"),
    ]:
        model, file = (name.format(*each.split(".")) for each in (model, file))
        flags = ["--library"] if model == "library" else []
        np.testing.assert_array_equal(cli.run(model, "--input", file, *flags)["y"], x, strict=True)


def test_a_sequence_needs_no_extension(cli):
    model = make_model([node("ConcatFromSequence", ["s"], ["y"], axis=0)], {}, ["y"])
    model.graph.input.append(helper.make_tensor_sequence_value_info("s", onnx.TensorProto.FLOAT, [None]))
    (cli.folder / "parts").write_bytes(numpy_helper.from_list([random(2), random(3)]).SerializeToString())
    assert_close(cli.run(cli.model(model), "--input", "parts")["y"], np.concatenate([random(2), random(3)]), 0)


def test_samples_in_a_folder_need_no_extension(cli, dense):
    (cli.folder / "samples/inner").mkdir(parents=True)
    (cli.folder / "samples/README").write_text("two samples")
    for name in ("a.NPY", "b"):
        (cli.folder / cli.array(random(1, 4))).rename(cli.folder / "samples" / name)
    assert "on 2 samples" in cli("quantize", cli.model(dense), "--data", "samples", "-o", "int8.onnx")


def test_every_path_may_hold_spaces_quotes_and_any_letters(cli, dense):
    folder = cli.folder / 'Jörg\'s "模型" $(id) `id` a=b,c; %s\\'
    folder.mkdir()
    x = random(2, 4)
    expected = reference(dense, {"x": x})["y"]
    onnx.save(dense, folder / "é 1.onnx", save_as_external_data=True, location="é 'weights'")
    np.save(folder / "é=1.npy", x)
    places = {"TMPDIR": str(folder), "TENON_CACHE_DIR": str(folder / "my cache")}
    cli("compile", folder / "é 1.onnx", "-o", folder / "é 1.so", "--keep-c", folder / "my c", "-O0", env=places)
    cli("run", folder / "é 1.so", "--input", folder / "é=1.npy", "-o", folder / "é 1.NPY", env=places)
    assert_close(np.load(folder / "é 1.NPY"), expected)
    assert_close(tenon.load(folder / "é 1.so")(x), expected)
    assert any((folder / "my cache").iterdir())


def test_a_shape_as_it_is_typed_or_printed(cli, dense):
    cli.model(dense)
    spellings = ["5x4", "5X4", "5 x 4", "5\u00d74", "5,4", "5, 4,", " [5,4] ", "(5, 4)", "{5, 4}", "[5x4]", "[5  4]"]
    for shape in [*spellings, "torch.Size([5, 4])"]:
        assert cli("check", "model.onnx", "--shape", f"x={shape}").startswith("input  x: float32[5x4]\n"), shape
    for shape, printed in {"(None, 4)": ",4]", "max_n \u00d7 4": "[max_n,4]", "[max_n 4]": "[max_n,4]"}.items():
        assert printed in cli("check", "model.onnx", "--shape", f"x={shape}").splitlines()[0], shape


@pytest.mark.parametrize("mark", [b"", MARK])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_ir_text_from_any_editor(cli, dense, mark, end):
    clean = cli("ir", cli.model(dense), "--after", "import", "--weights")
    (cli.folder / "edited").write_bytes(mark + clean.encode().rstrip().replace(b"\n", b" # seen" + end))
    assert cli("ir", "edited", "--after", "import", "--weights") == clean
    (cli.folder / "edited").write_text(clean, encoding="utf-16")
    assert "save it as UTF-8" in cli.refuses("check", "edited")


def test_a_custom_operator_from_any_editor(cli):
    source = "#include <tenon/operator.h>\nconst char *One(const tenon_call *call) {\n"
    source += "*(float *)call->outputs->data = 1;\nreturn 0;\n}"
    (cli.folder / "one.c").write_bytes(MARK + source.replace("\n", "\r\n").encode())
    model = cli.model(make_model([node("One", ["x"], ["y"], domain="my")], {"x": random(1)}, ["y"]))
    operator = "my.One(float32[1]) -> float32[1]=one.c"
    assert cli.run(model, "--input", cli.array(random(1)), "--operator", operator)["y"] == 1


@pytest.mark.parametrize(("contents", "cause"), FAILED_DOWNLOADS, ids=range(len(FAILED_DOWNLOADS)))
def test_a_failed_download_is_named_wherever_it_stands(cli, dense, contents, cause):
    onnx.save(dense, cli.folder / "outer.onnx", save_as_external_data=True, location="weights")
    for name in ("weights", "model.onnx", "model.so"):
        (cli.folder / name).write_bytes(contents)
    for model in ("outer.onnx", "model.onnx", "model.so"):
        assert cause in cli.refuses("check", model)
    assert cause in cli.refuses("check", "model.onnx", "--params", "weights")
    assert cause in refusal(tenon.load, cli.folder / "model.so").message


def test_a_pointer_in_place_of_an_input(cli, dense):
    (cli.folder / "input_0.pb").write_bytes(POINTER)
    assert "Git LFS pointer" in cli.refuses("run", cli.model(dense), "--input", "input_0.pb")


def test_an_artifact_is_not_loaded_under_the_name_of_a_source(cli, dense):
    cli("compile", cli.model(dense), "-o", "model.so")
    (cli.folder / "model.so").rename(cli.folder / "disguised.ONNX")
    for subcommand in ("check", "run", "bench"):
        assert "is compiled code" in cli.refuses(subcommand, "disguised.ONNX")


@pytest.mark.parametrize(
    ("exact", "inexact", "dtype"),
    [
        (np.int64([2**24, -(2**63), 3 << 40]), np.int64([0, 0, 2**24 + 1]), np.float32),
        (np.int64([2**53, -1, 0]), np.int64([0, 0, 2**53 + 1]), np.float64),
        (np.uint64([2**63, 1, 0]), np.uint64([0, 0, 2**64 - 1]), np.float64),
        (np.int16([2048, -2048, 2050]), np.int16([0, 0, -2049]), np.float16),
    ],
)
def test_an_integer_may_become_a_float_but_not_round(cli, exact, inexact, dtype):
    model = cli.identity([3], dtype)
    np.testing.assert_array_equal(cli.run(model, "-i", cli.array(exact))["y"], exact.astype(dtype), strict=True)
    assert f"cannot hold {inexact[2]} (element 2)" in cli.refuses("run", model, "-i", cli.array(inexact))
    assert refusal(tenon.compile(cli.folder / model), inexact).code == "lossy-conversion"


def test_a_typed_number_for_a_float_may_round(cli):
    assert cli.run(cli.identity([]), "--const", "x=1000000000000")["y"] == np.float32(1e12)
    assert tenon.compile(cli.folder / "model.onnx")(10**12) == np.float32(1e12)
