"""`tvm.relay.vm`."""

from collections.abc import Mapping
from typing import Any

from tenon.tvm._absent import absent_members
from tenon.tvm._ir.module import IRModule, as_module
from tenon.tvm.relay.build_module import build, result_type
from tenon.tvm.runtime.vm import Executable

__getattr__ = absent_members(__name__)


def compile(
    mod: IRModule, target: Any = None, target_host: Any = None, params: Mapping[str, Any] | None = None
) -> Executable:
    factory = build(mod, target, target_host, params=params)
    return Executable(factory.graph_json.encode(), factory.lib, result_type(as_module(mod), params))
