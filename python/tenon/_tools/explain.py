"""Writes the page that shows what the compiler does with a model."""

import os
from collections.abc import Mapping
from ctypes import byref, c_void_p
from typing import Any

from numpy.typing import ArrayLike

from tenon._binding.files import write_file
from tenon._binding.library import c, call, take_text
from tenon._frontends.dispatch import ModelLike, make_job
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

    Args:
        model: As for `compile`.
        path: The file to write.
        profile: Whether to time each kernel.
        inputs: Arrays by input name, for the profile. Inputs that are left out are filled with random values, if their
            shapes are fixed.
        threads: The number of threads for the profile, as for `compile`.
        **options: The arguments of `compile`, other than `device` and `stream`.

    Raises:
        TenonError: If the model is rejected. The page is still written, and shows where and why.
    """
    job = make_job(model, **options)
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
    job.warnings.issue()
