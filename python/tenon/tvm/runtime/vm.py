"""`tvm.runtime.vm`. Every library supports dynamic shapes and control flow, so this wraps the graph executor."""

from typing import Any

from tenon.tvm._absent import absent_members
from tenon.tvm._device import Device
from tenon.tvm._running.library import Library
from tenon.tvm._running.timing import BenchmarkResult
from tenon.tvm._running.values import structured
from tenon.tvm.contrib import graph_executor
from tenon.tvm.nd import NDArray

__getattr__ = absent_members(__name__)


class Executable:
    """Its "byte code" is the graph JSON."""

    def __init__(self, code: bytes | bytearray, lib: Library, result_type: Any = None) -> None:
        self.result_type = result_type
        self.code = bytearray(code)
        self.lib = self.mod = self.module = lib

    def save(self) -> tuple[bytearray, Library]:
        return self.code, self.lib

    @staticmethod
    def load_exec(bytecode: bytes | bytearray, lib: Library) -> "Executable":
        return Executable(bytecode, lib)


class VirtualMachine:
    def __init__(self, exe: Executable | Library, device: Device, memory_cfg: Any = None) -> None:
        self._result_type = exe.result_type if isinstance(exe, Executable) else None
        if isinstance(exe, Executable):
            self.module = graph_executor.create(exe.code.decode(errors="replace"), exe.lib, device)
        else:
            self.module = exe.executor(device)

    def set_input(self, func_name: str, *args: Any, **kwargs: Any) -> None:
        if func_name != "main":
            raise KeyError(f'{func_name!r}: the only function is "main"')
        for index, value in enumerate(args):
            self.module.set_input(index, value)
        for name, value in kwargs.items():
            self.module.set_input(name, value)

    def invoke_stateful(self, func_name: str, *args: Any, **kwargs: Any) -> None:
        self.set_input(func_name, *args, **kwargs)
        self.module.run()

    def get_outputs(self) -> list[NDArray]:
        """Copies, since TVM's virtual machine, unlike its graph executor, gives each call new arrays."""
        outputs = map(self.module.get_output, range(self.module.get_num_outputs()))
        return [output.copyto(output.device) for output in outputs]

    def invoke(self, func_name: str, *args: Any, **kwargs: Any) -> NDArray | list[NDArray]:
        self.invoke_stateful(func_name, *args, **kwargs)
        return structured(self.get_outputs(), self._result_type)

    def run(self, *args: Any, **kwargs: Any) -> NDArray | list[NDArray]:
        return self.invoke("main", *args, **kwargs)

    def benchmark(self, device: Device, *args: Any, func_name: str = "main", **kwargs: Any) -> BenchmarkResult:
        """The keywords are those of the graph executor's."""
        self.set_input(func_name, *args)
        return self.module.benchmark(device, **kwargs)
