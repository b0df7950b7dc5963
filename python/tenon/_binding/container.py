"""Values of any kind: a tensor is an array, a sequence a list of arrays, and an absent optional None."""

import ctypes
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tenon._binding.array import Array, c_dims, convert, copy_from, dtype_code, pointer_to
from tenon._binding.error import TenonError
from tenon._binding.library import c, call
from tenon._binding.mistakes import check_input
from tenon._binding.port import Port

Value = Any  # an array, a list of them or None, as its port says

_ABSENT = -1


class _Element(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("dims", ctypes.POINTER(ctypes.c_int64)), ("rank", ctypes.c_int))


def is_optional(port: Port) -> bool:
    return port.kind.startswith("optional")


def _is_sequence(port: Port) -> bool:
    return port.kind.endswith("sequence")


def convert_value(value: Any, port: Port) -> Value:
    """`value` with each of its arrays dense and of the port's type."""
    if port.kind == "tensor":
        if type(value) is not np.ndarray and not hasattr(value, "__dlpack__"):
            check_input(value, port)
        return convert(value, port.dtype, port.name)
    if value is None and is_optional(port):
        return None
    if not _is_sequence(port):
        return convert(value, port.dtype, port.name)
    is_tensor = hasattr(value, "__array__") or hasattr(value, "__dlpack__")
    if is_tensor or not isinstance(value, Iterable) or isinstance(value, str | bytes | Mapping):
        message = f"input {port.name!r} is a sequence, but was given {type(value).__name__}"
        raise TenonError("type-mismatch", message, "pass a list of arrays")
    return [convert(element, port.dtype, port.name) for element in value]


def arrays_in(value: Value) -> list[Array]:
    return value if isinstance(value, list) else [] if value is None else [value]


def bind_container(context: Any, index: int, port: Port, value: Value) -> object:
    """Returns what must be kept, beside `value`, for as long as the input is bound."""
    arrays = arrays_in(value)
    pointers = [pointer_to(array) for array in arrays]
    elements = (_Element * len(arrays))()
    for element, array, pointer in zip(elements, arrays, pointers, strict=True):
        element.data = ctypes.cast(pointer, ctypes.c_void_p).value
        element.dims, element.rank = c_dims(array.shape), array.ndim
    count = _ABSENT if value is None else len(arrays)
    call(c.context_set_input_elements, context, index, dtype_code(port.dtype), count, elements)
    return pointers


def read_container(context: Any, index: int, port: Port) -> Value:
    count = ctypes.c_int64()
    address = c.context_output_elements(context, index, ctypes.byref(count))
    if count.value == _ABSENT:
        return None
    elements = (_Element * count.value).from_address(address)
    arrays = [copy_from(element.data, tuple(element.dims[: element.rank]), port.dtype) for element in elements]
    return arrays if _is_sequence(port) else arrays[0]
