"""`tvm.nd`: arrays. They lie in the host's memory whatever their device, and a run moves them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from numpy.typing import NDArray as Array

from tenon._binding.array import unmasked
from tenon._binding.dlpack import to_dlpack
from tenon._binding.error import TenonError
from tenon.tvm._absent import absent_members
from tenon.tvm._device import Device, cl, cpu, cuda, device, gpu, opencl

__all__ = ["NDArray", "array", "cl", "cpu", "cuda", "device", "empty", "from_dlpack", "gpu", "opencl"]
__getattr__ = absent_members(__name__)


class NDArray:
    """Borrows `values`."""

    def __init__(self, values: Array[Any], device: Device | None = None) -> None:
        self._values = values
        self.device = self.ctx = self.context = device or cpu()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._values.shape

    @property
    def dtype(self) -> str:
        return self._values.dtype.name

    def same_as(self, other: object) -> bool:
        return self is other

    def numpy(self) -> Array[Any]:
        return self._values.copy()

    asnumpy = numpy

    def copyfrom(self, source_array: ArrayLike) -> "NDArray":
        source = np.asarray(unmasked(source_array, "the array"))
        if source.shape != self.shape:
            raise TenonError("shape-mismatch", f"an array of shape {source.shape} is copied into one of {self.shape}")
        self._values[...] = source
        return self

    def copyto(self, target: "NDArray | Device") -> "NDArray":
        return array(self, target) if isinstance(target, Device) else target.copyfrom(self)

    def __setitem__(self, index: Any, source_array: ArrayLike) -> None:
        self._values[index] = unmasked(source_array, "the array")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array[Any]:
        return np.array(self._values, dtype) if copy else np.asarray(self._values, dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return to_dlpack(self._values).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return cpu().device_type, 0

    def __repr__(self) -> str:
        return f"<tvm.nd.NDArray shape={self.shape}, {self.device}>\n{self._values!r}"

    def __str__(self) -> str:
        return str(self._values)


def array(arr: ArrayLike, device: Device | None = None, *, ctx: Device | None = None) -> NDArray:
    """A copy of `arr`, which may be MXNet's too."""
    values = arr.asnumpy() if hasattr(arr, "asnumpy") else np.asarray(unmasked(arr, "the array"))
    return NDArray(np.array(values, order="C"), device or ctx)


def empty(
    shape: tuple[int, ...], dtype: DTypeLike = "float32", device: Device | None = None, *, ctx: Device | None = None
) -> NDArray:
    return NDArray(np.zeros(shape, dtype), device or ctx)


def from_dlpack(dltensor: Any) -> NDArray:
    """Shares the memory of a tensor that has `__dlpack__`."""
    return NDArray(np.from_dlpack(dltensor))
