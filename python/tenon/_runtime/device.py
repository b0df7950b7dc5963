"""Runs a GPU's model on tensors that are on its device, and leaves the outputs there."""

from collections.abc import Sequence
from ctypes import c_void_p
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tenon._binding.array import Array, c_dims, dtype_code, memory_of
from tenon._binding.container import Value, convert_value
from tenon._binding.dlpack import CUDA, Buffer, Device, borrow, device_of
from tenon._binding.error import TenonError
from tenon._binding.library import Handle, c, call
from tenon._binding.port import Port
from tenon._runtime.program import Program, is_plain_tensor

# DLPack's number for CUDA's default stream. A stream that Tenon makes is in order with it, and ends each run idle.
_DEFAULT_STREAM = 1


@dataclass
class _Order:
    """What may touch an output's memory."""

    stream: int | None  # the user's, which may not have written it yet
    is_shared: bool = False  # with another stream, which may still read it when it is dropped

    def follows(self, stream: int | None) -> bool:
        return (stream or _DEFAULT_STREAM) == (self.stream or _DEFAULT_STREAM)

    def give_back(self, buffer: c_void_p) -> None:
        (c.buffer_free if self.is_shared else c.buffer_recycle)(buffer)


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
    _order: _Order = field(default_factory=lambda: _Order(None), repr=False)

    def __dlpack__(self, *, stream: Any = None, **options: Any) -> Any:
        """A consumer on the same stream is in order already, and one that passes -1 keeps order itself."""
        if self.device.type != CUDA or not self._order.follows(stream):
            self._order.is_shared = True
            if self._order.stream and stream != -1:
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
        if isinstance(value, DeviceTensor) and value._order.follows(stream):
            buffer: Buffer = value
        else:
            # Given a stream, a lender makes it wait for the lender's own work. DLPack has no streams for OpenCL.
            buffer = borrow(value, stream or _DEFAULT_STREAM if device.type == CUDA else None)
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
    order = _Order(stream)
    owner = Handle(c.context_take_device_output, order.give_back, context, index)
    return DeviceTensor(
        owner, c.buffer_memory(owner), device, port.dtype.name, shape, element_type=port.dtype, _order=order
    )


def run_on_device(program: Program, context: c_void_p, values: Sequence[Value]) -> list[Value]:
    """Inputs may be on either side. The outputs that DLPack can describe stay on the device."""
    number, stream = program.placement or (0, None)
    device = Device(program.device_kind, number)
    borrowed: list[object] = []
    for index, (value, port) in enumerate(zip(values, program.inputs, strict=True)):
        if is_on_device(value):
            buffer = _borrow_input(value, port, device, stream)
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
