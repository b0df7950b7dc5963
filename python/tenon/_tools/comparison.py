"""Finds where a model's outputs go wrong, by comparing with -O0, saved arrays or ONNX Runtime."""

from collections.abc import Mapping
from ctypes import byref, c_void_p
from itertools import count, takewhile
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tenon._binding.array import Array, dense, read_tensor, wrap
from tenon._binding.error import TenonError
from tenon._binding.library import Handle, c, c_integer, call, decode, encode, take_text
from tenon._binding.optional import require
from tenon._binding.progress import Progress
from tenon._compiler.source import Source
from tenon._frontends.dispatch import ModelLike, make_job
from tenon._model import thread_count
from tenon._tools.examples import Examples


def _read_tensor(tensor: int) -> tuple[str, Array]:
    return decode(c.tensor_name(tensor)), read_tensor(tensor)


class Finding:
    """The place where a model's outputs go wrong, from `tenon.compare`. It prints as `tenon compare` prints it.

    Attributes:
        code (str): `"wrong-number"`, `"not-a-number"` or, for an infinity, `"not-finite"`.
        layer (str): The first layer that shows the problem.
        op (str): That layer's operator.
        value (str): The name of the value that is wrong.
        stage (str): The cause: the name of a pass, `"schedules"`, `"codegen"`, `"import"` or `"rounding"`. It is empty
            for NaN and infinities.
        expected (numpy.ndarray | None): What the value should be, if that is known.
    """

    __module__ = "tenon"

    def __init__(self, comparison: Handle, progress: Progress) -> None:
        self._comparison, self._progress = comparison, progress
        finding, expected = c.comparison_finding(comparison), c.comparison_expected(comparison)
        parts = (c.error_code, c.error_layer, c.error_op, c.error_text)
        self.code, self.layer, self.op, self._text = (decode(part(finding)) for part in parts)
        self.value = decode(c.comparison_value(comparison))
        self.stage = decode(c.comparison_stage(comparison))
        self.expected = _read_tensor(expected)[1] if expected else None

    def reproducer(self) -> tuple[bytes, dict[str, Array]]:
        """Cuts the model down to the fewest layers found that still show the problem.

        Returns:
            Those layers as IR text, which `compile` takes, and their inputs by name.
        """
        text = c_void_p()
        with self._progress:
            call(c.comparison_reproducer, self._comparison, byref(text))
        tensors = takewhile(bool, (c.comparison_reproducer_input(self._comparison, index) for index in count()))
        return take_text(text).encode(), dict(map(_read_tensor, tensors))

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<tenon.Finding {self.code} at {self.op} {self.layer!r}, stage {self.stage!r}>"


def _run_onnxruntime(source: Source, feeds: Mapping[str, ArrayLike]) -> dict[str, Array]:
    """Every value of the main graph, with ONNX Runtime's own rewrites off."""
    onnx, onnxruntime = (require(name, "comparing with ONNX Runtime") for name in ("onnx", "onnxruntime"))
    copy = (onnx.load_from_string if isinstance(source.contents, bytes) else onnx.load)(source.contents)
    outputs = {output.name for output in copy.graph.output}
    names = [name for node in copy.graph.node for name in node.output if name and name not in outputs]
    copy.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(copy.SerializeToString(), options, providers=["CPUExecutionProvider"])
    values = zip(session.get_outputs(), session.run(None, feeds), strict=True)
    return {output.name: value for output, value in values if isinstance(value, np.ndarray)}


def compare(
    model: ModelLike,
    inputs: Mapping[str, ArrayLike] | None = None,
    *,
    reference: Mapping[str, ArrayLike] | Literal["onnxruntime"] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    int_atol: int = 0,
    threads: int | None = None,
    **options: Any,
) -> Finding | None:
    """Finds the first layer, and the pass, at which a model's outputs go wrong or stop being finite.

    The model is always compared with itself compiled at `opt_level=0`, and also with `reference` if one is given.

    Args:
        model: As for `compile`.
        inputs: Arrays by input name. Inputs that are left out are filled with random values, if their shapes are fixed.
        reference: The expected outputs or intermediate values by name, or `"onnxruntime"` to get them from that.
        rtol: A float may be off by `atol + rtol * (its magnitude + its array's mean magnitude)`.
        atol: See `rtol`. Both have defaults that suit the element type.
        int_atol: How far an integer may be off.
        threads: As for `compile`.
        **options: The arguments of `compile`, other than `device` and `stream`.

    Returns:
        The first difference, or `None` if there is none.
    """
    job = make_job(model, **options)
    examples = Examples(job.source, job.options, inputs or {})
    if isinstance(reference, str):
        if reference != "onnxruntime":
            raise TenonError("invalid-argument", f"the reference is arrays by name or 'onnxruntime', not {reference!r}")
        constants = {name: np.asarray(value) for name, value in (options.get("constants") or {}).items()}
        reference = _run_onnxruntime(job.converted, examples.arrays | constants)
    tensors = {name: wrap(dense(value, name)) for name, value in (reference or {}).items()}
    comparison = Handle(c.comparison_create, c.comparison_free, job.source, job.options, borrowed=job)
    for name, tensor in tensors.items():
        call(c.comparison_add_reference, comparison, encode(name), tensor)
    tolerances = (-1.0 if tolerance is None else tolerance for tolerance in (rtol, atol))
    c.comparison_set_tolerance(comparison, *tolerances, c_integer(int_atol, "int_atol", bits=64))
    with job.progress:
        call(c.comparison_run, comparison, examples, thread_count(threads))
    job.warnings.issue()
    return Finding(comparison, job.progress) if c.comparison_finding(comparison) else None
