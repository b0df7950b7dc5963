"""Reads the named weights of a source model."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenon._array import Array, copy_from, numpy_dtype
from tenon._frontends import ModelLike
from tenon._job import Job
from tenon._library import Handle, c, decode


def each_weight(job: Job, dtype_of: Callable[[int], np.dtype[Any] | None] = numpy_dtype) -> Iterator[tuple[str, Array]]:
    """Copies, made one at a time. A weight for whose type `dtype_of` gives None comes as a vector of its bytes."""
    frozen = job.converted.frozen or {}
    listing = Handle(c.source_weights, c.weights_free, job.source, job.options, borrowed=job.source)
    job.warnings.issue(depth=2)
    for index in range(c.weights_count(listing)):
        tensor = c.weights_tensor(listing, index)
        name, code = decode(c.tensor_name(tensor)), c.tensor_dtype(tensor)
        shape, dtype = tuple(c.tensor_dims(tensor)[: c.tensor_rank(tensor)]), dtype_of(code)
        if dtype is None:
            shape, dtype = (-(-c.tensor_count(tensor) * c.dtype_bits(code) // 8),), np.dtype(np.uint8)
        if name not in frozen:
            yield name, copy_from(c.tensor_data(tensor), shape, dtype)
    yield from ((name, array.copy()) for name, array in frozen.items())


def weights(model: ModelLike, **options: Any) -> dict[str, Array]:
    """Copies of a model's weights, under the names that `params=` takes. It takes the arguments of `compile`."""
    return dict(each_weight(Job(model, **options)))
