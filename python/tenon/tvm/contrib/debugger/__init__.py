"""`tvm.contrib.debugger`."""

from tenon.tvm.contrib.debugger import debug_executor

debug_runtime = debug_executor  # its name until TVM 0.8
