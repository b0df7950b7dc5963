"""Tunes a model's kernels."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from tenon._binding.library import Handle, c, call, encode_path
from tenon._frontends.dispatch import ModelLike, make_job
from tenon._model import thread_count
from tenon._tools.examples import Examples


@dataclass(frozen=True)
class TuningResult:
    """The result of `tenon.tune`.

    Attributes:
        kernels: The number of distinct kernels that have more than one candidate schedule.
        improved: How many of them the records make faster.
        untried: The number of candidates that the budget left no time for. Tuning again resumes with them.
        untuned_seconds: The time of one run of the model without the records.
        tuned_seconds: The time of one run with them.
    """

    __module__ = "tenon"

    kernels: int
    improved: int
    untried: int
    untuned_seconds: float
    tuned_seconds: float


def tune(
    model: ModelLike,
    records: str | os.PathLike[str],
    *,
    budget: float = 60,
    inputs: Mapping[str, ArrayLike] | None = None,
    threads: int | None = None,
    **options: Any,
) -> TuningResult:
    """Times other schedules for a model's kernels, and records the faster ones for `compile(tuning=records)`.

    Args:
        model: As for `compile`.
        records: The file to write. If it exists, tuning resumes from it. Ctrl-C keeps the rounds that have finished.
        budget: The seconds to spend. At least one round is always done.
        inputs: Typical arrays by input name. Inputs that are left out are filled with random values, if their shapes
            are fixed.
        threads: The number of threads to tune for, as for `compile`.
        **options: The arguments of `compile`, other than `device` and `stream`. Compile with the same ones afterwards.

    Returns:
        What was tried, and the model's time with and without the records.
    """
    job = make_job(model, **options)
    examples = Examples(job.source, job.options, inputs or {})
    arguments = job.source, job.options, examples, thread_count(threads), float(budget), encode_path(records)
    tuner = Handle(c.tuner_create, c.tuner_free, *arguments, borrowed=job)
    with job.progress.of_whole(lambda: c.tuner_progress(tuner)):
        while not c.tuner_is_done(tuner):
            call(c.tuner_step, tuner)
            if job.warnings:
                job.progress.erase()
                job.warnings.issue()
    counts = c.tuner_kernel_count(tuner), c.tuner_improved_count(tuner), c.tuner_untried_count(tuner)
    return TuningResult(*counts, c.tuner_untuned_seconds(tuner), c.tuner_tuned_seconds(tuner))
