"""`tvm.relay.build_module`: from a module to a library, or straight to a function."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tenon._binding.error import TenonError
from tenon.tvm import _device
from tenon.tvm._absent import absent_members, not_offered
from tenon.tvm._device import Device
from tenon.tvm._library import Factory
from tenon.tvm._module import IRModule, Params, as_module
from tenon.tvm._replacing import Parameters, Recipe
from tenon.tvm.nd import NDArray
from tenon.tvm.target import Target
from tenon.tvm.transform import PassContext

__getattr__ = absent_members(__name__)

_EXECUTOR_KINDS = ("debug", "graph", "vm", "aot")


def _options(target: Any, host: Any = None, context: PassContext | None = None) -> dict[str, Any]:
    """Arguments for tenon.compile."""
    if isinstance(target, list | tuple) or (isinstance(target, Mapping) and "kind" not in target):
        if len(target) != 1:
            raise not_offered("several targets for one model", "give one; a GPU target uses the CPU where it must")
        (target,) = target.values() if isinstance(target, Mapping) else target
    text = str(Target(target or Target.current() or "native", host))
    return {"target": text, **(context or PassContext.current()).compile_options}


def build(
    ir_mod: IRModule | None = None,
    target: Any = None,
    target_host: Any = None,
    executor: Any = None,
    runtime: Any = None,
    workspace_memory_pools: Any = None,
    constant_memory_pools: Any = None,
    params: Mapping[str, Any] | None = None,
    mod_name: str = "default",
    *,
    mod: IRModule | None = None,
) -> Factory:
    """`params` replaces weights and fixes inputs. Until TVM 0.8 it came fourth, and `ir_mod` was called `mod`."""
    if isinstance(executor, Mapping) and params is None:
        executor, params = None, executor
    if executor or runtime or workspace_memory_pools or constant_memory_pools:
        raise not_offered("a choice of executor, runtime or memory pools", "`tenon compile --emit c` writes plain C")
    return Factory(as_module(ir_mod or mod).bind(params), _options(target, target_host), mod_name)


def optimize(mod: IRModule, target: Any = None, params: Mapping[str, Any] | None = None) -> tuple[IRModule, Params]:
    """The same model with `params` fixed, which prints as it is after all passes."""
    return as_module(mod).bind(params, printed=_options(target)), Params()


def bind_params_by_name(func: IRModule, params: Mapping[str, Any]) -> IRModule:
    return as_module(func).bind(params)


def build_config(
    opt_level: int = 2,
    required_pass: Iterable[str] | Device | None = None,
    disabled_pass: Iterable[str] | None = None,
    trace: Any = None,
    *,
    fallback_device: Device | None = None,
) -> PassContext:
    """`fallback_device`, which came second until TVM 0.7, meant nothing with one target."""
    required = None if isinstance(required_pass, Device) else required_pass
    return PassContext(opt_level, required, disabled_pass, trace=trace)


class Executor:
    """Compiles when it is asked to evaluate."""

    def __init__(
        self, mod: IRModule | None, device: Device | None, target: Any, params: Mapping[str, Any] | None
    ) -> None:
        self.mod, self.device, self.target, self._params = mod, device, target, params
        self._context = PassContext.entered()

    def evaluate(self, expr: IRModule | None = None, binds: Mapping[str, Any] | None = None) -> Callable[..., Any]:
        """The function takes inputs, and by name parameters for that call. It returns an NDArray or a list of them."""
        mod = as_module(expr or self.mod).bind({**(self._params or {}), **(binds or {})})
        options = _options(self.target, context=PassContext.entered() or self._context)
        where = self.device or _device.device(options["target"])
        _device.check_target(options["target"], where)
        recipe, placement = Recipe(mod, options), _device.placement(where)
        model = recipe.compile({}, placement)
        parameters, lock = Parameters(model, recipe, placement), threading.Lock()

        def function(*args: Any, **kwargs: Any) -> NDArray | list[NDArray]:
            with lock:
                parameters.reset()
                parameters.update({name: kwargs.pop(name) for name in list(kwargs) if name in recipe.digests})
                current = parameters.model()
            outputs = current(*args, **kwargs)
            return [NDArray(each, where) for each in outputs] if isinstance(outputs, tuple) else NDArray(outputs, where)

        return function


def create_executor(
    kind: str = "debug",
    mod: IRModule | None = None,
    device: Device | None = None,
    target: Any = "llvm",
    params: Mapping[str, Any] | None = None,
    *,
    ctx: Device | None = None,
) -> Executor:
    """Every kind runs the same compiled code."""
    if kind not in _EXECUTOR_KINDS:
        raise TenonError("invalid-argument", f"there is no executor {kind!r}", f"the kinds are {_EXECUTOR_KINDS}")
    return Executor(mod, device or ctx, target, params)
