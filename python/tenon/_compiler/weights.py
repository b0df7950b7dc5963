"""Reads the named weights of a source model."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tenon._binding.array import Array, copy_from, numpy_dtype
from tenon._binding.library import Handle, c, decode
from tenon._compiler.job import Job


class Weight(NamedTuple):
    """A weight where the library holds it. `code` is that of its type."""

    name: str
    code: int
    shape: tuple[int, ...]
    tensor: int
    owner: Handle

    def read(self) -> Array:
        return copy_from(c.tensor_data(self.tensor), self.shape, numpy_dtype(self.code))

    def read_bytes(self) -> Array:
        size = -(-c.tensor_count(self.tensor) * c.dtype_bits(self.code) // 8)
        return copy_from(c.tensor_data(self.tensor), (size,), np.dtype(np.uint8))


def read_listing(listing: Handle) -> Iterator[Weight]:
    for index in range(c.weights_count(listing)):
        tensor = c.weights_tensor(listing, index)
        name, shape = decode(c.tensor_name(tensor)), tuple(c.tensor_dims(tensor)[: c.tensor_rank(tensor)])
        yield Weight(name, c.tensor_dtype(tensor), shape, tensor, listing)


def replaceable_weights(job: Job) -> Iterator[Weight]:
    listing = Handle(c.source_weights, c.weights_free, job.source, job.options, borrowed=job.source)
    job.warnings.issue()
    return (weight for weight in read_listing(listing) if weight.name not in (job.converted.frozen or {}))
