"""Where a model runs."""

import os
from dataclasses import dataclass
from functools import cache
from typing import Any

from tenon import _api
from tenon._binding.error import TenonError
from tenon.tvm._absent import not_offered

# By DLPack's numbers.
_KINDS = {1: "cpu", 2: "cuda", 4: "opencl"}
_ALIASES = {"llvm": "cpu", "native": "cpu", "c": "cpu", "gpu": "cuda", "cl": "opencl"}
_PROBE = b"tenon-ir 1\ninput %x: float32[1]\n%y = neg(%x)\noutput y = %y\n"


@dataclass(frozen=True)
class Device:
    device_type: int
    device_id: int = 0

    @property
    def kind(self) -> str:
        return _KINDS[self.device_type]

    @property
    def exist(self) -> bool:
        return self.kind == "cpu" or _can_run(self)

    def sync(self) -> None:
        """Returns at once, because a run has finished when it returns."""

    def __repr__(self) -> str:
        return f"{self.kind}({self.device_id})"


def placement(device: Device) -> dict[str, Any]:
    """The arguments that make tenon.compile and tenon.load use the device, and as many threads as TVM would have."""
    options = {} if device.kind == "cpu" else {"device": device.device_id}
    threads = os.environ.get("TVM_NUM_THREADS", "")
    return {**options, "threads": int(threads)} if threads.isdecimal() and int(threads) else options


@cache
def _can_run(device: Device) -> bool:
    try:
        _api.compile(_PROBE, target=device.kind, **placement(device))([1.0])
    except TenonError:
        return False
    return True


def device(dev_type: object, dev_id: int = 0) -> Device:
    """Takes a kind such as "cpu", its number, or a target."""
    if isinstance(dev_type, Device):
        return dev_type
    word = _KINDS.get(dev_type, str(dev_type)) if isinstance(dev_type, int) else str(dev_type).strip().split(" ")[0]
    word, _, index = word.partition(":")
    for number, kind in _KINDS.items():
        if _ALIASES.get(word, word) == kind:
            return Device(number, int(index) if index.isdecimal() else dev_id)
    raise not_offered(f"the device {word!r}", 'the devices are "cpu", "cuda" and "opencl"')


def check_target(target: str, where: Device) -> None:
    kind = device(target).kind
    if kind != where.kind:
        message = f"the model is built for {target!r}, and cannot run on {where}"
        raise TenonError("invalid-argument", message, f"use tvm.{kind}(), or build for the other target")


def cpu(dev_id: int = 0) -> Device:
    return device("cpu", dev_id)


def cuda(dev_id: int = 0) -> Device:
    return device("cuda", dev_id)


def opencl(dev_id: int = 0) -> Device:
    return device("opencl", dev_id)


context, gpu, cl = device, cuda, opencl
