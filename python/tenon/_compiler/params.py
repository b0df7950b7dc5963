"""Writes arrays as the bytes of an MXNet .params file, which is how the library takes the weights of a graph."""

import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from tenon._binding.array import Array, unmasked
from tenon._binding.error import TenonError
from tenon._binding.library import encode

# In the order of MXNet's numbers.
_DTYPES = ["float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool"]
_DTYPES += ["int16", "uint16", "uint32", "uint64", "bfloat16"]
_FILE_MAGIC = 0x112
_LAYOUT_WITH_SCALARS = 0xF993FACA
_DENSE, _CPU = 0, 1


def to_numpy(array: Any) -> Array:
    return np.asarray(array.asnumpy() if hasattr(array, "asnumpy") else unmasked(array, "a weight"))


def dtype_number(dtype: np.dtype[Any], name: str) -> int:
    if dtype.name not in _DTYPES:
        raise TenonError("unsupported-type", f"{name!r} is {dtype}, which MXNet does not have", "give it as float32")
    return _DTYPES.index(dtype.name)


def encode_params(arrays: Mapping[str, Any]) -> bytes:
    parts: list[Any] = [struct.pack("<3Q", _FILE_MAGIC, 0, len(arrays))]
    for name, value in arrays.items():
        array = to_numpy(value)
        parts.append(struct.pack(f"<Iii{array.ndim}q", _LAYOUT_WITH_SCALARS, _DENSE, array.ndim, *array.shape))
        parts.append(struct.pack("<3i", _CPU, 0, dtype_number(array.dtype, name)))
        parts.append(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8))
    parts.append(struct.pack("<Q", len(arrays)))
    for text in map(encode, arrays):
        parts.append(struct.pack("<Q", len(text)) + text)
    return b"".join(parts)
