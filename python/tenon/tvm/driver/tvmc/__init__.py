"""`tvm.driver.tvmc`: load, tune, compile and run in a call each."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tenon._binding.error import TenonError
from tenon._frontends import dispatch
from tenon.tvm import _device, auto_scheduler
from tenon.tvm._absent import absent_members, not_offered
from tenon.tvm._bound import BoundModel
from tenon.tvm._ir.module import IRModule
from tenon.tvm._ir.scalar import as_given
from tenon.tvm._running.library import load_module
from tenon.tvm._running.timing import BenchmarkResult
from tenon.tvm._tuning.log import ApplyHistoryBest
from tenon.tvm.contrib.debugger.debug_executor import GraphModuleDebug
from tenon.tvm.contrib.utils import TempDirectory
from tenon.tvm.relay import build_module, transform
from tenon.tvm.transform import PassContext

__getattr__ = absent_members(__name__)

PathLike = str | os.PathLike[str]
_FILLS: dict[str, Any] = {
    "zeros": np.zeros,
    "ones": np.ones,
    "random": lambda shape, dtype: np.asarray(np.random.default_rng(0).uniform(-1, 1, shape), dtype),
}


class TVMCModel:
    def __init__(self, mod: IRModule, params: Mapping[str, Any] | None = None) -> None:
        self.mod, self.params, self._folder = mod, params or {}, TempDirectory()

    def default_tuning_records_path(self) -> str:
        return self._folder.relpath("tuning_records")

    def default_package_path(self) -> str:
        return self._folder.relpath("model_package.tar")

    def summary(self, file: Any = None) -> None:
        print(self.mod, file=file)


class TVMCPackage:
    def __init__(self, package_path: PathLike) -> None:
        self.package_path, self.lib = package_path, load_module(package_path)


class TVMCResult:
    def __init__(self, outputs: dict[str, Any], times: BenchmarkResult | None) -> None:
        self.outputs, self.times = outputs, times

    def get_output(self, name: str) -> Any:
        return self.outputs[name]

    def format_times(self) -> str:
        return str(self.times)

    def save(self, output_path: PathLike) -> None:
        np.savez(output_path, **self.outputs)

    def __str__(self) -> str:
        return f"{self.format_times() if self.times else ''}\nOutput Names:\n {list(self.outputs)}".lstrip()


def load(
    path: PathLike, model_format: str | None = None, shape_dict: Mapping[str, Sequence[Any]] | None = None
) -> TVMCModel:
    """The format is detected."""
    source = dispatch.convert(
        path, shapes={name: tuple(map(as_given, shape)) for name, shape in (shape_dict or {}).items()}
    )
    return TVMCModel(IRModule(source), BoundModel(source).read_params())


def tune(
    tvmc_model: TVMCModel,
    target: Any,
    tuning_records: PathLike | None = None,
    prior_records: str | None = None,
    *,
    trials: int = 10000,
    rpc_key: str | None = None,
    **_: Any,
) -> PathLike:
    if rpc_key:
        raise not_offered("tuning on another machine", "run it there")
    path = tuning_records or tvmc_model.default_tuning_records_path()
    tasks, _weights = auto_scheduler.extract_tasks(tvmc_model.mod, tvmc_model.params, target)
    options = auto_scheduler.TuningOptions(trials, measure_callbacks=[auto_scheduler.RecordToFile(path)])
    auto_scheduler.TaskScheduler(tasks, load_log_file=prior_records).tune(options)
    return path


def compile(
    tvmc_model: TVMCModel,
    target: Any,
    opt_level: int = 3,
    *,
    tuning_records: PathLike | None = None,
    package_path: PathLike | None = None,
    cross: str | None = None,
    dump_code: Sequence[str] | str | None = None,
    target_host: Any = None,
    disabled_pass: Sequence[str] | None = None,
    desired_layout: str | None = None,
    mixed_precision: bool = False,
    use_vm: bool = False,
) -> TVMCPackage | None:
    """No package is returned for another machine. Tenon chooses layouts itself, whatever `desired_layout` says."""
    path, own_log = package_path or tvmc_model.default_package_path(), tvmc_model.default_tuning_records_path()
    mod = transform.ToMixedPrecision()(tvmc_model.mod) if mixed_precision else tvmc_model.mod
    for kind in [dump_code] if isinstance(dump_code, str) else dump_code or ():
        if kind != "relay":
            raise not_offered(f"a dump of {kind!r}", "`tenon compile --keep-c FOLDER` keeps the C")
        Path(f"{os.fsdecode(path)}.relay").write_text(str(mod), encoding="utf-8")
    with (
        ApplyHistoryBest(tuning_records or (own_log if os.path.exists(own_log) else None)),
        PassContext(opt_level, disabled_pass=disabled_pass),
    ):
        build_module.build(mod, target, target_host, params=tvmc_model.params).export_library(path, cc=cross)
    try:
        return TVMCPackage(path)
    except TenonError:
        if cross or "-m" in str(target):
            return None
        raise


def run(
    tvmc_package: TVMCPackage,
    device: str = "cpu",
    *,
    inputs: Mapping[str, Any] | None = None,
    fill_mode: str = "random",
    repeat: int = 10,
    number: int = 10,
    benchmark: bool = False,
    profile: bool = False,
    end_to_end: bool = False,
) -> TVMCResult:
    """As in TVM, inputs that are left out are filled, and the outputs are called output_0, output_1 and so on."""
    module = tvmc_package.lib.executor(_device.device(device))
    shapes, dtypes = module.get_input_info()
    static = {
        name: shape
        for name, shape in shapes.items()
        if all(isinstance(size, int) for size in shape) and name not in (inputs or ())
    }
    module.run(**{name: _FILLS[fill_mode](shape, dtypes[name]) for name, shape in static.items()}, **(inputs or {}))
    outputs = {f"output_{index}": module.get_output(index).numpy() for index in range(module.get_num_outputs())}
    if profile:
        print(GraphModuleDebug(module).profile())
    return TVMCResult(outputs, module.benchmark(repeat=repeat, number=number) if benchmark else None)
