"""`nnvm`, which came before Relay: its frontends and `nnvm.compiler`. It stands for its sub-modules too."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from tenon.tvm._absent import absent_members
from tenon.tvm._bound import Params
from tenon.tvm._ir.module import IRModule
from tenon.tvm._params import load_param_dict, save_param_dict
from tenon.tvm._running.library import Factory
from tenon.tvm.relay import build_module
from tenon.tvm.relay import frontend as _frontend
from tenon.tvm.relay.build_module import build_config

__getattr__ = absent_members(__name__)


class Symbol(NamedTuple):
    """A model that waits for its shapes, which NNVM's scripts give only when they build."""

    load: Callable[..., tuple[IRModule, Params]]


def from_onnx(model: Any) -> tuple[Symbol, Params]:
    load = partial(_frontend.from_onnx, model, freeze_params=False)
    return Symbol(load), load()[1]


def from_mxnet(symbol: Any, arg_params: Any = None, aux_params: Any = None) -> tuple[Symbol, Params]:
    """The weights stay in the symbol."""
    return Symbol(partial(_frontend.from_mxnet, symbol, arg_params=arg_params, aux_params=aux_params)), Params()


def from_keras(model: Any) -> tuple[Symbol, Params]:
    return Symbol(partial(_frontend.from_keras, model)), Params()


def build(
    graph: Symbol,
    target: Any = None,
    shape: Mapping[str, Any] | None = None,
    dtype: Any = "float32",
    params: Mapping[str, Any] | None = None,
    target_host: Any = None,
) -> Factory:
    mod, _ = graph.load(shape=shape, **{"dtype": dtype} if isinstance(dtype, Mapping) else {})
    return build_module.build(mod, target, target_host, params=params)
