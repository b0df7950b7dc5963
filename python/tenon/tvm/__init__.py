"""Runs a script that was written for TVM's Relay, once its imports say `tenon.tvm` for `tvm`.

>>> from tenon import tvm
>>> from tenon.tvm import relay
>>> from tenon.tvm.contrib import graph_executor

It is a thin layer on the package's public functions. What it does not offer raises an error that names Tenon's way.
"""

from tenon._binding.error import TenonError as TVMError
from tenon.tvm import contrib, error, nd, relay, runtime, target, transform
from tenon.tvm import runtime as module  # its name until TVM 0.7
from tenon.tvm._absent import absent_members
from tenon.tvm._device import cl, context, cpu, cuda, device, gpu, opencl
from tenon.tvm._module import IRModule

__all__ = [
    "IRModule",
    "TVMError",
    "cl",
    "context",
    "contrib",
    "cpu",
    "cuda",
    "device",
    "error",
    "gpu",
    "module",
    "nd",
    "opencl",
    "relay",
    "runtime",
    "target",
    "transform",
]
# The release whose interface this follows, the last that had Relay.
__version__ = "0.19.0"
__getattr__ = absent_members(__name__)
