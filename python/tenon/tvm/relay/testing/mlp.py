"""A perceptron of three layers."""

from collections.abc import Sequence

from tenon.tvm._ir.expr import Expr, Function, var
from tenon.tvm._ir.operators import call
from tenon.tvm.relay.testing.layers import (
    classifier,
    dense_add_bias,
    relu,
    workload_of,
)


def get_net(
    batch_size: int, num_classes: int = 10, image_shape: Sequence[int] = (1, 28, 28), dtype: str = "float32"
) -> Function:
    x: Expr = call("nn.batch_flatten", var("data", shape=(batch_size, *image_shape), dtype=dtype))
    for number, units in enumerate((128, 64), 1):
        x = relu(dense_add_bias(x, units=units, name=f"fc{number}"))
    return classifier(x, "fc3", num_classes)


get_workload = workload_of(get_net)
