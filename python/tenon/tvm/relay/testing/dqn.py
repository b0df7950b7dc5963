"""The deep Q-network of Mnih et al. (2015)."""

from collections.abc import Sequence

from tenon.tvm._ir.expr import Expr, Function, var
from tenon.tvm._ir.operators import call
from tenon.tvm.relay.testing.layers import (
    Layers,
    as_function,
    dense_add_bias,
    relu,
    workload_of,
)


def get_net(
    batch_size: int,
    num_actions: int = 18,
    image_shape: Sequence[int] = (4, 84, 84),
    dtype: str = "float32",
    layout: str = "NCHW",
) -> Function:
    x: Expr = var("data", shape=(batch_size, *image_shape), dtype=dtype)
    for number, (channels, kernel, stride) in enumerate([(32, 8, 4), (64, 4, 2), (64, 3, 1)], 1):
        x = relu(Layers(layout).conv(x, f"conv{number}", channels, kernel, stride, 0, bias=True))
    x = relu(dense_add_bias(call("nn.batch_flatten", x), units=512, name="dense1"))
    return as_function(dense_add_bias(x, units=num_actions, name="dense2"))


get_workload = workload_of(get_net)
