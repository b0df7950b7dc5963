"""Quantizes a model."""

import math
import os
from collections.abc import Iterable, Mapping
from ctypes import byref, c_bool, c_double, c_void_p
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from tenon._binding.array import dense, wrap
from tenon._binding.library import Handle, c, call, decode, encode, encode_path, unknown_name
from tenon._compiler.job import Job
from tenon._compiler.source import Shape
from tenon._frontends.dispatch import ModelLike, make_job


@dataclass(frozen=True)
class Quantization:
    """The result of `tenon.quantize`.

    Attributes:
        error: The largest relative L2 error of any output on any one sample, or `None` without samples.
        noise: For each layer, the relative error that rounding adds to its matmul or convolution, largest first.
        left_in_float: The layers that were not quantized, in order to meet `max_error`.
    """

    __module__ = "tenon"

    error: float | None
    noise: dict[str, float]
    left_in_float: tuple[str, ...]


def _add_sample(quantizer: Handle, names: list[str], number: int, sample: Mapping[str, ArrayLike] | ArrayLike) -> None:
    given = sample if isinstance(sample, Mapping) else dict(zip(names, [sample], strict=False))
    for name in given.keys() - names:
        raise unknown_name("input", name, names)
    tensors = [wrap(dense(given[name], name)) if name in given else None for name in names]
    pointers = (c_void_p * len(names))(*(tensor._as_parameter_ if tensor else None for tensor in tensors))
    call(c.quantizer_add_sample, quantizer, encode(f"number {number}"), pointers)


def _report(quantizer: Handle) -> Quantization:
    noises, left = {}, []
    for index in range(c.quantizer_layer_count(quantizer)):
        noise, stays_float = c_double(), c_bool()
        name = decode(c.quantizer_layer(quantizer, index, byref(noise), byref(stays_float)))
        noises[name] = noise.value
        if stays_float:
            left.append(name)
    error = c.quantizer_error(quantizer)
    return Quantization(None if math.isnan(error) else error, noises, tuple(left))


def quantize(
    model: ModelLike,
    output: str | os.PathLike[str],
    samples: Iterable[Mapping[str, ArrayLike] | ArrayLike] = (),
    *,
    mode: str = "static",
    calibration: str = "mse",
    max_error: float | None = None,
    shapes: Mapping[str, Shape] | None = None,
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
) -> Quantization:
    """Quantizes a model, and writes the result: as ONNX for an ONNX or Keras model, and otherwise as IR text.

    Args:
        model: As for `compile`.
        output: The file to write. It is replaced atomically.
        samples: Typical inputs, each a dict by input name, or an array for a model with one input.
        mode: `"static"` (8-bit weights and activations, which needs samples), `"dynamic"` (activation ranges found at
            run time), or weight-only quantization: `"weights8"` or `"weights4"`.
        calibration: How static ranges are chosen: `"minmax"`, `"percentile"` or `"mse"`.
        max_error: Leave the noisiest layers in float until `Quantization.error` is no more than this. Without it, a
            model whose error is over 0.5 is rejected; `math.inf` accepts any.
        shapes: As for `compile`. IR text keeps them; for ONNX they apply only while the samples run.
        example_inputs: As for `compile`.
        dynamic_shapes: As for `compile`.

    Returns:
        The measured error, and each layer's share of it.
    """
    job = make_job(model, shapes=shapes, example_inputs=example_inputs, dynamic_shapes=dynamic_shapes)
    return run_quantizer(job, output, samples, mode, calibration, max_error)


def run_quantizer(
    job: Job,
    output: str | os.PathLike[str],
    samples: Iterable[Mapping[str, ArrayLike] | ArrayLike],
    mode: str,
    calibration: str,
    max_error: float | None,
    skipped_layers: Iterable[str] = (),
) -> Quantization:
    quantizer = Handle(c.quantizer_create, c.quantizer_free, job.source, job.options, encode(mode), borrowed=job)
    call(c.quantizer_set_calibration, quantizer, encode(calibration))
    for name in skipped_layers:
        call(c.quantizer_skip_layer, quantizer, encode(name))
    if max_error is not None:
        call(c.quantizer_set_max_error, quantizer, float(max_error))
    names = [port.name for port in job.declared_inputs()]
    for number, sample in enumerate(samples):
        _add_sample(quantizer, names, number, sample)
    with job.progress:
        call(c.quantizer_write, quantizer, encode_path(output))
    return _report(quantizer)
