"""The options of sessions and runs. One that would change a result is honoured or refused."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NoReturn

from tenon._binding.error import TenonError

CPU_PROVIDER = "CPUExecutionProvider"

# How the keys start that choose only how ONNX Runtime spends time or memory, or that allow it to be less exact.
_HARMLESS = (
    "memory.",
    "mlas.",
    "optimization.",
    "session.disable_",
    "session.dynamic_block_base",
    "session.enable_quant_qdq_cleanup=0",
    "session.force_spinning_stop",
    "session.inter_op",
    "session.intra_op",
    "session.load_model_format=ONNX",
    "session.qdq",
    "session.set_denormal_as_zero=0",
    "session.use_",
    "session.x64quantprecision",
)


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


def not_offered(what: str, way: str) -> TenonError:
    return TenonError("not-offered", f"tenon.onnxruntime does not offer {what}", way)


def _check_entry(key: str, value: str) -> str:
    if not f"{key}={value}".startswith(_HARMLESS):
        raise not_offered(f"the setting {key}={value}, which may change a result", "leave it out")
    return value


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True)
class SessionOptions:
    """Of the attributes, only `intra_op_num_threads` has an effect."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    optimized_model_filepath: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _sizes_by_name: dict[str, int] = field(default_factory=dict, repr=False)
    _sizes_by_denotation: dict[str, int] = field(default_factory=dict, repr=False)
    _initializers: dict[str, Any] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = _check_entry(key, value)

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes_by_name[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self._sizes_by_denotation[denotation.lower()] = size

    def add_initializer(self, name: str, value: Any) -> None:
        self._initializers[name] = value.numpy()

    def add_external_initializers(self, names: Any, values: Any) -> NoReturn:
        raise not_offered("add_external_initializers", "save the external data beside the model")

    def register_custom_ops_library(self, path: str) -> NoReturn:
        raise not_offered("libraries of custom operators", "pass them in C to tenon.compile(operators=...)")


@dataclass(slots=True)
class RunOptions:
    """With `terminate`, a run does not start. One that has started finishes."""

    terminate: bool = False
    only_execute_path_to_fetches: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = _check_entry(key, value)

    def get_run_config_entry(self, key: str) -> str:
        return self._entries[key]
