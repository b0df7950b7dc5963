"""Decoding and preparing images, against Pillow."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

pytestmark = pytest.mark.parametrize("cli", ["program", pytest.param("package", marks=pytest.mark.slow)], indirect=True)

ANY_SIZE = [1, "h", "w", 3]
FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


def noise(height=37, width=53):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def prepared(cli, image, shape, *options, dtype=np.uint8, name="image.png", **saving):
    image.save(cli.folder / name, **saving)
    return cli.run(cli.identity(shape, dtype), "--input", name, *options)["y"]


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_png_modes(cli, mode):
    image = noise().convert(mode)
    if "A" in mode:
        image.putalpha(noise().getchannel(0))
    np.testing.assert_array_equal(prepared(cli, image, ANY_SIZE)[0], image.convert("RGB"))


def test_a_palette_with_transparency_for_a_model_with_alpha(cli):
    actual = prepared(cli, noise().quantize(16), ["h", "w", 4], transparency=3, bits=4)
    np.testing.assert_array_equal(actual, Image.open(cli.folder / "image.png").convert("RGBA"))


DEPTH = np.random.default_rng(0).integers(0, 1 << 16, (20, 30), np.uint16)


def test_sixteen_bits_are_kept(cli):
    image = Image.fromarray(DEPTH)
    np.testing.assert_array_equal(prepared(cli, image, ["h", "w"], dtype=np.uint16), DEPTH)
    np.testing.assert_array_equal(prepared(cli, image, ["h", "w"], dtype=np.float32), np.float32(DEPTH / 65535))
    np.testing.assert_array_equal(prepared(cli, image, ["h", "w"], "--scale", "1", dtype=np.float32), DEPTH)


def test_sixteen_bits_are_resized_in_sixteen_bits(cli):
    expected = Image.fromarray(np.float32(DEPTH)).resize((11, 7), FILTERS["bilinear"])
    np.testing.assert_allclose(prepared(cli, Image.fromarray(DEPTH), [7, 11], dtype=np.uint16), expected, atol=1)


def test_sixteen_bits_of_colour(cli):
    """Pillow does not write these."""
    values = DEPTH.reshape(20, 10, 3)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = [b"IHDR" + struct.pack(">IIBBxxx", 10, 20, 16, 2), b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    (cli.folder / "deep.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    actual = cli.run(cli.identity(["h", "w", 4], np.uint16), "--input", "deep.png")["y"]
    np.testing.assert_array_equal(actual, np.dstack([values, np.full((20, 10), 65535)]))


def test_sixteen_bits_become_eight_only_on_request(cli):
    np.testing.assert_array_equal(prepared(cli, Image.fromarray(DEPTH), ["h", "w"], "--eight-bit"), DEPTH >> 8)
    assert "add --eight-bit" in cli.refuses("run", "model.onnx", "--input", "image.png")


@pytest.mark.parametrize(
    ("mode", "saving"), [("RGB", {}), ("RGB", {"progressive": True, "subsampling": 0}), ("L", {}), ("CMYK", {})]
)
def test_jpeg_modes(cli, mode, saving):
    actual = prepared(cli, noise().convert(mode), ANY_SIZE, name="image.jpg", **saving)
    # Two builds of libjpeg may round differently.
    np.testing.assert_allclose(actual[0].astype(int), Image.open(cli.folder / "image.jpg").convert("RGB"), atol=1)


@pytest.mark.parametrize(("name", "orientation"), [*(("image.png", n) for n in range(1, 9)), ("image.jpg", 6)])
def test_exif_orientation(cli, name, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    exif.endian = "<" if orientation % 2 else ">"
    actual = prepared(cli, noise(), ANY_SIZE, name=name, exif=exif)
    np.testing.assert_allclose(actual[0].astype(int), ImageOps.exif_transpose(Image.open(cli.folder / name)), atol=1)


@pytest.mark.parametrize("filter_name", FILTERS)
@pytest.mark.parametrize(("height", "width"), [(10, 11), (100, 75), (37, 20), (1, 1)])
def test_resizing_gives_pillows_bytes(cli, filter_name, height, width):
    actual = prepared(cli, noise(), ANY_SIZE, "--resize", f"{height}x{width}", "--filter", filter_name)
    np.testing.assert_array_equal(actual[0], noise().resize((width, height), FILTERS[filter_name]))


def test_by_default_an_image_is_stretched_to_the_input_and_scaled_to_one(cli):
    actual = prepared(cli, noise(), ["n", 1, 28, 20], dtype=np.float32)
    expected = np.array(noise().convert("L").resize((20, 28), FILTERS["bilinear"])) / 255
    np.testing.assert_allclose(actual, expected[None, None], atol=1e-7)


@pytest.mark.parametrize("shape", [[1, 3, 224, 224], ["n", 3, "h", "w"]])
@pytest.mark.parametrize(
    ("size", "resized", "corner"), [((427, 640), (383, 256), (80, 16)), ((451, 300), (256, 384), (16, 80))]
)
def test_the_imagenet_preset(cli, shape, size, resized, corner):
    box = (*corner, corner[0] + 224, corner[1] + 224)
    pixels = np.array(noise(*size).resize(resized, FILTERS["bilinear"]).crop(box))
    expected = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    actual = prepared(cli, noise(*size), shape, "--preset", "imagenet", dtype=np.float32)
    np.testing.assert_allclose(actual[0], expected.transpose(2, 0, 1), atol=1e-6)


def test_cropping_and_normalising_in_the_models_channel_order(cli):
    options = ["--crop", "31x41", "--bgr", "--scale", "1/2", "--mean", "10,20,30", "--std", "4", "--layout", "nchw"]
    actual = prepared(cli, noise(), ["c", "h", "w"], *options, dtype=np.float32)
    expected = (np.array(noise())[3:34, 6:47, ::-1] / 2 - [10, 20, 30]) / 4
    np.testing.assert_array_equal(actual, expected.transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        (["a", "b", "c", "d"], [], "add --layout"),
        ([1, 7, 9, 9], [], "not an image"),
        ([10], [], "not an image"),
        (ANY_SIZE, ["--crop", "40"], "too small"),
        (ANY_SIZE, ["--mean", "1,2"], "--mean has 2 numbers"),
        ([1, 3, 8, 8], ["--crop", "9"], "must be float32[1x3x8x8]"),
    ],
)
def test_an_image_that_cannot_be_fitted(cli, shape, options, cause):
    noise().save(cli.folder / "image.png")
    assert cause in cli.refuses("run", cli.identity(shape), "--input", "image.png", *options)


def test_image_options_are_not_ignored_for_an_array(cli):
    arguments = ["run", cli.identity([1]), "--input", cli.array(np.zeros(1)), "--mean", "0.5"]
    assert "no input is a PNG or JPEG" in cli.refuses(*arguments, status=2)


@pytest.mark.parametrize("name", ["image.png", "image.jpg"])
def test_truncated_images(cli, name):
    noise().save(cli.folder / name)
    whole = (cli.folder / name).read_bytes()
    for size in (4, 20, len(whole) // 2, len(whole) - 30):
        (cli.folder / name).write_bytes(whole[:size])
        assert "truncated" in cli.refuses("run", cli.identity(ANY_SIZE), "--input", name)
