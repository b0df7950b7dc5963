"""Tenon compiles a trained neural network into one native library, and runs it on NumPy arrays.

>>> model = tenon.compile("resnet50.onnx")
>>> logits = model(image)
>>> model.save("resnet50.so")
"""

from importlib import import_module
from types import ModuleType

from tenon._api import check, compile, compile_to_file, declared_inputs, emit_c, ir, load, weights
from tenon._binding.dlpack import to_dlpack
from tenon._binding.error import TenonError
from tenon._binding.library import c
from tenon._binding.port import Port, Signature
from tenon._binding.warning import TenonWarning
from tenon._compiler.source import Source
from tenon._frontends.dispatch import convert
from tenon._model import Model
from tenon._runtime.device import DeviceTensor
from tenon._runtime.session import Session
from tenon._tools.comparison import Finding, compare
from tenon._tools.explain import explain
from tenon._tools.quantizer import Quantization, quantize
from tenon._tools.tuner import TuningResult, tune

__all__ = [
    "DeviceTensor",
    "Finding",
    "Model",
    "Port",
    "Quantization",
    "Session",
    "Signature",
    "Source",
    "TenonError",
    "TenonWarning",
    "TuningResult",
    "check",
    "compare",
    "compile",
    "compile_to_file",
    "convert",
    "declared_inputs",
    "emit_c",
    "explain",
    "ir",
    "load",
    "quantize",
    "to_dlpack",
    "tune",
    "weights",
]
__version__: str = c.version().decode()


def __getattr__(name: str) -> ModuleType:
    """The modules that work with other packages are imported when they are first used."""
    if name in ("backend", "ray", "transformers", "tvm"):
        return import_module(f"tenon.{name}")
    advice = "; tenon.compile(path) takes its place" if name == "InferenceSession" else ""
    raise AttributeError(f"module 'tenon' has no attribute {name!r}{advice}")
