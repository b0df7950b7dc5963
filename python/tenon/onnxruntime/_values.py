"""OrtValue and IOBinding, for arrays in the CPU's memory."""

from typing import Any

import numpy as np

from tenon._binding.array import Array
from tenon._binding.error import TenonError
from tenon.onnxruntime._options import not_offered


def _check_device(device_type: str) -> None:
    if device_type != "cpu":
        raise not_offered(f"the device {device_type!r}", 'use "cpu", or tenon.compile(model, target="cuda")')


class OrtValue:
    """It shares its array's memory."""

    def __init__(self, array: Array) -> None:
        self._array = array

    @staticmethod
    def ortvalue_from_numpy(numpy_obj: Array, device_type: str = "cpu", device_id: int = 0) -> "OrtValue":
        _check_device(device_type)
        return OrtValue(numpy_obj)

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Any, element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        _check_device(device_type)
        return OrtValue(np.zeros(shape, element_type))

    def numpy(self) -> Array:
        return self._array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return isinstance(self._array, np.ndarray)

    def update_inplace(self, data: Array) -> None:
        own = self._array
        if (data.dtype, data.shape) != (own.dtype, own.shape):
            message = f"{data.dtype}{list(data.shape)} does not fit a value of {own.dtype}{list(own.shape)}"
            raise TenonError("shape-mismatch", message)
        own[...] = data


class IOBinding:
    """Inputs and outputs by name. An output that is bound to a value is copied there."""

    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, Array] = {}
        self._destinations: dict[str, OrtValue | None] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue.numpy()

    def bind_input(self, *arguments: Any, **named: Any) -> None:
        raise not_offered("binding an address", "use bind_cpu_input or bind_ortvalue_input")

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Any = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _check_device(device_type)
        if buffer_ptr:
            raise not_offered("binding an address", "use bind_ortvalue_output")
        self._destinations[name] = None

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._destinations[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [result.numpy().copy() for result in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._destinations.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """A run on the CPU has finished when it returns."""

    synchronize_outputs = synchronize_inputs

    def _deliver(self, arrays: list[Array]) -> None:
        pairs = list(zip(self._destinations.values(), arrays, strict=True))
        for destination, array in pairs:
            if destination:
                destination.update_inplace(array)
        self._results = [destination or OrtValue(array) for destination, array in pairs]
