"""`tvm.auto_scheduler`, on Tenon's tuner."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tenon.tvm._absent import absent_members
from tenon.tvm._tuning import log
from tenon.tvm._tuning.log import ApplyHistoryBest
from tenon.tvm._tuning.log import load_from_file as load_records
from tenon.tvm._tuning.task import Settings, Task
from tenon.tvm.te._building import Schedule, lower

__getattr__ = absent_members(__name__)

LocalBuilder = LocalRunner = HardwareParams = SketchPolicy = XGBModel = RandomModel = Settings


class LocalRPCMeasureContext(Settings):
    runner = Settings()


class RecordToFile:
    def __init__(self, filename: str | os.PathLike[str]) -> None:
        self.filename = filename


class TuningOptions:
    def __init__(
        self, num_measure_trials: int = 0, *_: Any, measure_callbacks: Iterable[Any] | None = None, **__: Any
    ) -> None:
        self.num_measure_trials, self.measure_callbacks = num_measure_trials, list(measure_callbacks or ())


def extract_tasks(
    mod: Any, params: Mapping[str, Any] | None, target: Any, *_: Any, **__: Any
) -> tuple[list[Task], list[int]]:
    return [Task(mod, params, target)], [1]


class TaskScheduler:
    def __init__(self, tasks: Sequence[Task], *_: Any, load_log_file: str | None = None, **__: Any) -> None:
        self.tasks = tasks
        self._earlier = list(log.read(load_log_file)) if load_log_file and os.path.exists(load_log_file) else []

    def tune(self, tune_option: TuningOptions, *_: Any, **__: Any) -> None:
        for task in self.tasks:
            for trial in task.trials(tune_option.num_measure_trials // len(self.tasks), self._earlier):
                for callback in tune_option.measure_callbacks:
                    log.append(callback.filename, [trial])


def register_workload(func_name: Any, f: Any = None, override: bool = False) -> Any:
    """A task is given the function itself, so none is kept."""
    return func_name if callable(func_name) else f or (lambda function: function)


class SearchTask(Task):
    """Of a function that returns the arguments of a te.compute."""

    def __init__(self, func: Callable[..., Any], args: Sequence[Any] = (), *, target: Any, **_: Any) -> None:
        self._arguments = list(func(*args))
        super().__init__(lower(self._arguments), None, target)

    def tune(self, tuning_options: TuningOptions, *_: Any, **__: Any) -> None:
        TaskScheduler([self]).tune(tuning_options)

    def apply_best(self, log_file: str | os.PathLike[str], *_: Any, **__: Any) -> tuple[Schedule, list[Any]]:
        return Schedule(self._arguments[-1], ApplyHistoryBest(log_file)), self._arguments
