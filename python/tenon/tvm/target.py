"""`tvm.target`: a target is its text, which Tenon reads as TVM did."""

import re
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from tenon.tvm._absent import absent_members, not_offered, warn_unused

__getattr__ = absent_members(__name__)

# These chose among TVM's schedules and libraries.
_UNUSED_OPTIONS = (
    "-libs",
    "-keys",
    "-model",
    "-device",
    "-opt-level",
    "-system-lib",
    "--system-lib",
    "-num-cores",
    "--num-cores",
)
_BOARDS = ("unknown", "rasp4b64", "rk3399")  # TVM's others run Android, or 32-bit code
_entered: ContextVar[tuple["Target", ...]] = ContextVar("targets", default=())


class Target:
    """Takes text such as "llvm -mcpu=core-avx2", or a dict such as {"kind": "cuda", "arch": "sm_90"}."""

    def __init__(self, target: "Target | str | Mapping[str, Any]", host: "Target | str | None" = None) -> None:
        if isinstance(target, Mapping):
            host = host or target.get("host")
            options = {key: ",".join(value) if isinstance(value, list) else value for key, value in target.items()}
            words = [f"-{key}={value}" for key, value in options.items() if key not in ("kind", "host")]
            target = " ".join([options.get("kind", ""), *words])
        words = re.sub(r"(-num-cores) +", r"\1=", str(target)).split() or [""]
        if unused := [word for word in words if word.partition("=")[0] in _UNUSED_OPTIONS]:
            warn_unused(f"{' '.join(unused)!r} in the target", "Tenon writes every kernel itself")
        # -target is the name that -mtriple had until TVM 0.7.
        self._text = " ".join(word.replace("-target=", "-mtriple=") for word in words if word not in unused)
        self.kind = SimpleNamespace(name=words[0])
        self.keys = ["cpu" if words[0] in ("llvm", "native") else "gpu"]
        self.host = host or getattr(target, "host", None)
        if words[0] in ("cuda", "opencl") and any(option in str(self.host) for option in ("-mtriple", "-target")):
            raise not_offered("a GPU target for another kind of host", "compile on the machine that has the GPU")

    @staticmethod
    def current(allow_none: bool = True) -> "Target | None":
        """That of the innermost `with`."""
        if not _entered.get() and not allow_none:
            raise ValueError("no target is current: give one, or use `with tvm.target.Target(...)`")
        return _entered.get()[-1] if _entered.get() else None

    @property
    def attrs(self) -> dict[str, str]:
        return dict(word.lstrip("-").partition("=")[::2] for word in self._text.split()[1:])

    def with_host(self, host: "Target | str | None" = None) -> "Target":
        return Target(self._text, host)

    def __enter__(self) -> "Target":
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])

    def __repr__(self) -> str:
        return self._text


create = Target
# Scripts ask before they name a recent CPU. Tenon uses no LLVM, and knows the CPUs of this version.
codegen = SimpleNamespace(llvm_version_major=lambda allow_none=False: 18)


def cuda(model: str = "unknown", arch: str | None = None, options: str | Sequence[str] | None = None) -> Target:
    words = [options] if isinstance(options, str) else options or []
    return Target(" ".join(["cuda", *([f"-arch={arch}"] if arch else []), *words]))


def arm_cpu(model: str = "unknown", options: str | Sequence[str] | None = None) -> Target:
    """For 64-bit Linux, whatever the board."""
    if model not in _BOARDS:
        raise not_offered(f"the board {model!r}", 'name the target in full, as in "llvm -mtriple=aarch64-linux-gnu"')
    words = [options] if isinstance(options, str) else options or []
    return Target(" ".join(["llvm -mtriple=aarch64-linux-gnu", *words]))
