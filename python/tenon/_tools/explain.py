"""Writes the page that shows what the compiler does with a model."""

import os
from collections.abc import Mapping
from ctypes import byref, c_void_p
from typing import Any

from numpy.typing import ArrayLike

from tenon._binding.files import write_file
from tenon._binding.library import c, call, take_text
from tenon._compiler.job import Job
from tenon._frontends.dispatch import ModelLike
from tenon._model import thread_count
from tenon._tools.examples import Examples


def explain(
    model: ModelLike,
    path: str | os.PathLike[str],
    *,
    profile: bool = False,
    inputs: Mapping[str, ArrayLike] | None = None,
    threads: int | None = None,
    **options: Any,
) -> None:
    """Writes one self-contained HTML page about a model: its layers, kernels, algorithms, code and memory.

    If the model is refused, the page shows where and why, and then the TenonError is raised.

    Args:
        model: As for `compile`, whose other arguments are taken too.
        path: The file to write.
        profile: Whether to time each kernel.
        inputs: For the profile, by name. Others are made up, if their shapes are fixed.
    """
    job = Job(model, **options)
    page = c_void_p()
    try:
        if profile:
            examples = Examples(job.source, job.options, inputs or {})
            call(c.source_explain_profiled, job.source, job.options, examples, thread_count(threads), byref(page))
        else:
            call(c.source_explain, job.source, job.options, byref(page))
    finally:
        if page:
            write_file(path, take_text(page).encode("ascii"), job.source, job.options)
    job.warnings.issue(depth=1)
