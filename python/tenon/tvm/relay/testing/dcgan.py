"""The generator of DCGAN, from Radford et al. (2015)."""

from collections.abc import Sequence

from tenon.tvm._ir.expr import Expr, Function, Var, var
from tenon.tvm._ir.operators import call
from tenon.tvm.relay.testing.layers import (
    Layers,
    as_function,
    conv2d_transpose,
    relu,
    workload_of,
)


def get_net(
    batch_size: int,
    oshape: Sequence[int] = (3, 64, 64),
    ngf: int = 128,
    random_len: int = 100,
    layout: str = "NCHW",
    dtype: str = "float32",
) -> Function:
    if tuple(oshape[1:]) != (64, 64):
        raise ValueError("DCGAN makes images of 64 by 64")
    x: Expr = call(
        "nn.dense", var("data", shape=(batch_size, random_len), dtype=dtype), Var("dense_weight"), units=4 * 4 * ngf * 8
    )
    x = call("reshape", relu(x), newshape=(-1, ngf * 8, 4, 4) if layout == "NCHW" else (-1, 4, 4, ngf * 8))
    for number, channels in enumerate((ngf * 4, ngf * 2, ngf, oshape[0]), 2):
        x = conv2d_transpose(
            x, name=f"g{number}_deconv", channels=channels, kernel_size=4, strides=2, padding=1, data_layout=layout
        )
        x = relu(Layers(layout).norm(x, f"g{number}_batch_norm")) if number < 5 else call("tanh", x)
    return as_function(x)


get_workload = workload_of(get_net)
