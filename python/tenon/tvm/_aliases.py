"""The other paths under which TVM had the same things."""

import importlib
import sys
from types import ModuleType

# For each module, the paths that stand for it. A path's parent comes before it.
_PATHS = {
    "error": "_ffi _ffi.base",
    "nd": "ndarray runtime.ndarray",
    "container": "runtime.container ir.container",
    "runtime": "module runtime.module",
    "transform": "ir.transform",
    "instrument": "ir.instrument",
    "ir": "ir.module ir.base ir.op ir.expr ir.type",
    "_ir.diagnostics": "ir.diagnostics",
    "tir": "tir.expr expr",
    "te": "te.tensor te.operation",
    "topi": "topi.utils topi.util topi.nn topi.nn.qnn",
    "nnvm": "nnvm.compiler nnvm.frontend",
    "autotvm": "autotvm.task autotvm.tuner autotvm.measure autotvm.callback autotvm.record autotvm.graph_tuner",
    "auto_scheduler": "auto_scheduler.measure auto_scheduler.measure_record auto_scheduler.task_scheduler",
    "meta_schedule": "meta_schedule.relay_integration meta_schedule.database "
    "meta_schedule.runner meta_schedule.builder meta_schedule.tune meta_schedule.cost_model",
    "testing": "testing.utils",
    "contrib.utils": "contrib.util",
    "contrib.graph_executor": "contrib.graph_runtime",
    "contrib.debugger.debug_executor": "contrib.debugger.debug_runtime",
    "driver.tvmc": "driver.tvmc.model",
    "relay": "relay.expr relay.ty relay.function relay.base relay.param_dict",
    "driver": "driver.build_module",
    "relay.parser": "parser",
    "relay.op": "relay.op.tensor relay.op.transform relay.op.reduce relay.op.algorithm",
    "relay.op.nn": "relay.nn",
    "relay.op.image": "relay.image",
    "relay.op.vision": "relay.vision",
    "relay.op.annotation": "relay.annotation",
    "relay.qnn": "relay.qnn.op",
    "relay.vm": "relay.backend.vm",
    "relay.analysis": "relay.analysis.analysis",
    "relay.transform": "relay.transform.transform",
}


def install(package: ModuleType) -> None:
    prefix = f"{package.__name__}."
    for name, paths in _PATHS.items():
        module = importlib.import_module(prefix + name)
        for path in paths.split():
            parent, _, member = (prefix + path).rpartition(".")
            sys.modules[prefix + path] = module
            vars(sys.modules[parent]).setdefault(member, module)
            vars(sys.modules[parent]).setdefault("__path__", [])
