"""ONNX Runtime's Python interface for inference, so that a program moves to Tenon by changing one import.

>>> import tenon.onnxruntime as ort
>>> outputs = ort.InferenceSession("model.onnx").run(None, {"x": x})
"""

from tenon.onnxruntime._description import ModelMetadata, NodeArg
from tenon.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_available_providers,
)
from tenon.onnxruntime._session import InferenceSession
from tenon.onnxruntime._values import IOBinding, OrtValue

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]

# The release whose interface this follows.
__version__ = "1.32.0"

get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Tenon keeps no log."""


set_default_logger_verbosity = set_default_logger_severity


def disable_telemetry_events() -> None:
    """Tenon sends none."""
