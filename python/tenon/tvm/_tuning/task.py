"""A model to tune."""

import hashlib
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tenon import _api
from tenon._binding.files import scratch_folder
from tenon._tools.tuner import tune
from tenon.tvm._device import device, placement
from tenon.tvm._ir.module import as_module
from tenon.tvm._lowering import lower
from tenon.tvm._running.replacing import local_options
from tenon.tvm._tuning.log import MeasureInput, MeasureResult, Trial
from tenon.tvm.relay.build_module import compile_options

_MOST_CANDIDATES = 12  # of each kernel, in Tenon's tuner


class Settings:
    """How TVM was to build, run or search. Tenon's tuner has its own way, which changes no result."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        vars(self).update(settings)


class Task:
    """One trial measures a candidate for every kernel of the model at once."""

    name = task_name = desc = "main"
    weight, flop, args = 1, 0, ()
    config_space = range(_MOST_CANDIDATES)

    def __init__(self, mod: Any, params: Mapping[str, Any] | None, target: Any) -> None:
        self.model, self.options = lower(as_module(mod), params), local_options(compile_options(target))
        self.target = str(target)
        self.compute_dag = _api.ir(self.model.source, constants=self.model.all_constants, after="import")
        self.workload = self.workload_key = hashlib.sha256(self.compute_dag.encode()).hexdigest()[:16]

    def trials(self, count: int, earlier: list[Trial]) -> Iterator[Trial]:
        """At most `count`, which go on from those. Each is a round of the tuner, and its check of the whole model."""
        known = [given.config for given, _ in earlier if (given.target, given.task) == (self.target, self.workload)]
        threads = placement(device(self.options["target"])).get("threads")
        options = {"constants": self.model.all_constants, "threads": threads, **self.options}
        with scratch_folder() as folder:
            path = Path(folder, "records")
            if known:
                path.write_text(known[-1], encoding="utf-8")
            for _ in range(min(count, _MOST_CANDIDATES)):
                start = time.time()
                result = tune(self.model.source, path, budget=0, **options)
                measured = MeasureResult((result.tuned_seconds,), 0, time.time() - start, time.time())
                yield MeasureInput(self.target, self.workload, path.read_text(encoding="utf-8")), measured
                if not result.untried:
                    return

    def __repr__(self) -> str:
        return f"Task(func_name={self.name}, workload={self.workload})"
