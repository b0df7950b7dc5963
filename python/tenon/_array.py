"""Element types, and the way from whatever a caller passes to memory that the library can read."""

import ctypes
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tenon._error import TenonError
from tenon._library import Handle, c

Array = NDArray[Any]

# The library numbers its types as ONNX does, with gaps, and names them as NumPy does.
_CODES = {name.decode(): code for code in range(1, 64) if (name := c.dtype_name(code))}


def numpy_dtype(code: int) -> np.dtype[Any]:
    name = c.dtype_name(code).decode()
    if hasattr(np, name + "_") or hasattr(np, name):
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise TenonError("missing-library", f"NumPy alone has no {name}", "pip install ml_dtypes") from None
    return np.dtype(getattr(ml_dtypes, name))


def dtype_code(dtype: np.dtype[Any]) -> int:
    return _CODES[dtype.name]


@lru_cache(maxsize=256)
def c_dims(shape: tuple[int, ...]) -> Any:
    """Shared between callers, which the library allows because it only reads them."""
    return (ctypes.c_int64 * len(shape))(*shape)


def copy_from(address: int | None, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    array = np.empty(shape, dtype)
    if address:
        ctypes.memmove(array.ctypes.data, address, array.nbytes)
    return array


def dense(value: ArrayLike, name: str) -> Array:
    """The value of the input `name` as an aligned row-major array in this machine's byte order."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise TenonError("bad-array", f"input {name!r} is not an array: {error}") from None
    if array.dtype.name not in _CODES:
        raise TenonError("type-mismatch", f"input {name!r} holds {array.dtype}", "pass real numbers or booleans")
    return np.require(array, array.dtype.newbyteorder("="), ["C_CONTIGUOUS", "ALIGNED"])


def wrap(array: Array) -> Handle:
    """A tenon_tensor that borrows a dense array."""
    arguments = dtype_code(array.dtype), array.ndim, c_dims(array.shape), array.ctypes.data
    return Handle(c.tensor_wrap, c.tensor_free, *arguments, borrowed=array)


def convert(value: ArrayLike, dtype: np.dtype[Any], name: str) -> Array:
    """A dense array of `dtype`, which is `value` itself if that is one. Conversion follows the command's rules."""
    if type(value) is np.ndarray and value.dtype == dtype:
        flags = value.flags
        if flags.c_contiguous and flags.aligned:
            return value
    array = dense(value, name)
    if array.dtype == dtype:
        return array
    try:
        converted = Handle(c.tensor_convert, c.tensor_free, wrap(array), dtype_code(dtype))
    except TenonError as error:
        raise TenonError(error.code, f"input {name!r}: {error.message}", error.help) from None
    return copy_from(c.tensor_data(converted), array.shape, dtype)
