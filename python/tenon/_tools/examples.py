"""Inputs for the tools that run a source model themselves: those that are given, and random ones for the rest."""

from collections.abc import Mapping
from ctypes import byref, c_uint64, c_void_p

from numpy.typing import ArrayLike

from tenon._binding.array import Array, c_dims, convert, dtype_code, read_tensor, wrap
from tenon._binding.error import TenonError
from tenon._binding.library import Handle, c, unknown_name
from tenon._binding.port import Port, read_ports


def _random(port: Port, seed: c_uint64) -> Array:
    """The values that the `tenon` command would use."""
    sizes = tuple(size for size in port.shape or () if isinstance(size, int))
    if sizes != port.shape:
        message = f"input {port} has a dynamic shape, so no random value can stand in for it"
        raise TenonError("missing-input", message, "give a typical value in `inputs`")
    return read_tensor(
        Handle(c.tensor_random, c.tensor_free, dtype_code(port.dtype), len(sizes), c_dims(sizes), byref(seed))
    )


class Examples:
    """Passes, in calls, for a tensor for each of the source's inputs. `arrays` has them by name."""

    def __init__(self, source: Handle, options: Handle, given: Mapping[str, ArrayLike]) -> None:
        signature = Handle(c.source_inputs, c.signature_free, source, options)
        ports = read_ports(signature, c.signature_input_count, c.signature_input)
        for name in given.keys() - {port.name for port in ports}:
            raise unknown_name("input", name, [port.name for port in ports])
        seed = c_uint64(0)
        self.arrays = {
            port.name: convert(given[port.name], port.dtype, port.name) if port.name in given else _random(port, seed)
            for port in ports
        }
        self._tensors = [wrap(array) for array in self.arrays.values()]
        self._as_parameter_ = (c_void_p * len(ports))(*(tensor._as_parameter_ for tensor in self._tensors))
