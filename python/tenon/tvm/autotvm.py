"""`tvm.autotvm`, on Tenon's tuner. This one module stands for its sub-modules too."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from tenon._binding.files import write_file
from tenon.tvm._absent import absent_members, warn_unused
from tenon.tvm._tuning import log
from tenon.tvm._tuning.log import ApplyHistoryBest, MeasureInput, MeasureResult, encode, load_from_file
from tenon.tvm._tuning.task import Settings, Task

__getattr__ = absent_members(__name__)

apply_history_best = apply_graph_best = FallbackContext = ApplyHistoryBest
LocalBuilder = LocalRunner = measure_option = Settings
GLOBAL_SCOPE = SimpleNamespace(silent=False, in_tuning=False)


def extract_from_program(
    mod: Any, params: Mapping[str, Any] | None, target: Any, target_host: Any = None, ops: Any = None
) -> list[Task]:
    """One task, whatever `ops` lists."""
    return [Task(mod, params, target)]


class Tuner:
    """Every kind searches as Tenon's does."""

    def __init__(self, task: Task, *_: Any, **__: Any) -> None:
        self.task, self._trials = task, list[log.Trial]()

    def load_history(self, data_set: Iterable[log.Trial], min_seed_records: int = 0) -> None:
        self._trials += data_set

    def tune(
        self,
        n_trial: int,
        measure_option: Any = None,
        early_stopping: int | None = None,
        callbacks: Iterable[Callable[..., None]] = (),
        si_prefix: str = "G",
    ) -> None:
        for given, result in self.task.trials(n_trial, self._trials):
            self._trials.append((given, result))
            self.best_config, self.best_measure_pair = given.config, (given, result)
            for callback in callbacks:
                callback(self, [given], [result])


XGBTuner = GATuner = RandomTuner = GridSearchTuner = DropletTuner = Tuner


class DPTuner:
    """The graph tuner chose layouts, as every build by Tenon does. This only passes the log on."""

    def __init__(self, graph: Any, input_shapes: Any, records: log.Log, *_: Any, **__: Any) -> None:
        self._trials = log.best(log.read(records))

    def benchmark_layout_transform(self, *_: Any, **__: Any) -> None:
        warn_unused("the graph tuner", "Tenon chooses layouts in every build")

    def run(self, **_: Any) -> None:
        """There is nothing left to choose."""

    def write_opt_sch2record_file(self, record_file: str = "graph_opt_schedule.log") -> None:
        log.append(record_file, self._trials)


PBQPTuner = DPTuner


def log_to_file(file_out: Any, protocol: str = "json") -> Callable[..., None]:
    return lambda _, inputs, results: log.append(file_out, zip(inputs, results, strict=True))


def progress_bar(total: int, prefix: str = "", si_prefix: str = "G") -> Callable[..., None]:
    done = []

    def show(_: Tuner, inputs: Any, results: list[MeasureResult]) -> None:
        done.extend(results)
        print(
            f"{prefix} {results[-1].costs[0] * 1e3:.3f} ms | Progress: ({len(done)}/{total})",
            file=sys.stdout,
            flush=True,
        )

    return show


def pick_best(in_file: str | os.PathLike[str], out_file: str | os.PathLike[str]) -> None:
    """What `out_file` holds already is kept, unless a newer trial is for the same task."""
    trials = log.best(log.read([out_file, in_file] if os.path.isfile(out_file) else in_file))
    write_file(out_file, "".join(encode(*trial) + "\n" for trial in trials).encode())
