"""Decodes PNG and JPEG files for the command, through Pillow, to the samples that libpng and libjpeg give."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_MOST_PIXELS = 1 << 28
# In a PNG's header, which comes first.
_BITS_AT, _COLOUR_TYPE_AT = 24, 25
_GREY, _RGB, _GREY_ALPHA = 0, 2, 4


def _open(file: bytes) -> Any:
    """Pillow's own limit on the size is lower than the command's."""
    Image.MAX_IMAGE_PIXELS = None
    try:
        image = Image.open(io.BytesIO(file), formats=("PNG", "JPEG"))
    except Image.UnidentifiedImageError:
        raise ValueError("its header cannot be read") from None
    if image.height * image.width > _MOST_PIXELS:
        raise ValueError(f"an image of {image.height}x{image.width} pixels cannot be handled")
    return image


def _unpack(file: bytes, raw_mode: str) -> NDArray[np.uint16]:
    image = _open(file)
    image.tile = [(*tile[:3], raw_mode) for tile in image.tile]
    return np.array(image, np.uint16)


def _join_bytes(high: NDArray[np.uint16], low: NDArray[np.uint16]) -> NDArray[np.uint16]:
    return np.asarray(high << 8 | low, np.uint16)


def _opaque(colours: NDArray[Any], white: int) -> NDArray[np.uint16]:
    return np.dstack([colours, np.full(colours.shape[:2], white)]).astype(np.uint16)


def _decode_16_bits(file: bytes, image: Any) -> NDArray[np.uint16]:
    """Pillow has no mode for 16 bits of more than one channel, and keeps the high bytes. Told that the samples are
    little-endian, it keeps the low ones."""
    colour_type = file[_COLOUR_TYPE_AT]
    if colour_type == _GREY_ALPHA:
        halves = _unpack(file, "RGBA")
        return _join_bytes(halves[..., 0::2], halves[..., 1::2]).take([0, 0, 0, 1], axis=2)
    if colour_type == _GREY:
        samples = np.dstack([np.array(image, np.uint16)] * 3)
    else:
        samples = _join_bytes(np.array(image, np.uint16), _unpack(file, f"{image.mode};16L"))
    if colour_type not in (_GREY, _RGB):
        return samples
    pixels = _opaque(samples, 0xFFFF)
    if "transparency" in image.info:
        pixels[(samples == image.info["transparency"]).all(axis=2), 3] = 0
    return pixels


def decode(file: bytes) -> tuple[NDArray[np.uint16], int, bytes]:
    """Rows of RGBA as they are stored, the bits of each sample, and the EXIF data."""
    _open(file).verify()  # Loading skips a PNG's checksums.
    image = _open(file)
    image.load()
    exif = image.info.get("exif", b"").removeprefix(b"Exif\0\0")
    if image.format == "PNG" and file[_BITS_AT] == 16:
        return np.ascontiguousarray(_decode_16_bits(file, image), np.uint16), 16, exif
    if image.mode == "CMYK":
        # Older versions of Pillow subtract the black, where libjpeg's users multiply by it.
        light = 255 - np.array(image, np.uint16)
        return _opaque((light[..., :3] * light[..., 3:] + 127) // 255, 0xFF), 8, exif
    return np.array(image.convert("RGBA"), np.uint16), 8, exif
