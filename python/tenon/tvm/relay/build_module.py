"""`tvm.relay.build_module`: from a module to a library, or straight to a function."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tenon._binding.error import TenonError
from tenon.tvm import _device
from tenon.tvm._absent import absent_members, not_offered, warn_unused
from tenon.tvm._bound import Params
from tenon.tvm._device import Device
from tenon.tvm._ir.expr import Expr, Function, GlobalVar, Var
from tenon.tvm._ir.imported import ImportedFunction
from tenon.tvm._ir.inference import types_in
from tenon.tvm._ir.module import IRModule, as_module
from tenon.tvm._ir.walk import bind
from tenon.tvm._lowering import bind_params_by_name as _bind_by_name
from tenon.tvm._lowering import lower
from tenon.tvm._running.library import Factory
from tenon.tvm._running.replacing import Parameters, Recipe, local_options
from tenon.tvm._running.values import flattened, structured
from tenon.tvm._tuning.log import applied_records
from tenon.tvm.nd import NDArray
from tenon.tvm.relay import backend
from tenon.tvm.target import Target
from tenon.tvm.transform import PassContext

__getattr__ = absent_members(__name__)

_EXECUTOR_KINDS = ("debug", "graph", "vm", "aot")


def compile_options(target: Any, host: Any = None, context: PassContext | None = None) -> dict[str, Any]:
    """Arguments for tenon.compile."""
    if isinstance(target, list | tuple) or (isinstance(target, Mapping) and "kind" not in target):
        if len(target) != 1:
            raise not_offered("several targets for one model", "give one; a GPU target uses the CPU where it must")
        (target,) = target.values() if isinstance(target, Mapping) else target
    text = str(Target(target or Target.current() or "native", host))
    return {"target": text, **(context or PassContext.current()).compile_options}


def build(
    ir_mod: IRModule | Function | None = None,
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
    if workspace_memory_pools or constant_memory_pools or str(runtime or "cpp") != "cpp":
        raise not_offered("another runtime, or memory pools", "`tenon compile --emit c` writes plain C")
    if not isinstance(executor, backend.Executor | None):
        raise TypeError(f"executor must be a relay.backend.Executor, not {type(executor).__name__}")
    if str(executor or "graph") != "graph":
        warn_unused(f"the executor {executor}", "every library runs in the graph executor and the virtual machine")
    model = lower(as_module(ir_mod or mod), params)
    return Factory(Recipe(model, compile_options(target, target_host), applied_records()), mod_name)


def optimize(mod: IRModule, target: Any = None, params: Mapping[str, Any] | None = None) -> tuple[IRModule, Params]:
    """The same model with `params` fixed, which prints as Tenon's IR after all its passes."""
    optimized = ImportedFunction(lower(as_module(mod), params), optimized=local_options(compile_options(target)))
    return IRModule({"main": optimized}), Params()


def bind_params_by_name(func: Function, params: Mapping[str, Any]) -> Function:
    return _bind_by_name(as_module(func)["main"], params)


def result_type(mod: IRModule, params: Mapping[str, Any] | None) -> Any:
    """None for an imported model, whose outputs are not nested."""
    main = mod["main"]
    if isinstance(main, ImportedFunction):
        return None
    untyped = {each.name_hint for each in main.params if not each.type_annotation} & set(params or ())
    main = (
        _bind_by_name(main, {name: value for name, value in (params or {}).items() if name in untyped})
        if untyped
        else main
    )
    return main.ret_type or types_in(IRModule.from_expr(main, mod.functions)).get(main.body)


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

    def evaluate(self, expr: Expr | IRModule | None = None, binds: Mapping[Any, Any] | None = None) -> Any:
        """The value of an expression. That of a function takes its inputs, and by name parameters for that call."""
        mod = (
            as_module(expr or self.mod)
            if self.mod is None or isinstance(expr, IRModule | None)
            else as_module(self.mod).clone()
        )
        named = {key: value for key, value in (binds or {}).items() if not isinstance(key, Var)}
        if isinstance(expr, Expr):
            variables = {key: value for key, value in (binds or {}).items() if isinstance(key, Var)}
            mod["main"] = mod[expr] if isinstance(expr, GlobalVar) else bind(expr, variables) if variables else expr
        function = self._compile(mod, {**(self._params or {}), **named})
        return function() if isinstance(expr, Expr) and not isinstance(expr, Function | GlobalVar) else function

    def _compile(self, mod: IRModule, params: Mapping[str, Any]) -> Callable[..., Any]:
        options = compile_options(self.target, context=PassContext.entered() or self._context)
        where = self.device or _device.device(options["target"])
        _device.check_target(options["target"], where)
        recipe, placement = Recipe(lower(mod, params), options, applied_records()), _device.placement(where)
        model = recipe.compile({}, placement)
        parameters, lock = Parameters(model, recipe, placement), threading.Lock()
        like = result_type(mod, params)

        def function(*args: Any, **kwargs: Any) -> Any:
            with lock:
                parameters.reset()
                parameters.update({name: kwargs.pop(name) for name in list(kwargs) if name in recipe.digests})
                current = parameters.model()
            outputs = current(*flattened(args, mod["main"]), **kwargs)
            return structured(
                [NDArray(each, where) for each in (outputs if isinstance(outputs, tuple) else [outputs])], like
            )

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
