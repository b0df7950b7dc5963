"""Runs a script that was written for TVM's Relay, once its imports say `tenon.tvm` for `tvm`.

>>> from tenon import tvm
>>> from tenon.tvm import relay
>>> from tenon.tvm.contrib import graph_executor

`python -m tenon.tvm script.py` needs no edit at all. What is not offered raises an error that names Tenon's way.
"""

import sys

from tenon._binding.error import TenonError as TVMError
from tenon.tvm import _aliases, contrib, error, ir, nd, relay, rpc, runtime, target, te, tir, transform
from tenon.tvm._absent import absent_members, get_global_func
from tenon.tvm._device import cl, context, cpu, cuda, device, gpu, opencl
from tenon.tvm._ir.module import IRModule
from tenon.tvm.te._building import build, lower

# The release whose interface this follows, the last that had Relay.
__version__ = "0.19.0"
_aliases.install(sys.modules[__name__])
__getattr__ = absent_members(__name__)
