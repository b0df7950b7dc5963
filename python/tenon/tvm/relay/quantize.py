"""`tvm.relay.quantize`: 8-bit convolutions and dense layers, calibrated by Tenon's quantizer or by one global scale."""

import math
import os
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from tenon._binding.error import TenonError
from tenon._binding.files import scratch_folder
from tenon._compiler.job import Job
from tenon._compiler.source import Source
from tenon._tools.quantizer import run_quantizer
from tenon.tvm._absent import absent_members, not_offered, warn_unused
from tenon.tvm._bound import BoundModel
from tenon.tvm._ir.expr import Call, Constant, Expr, Function, const
from tenon.tvm._ir.imported import ImportedFunction
from tenon.tvm._ir.inference import with_types
from tenon.tvm._ir.module import IRModule, as_module
from tenon.tvm._ir.operators import call, is_call
from tenon.tvm._ir.walk import post_order, rewrite
from tenon.tvm._lowering import bind_params_by_name, with_imported_weights
from tenon.tvm._passes.folding import fold_constants
from tenon.tvm._text.printer import Listing

__getattr__ = absent_members(__name__)

_CALIBRATIONS = {"kl_divergence": "mse", "percentile": "percentile"}
_DEFAULTS: dict[str, Any] = {
    "calibrate_mode": "global_scale",
    "global_scale": 8.0,
    "skip_dense_layer": True,
    "skip_conv_layers": [0],
}
_FIXED = {
    "nbit_input": 8,
    "nbit_weight": 8,
    "nbit_activation": 32,
    "dtype_input": "int8",
    "dtype_weight": "int8",
    "dtype_activation": "int32",
    "partition_conversions": "disabled",
    "debug_enabled_ops": None,
}
# These chose among TVM's ways to round, which Tenon's scale for each channel makes needless.
_UNUSED = ("weight_scale", "do_simulation", "round_for_shift", "rounding", "calibrate_chunk_by")
_entered: ContextVar[tuple["qconfig", ...]] = ContextVar("qconfig", default=())


class qconfig:
    def __init__(self, **settings: Any) -> None:
        for name, value in settings.items():
            if name not in _DEFAULTS and name not in _UNUSED and _FIXED.get(name, math.nan) != value:
                raise not_offered(f"quantizing with {name}={value!r}", "it quantizes to int8, and sums in int32")
        if unused := [name for name in settings if name in _UNUSED]:
            warn_unused(", ".join(unused), "Tenon gives each channel of the weights its own scale")
        self.settings = _DEFAULTS | settings

    def __enter__(self) -> "qconfig":
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])


def current_qconfig() -> qconfig:
    return _entered.get()[-1] if _entered.get() else qconfig()


def _layers(function: Function, settings: Mapping[str, Any]) -> dict[Any, bool]:
    """Whether each is to be quantized."""
    nodes = post_order(function)
    convolutions = [node for node in nodes if is_call(node, "nn.conv1d", "nn.conv2d", "nn.conv3d")]
    wanted = {node: index not in (settings["skip_conv_layers"] or ()) for index, node in enumerate(convolutions)}
    return wanted | {node: not settings["skip_dense_layer"] for node in nodes if is_call(node, "nn.dense", "nn.matmul")}


def _with_global_scale(layer: Any, reach: float) -> Expr | None:
    """The compiler recovers integer arithmetic from a layer whose operands are both dequantized."""
    if not isinstance(layer.args[1], Constant) or layer.args[1].data.dtype != "float32":
        return None
    weights, zero = layer.args[1].data.numpy(), const(0)
    is_transposed = layer.attrs.get("transpose_b", True)
    axis = layer.attrs.kernel_layout.index("O") if "kernel_layout" in layer.attrs else weights.ndim - 1 - is_transposed
    scales = np.abs(weights).max(
        tuple(each for each in range(weights.ndim) if each != axis), keepdims=True
    ) / np.float32(127)
    if not np.isfinite(scales).all():
        raise TenonError("not-finite", f"the weights of a {layer.op.name} hold a NaN or an infinity")
    scales[scales == 0] = 1
    rounded = call("qnn.dequantize", const(np.rint(weights / scales), "int8"), const(scales.ravel()), zero, axis=axis)
    step = const(reach / 128)
    return Call(
        layer.op,
        [call("qnn.dequantize", call("qnn.quantize", layer.args[0], step, zero), step, zero), rounded],
        layer.attrs,
    )


def _calibrated(
    mod: IRModule, layers: Mapping[Any, bool], method: str, dataset: Iterable[Mapping[str, Any]]
) -> IRModule:
    listing = Listing(mod, lifts_constants=False)
    skipped = [f"%{listing.labels[node]}" for node, is_wanted in layers.items() if not is_wanted]
    with scratch_folder() as folder:
        path = os.path.join(folder, "quantized.tir")
        run_quantizer(
            Job(Source(listing.program.encode(), "the module")), path, dataset, "static", method, None, skipped
        )
        return IRModule({"main": ImportedFunction(BoundModel(Source(Path(path).read_bytes(), "the quantized module")))})


def quantize(
    mod: IRModule, params: Mapping[str, Any] | None = None, dataset: Iterable[Mapping[str, Any]] | None = None
) -> IRModule:
    mod, settings = as_module(mod).clone(), current_qconfig().settings
    bound = bind_params_by_name(mod["main"], params or {})
    mod["main"] = fold_constants(with_imported_weights(Function(bound.params, bound.body)), mod)
    layers, mode = _layers(mod["main"], settings), settings["calibrate_mode"]
    if mode == "global_scale":
        mod["main"] = rewrite(
            mod["main"],
            lambda old, node: _with_global_scale(node, settings["global_scale"]) if layers.get(old) else None,
        )
        return with_types(mod)
    if mode not in _CALIBRATIONS or dataset is None:
        message = (
            f"calibrate_mode={mode!r} needs a dataset"
            if mode in _CALIBRATIONS
            else f"there is no calibrate_mode {mode!r}"
        )
        raise TenonError(
            "invalid-argument", message, f"use global_scale, or one of {list(_CALIBRATIONS)} with a dataset"
        )
    return _calibrated(mod, layers, _CALIBRATIONS[mode], dataset)
