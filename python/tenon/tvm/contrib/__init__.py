"""`tvm.contrib`: executors, temporary folders, downloads and the C compiler."""

from tenon.tvm._absent import absent_members
from tenon.tvm.contrib import cc, cudnn, debugger, download, graph_executor, utils

__getattr__ = absent_members(__name__)
