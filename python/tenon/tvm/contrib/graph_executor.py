"""`tvm.contrib.graph_executor`."""

from collections.abc import Sequence

from tenon.tvm._absent import absent_members
from tenon.tvm._device import Device, cpu
from tenon.tvm._running import graph as _graph
from tenon.tvm._running.executor import GraphModule
from tenon.tvm._running.library import Factory, Library

__all__ = ["GraphModule", "create"]
__getattr__ = absent_members(__name__)


def create(
    graph_json_str: str,
    libmod: Library | Factory,
    device: Device | Sequence[Device] | None = None,
    *,
    ctx: Device | None = None,
) -> GraphModule:
    """Only the library is needed. The graph is checked to belong to it."""
    where = (device[0] if isinstance(device, Sequence) else device) or ctx or cpu()
    library = libmod.lib if isinstance(libmod, Factory) else libmod
    executor, model = library.executor(where), library.load(where)
    _graph.check(graph_json_str, model.inputs, model.outputs)
    return executor
