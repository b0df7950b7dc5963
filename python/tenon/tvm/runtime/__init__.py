"""`tvm.runtime`: devices, libraries and parameter files."""

from typing import Any

from tenon.tvm._absent import absent_members
from tenon.tvm._device import Device, cl, cpu, cuda, device, gpu, opencl
from tenon.tvm._params import load_param_dict, load_param_dict_from_file, save_param_dict, save_param_dict_to_file
from tenon.tvm._running.library import Library as Module
from tenon.tvm._running.library import load_module
from tenon.tvm._running.timing import BenchmarkResult
from tenon.tvm.nd import NDArray
from tenon.tvm.runtime import vm

Object = object
load = load_module  # as tvm.module.load, until TVM 0.7
__getattr__ = absent_members(__name__)


def convert(value: Any) -> Any:
    """TVM's containers are Python's own."""
    return value


def enabled(target: str) -> bool:
    return target.split()[0] in ("llvm", "native", "cpu", "cuda", "gpu", "opencl")
