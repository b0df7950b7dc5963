"""Element types, and the way from whatever a caller passes to memory that the library can read."""

import ctypes
import sys
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tenon._binding.dlpack import borrow, device_of, lendable
from tenon._binding.error import TenonError
from tenon._binding.library import Handle, c, decode, encode

Array = NDArray[Any]

# The library numbers and names its types as ONNX does. NumPy and ml_dtypes spell most of them alike.
_RESPELLED = {
    "string": "object",
    "float8e4m3fn": "float8_e4m3fn",
    "float8e4m3fnuz": "float8_e4m3fnuz",
    "float8e5m2": "float8_e5m2",
    "float8e5m2fnuz": "float8_e5m2fnuz",
    "float8e8m0": "float8_e8m0fnu",
    "float4e2m1": "float4_e2m1fn",
}
_NAMES = {code: _RESPELLED.get(name.decode(), name.decode()) for code in range(1, 64) if (name := c.dtype_name(code))}
_CODES = {name: code for code, name in _NAMES.items()}
_at_buffer: Any = (ctypes.c_char * 0).from_buffer
# DLPack says that a failed export raises BufferError, but libraries raise all of these.
_REFUSALS = (BufferError, RuntimeError, TypeError, ValueError)


@lru_cache(maxsize=64)
def numpy_dtype(code: int) -> np.dtype[Any]:
    name = _NAMES[code]
    if hasattr(np, name + "_") or hasattr(np, name):
        return np.dtype(name)
    try:
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    except (ImportError, AttributeError):
        raise TenonError("missing-library", f"NumPy alone has no {name}", "pip install --upgrade ml_dtypes") from None


@lru_cache(maxsize=64)
def dtype_code(dtype: np.dtype[Any]) -> int:
    return _CODES[dtype.name]


@lru_cache(maxsize=64)
def is_plain(dtype: np.dtype[Any]) -> bool:
    """Whether NumPy lays the type out as the library does. It does not for strings, nor for 2 or 4 bits."""
    return not dtype.hasobject and bool(c.dtype_bits(dtype_code(dtype)) >= 8)


def _positions(dtype: np.dtype[Any]) -> tuple[Array, int]:
    """Where each element of a packed byte starts, and a mask as wide as one."""
    bits = c.dtype_bits(dtype_code(dtype))
    return np.arange(0, 8, bits, dtype=np.uint8), (1 << bits) - 1


def _encode_element(element: object) -> bytes:
    if not isinstance(element, str | bytes):
        raise TenonError("type-mismatch", f"an array of objects must hold strings, not {type(element).__name__}")
    return encode(element if isinstance(element, str) else decode(element))


def memory_of(array: Array) -> Any:
    """A dense array's memory, which passes for a pointer in calls."""
    try:
        return _at_buffer(array)  # six times as quick, but only for NumPy's own types in writable memory
    except (TypeError, ValueError):
        return ctypes.c_void_p(array.ctypes.data)


def packed(array: Array) -> Array:
    """Numbers as the library stores them: several to a byte, if they are that narrow."""
    if is_plain(array.dtype):
        return array
    shifts, mask = _positions(array.dtype)
    codes = np.pad(array.reshape(-1).view(np.uint8) & mask, (0, -array.size % len(shifts)))
    return np.asarray(np.bitwise_or.reduce(codes.reshape(-1, len(shifts)) << shifts, axis=1))


def pointer_to(array: Array) -> Any:
    """A dense array's elements as the library reads them. They last as long as both the array and the result do."""
    if is_plain(array.dtype):
        return array.ctypes.data
    if array.dtype.hasobject:
        return (ctypes.c_char_p * array.size)(*map(_encode_element, array.flat))
    return packed(array).ctypes.data_as(ctypes.c_void_p)


@lru_cache(maxsize=256)
def c_dims(shape: tuple[int, ...]) -> Any:
    """Shared between callers, which the library allows because it only reads them."""
    return (ctypes.c_int64 * len(shape))(*shape)


