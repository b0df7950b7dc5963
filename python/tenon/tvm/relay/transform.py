"""`tvm.relay.transform`: passes over Relay functions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tenon.tvm._absent import absent_members
from tenon.tvm._ir.expr import Expr, Function
from tenon.tvm._ir.imported import ImportedFunction
from tenon.tvm._ir.inference import typed, types_of, with_types
from tenon.tvm._ir.module import IRModule
from tenon.tvm._passes import folding, layout, precision, simplifying, structure
from tenon.tvm._patterns.rewriting import partition
from tenon.tvm.relay.build_module import build_config
from tenon.tvm.transform import PASSES, ModulePass, Pass, PassContext, PassInfo, Sequential, decorator_for, module_pass

__all__ = ["ModulePass", "Pass", "PassContext", "Sequential", "build_config", "module_pass"]
__getattr__ = absent_members(__name__)


class FunctionPass(Pass):
    """Its result has its types."""

    def _run(self, mod: IRModule, context: PassContext) -> IRModule:
        functions = {name: self.transform(function, mod, context) for name, function in mod.functions.items()}
        return with_types(IRModule(functions, attrs=mod.attrs))


function_pass = decorator_for(FunctionPass, "transform_function")


def _pass(name: str, level: int, transform: Callable[[Function, IRModule], Function], is_optional: bool = True) -> Pass:
    """One that is optional only optimises, and leaves alone an imported model that has no expressions."""

    def apply(function: Function, mod: IRModule, _: PassContext) -> Function:
        if is_optional and isinstance(function, ImportedFunction) and not function.has_expressions:
            return function
        return transform(function, mod)

    return FunctionPass(apply, PassInfo(level, name))


def _with_types(transform: Callable[..., Function], *settings: Any) -> Callable[[Function, IRModule], Function]:
    return lambda function, mod: transform(function, types_of(function, mod), *settings)


def InferType() -> Pass:
    return ModulePass(lambda mod, _: with_types(mod), PassInfo(0, "InferType"))


def InferTypeLocal(expr: Expr) -> Any:
    """Gives `expr` itself its type, and returns that."""
    expr._checked_type_ = typed(expr, types_of(expr)).checked_type
    return expr.checked_type


def FoldConstant(fold_qnn: bool = False) -> Pass:
    return _pass(
        "FoldConstant",
        2,
        lambda function, mod: folding.fold_constants(
            function, mod, folding.KEPT + (() if fold_qnn else ("qnn.dequantize",))
        ),
    )


def DynamicToStatic() -> Pass:
    return _pass("DynamicToStatic", 2, folding.make_static)


def SimplifyInference() -> Pass:
    return _pass("SimplifyInference", 0, _with_types(simplifying.simplify_inference))


def SimplifyExpr() -> Pass:
    return _pass("SimplifyExpr", 0, _with_types(simplifying.simplify))


def CanonicalizeOps() -> Pass:
    return _pass("CanonicalizeOps", 3, _with_types(simplifying.canonicalize))


def EliminateCommonSubexpr(fskip: Callable[[Expr], bool] | None = None) -> Pass:
    return _pass("EliminateCommonSubexpr", 3, lambda function, _: structure.merge_common(function, fskip))


def DeadCodeElimination(inline_once: bool = False, ignore_impurity: bool = False) -> Pass:
    return _pass("DeadCodeElimination", 1, lambda function, _: structure.remove_dead_code(function, inline_once))


def RemoveUnusedFunctions(entry_functions: Iterable[str] | None = None) -> Pass:
    entries = list(entry_functions or ["main"])
    return ModulePass(
        lambda mod, _: structure.remove_unused_functions(mod, entries), PassInfo(1, "RemoveUnusedFunctions")
    )


def ToGraphNormalForm() -> Pass:
    return _pass("ToGraphNormalForm", 1, lambda function, _: structure.to_graph_form(function))


def ToANormalForm() -> Pass:
    return _pass("ToANormalForm", 1, lambda function, _: structure.to_let_form(structure.to_graph_form(function)))


def Inline() -> Pass:
    return _pass(
        "Inline",
        1,
        lambda function, mod: structure.inline_calls(function, mod, lambda callee: bool(callee.attrs.get("Inline"))),
    )


def DefuseOps() -> Pass:
    return _pass(
        "DefuseOps",
        3,
        lambda function, mod: structure.inline_calls(function, mod, lambda callee: bool(callee.attrs.get("Primitive"))),
    )


def ConvertLayout(desired_layouts: Mapping[str, Sequence[str]]) -> Pass:
    return _pass("ConvertLayout", 3, _with_types(layout.convert_layout, desired_layouts))


def ToMixedPrecision(mixed_precision_type: str = "float16", missing_op_mode: int = 1) -> Pass:
    def transform(function: Function, mod: IRModule) -> Function:
        keeps_result = bool(PassContext.current().config.get("relay.ToMixedPrecision.keep_orig_output_dtype"))
        if function is not mod["main"]:
            return function
        return precision.to_mixed_precision(function, types_of(function, mod), mixed_precision_type, keeps_result)

    return _pass("ToMixedPrecision", 0, transform, is_optional=False)


def MergeComposite(pattern_table: Iterable[Sequence[Any]]) -> Pass:
    """Each row has a name, a pattern and perhaps a check."""

    def transform(function: Function, mod: IRModule) -> Function:
        for name, pattern, *check in pattern_table:
            function = partition(pattern, typed(function, types_of(function, mod)), {"Composite": name}, *check)
        return function

    return _pass("MergeComposite", 0, transform, is_optional=False)


def left_to_build(name: str) -> Callable[..., Pass]:
    """For a pass that changes no result, and whose work every build does in Tenon's own way."""
    return lambda *_, **__: ModulePass(lambda mod, _: with_types(mod), PassInfo(0, name))


_LEFT_TO_BUILD = (
    "AlterOpLayout AnnotateSpans BackwardFoldScaleAxis CanonicalizeCast CombineParallelBatchMatmul "
    "CombineParallelConv2D CombineParallelDense FastMath FoldExplicitPadding FoldScaleAxis ForwardFoldScaleAxis "
    "FuseOps Legalize"
)
globals().update({name: left_to_build(name) for name in _LEFT_TO_BUILD.split()})
PASSES.update({name: value for name, value in globals().items() if name[0].isupper() and callable(value)})
