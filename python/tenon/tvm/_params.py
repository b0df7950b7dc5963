"""Reads and writes TVM's files of named tensors."""

import math
import os
import re
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tenon._binding.array import Array, dtype_code, packed, unmasked
from tenon._binding.error import TenonError
from tenon._binding.files import write_file
from tenon._binding.optional import require
from tenon.tvm import nd

_LIST_MAGIC = 0xF7E58D4F05049CB7
_TENSOR_MAGIC = 0xDD5E40F096B4A13F
_MXNET_MAGIC = 0x112
_TYPE_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4}
_CUSTOM_CODES = 128  # in Relay's metadata, a type that TVM lacks has this added to its number in ONNX
_NUMBER_TYPE = re.compile(r"(u?int|b?float)(8|16|32|64)")
# Magic, a reserved word, the device's type and number, the rank, and the element type's code, bits and lanes.
_TENSOR_HEADER = "<QQiiiBBH"


def can_save(dtype: np.dtype[Any]) -> bool:
    return dtype.name == "bool" or bool(_NUMBER_TYPE.fullmatch(dtype.name))


def write_tensor(array: Array) -> list[bytes]:
    match = _NUMBER_TYPE.fullmatch(array.dtype.name)
    if match or array.dtype == bool:
        code, bits = (_TYPE_CODES[match[1]], int(match[2])) if match else (_TYPE_CODES["uint"], 1)
        contents = array.astype(array.dtype.newbyteorder("="), copy=False).tobytes()
    else:
        code, bits, contents = _CUSTOM_CODES + dtype_code(array.dtype), 8, packed(array).tobytes()
    header = struct.pack(_TENSOR_HEADER, _TENSOR_MAGIC, 0, 1, 0, array.ndim, code, bits, 1)
    return [header, struct.pack(f"<{array.ndim + 1}q", *array.shape, len(contents)), contents]


def save_param_dict(params: Mapping[str, Any]) -> bytearray:
    parts = [struct.pack("<3Q", _LIST_MAGIC, 0, len(params))]
    for name in params:
        parts += [struct.pack("<Q", len(name.encode())), name.encode()]
    parts.append(struct.pack("<Q", len(params)))
    for name, value in params.items():
        array = np.asarray(unmasked(value, repr(name)))
        if not can_save(array.dtype):
            raise TenonError("unsupported-type", f"{name!r} holds {array.dtype}, which TVM's parameter files cannot")
        parts += write_tensor(array)
    return bytearray().join(parts)


class _Reader:
    def __init__(self, contents: bytes | bytearray) -> None:
        self._rest = memoryview(contents)

    def take(self, size: int) -> memoryview:
        if size > len(self._rest):
            raise TenonError("truncated-file", "the parameters end before their last tensor does", "copy them again")
        taken, self._rest = self._rest[:size], self._rest[size:]
        return taken

    def unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def count(self) -> int:
        return self.unpack("<Q")[0]


def _damaged(how: str) -> TenonError:
    return TenonError("bad-array", f"the parameters are damaged: {how}", "save them again")


def _element_type(name: str, code: int, bits: int, lanes: int) -> np.dtype[Any]:
    kind = next((kind for kind, number in _TYPE_CODES.items() if number == code), None)
    if (kind, bits, lanes) == ("uint", 1, 1):
        return np.dtype(bool)
    if (kind, bits, lanes) == ("bfloat", 16, 1):
        return np.dtype(require("ml_dtypes", "reading bfloat16").bfloat16)
    if lanes != 1 or not hasattr(np, f"{kind}{bits}"):
        raise TenonError("unsupported-type", f"{name!r} has {lanes} lanes of {bits} bits of the type with code {code}")
    return np.dtype(f"{kind}{bits}")


def _read_tensor(reader: _Reader, name: str) -> nd.NDArray:
    magic, _, _, _, rank, code, bits, lanes = reader.unpack(_TENSOR_HEADER)
    if magic != _TENSOR_MAGIC or rank < 0:
        raise _damaged(f"{name!r} does not begin as a tensor does")
    dtype = _element_type(name, code, bits, lanes)
    *shape, size = reader.unpack(f"<{rank + 1}q")
    if min(shape, default=0) < 0 or size != math.prod(shape) * dtype.itemsize:
        raise _damaged(f"{name!r} has {size} bytes, which its shape does not account for")
    try:
        return nd.array(np.frombuffer(reader.take(size), dtype).reshape(shape))
    except ValueError as error:
        raise _damaged(f"{name!r}: {error}") from None


def load_param_dict(param_bytes: bytes | bytearray) -> dict[str, nd.NDArray]:
    reader = _Reader(param_bytes)
    magic, _ = reader.unpack("<2Q")
    if magic == _MXNET_MAGIC:
        help = "pass the -symbol.json that they belong to to tenon.compile"
        raise TenonError("foreign-file", "these parameters are MXNet's, not TVM's", help)
    if magic != _LIST_MAGIC:
        raise TenonError(
            "foreign-file", "these are not TVM's parameters", "give the bytes that save_param_dict returned"
        )
    names = [str(reader.take(reader.count()), errors="replace") for _ in range(reader.count())]
    if reader.count() != len(names):
        raise _damaged("the names and the tensors differ in number")
    return {name: _read_tensor(reader, name) for name in names}


def save_param_dict_to_file(params: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    write_file(path, save_param_dict(params))


def load_param_dict_from_file(path: str | os.PathLike[str]) -> dict[str, nd.NDArray]:
    return load_param_dict(Path(path).read_bytes())
