"""`tvm.transform`: passes over modules, and the context that says which run and how much a build optimises."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from tenon.tvm._absent import absent_members, not_offered, warn_unused
from tenon.tvm._ir.module import IRModule, as_module

__getattr__ = absent_members(__name__)

_HIGHEST_LEVEL = 3
_COUNTERPARTS = {
    "AlterOpLayout": "layout",
    "EliminateCommonSubexpr": "cse",
    "FoldScaleAxis": "fold-scales",
    "FuseOps": "fuse",
    "OpFusion": "fuse",
    "SimplifyExpr": "simplify",
}
_OWN_PASSES = (
    "CanonicalizeOps ConvertLayout DeadCodeElimination DynamicToStatic FoldConstant InferType SimplifyInference"
)
_SETTINGS = (
    "relay.ToMixedPrecision.keep_orig_output_dtype",
    "relay.backend.use_auto_scheduler",
    "relay.backend.use_meta_schedule",
)
_entered: ContextVar[tuple["PassContext", ...]] = ContextVar("pass contexts", default=())


class PassContext:
    """`disabled_pass` takes the names of Relay's passes, which are capitalised, and of Tenon's."""

    def __init__(
        self,
        opt_level: int = 2,
        required_pass: Iterable[str] | None = None,
        disabled_pass: Iterable[str] | None = None,
        instruments: Iterable[Any] | None = None,
        config: Mapping[str, Any] | None = None,
        trace: Any = None,
        trace_stack: Any = None,
        make_traceable: Any = None,
        num_evals: int = 0,
        tuning_api_database: Any = None,
    ) -> None:
        if trace or trace_stack or make_traceable or num_evals or tuning_api_database:
            raise not_offered("traces of passes", "give instruments, such as tvm.instrument.PassPrintingInstrument")
        self.instruments = list(instruments or ())
        self.opt_level = opt_level
        self.required_pass = list(required_pass or ())
        self.disabled_pass = list(disabled_pass or ())
        self.config = dict(config or {})
        names = [_COUNTERPARTS.get(name, name) for name in self.disabled_pass]
        foreign = [name for name in names if name[:1].isupper()]
        if unused := [name for name in (*foreign, *self.config) if name not in (*_OWN_PASSES.split(), *_SETTINGS)]:
            warn_unused(", ".join(map(repr, unused)), "a build by Tenon has no such pass or setting")
        disabled = [name for name in names if name not in foreign]
        self.compile_options: dict[str, Any] = {
            "opt_level": min(opt_level, _HIGHEST_LEVEL),
            "disabled_passes": disabled,
        }

    @staticmethod
    def current() -> "PassContext":
        """That of the innermost `with`. Outside any, Tenon's own default holds, which is the highest level."""
        return PassContext.entered() or PassContext(_HIGHEST_LEVEL)

    @staticmethod
    def entered() -> "PassContext | None":
        return _entered.get()[-1] if _entered.get() else None

    def _tell(self, event: str, *arguments: Any) -> list[Any]:
        return [getattr(each, event)(*arguments) for each in self.instruments]

    def override_instruments(self, instruments: Iterable[Any] | None) -> None:
        self._tell("exit_pass_ctx")
        self.instruments = list(instruments or ())
        self._tell("enter_pass_ctx")

    def __enter__(self) -> "PassContext":
        self._tell("enter_pass_ctx")
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])
        self._tell("exit_pass_ctx")


class PassInfo(NamedTuple):
    opt_level: int
    name: str
    required: Sequence[str] = ()


class Pass:
    def __init__(self, transform: Callable[..., Any], info: PassInfo) -> None:
        self.transform, self.info = transform, info

    def _run(self, mod: IRModule, context: PassContext) -> IRModule:
        return self.transform(mod.clone(), context)

    def __call__(self, mod: IRModule) -> IRModule:
        mod, context = as_module(mod), PassContext.current()
        if self.info.name not in context.required_pass and not all(context._tell("should_run", mod, self.info)):
            return mod
        context._tell("run_before_pass", mod, self.info)
        mod = as_module(self._run(mod, context))
        context._tell("run_after_pass", mod, self.info)
        return mod

    def __getattr__(self, name: str) -> Any:
        """One that was made from a class has its instance's members."""
        return getattr(vars(self).get("transform", self.__class__).__self__, name)


class ModulePass(Pass):
    """`transform` takes the module and the context."""


PASSES: dict[str, Callable[[], Pass]] = {}  # those that a pass may require, which relay.transform adds


class Sequential(Pass):
    """It skips a pass that is disabled, or whose level is above the context's, unless that is required."""

    def __init__(
        self,
        passes: Iterable[Pass] | None = None,
        opt_level: int = 0,
        name: str = "sequential",
        required: Sequence[str] | None = None,
    ) -> None:
        self.passes, self.info = list(passes or ()), PassInfo(opt_level, name, required or ())

    def _run(self, mod: IRModule, context: PassContext) -> IRModule:
        for each in self.passes:
            info = each.info
            is_wanted = info.name in context.required_pass or info.opt_level <= context.opt_level
            if is_wanted and info.name not in context.disabled_pass:
                for needed in (*(PASSES[name]() for name in info.required), each):
                    mod = needed(mod)
        return mod


def decorator_for(kind: type[Pass], method: str) -> Callable[..., Any]:
    """It makes a pass of a function, and of a class that has that method, a maker of passes."""

    def decorator(
        pass_func: Any = None,
        opt_level: int | None = None,
        name: str | None = None,
        required: Sequence[str] | None = None,
    ) -> Any:
        if opt_level is None:
            raise ValueError("a pass needs its opt_level")
        if pass_func is None:
            return lambda given: decorator(given, opt_level, name, required)
        info = PassInfo(opt_level, name or pass_func.__name__, required or ())
        if not isinstance(pass_func, type):
            return kind(pass_func, info)

        def start(self: Pass, *args: Any, **kwargs: Any) -> None:
            kind.__init__(self, getattr(pass_func(*args, **kwargs), method), info)

        return type(pass_func.__name__, (kind,), {"__init__": start})

    return decorator


module_pass = decorator_for(ModulePass, "transform_module")


def PrintIR(header: str = "", show_meta_data: bool = False) -> Pass:
    def show(mod: IRModule, _: PassContext) -> IRModule:
        print(f"PrintIR({header}):\n{mod.astext(show_meta_data)}")
        return mod

    return ModulePass(show, PassInfo(0, "PrintIR"))