def copy_from(address: int | None, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    array = np.empty(shape, dtype)
    if not address:
        return array
    if is_plain(dtype):
        ctypes.memmove(memory_of(array), address, array.nbytes)
    elif dtype.hasobject:
        array.reshape(-1)[:] = [decode(text or b"") for text in (ctypes.c_char_p * array.size).from_address(address)]
    else:
        shifts, mask = _positions(dtype)
        packed = copy_from(address, (-(-array.size // len(shifts)), 1), np.dtype(np.uint8))
        array.reshape(-1).view(np.uint8)[:] = (packed >> shifts & mask).reshape(-1)[: array.size]
    return array


def _view_of(tensor: Any, name: str) -> Array:
    """Another library's tensor as an array: in place if it is lent, or else as that library converts it."""
    # The quick ways take only NumPy's own types. PyTorch has its own, at a quarter of the cost of its DLPack.
    try:
        is_pytorchs = type(tensor) is getattr(sys.modules.get("torch"), "Tensor", None)
        return tensor.numpy() if is_pytorchs else np.from_dlpack(lendable(tensor))
    except _REFUSALS:
        pass
    try:
        if not (device := device_of(tensor)).is_host:
            message = f"input {name!r} is on {device}, but is needed in the host's memory"
            problem = TenonError("bad-array", message, "copy it there, as tensor.cpu() does")
        else:
            buffer = borrow(tensor)
            return buffer.bits().view(numpy_dtype(_CODES[buffer.dtype]))
    except _REFUSALS as error:
        problem = TenonError("bad-array", f"input {name!r} cannot be read: {error}", "pass a dense tensor of numbers")
    if hasattr(tensor, "__array__"):
        with suppress(*_REFUSALS):
            return np.asarray(tensor)
    raise problem


def _is_foreign(value: object) -> bool:
    return hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)


def _has_masked(value: Any, ma: Any) -> bool:
    if isinstance(value, list | tuple):
        may_hold = any(issubclass(kind, list | tuple | ma.MaskedArray) for kind in set(map(type, value)))
        return may_hold and any(_has_masked(part, ma) for part in value)
    return isinstance(value, ma.MaskedArray) and bool(ma.is_masked(value))


def unmasked(value: Any, what: str) -> Any:
    """Returns `value`, unless it has masked elements, which NumPy would silently convert to the hidden values."""
    ma = sys.modules.get("numpy.ma")
    if ma and _has_masked(value, ma):
        help = "say what they stand for, as array.filled(0) does, or pass array.data for the values under the mask"
        raise TenonError("lossy-conversion", f"{what} has masked elements, and a model takes no mask", help)
    return value


def dense(value: ArrayLike, name: str) -> Array:
    """The value of the input `name` as an aligned row-major array in this machine's byte order."""
    if _is_foreign(value):
        value = _view_of(value, name)
    elif hasattr(value, "asnumpy"):  # MXNet's, which NumPy would take apart element by element
        value = value.asnumpy()
    try:
        array = np.asarray(unmasked(value, f"input {name!r}"))
    except ValueError as error:
        raise TenonError("bad-array", f"input {name!r} is not an array: {error}") from None
    if array.dtype.kind in "SUT":
        array = array.astype(object)
    if array.dtype.name not in _CODES:
        raise TenonError(
            "type-mismatch", f"input {name!r} holds {array.dtype}", "pass real numbers, booleans or strings"
        )
    return np.require(array, array.dtype.newbyteorder("="), ["C_CONTIGUOUS", "ALIGNED"])


def read_tensor(tensor: int | Handle) -> Array:
    """A copy of a tenon_tensor's elements."""
    shape = tuple(c.tensor_dims(tensor)[: c.tensor_rank(tensor)])
    return copy_from(c.tensor_data(tensor), shape, numpy_dtype(c.tensor_dtype(tensor)))


def wrap(array: Array) -> Handle:
    """A tenon_tensor that borrows a dense array."""
    elements = pointer_to(array)
    arguments = dtype_code(array.dtype), array.ndim, c_dims(array.shape), elements
    return Handle(c.tensor_wrap, c.tensor_free, *arguments, borrowed=(array, elements))


def convert(value: ArrayLike, dtype: np.dtype[Any], name: str) -> Array:
    """A dense array of `dtype`, which is `value` itself if that is one. Conversion follows the command's rules."""
    if type(value) is not np.ndarray and _is_foreign(value):
        value = _view_of(value, name)
    if type(value) is np.ndarray and value.dtype == dtype:
        flags = value.flags
        if flags.c_contiguous and flags.aligned:
            return value
    array = dense(value, name)
    if array.dtype == dtype or (dtype.hasobject and not array.size):
        return array.astype(dtype, copy=False)
    # A Python literal such as 10**12 may round to the nearest float. An array of integers is data, and may not.
    conversion = c.tensor_convert_input if isinstance(value, np.ndarray) else c.tensor_convert
    try:
        converted = Handle(conversion, c.tensor_free, wrap(array), dtype_code(dtype))
    except TenonError as error:
        raise TenonError(error.code, f"input {name!r}: {error.message}", error.help) from None
    return copy_from(c.tensor_data(converted), array.shape, dtype)
