"""The command that pip installs, with Python's libraries for its formats, does as the one that links C's."""

import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from support import make_model, node, random

SAMPLES = np.random.default_rng(0).integers(0, 1 << 16, (5, 7, 4)).astype(">u2")


def deep_png(colour_type, channels, transparent=False):
    """A PNG of 16 bits, whose rows each have the Sub filter, so that a wrong size of pixel would show."""
    rows = SAMPLES[..., :channels].copy().view(np.uint8)
    filtered = np.diff(rows, axis=1, prepend=np.zeros_like(rows[:, :1]))
    chunks = [b"IHDR" + struct.pack(">IIBBxxx", 7, 5, 16, colour_type)]
    chunks += [b"tRNS" + SAMPLES[1, 2, :channels].tobytes()] if transparent else []
    chunks += [b"IDAT" + zlib.compress(b"".join(b"\1" + row.tobytes() for row in filtered)), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def echo(inputs):
    return make_model([node("Identity", [name], [f"{name}!"]) for name in inputs], inputs, [f"{x}!" for x in inputs])


def test_every_kind_of_image(cli, package_cli):
    for colour_type, channels in ((0, 1), (2, 3), (4, 2), (6, 4)):
        (cli.folder / f"deep{colour_type}.png").write_bytes(deep_png(colour_type, channels, colour_type < 4))
    image, exif = Image.fromarray((SAMPLES >> 8).astype(np.uint8)), Image.Exif()
    exif[0x112] = 6
    for mode in ("1", "L", "LA", "P", "RGBA"):
        image.convert(mode).save(cli.folder / f"{mode}.png", exif=exif)
    for mode in ("L", "RGB", "CMYK"):
        image.convert(mode).save(cli.folder / f"{mode}.jpg", exif=exif)
    names = sorted(path.name for path in cli.folder.glob("*.*g"))
    model = cli.model(echo({name: (np.float32, [f"h{i}", f"w{i}", 4]) for i, name in enumerate(names)}))
    inputs = [word for name in names for word in ("--input", f"{name}={name}")]
    expected, actual = (command.run(model, *inputs, "--scale", "1") for command in (cli, package_cli))
    np.testing.assert_array_equal(actual["deep6.png!"], SAMPLES)
    assert len(expected) == 12
    for name, pixels in expected.items():
        # Two builds of libjpeg may round differently.
        np.testing.assert_allclose(actual[name], pixels, atol="jpg" in name, err_msg=name)


def test_npz_in_and_out(package_cli):
    arrays = {"größe": random(700, 500), "a/b": np.arange(3), "none": random(0, 2)}
    np.savez_compressed(package_cli.folder / "in.npz", **arrays)
    outputs = package_cli.run(package_cli.model(echo(arrays)), "--input", "in.npz")
    assert list(outputs) == [f"{name}!" for name in arrays]
    for name, array in arrays.items():
        np.testing.assert_array_equal(outputs[f"{name}!"], array, strict=True)


@pytest.mark.parametrize("name", ["x.npz", "x.png"])
def test_a_changed_byte_is_noticed(package_cli, name):
    np.savez(package_cli.folder / "x.npz", x=np.zeros((5, 7, 4), np.uint16))
    (package_cli.folder / "x.png").write_bytes(deep_png(6, 4))
    contents = bytearray((package_cli.folder / name).read_bytes())
    contents[len(contents) // 2] ^= 1
    (package_cli.folder / name).write_bytes(contents)
    assert "damaged" in package_cli.refuses("run", package_cli.identity([5, 7, 4], np.uint16), "--input", name)


def test_json_and_exit_statuses(cli, package_cli):
    model = cli.model(echo({'"é\n': (np.float32, ["batch", 2])}))
    for words, status in ((["check", model], 0), (["check", "absent\udcff"], 1), (["check"], 2)):
        expected, actual = (json.loads(command(*words, "--json", status=status)) for command in (cli, package_cli))
        assert actual == expected
    report = json.loads(package_cli("bench", cli.identity([2]), "--json", "--runs", "1", "--threads", "1"))
    assert (report["inputs"], report["device"], report["runs"]) == ([{"name": "x", "shape": [2]}], None, 1)
    assert isinstance(report["min_ms"], float)
