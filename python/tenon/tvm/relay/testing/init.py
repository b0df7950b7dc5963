"""Random weights for a network."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tenon.tvm import nd
from tenon.tvm._bound import Params
from tenon.tvm._ir.expr import Expr
from tenon.tvm._ir.inference import with_types
from tenon.tvm._ir.module import IRModule

Workload = tuple[IRModule, Params]


class Xavier:
    """Fills an array by the ending of its name: scales with 1, shifts with 0, and weights at random."""

    def __init__(self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3) -> None:
        self.rnd_type, self.factor_type, self.magnitude = rnd_type, factor_type, magnitude

    def __call__(self, name: str, array: Any) -> None:
        if not name.endswith("weight"):
            array[...] = name.endswith(("gamma", "var"))
            return
        taps = math.prod(array.shape[2:])
        fans = {"in": array.shape[1] * taps, "out": array.shape[0] * taps}
        scale = math.sqrt(self.magnitude / fans.get(self.factor_type, sum(fans.values()) / 2))
        is_uniform = self.rnd_type == "uniform"
        array[...] = (
            np.random.uniform(-scale, scale, array.shape) if is_uniform else np.random.normal(0, scale, array.shape)
        )


def create_workload(net: Expr, initializer: Callable[[str, Any], None] | None = None, seed: int = 0) -> Workload:
    """Every parameter but "data" is a weight."""
    mod, params = with_types(IRModule.from_expr(net)), Params()
    np.random.seed(seed)
    for param in mod["main"].params:
        if param.name_hint != "data":
            type: Any = param.checked_type
            array = np.zeros(type.concrete_shape, type.dtype)
            (initializer or Xavier())(param.name_hint, array)
            params[param.name_hint] = nd.NDArray(array)
    return mod, params
