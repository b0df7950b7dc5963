"""Runs a GPU's model on tensors that are on its device, and leaves the outputs there."""

from collections.abc import Sequence
from ctypes import c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon._binding.array import Array, c_dims, dtype_code, memory_of
from tenon._binding.container import Value, convert_value
from tenon._binding.dlpack import CUDA, Buffer, Device, borrow, device_of
from tenon._binding.error import TenonError
from tenon._binding.library import Handle, c, call
from tenon._binding.port import Port
from tenon._runtime.program import Program, is_plain_tensor


@dataclass(frozen=True, eq=False)
class DeviceTensor(Buffer):
    """An output that stays on the GPU, from a run that was given an input on the GPU.

    Any library's `from_dlpack` takes it without a copy, and so does the model that made it.

    Attributes:
        shape (tuple[int, ...]): Its shape.
        dtype (str): NumPy's name for the type of its elements.
    """

    __module__ = "tenon"

    element_type: Any = None
    _stream: int | None = None  # the user's CUDA stream, which may not have written it yet

    def __dlpack__(self, *, stream: Any = None, **options: Any) -> Any:
        """A consumer on the same stream is in order already, and one that passes -1 keeps order itself."""
        if self._stream and stream not in (self._stream, -1):
            call(c.buffer_wait, self.owner)
        return super().__dlpack__(stream=stream, **options)

    def numpy(self) -> Array:
        """Copies the tensor to the host. If you gave the model an OpenCL queue, wait for that first."""
        array = np.empty(self.shape, self.element_type)
        call(c.buffer_read, self.owner, memory_of(array))
        return array


def is_on_device(value: Value) -> bool:
    return not isinstance(value, np.ndarray) and not device_of(value).is_host


def _borrow_input(value: Value, port: Port, device: Device, stream: int | None) -> Buffer:
    if device_of(value) != device:
        message = f"input {port.name!r} is on {device_of(value)}, and the model runs on {device}"
        raise TenonError("bad-array", message, "move it, or choose its device with Model.on_device")
    try:
        buffer = borrow(value, stream)
    except BufferError as error:
        raise TenonError("bad-array", f"input {port.name!r} cannot be read: {error}") from None
    if buffer.dtype != port.dtype.name or not is_plain_tensor(port):
        message = f"input {port.name!r} must be {port}, but is {buffer.dtype}"
        raise TenonError("type-mismatch", message, "tensors on a device are not converted: convert it there")
    if buffer.strides:
        message = f"input {port.name!r} is on a device, and is not dense and row-major"
        raise TenonError("bad-array", message, "make it so, as tensor.contiguous() does")
    return buffer


def _take_output(context: c_void_p, index: int, port: Port, device: Device, stream: int | None) -> DeviceTensor:
    shape = tuple(c.context_output_dims(context, index)[: len(port.shape or ())])
    owner = Handle(c.context_take_device_output, c.buffer_free, context, index)
    return DeviceTensor(
        owner,
        c.buffer_memory(owner),
        device,
        port.dtype.name,
        shape,
        element_type=port.dtype,
        _stream=stream if device.type == CUDA else None,
    )


def run_on_device(program: Program, context: c_void_p, values: Sequence[Value]) -> list[Value]:
    """Inputs may be on either side. The outputs that DLPack can describe stay on the device."""
    number, stream = program.placement or (0, None)
    device = Device(program.device_kind, number)
    if not c.context_stream(context):
        call(c.context_set_device, context, number, stream)
    # Given our stream, a DLPack producer makes it wait for the producer's own work. DLPack has no streams for OpenCL.
    consumer = c.context_stream(context) if device.type == CUDA else None
    borrowed: list[object] = []
    for index, (value, port) in enumerate(zip(values, program.inputs, strict=True)):
        if is_on_device(value):
            buffer = _borrow_input(value, port, device, consumer)
            shape = len(buffer.shape), c_dims(buffer.shape)
            call(c.context_set_device_input, context, index, dtype_code(port.dtype), *shape, buffer.data, buffer.offset)
            borrowed.append(buffer)
        else:
            array = convert_value(value, port)
            borrowed += [array, program.bind_input(context, index, array)]
    for index, port in enumerate(program.outputs):
        if is_plain_tensor(port):
            call(c.context_set_device_output, context, index, None, 0, 0)
    call(c.context_run, context)
    return [
        _take_output(context, index, port, device, stream)
        if is_plain_tensor(port)
        else program.read_output(context, index)
        for index, port in enumerate(program.outputs)
    ]
