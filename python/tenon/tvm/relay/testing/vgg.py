"""VGG, from Simonyan and Zisserman (2014)."""

from collections.abc import Sequence

from tenon.tvm._ir.expr import Expr, Function, TupleGetItem, var
from tenon.tvm._ir.operators import call
from tenon.tvm.relay.testing.layers import (
    Layers,
    classifier,
    dense_add_bias,
    relu,
    workload_of,
)

_DEPTHS = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}


def get_net(
    batch_size: int,
    num_classes: int = 1000,
    image_shape: Sequence[int] = (3, 224, 224),
    dtype: str = "float32",
    num_layers: int = 11,
    batch_norm: bool = False,
) -> Function:
    if num_layers not in _DEPTHS:
        raise ValueError(f"VGG has one of {list(_DEPTHS)} layers")
    net = Layers()
    x: Expr = var("data", shape=(batch_size, *image_shape), dtype=dtype)
    for stage, (depth, channels) in enumerate(zip(_DEPTHS[num_layers], (64, 128, 256, 512, 512), strict=True), 1):
        for number in range(1, depth + 1):
            x = net.conv(x, f"conv{stage}_{number}", channels, 3, bias=True)
            x = relu(net.norm(x, f"bn{stage}_{number}") if batch_norm else x)
        x = net.pool(x, "max", 2, 2)
    x = call("nn.batch_flatten", x)
    for name in ("fc6", "fc7"):
        x = TupleGetItem(call("nn.dropout", relu(dense_add_bias(x, units=4096, name=name))), 0)
    return classifier(x, "fc8", num_classes)


get_workload = workload_of(get_net)
