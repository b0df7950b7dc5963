"""The description of a model's input or output."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tenon._binding.array import numpy_dtype
from tenon._binding.library import c, decode

_KINDS = {1: "tensor", 2: "sequence", 3: "optional", 4: "optional sequence"}


@dataclass(frozen=True)
class Port:
    """The description of a model's input or output.

    Attributes:
        name: Its name in the source model.
        dtype: The type of its elements.
        shape: For each axis its size, or for a dynamic axis its symbol or expression (`"batch"`, `"2*n"`).
            `None` for an input whose rank the model does not declare.
        kind: `"tensor"`, or a container of tensors of that type and shape: `"sequence"` (a list of arrays),
            `"optional"` (an array or `None`) or `"optional sequence"`. An axis on which they may differ is `"?"`.
    """

    __module__ = "tenon"

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...] | None
    kind: str = "tensor"

    def __str__(self) -> str:
        sizes = "..." if self.shape is None else ", ".join(map(str, self.shape))
        return f"{self.name}: {'' if self.kind == 'tensor' else self.kind + ' '}{self.dtype}[{sizes}]"


class _Ports(NamedTuple):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


class Signature(_Ports):
    """The result of `tenon.check`. It unpacks as `inputs, outputs`.

    Attributes:
        inputs (tuple[Port, ...]): The model's inputs, in order.
        outputs (tuple[Port, ...]): Its outputs, in order.
        requirements: A PyTorch export's guards: what it assumed of sizes, such as `"x.shape[1] >= 2"`. The compiled
            model rejects inputs that fail one.
    """

    requirements: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return (
            f"{super().__repr__()[:-1]}, requirements={self.requirements})" if self.requirements else super().__repr__()
        )


def _read_dim(port: int, axis: int) -> int | str:
    size: int = c.port_dim(port, axis)
    return size if size >= 0 else decode(c.port_dim_symbol(port, axis) or b"?")


def _read_port(port: int) -> Port:
    rank = c.port_rank(port)
    shape = tuple(_read_dim(port, axis) for axis in range(rank)) if rank >= 0 else None
    return Port(decode(c.port_name(port)), numpy_dtype(c.port_dtype(port)), shape, _KINDS[c.port_kind(port)])


def read_ports(owner: Any, count: Callable[[Any], int], port_at: Callable[[Any, int], int]) -> tuple[Port, ...]:
    return tuple(_read_port(port_at(owner, index)) for index in range(count(owner)))
