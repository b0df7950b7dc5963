"""The log: a line of JSON for each trial, which holds Tenon's tuning records as they then were."""

import json
import os
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from tenon._binding.error import TenonError
from tenon._binding.warning import TenonWarning

_VERSION = 1
_applied: ContextVar[tuple[str, ...]] = ContextVar("tuning records", default=())


class MeasureInput(NamedTuple):
    target: str
    task: str  # the key of its model
    config: str  # the records


class MeasureResult(NamedTuple):
    costs: tuple[float, ...]  # the seconds of one run of the whole model
    error_no: int = 0
    all_cost: float = 0
    timestamp: float = 0


Trial = tuple[MeasureInput, MeasureResult]
Log = str | os.PathLike[str] | Iterable[Any] | None


def encode(given: MeasureInput, result: MeasureResult) -> str:
    return json.dumps({"tenon": _VERSION, **given._asdict(), **result._asdict()})


def _decode(line: str) -> Trial | None:
    try:
        entry = json.loads(line)
        if entry["tenon"] > _VERSION:
            raise TenonError(
                "newer-artifact", "this tuning log was written by a newer version of Tenon", "update Tenon"
            )
        return MeasureInput(*(str(entry[name]) for name in MeasureInput._fields)), MeasureResult(
            tuple(map(float, entry["costs"])), *(entry[name] for name in MeasureResult._fields[1:])
        )
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def load_from_file(filepath: str | os.PathLike[str]) -> Iterator[Trial]:
    try:
        text = Path(filepath).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise TenonError("unreadable-file", f"cannot read {os.fsdecode(filepath)!r}: {error.strerror}") from None
    trials = [_decode(line) for line in text.splitlines() if line.strip() and not line.startswith("#")]
    if None in trials:
        message = f"{trials.count(None)} lines of {os.fsdecode(filepath)!r} are ignored: "
        message += "Tenon did not write them, and cannot use TVM's schedules"
        warnings.warn(TenonWarning("tuning-ignored", message), stacklevel=3)
    return filter(None, trials)


def append(file: Any, trials: Iterable[Trial]) -> None:
    """Takes a path or an open file."""
    text = "".join(encode(*trial) + "\n" for trial in trials)
    if hasattr(file, "write"):
        file.write(text)
        return
    with open(file, "a", encoding="utf-8") as opened:
        opened.write(text)


def read(log: Log) -> Iterator[Trial]:
    """Takes a path, or a list of paths or trials."""
    for each in [log] if isinstance(log, str | os.PathLike) else log or ():
        yield from load_from_file(each) if isinstance(each, str | os.PathLike) else [each]


def best(trials: Iterable[Trial]) -> list[Trial]:
    """A trial keeps the winners of those before it, so the best of each task is its last."""
    return list({(given.target, given.task): (given, result) for given, result in trials}.values())


def _merged(texts: list[str]) -> str:
    """Those with the last one's header. A record starts with its kernel's key."""
    parts = [text.partition("\n\n") for text in texts]
    lines = {
        line.split()[0]: line
        for header, _, table in parts
        if header == parts[-1][0]
        for line in table.splitlines()
        if line.strip()
    }
    return f"{parts[-1][0]}\n\n" + "".join(f"{line}\n" for line in lines.values()) if parts else ""


def applied_records() -> str:
    return _applied.get()[-1] if _applied.get() else ""


class ApplyHistoryBest:
    """Builds within it follow the log."""

    def __init__(self, records: Log = None, *_: Any, **__: Any) -> None:
        self.trials = best(read(records))

    def __enter__(self) -> "ApplyHistoryBest":
        _applied.set((*_applied.get(), _merged([given.config for given, _ in self.trials])))
        return self

    def __exit__(self, *exception: object) -> None:
        _applied.set(_applied.get()[:-1])
