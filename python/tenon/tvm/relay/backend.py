"""`tvm.relay.backend`: the names of TVM's executors and runtimes."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from tenon.tvm._absent import absent_members

__getattr__ = absent_members(__name__)


class _Choice:
    def __init__(self, name: str, options: Mapping[str, Any] | None = None) -> None:
        self.name, self.options = name, dict(options or {})

    def __str__(self) -> str:
        return self.name


class Executor(_Choice):
    pass


class Runtime(_Choice):
    pass


# Scripts clear TVM's cache of kernels between builds. Tenon's is keyed on all that a kernel depends on.
te_compiler = compile_engine = SimpleNamespace(get=lambda: SimpleNamespace(clear=lambda: None))
