"""`tvm.rpc`: the session that stands for this process. Remote ones are not offered."""

import os
import shutil
from pathlib import Path

from tenon.tvm import _device
from tenon.tvm._absent import absent_members
from tenon.tvm._running.library import Library, load_module
from tenon.tvm.contrib.utils import TempDirectory

__getattr__ = absent_members(__name__)


class LocalSession:
    cpu, cuda, gpu, cl = map(staticmethod, (_device.cpu, _device.cuda, _device.gpu, _device.cl))
    device = context = staticmethod(_device.device)

    def __init__(self) -> None:
        self._folder = TempDirectory()

    def _path(self, name: str | os.PathLike[str]) -> Path:
        return self._folder / os.path.basename(name)

    def upload(self, data: str | os.PathLike[str] | bytearray, target: str | None = None) -> None:
        if not isinstance(data, bytearray):
            shutil.copyfile(data, self._path(target or data))
        elif target:
            self._path(target).write_bytes(data)
        else:
            raise ValueError("bytes need a target, which is the name of their file")

    def download(self, path: str) -> bytearray:
        return bytearray(self._path(path).read_bytes())

    def remove(self, path: str) -> None:
        self._path(path).unlink()

    def load_module(self, path: str) -> Library:
        return load_module(self._path(path))
