"""Guesses the shape of an output that is sized at run time, so that the run can write it to the caller's array."""

from collections.abc import Sequence

from tenon._binding.container import Value
from tenon._binding.port import Port


class Forecast:
    """An axis named like one of an input has its size, and any other the size that it last had.

    It is only a guess even so, because two symbols may have one name. A wrong one costs a copy.
    """

    def __init__(self, output: Port, inputs: Sequence[Port]) -> None:
        sources = {
            size: (index, axis)
            for index, port in enumerate(inputs)
            for axis, size in enumerate(port.shape or ())
            if port.kind == "tensor" and isinstance(size, str)
        }
        sizes = output.shape or ()
        self._followers = [(axis, *sources[size]) for axis, size in enumerate(sizes) if size in sources]
        self.last = tuple(size if isinstance(size, int) else 0 for size in sizes)

    def shape(self, values: Sequence[Value]) -> list[int]:
        """`values` have been bound, and so have their ports' ranks."""
        sizes = list(self.last)
        for axis, index, source_axis in self._followers:
            sizes[axis] = values[index].shape[source_axis]
        return sizes
