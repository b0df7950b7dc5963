"""A model in a format that the library reads."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tenon._binding.array import Array, dense, wrap
from tenon._binding.error import TenonError
from tenon._binding.library import Handle, c, call, encode, encode_path
from tenon._compiler.params import encode_params

Shape = Sequence[int | str | None]
# Weights by name, or the path or the bytes of an MXNet .params file.
ParamsLike = str | os.PathLike[str] | bytes | bytearray | memoryview | Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Source:
    """A model that needs no framework, made by `tenon.convert`. It can be pickled, and is accepted wherever a model is.

    Attributes:
        contents: The bytes of a file that the `tenon` command reads, or the path of one.
        name: The name that error messages use for the bytes.
        params: The bytes of the weights or their path, for a format that keeps them apart from the graph.
        shapes: Shapes by input name, for the inputs to which the caller of `compile` gives none.
        folder: The folder that holds the model's external data, when `contents` is bytes.
        weights: Arrays by name that take the place of the model's own.
        frozen: Weights that exporting has written into the graph, and that therefore cannot be replaced.
        external_data: The bytes of external data by location, in place of those files.
        origins: The files that a framework made the bytes from. No function overwrites them.
    """

    __module__ = "tenon"

    contents: bytes | str | os.PathLike[str] = field(repr=False)
    name: str = "<memory>"
    params: bytes | str | os.PathLike[str] | None = field(default=None, repr=False)
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    folder: str | os.PathLike[str] | None = None
    # The pickles of 0.1 lack these, and so read the class's defaults.
    weights: Mapping[str, Array] | None = field(default=None, repr=False)
    frozen: Mapping[str, Array] | None = field(default=None, repr=False)
    external_data: Mapping[str, bytes] | None = field(default=None, repr=False)
    origins: tuple[str, ...] = ()


def with_weights(source: Source, arrays: Mapping[str, Any]) -> Source:
    """The same model with copies of `arrays` in place of its weights. The library checks them when it is used."""
    weights, frozen = dict(source.weights or {}), source.frozen or {}
    for name, value in arrays.items():
        array = dense(value, name)
        if name not in frozen:
            weights[name] = array.copy()
        elif not np.array_equal(array, frozen[name], equal_nan=True):
            message = f"{name!r} cannot be replaced, since exporting wrote its value into the graph"
            raise TenonError("cannot-replace", message, "load the weights in their framework, and import that model")
    return replace(source, weights=weights)


def _open_graph(source: Source, borrowed: object) -> Handle:
    contents = source.contents
    if not isinstance(contents, bytes):
        return Handle(c.source_open, c.source_free, encode_path(contents), borrowed=borrowed)
    arguments = contents, len(contents), encode(source.name), encode_path(source.folder) if source.folder else None
    return Handle(c.source_from_memory, c.source_free, *arguments, borrowed=borrowed)


def _takes_params(source: Source) -> bool:
    """Whether its format keeps the weights apart from the graph."""
    return bool(c.source_takes_params(_open_graph(source, source)))


def with_arguments(source: Source, shapes: Mapping[str, Shape] | None, params: ParamsLike | None) -> Source:
    """The same model with the `shapes` and `params` arguments of `tenon.compile` applied."""
    if isinstance(params, Mapping) and not _takes_params(source):
        source = with_weights(source, params)
    elif params is not None:
        params = bytes(params) if isinstance(params, bytearray | memoryview) else params
        source = replace(source, params=encode_params(params) if isinstance(params, Mapping) else params, weights=None)
    return replace(source, shapes={**source.shapes, **shapes}) if shapes else source


def open_source(source: Source) -> Handle:
    tensors = {name: wrap(dense(array, name)) for name, array in (source.weights or {}).items()}
    handle = _open_graph(source, (source, tensors))
    for name, tensor in tensors.items():
        call(c.source_set_weight, handle, encode(name), tensor)
    if isinstance(source.params, bytes):
        call(c.source_set_params_from_memory, handle, source.params, len(source.params))
    elif source.params is not None:
        call(c.source_set_params, handle, encode_path(source.params))
    for location, contents in (source.external_data or {}).items():
        call(c.source_add_external_data, handle, encode(location), contents, len(contents))
    return handle
