"""The parts of TVM that are not offered, and Tenon's way to do what each did.

Scripts import much that they never use, so a part that is listed here can be imported, and fails when it is called.
"""

import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from tenon._binding.error import TenonError
from tenon._binding.warning import TenonWarning

_PACKAGE = "tenon."
_TUNING = "tasks come from a Relay module, or from auto_scheduler.SearchTask; Tenon's tuner has its own search"
_KERNELS = "define the operator with te.compute, or write it in C and pass it to tenon.compile(operators=...)"
_REMOTE = "compile for the device's target, copy the library there, and run `tenon bench` or tenon.load on it"
_EXPORT = "export the model to ONNX, for example with tf2onnx or paddle2onnx, and call relay.frontend.from_onnx"
_DEVICES = 'the targets are "native", "llvm", "cuda" and "opencl"'
_DATA_TYPES = "use tuples in place of data types and references, and relay.loops.while_loop in place of recursion"
_GRADIENTS = "Tenon compiles for inference: train in a framework, and import the result"
_GENERATORS = "Tenon generates all the code itself; an operator in C goes to tenon.compile(operators=...)"
_ELSE = "docs/reference/relay.md lists what tenon.tvm has, and Tenon's way for the rest"
_ADT = "adt prelude Match Clause Constructor TypeData GlobalTypeVar PatternConstructor PatternVar PatternWildcard"

# A name that is not listed gets the advice of the nearest package above it.
_WAYS = {
    **dict.fromkeys(["autotvm", "auto_scheduler", "meta_schedule", "dlight"], _TUNING),
    **dict.fromkeys(["te", "tir", "topi", "script", "register_func"], _KERNELS),
    **dict.fromkeys(["metal", "vulkan", "rocm", "target.metal", "target.rocm", "target.mali"], _DEVICES),
    **dict.fromkeys(["rpc", "contrib.ndk"], _REMOTE),
    **dict.fromkeys([f"relay.{name}" for name in f"{_ADT} RefCreate RefRead RefWrite RefType".split()], _DATA_TYPES),
    **dict.fromkeys(
        ["relay.transform.gradient", "relay.transform.FirstOrderGradient", "relay.testing.check_grad"], _GRADIENTS
    ),
    **dict.fromkeys(
        [
            "relay.op.contrib",
            "relay.transform.AnnotateTarget",
            "relay.transform.PartitionGraph",
            "contrib.cudnn",
            "contrib.cublas",
        ],
        _GENERATORS,
    ),
    **dict.fromkeys(
        ["relay", "ir", "transform", "instrument", "driver", "nnvm", "contrib.cc", "contrib.debugger"], _ELSE
    ),
    "contrib.relay_viz": "tenon.explain(mod.source, path) draws the model, and shows what the compiler did",
    "relay.frontend": _EXPORT,
    "relax": "call tenon.compile(model), which takes ONNX, PyTorch and Keras models with symbolic sizes",
    "micro": "`tenon compile --emit c` writes C that needs no Tenon",
    "testing": "compare with numpy.testing; tenon.compare finds the layer behind a wrong number",
}


class NotOfferedError(TenonError, AttributeError):
    """It is an AttributeError too, so that hasattr works."""


def not_offered(what: str, way: str) -> TenonError:
    return TenonError("not-offered", f"Tenon does not offer {what}", way)


def get_global_func(name: str, allow_missing: bool = False) -> None:
    """Scripts ask in this way which parts were built into TVM. Tenon has no registry of functions."""
    if not allow_missing:
        raise not_offered(f"the global function {name!r}", _ELSE)


def warn_unused(what: str, why: str) -> None:
    """Call it directly from the function that the script called, so that the warning points to the script."""
    warnings.warn(TenonWarning("argument-unused", f"{what} has no effect: {why}"), stacklevel=3)


def _way(name: str) -> str | None:
    parts = name.split(".")[2:]
    return next((_WAYS[key] for count in range(len(parts), 0, -1) if (key := ".".join(parts[:count])) in _WAYS), None)


def _refusal(name: str) -> tuple[str, str, str]:
    return not_offered(name.removeprefix(_PACKAGE), _way(name) or _ELSE).args[:3]


class _Absent(ModuleType):
    """Stands for a package, a class or a function."""

    def __getattr__(self, name: str) -> "_Absent":
        if name.startswith("_"):
            raise AttributeError(name)
        return _Absent(f"{self.__name__}.{name}")

    def __call__(self, *arguments: Any, **named: Any) -> NoReturn:
        raise TenonError(*_refusal(self.__name__))

    __getitem__ = __mro_entries__ = __call__


def absent_members(module: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module of this package."""

    def member(name: str) -> Any:
        if name.startswith("_") or not _way(f"{module}.{name}"):
            raise NotOfferedError(*_refusal(f"{module}.{name}"))
        return _Absent(f"{module}.{name}")

    return member


class _Finder:
    """Asked last, so only for the modules that do not exist."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(f"{__package__}.") or "._" in name:
            return None
        if not _way(name):
            raise TenonError(*_refusal(name))
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Absent(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """There is nothing to run."""


sys.meta_path.append(_Finder())
