"""Inputs for the tools that run a source model themselves: those that are given, and others made up."""

from collections.abc import Mapping
from ctypes import c_void_p

import numpy as np
from numpy.typing import ArrayLike

from tenon._binding.array import Array, convert, wrap
from tenon._binding.error import TenonError
from tenon._binding.library import Handle, c, unknown_name
from tenon._binding.port import Port, read_ports


def _make_up(port: Port) -> Array:
    """Floats in [0, 1), or else zeros and ones, which nearly any table can be indexed by."""
    sizes = tuple(size for size in port.shape or () if isinstance(size, int))
    if sizes != port.shape or port.dtype.hasobject:
        raise TenonError("missing-input", f"input {port} cannot be made up", "give a typical value in `inputs`")
    values = np.random.default_rng(0).random(sizes)
    return np.asarray(np.round(values) if port.dtype.kind in "biu" else values).astype(port.dtype)


class Examples:
    """Passes, in calls, for a tensor for each of the source's inputs. `arrays` has them by name."""

    def __init__(self, source: Handle, options: Handle, given: Mapping[str, ArrayLike]) -> None:
        signature = Handle(c.source_inputs, c.signature_free, source, options)
        ports = read_ports(signature, c.signature_input_count, c.signature_input)
        for name in given.keys() - {port.name for port in ports}:
            raise unknown_name("input", name, [port.name for port in ports])
        self.arrays = {
            port.name: convert(given[port.name], port.dtype, port.name) if port.name in given else _make_up(port)
            for port in ports
        }
        self._tensors = [wrap(array) for array in self.arrays.values()]
        self._as_parameter_ = (c_void_p * len(ports))(*(tensor._as_parameter_ for tensor in self._tensors))
