"""Tunes a model, a step at a time, so that an interrupt is seen between steps."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from tenon._binding.library import Handle, c, call, encode_path
from tenon._compiler.job import Job
from tenon._frontends.dispatch import ModelLike
from tenon._model import thread_count
from tenon._tools.examples import Examples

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


def _show_progress(tuner: Handle | None) -> None:
    """Draws the bar, or with None erases it."""
    if not (sys.stderr and sys.stderr.isatty()):
        return
    done = c.tuner_progress(tuner) if tuner else 0
    bar = f"tuning [{'#' * int(done * _BAR_WIDTH):{_BAR_WIDTH}}] {done:4.0%}"
    print(f"\r{bar}" if tuner else f"\r{' ' * len(bar)}\r", end="", file=sys.stderr, flush=True)


def tune(
    model: ModelLike,
    records: str | os.PathLike[str],
    *,
    budget: float = 60,
    inputs: Mapping[str, ArrayLike] | None = None,
    threads: int | None = None,
    **options: Any,
) -> TuningResult:
    """Measures other ways to compute a model's kernels, and records the faster ones for `compile(tuning=records)`.

    The arguments not listed here are those of `compile`, which must be given the same ones.

    Args:
        records: The file to write. If it exists, tuning goes on from where it stopped.
        budget: Seconds to spend. One round is done however few they are.
        inputs: Typical inputs by name. Others are made up, if their shapes are fixed.
    """
    job = Job(model, **options)
    examples = Examples(job.source, job.options, inputs or {})
    arguments = job.source, job.options, examples, thread_count(threads), float(budget), encode_path(records)
    tuner = Handle(c.tuner_create, c.tuner_free, *arguments, borrowed=job)
    while not c.tuner_is_done(tuner):
        _show_progress(tuner)
        try:
            call(c.tuner_step, tuner)
        finally:
            _show_progress(None)
        job.warnings.issue(depth=1)
    counts = c.tuner_kernel_count(tuner), c.tuner_improved_count(tuner), c.tuner_untried_count(tuner)
    return TuningResult(*counts, c.tuner_untuned_seconds(tuner), c.tuner_tuned_seconds(tuner))
