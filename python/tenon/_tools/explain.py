"""Writes the page that shows what the compiler does with a model."""

import os
from collections.abc import Mapping
from ctypes import byref, c_void_p, string_at
from typing import Any

from numpy.typing import ArrayLike

from tenon._binding.error import TenonError
from tenon._binding.files import write_file
from tenon._binding.library import c, call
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
    examples = Examples(job.source, job.options, inputs or {}) if profile else None
    page = c_void_p()
    try:
        with job.progress:
            if examples:
                call(c.source_explain_profiled, job.source, job.options, examples, thread_count(threads), byref(page))
            else:
                call(c.source_explain, job.source, job.options, byref(page))
    except TenonError:
        if page:
            write_file(path, string_at(page), job.source, job.options)
        raise
    else:
        write_file(path, string_at(page), job.source, job.options)
    finally:
        c.text_free(page)
    job.warnings.issue()
