"""`tvm.relay.testing`: well-known networks with random weights, and helpers for tests."""

from typing import Any

import numpy as np

from tenon.tvm import nd
from tenon.tvm._absent import absent_members
from tenon.tvm._ir.expr import Expr, Function
from tenon.tvm._ir.module import IRModule
from tenon.tvm.relay.testing import (
    dcgan,
    densenet,
    dqn,
    inception_v3,
    init,
    layers,
    lstm,
    mlp,
    mobilenet,
    resnet,
    squeezenet,
    vgg,
)
from tenon.tvm.relay.testing.init import create_workload
from tenon.tvm.relay.transform import InferType
from tenon.tvm.transform import Pass

__getattr__ = absent_members(__name__)


def run_opt_pass(expr: Expr, opt_pass: Pass) -> Any:
    main = opt_pass(InferType()(IRModule.from_expr(expr)))["main"]
    return main if isinstance(expr, Function) else main.body


def run_infer_type(expr: Expr) -> Any:
    return run_opt_pass(expr, InferType())


def rand(dtype: str, *shape: int) -> nd.NDArray:
    return nd.array(np.random.rand(*shape).astype(dtype))
