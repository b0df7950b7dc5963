"""DLPack, by which array libraries lend each other memory on any device. Nothing here reads or copies an element.

`borrow` describes another library's tensor as a Buffer, and a Buffer is itself a tensor that any library can take.
"""

import contextlib
import ctypes
import sys
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p, py_object
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# The kinds of device, as DLPack numbers them.
CPU, CUDA, CUDA_HOST, OPENCL, ROCM, ROCM_HOST, CUDA_MANAGED = 1, 2, 3, 4, 10, 11, 13
_DEVICE_NAMES = {CPU: "cpu", CUDA: "cuda", OPENCL: "opencl", 7: "vulkan", 8: "metal", ROCM: "rocm", 14: "oneapi"}

_VERSION = (1, 1)
_READ_ONLY = 1
# DLPack's code and width for each type that has whole bytes, by NumPy's name for it.
_TYPES = {
    **{f"int{bits}": (0, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (2, bits) for bits in (16, 32, 64)},
    "bfloat16": (4, 16),
    "bool": (6, 8),
    "float8_e4m3fn": (10, 8),
    "float8_e4m3fnuz": (11, 8),
    "float8_e5m2": (12, 8),
    "float8_e5m2fnuz": (13, 8),
    "float8_e8m0fnu": (14, 8),
}
_TYPE_NAMES = {layout: name for name, layout in _TYPES.items()}


class Device(NamedTuple):
    """Where memory is: a kind such as CUDA, and which device of that kind."""

    type: int
    number: int

    @property
    def is_host(self) -> bool:
        """Whether the CPU can read it directly. That includes memory that a GPU driver has pinned."""
        return self.type in (CPU, CUDA_HOST, ROCM_HOST)

    def __str__(self) -> str:
        return f"{_DEVICE_NAMES.get(self.type, f'device type {self.type}')}:{self.number}"


HOST = Device(CPU, 0)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_number", c_int32),
        ("rank", c_int32),
        ("type_code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


# Prototypes of their own, since other packages set the types of those in `pythonapi` as they please.
_capsule_name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


def _open(capsule: object) -> tuple[_Tensor, int]:
    """The tensor inside a capsule, valid for the capsule's lifetime, and its flags."""
    name = _capsule_name(capsule)
    if name == b"dltensor":
        return _Tensor.from_address(_capsule_pointer(capsule, name)), 0
    if name != b"dltensor_versioned":
        raise BufferError("its DLPack capsule has been used already")
    versioned = _VersionedTensor.from_address(_capsule_pointer(capsule, name))
    if versioned.major != _VERSION[0]:
        raise BufferError(f"it has version {versioned.major} of DLPack, not {_VERSION[0]}")
    return versioned.tensor, versioned.flags


@dataclass(frozen=True, eq=False)
class Buffer:
    """A tensor in memory that is valid as long as `owner` lives.

    Attributes:
        data: An address, or on a device such as OpenCL's the handle of an allocation.
        dtype: NumPy's name for the type of the elements.
        strides: In elements. None if they are dense and row-major.
        offset: The bytes from `data` to the first element.
    """

    owner: object = field(repr=False)
    data: int
    device: Device
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None = None
    offset: int = 0
    is_read_only: bool = False

    def bits(self) -> NDArray[Any]:
        """The elements as unsigned integers of their width, in place. Read them only if the device is the host."""
        width = _TYPES[self.dtype][1] // 8
        interface = {
            "version": 3,
            "data": (self.data + self.offset, self.is_read_only) if self.data else b"",
            "typestr": f"=u{width}",
            "shape": self.shape,
            "strides": self.strides and tuple(stride * width for stride in self.strides),
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface, owner=self))

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """No stream is waited for: whoever makes a Buffer has finished writing to it."""
        if (dl_device is not None and tuple(dl_device) != self.device) or (copy and not self.device.is_host):
            raise BufferError(f"a tensor on {self.device} can only be lent where it is")
        # NumPy's capsule, relabelled. Its deleter is C, which unlike a callback is safe while Python shuts down.
        bits = self.bits().copy() if copy else self.bits()
        capsule = bits.__dlpack__(max_version=max_version) if max_version else bits.__dlpack__()
        tensor, _ = _open(capsule)
        tensor.type_code = _TYPES[self.dtype][0]
        tensor.device_type, tensor.device_number = self.device
        if not self.device.is_host:
            tensor.data, tensor.byte_offset = self.data, self.offset
        return capsule


def device_of(value: Any) -> Device:
    """Where a value is, without borrowing it. What does not speak DLPack is on the host."""
    return Device(*map(int, value.__dlpack_device__())) if hasattr(value, "__dlpack_device__") else HOST


def lendable(value: Any) -> Any:
    """Prepares a PyTorch tensor: PyTorch will not export one that has a gradient, and drops a pending negation."""
    if getattr(value, "requires_grad", False):
        value = value.detach()
    return value.resolve_neg() if hasattr(value, "resolve_neg") else value


def _on_own_device(value: Any) -> contextlib.AbstractContextManager[Any]:
    """PyTorch exports a CUDA tensor only while its device is the current one."""
    torch = sys.modules.get("torch")
    is_cuda_tensor = torch and getattr(value, "is_cuda", False) and isinstance(value, torch.Tensor)
    return torch.cuda.device(value.device) if torch and is_cuda_tensor else contextlib.nullcontext()


def _is_dense(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    expected = 1
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size != 1 and stride != expected:
            return 0 in shape
        expected *= size
    return True


def borrow(value: Any, stream: int | None = None) -> Buffer:
    """Takes anything that has `__dlpack__`. Raises BufferError if that refuses, or lends what cannot be described.

    On a GPU, the lender orders its pending work before whatever is next put on `stream`: None is the default one.
    """
    value = lendable(value)
    with _on_own_device(value):
        try:
            capsule = value.__dlpack__(stream=stream, max_version=_VERSION)
        except TypeError:
            capsule = value.__dlpack__(stream=stream)
    # The capsule is kept and not marked as used, so it is the lender's own destructor that calls the deleter.
    tensor, flags = _open(capsule)
    dtype = _TYPE_NAMES.get((tensor.type_code, tensor.bits))
    if dtype is None or tensor.lanes != 1:
        raise BufferError(f"its elements are of DLPack's type {tensor.type_code}, in {tensor.lanes}x{tensor.bits} bits")
    shape = tuple(tensor.shape[: tensor.rank])
    strides = tuple(tensor.strides[: tensor.rank]) if tensor.strides else None
    return Buffer(
        owner=capsule,
        data=tensor.data or 0,
        device=Device(tensor.device_type, tensor.device_number),
        dtype=dtype,
        shape=shape,
        strides=None if strides is None or _is_dense(shape, strides) else strides,
        offset=tensor.byte_offset,
        is_read_only=bool(flags & _READ_ONLY),
    )


def to_dlpack(array: NDArray[Any]) -> Buffer:
    """Wraps an array so that any library's `from_dlpack` takes it without a copy.

    NumPy cannot export `ml_dtypes` arrays, such as bfloat16 and float8, through DLPack. Other arrays do not need this.

    Args:
        array: An array, such as a model's output.

    Returns:
        An object with `__dlpack__` that shares the array's memory.

    Raises:
        BufferError: If DLPack cannot describe the array.

    Example:
        ```python
        halves = torch.from_dlpack(tenon.to_dlpack(bfloat16_output))
        ```
    """
    if not isinstance(array, np.ndarray):
        return borrow(array)
    if array.dtype.name not in _TYPES or not array.dtype.isnative or not array.flags.aligned:
        raise BufferError(f"DLPack cannot describe this array of {array.dtype}")
    strides = None if array.flags.c_contiguous else tuple(stride // array.itemsize for stride in array.strides)
    return Buffer(array, array.ctypes.data, HOST, array.dtype.name, array.shape, strides, 0, not array.flags.writeable)
