"""`tvm.meta_schedule`'s calls for Relay, on Tenon's tuner. This one module stands for its sub-modules too."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tenon.tvm._absent import absent_members
from tenon.tvm._tuning import log
from tenon.tvm._tuning.task import Settings, Task
from tenon.tvm.relay import build_module, vm
from tenon.tvm.transform import PassContext

__getattr__ = absent_members(__name__)

LocalBuilder = LocalRunner = EvaluatorConfig = XGBModel = Settings


class JSONDatabase(log.ApplyHistoryBest):
    """Builds within it follow its log."""

    def __init__(
        self, path_workload: Any = None, path_tuning_record: Any = None, *, work_dir: Any = None, **_: Any
    ) -> None:
        self.path = Path(path_tuning_record or os.path.join(work_dir, "database_tuning_record.json"))
        super().__init__(self.path if self.path.exists() else None)

    def commit(self, trial: log.Trial) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        log.append(self.path, [trial])
        self.trials = log.best([*self.trials, trial])

    def __len__(self) -> int:
        return len(self.trials)


def extract_tasks(mod: Any, target: Any, params: Mapping[str, Any] | None, **_: Any) -> list[Task]:
    return [Task(mod, params, target)]


def extracted_tasks_to_tune_contexts(
    extracted_tasks: Sequence[Task], *_: Any, **__: Any
) -> tuple[list[Task], list[int]]:
    return list(extracted_tasks), [1] * len(extracted_tasks)


def tune_tasks(
    *,
    tasks: Sequence[Task],
    work_dir: Any,
    max_trials_global: int,
    max_trials_per_task: int | None = None,
    database: Any = None,
    **_: Any,
) -> JSONDatabase:
    database = database if isinstance(database, JSONDatabase) else JSONDatabase(work_dir=work_dir)
    for task in tasks:
        for trial in task.trials(
            min(max_trials_global // len(tasks), max_trials_per_task or max_trials_global), database.trials
        ):
            database.commit(trial)
    return database


def tune_relay(
    mod: Any, params: Mapping[str, Any] | None, target: Any, work_dir: Any, max_trials_global: int, **settings: Any
) -> JSONDatabase:
    return tune_tasks(
        tasks=extract_tasks(mod, target, params), work_dir=work_dir, max_trials_global=max_trials_global, **settings
    )


def compile_relay(
    database: JSONDatabase,
    mod: Any,
    target: Any,
    params: Mapping[str, Any] | None,
    *,
    backend: str = "graph",
    opt_level: int = 3,
    disabled_pass: Any = None,
    **_: Any,
) -> Any:
    with database, PassContext(opt_level, disabled_pass=disabled_pass):
        return (vm.compile if backend == "vm" else build_module.build)(mod, target, params=params)
