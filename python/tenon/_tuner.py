"""Tunes a model, a step at a time, so that an interrupt is seen between steps."""

import os
import sys
from collections.abc import Mapping
from ctypes import c_void_p
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tenon._array import Array, convert, wrap
from tenon._compiler import Shape, Source, make_options, open_source
from tenon._error import TenonError
from tenon._library import Handle, c, call, encode_path, unknown_name
from tenon._model import thread_count
from tenon._port import Port, read_ports
from tenon._warning import Warnings

_BAR_WIDTH = 30


@dataclass(frozen=True)
class TuningResult:
    """What `tenon.tune` achieved.

    Attributes:
        kernels: How many distinct kernels have a choice to make.
        improved: How many of them the records make faster.
        untried: The candidates that the budget left no time for. Tuning again goes on with them.
        untuned_seconds: One run of the model without the records.
        tuned_seconds: One run with them.
    """

    __module__ = "tenon"

    kernels: int
    improved: int
    untried: int
    untuned_seconds: float
    tuned_seconds: float


def _make_up(port: Port) -> Array:
    """Floats in [0, 1), or else zeros and ones, which nearly any table can be indexed by."""
    sizes = tuple(size for size in port.shape or () if isinstance(size, int))
    if sizes != port.shape or port.dtype.hasobject:
        raise TenonError("missing-input", f"input {port} cannot be made up", "give a typical value in `inputs`")
    values = np.random.default_rng(0).random(sizes)
    return np.asarray(np.round(values) if port.dtype.kind in "biu" else values).astype(port.dtype)


def _examples(source: Handle, options: Handle, given: Mapping[str, ArrayLike]) -> list[Handle]:
    signature = Handle(c.source_inputs, c.signature_free, source, options)
    ports = read_ports(signature, c.signature_input_count, c.signature_input)
    for name in given.keys() - {port.name for port in ports}:
        raise unknown_name("input", name, [port.name for port in ports])
    arrays = (
        convert(given[port.name], port.dtype, port.name) if port.name in given else _make_up(port) for port in ports
    )
    return [wrap(array) for array in arrays]


def _show_progress(tuner: Handle | None) -> None:
    """Draws the bar, or with None erases it."""
    if not (sys.stderr and sys.stderr.isatty()):
        return
    done = c.tuner_progress(tuner) if tuner else 0
    bar = f"tuning [{'#' * int(done * _BAR_WIDTH):{_BAR_WIDTH}}] {done:4.0%}"
    print(f"\r{bar}" if tuner else f"\r{' ' * len(bar)}\r", end="", file=sys.stderr, flush=True)


def tune(
    model: Source,
    records: str | os.PathLike[str],
    *,
    budget: float = 60,
    inputs: Mapping[str, ArrayLike] | None = None,
    shapes: Mapping[str, Shape] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    operators: Mapping[str, str] | None = None,
    target: str = "native",
    opt_level: int = 3,
    precision: str = "float32",
    threads: int | None = None,
) -> TuningResult:
    """Measures other ways to compute a model's kernels, and records the faster ones for `compile(tuning=records)`.

    The arguments not listed here are those of `compile`, which must be given the same ones.

    Args:
        records: The file to write. If it exists, tuning goes on from where it stopped.
        budget: Seconds to spend. One round is done however few they are.
        inputs: Typical inputs by name. Others are made up, if their shapes are fixed.
    """
    options = make_options(shapes, constants, operators, target, opt_level, precision)
    warnings = Warnings(options)
    source = open_source(model)
    tensors = _examples(source, options, inputs or {})
    pointers = (c_void_p * len(tensors))(*(tensor._as_parameter_ for tensor in tensors))
    arguments = source, options, pointers, thread_count(threads), float(budget), encode_path(records)
    tuner = Handle(c.tuner_create, c.tuner_free, *arguments, borrowed=source)
    while not c.tuner_is_done(tuner):
        _show_progress(tuner)
        try:
            call(c.tuner_step, tuner)
        finally:
            _show_progress(None)
        warnings.issue(depth=1)
    counts = c.tuner_kernel_count(tuner), c.tuner_improved_count(tuner), c.tuner_untried_count(tuner)
    return TuningResult(*counts, c.tuner_untuned_seconds(tuner), c.tuner_tuned_seconds(tuner))
