"""What the library knows of Relay: its operators, its text, its types, and any model in its terms."""

import json
from collections.abc import Callable
from ctypes import byref, c_void_p
from typing import Any

from tenon._binding.array import Array
from tenon._binding.library import Handle, c, call, take_text
from tenon._compiler.job import Job
from tenon._compiler.source import Source, open_source
from tenon._compiler.weights import read_listing

Tensors = list[tuple[str, Array]]


def _tensors(function: Callable[..., int], source: Handle, *arguments: Any) -> Tensors:
    listing = Handle(function, c.weights_free, source, *arguments, borrowed=source)
    return [(tensor.name, tensor.read()) for tensor in read_listing(listing)]


def operator_rows() -> list[list[str]]:
    """The family, the name and the parameters of each."""
    text = c_void_p()
    call(c.relay_operators, byref(text))
    return [line.split(" ", 2) for line in take_text(text).splitlines()]


def parse_tree(source: Source) -> tuple[list[Any], Tensors]:
    text = c_void_p()
    tensors = _tensors(c.relay_parse, open_source(source), byref(text))
    return json.loads(take_text(text)), tensors


def infer_types(job: Job) -> dict[str, Any]:
    text = c_void_p()
    call(c.relay_infer_types, job.source, job.options, byref(text))
    return json.loads(take_text(text))


def known_outputs(job: Job) -> Tensors:
    return _tensors(c.relay_fold, job.source, job.options)


def raised(job: Job) -> tuple[str, Tensors]:
    text = c_void_p()
    tensors = _tensors(c.relay_raise, job.source, job.options, byref(text))
    return take_text(text), tensors
