"""SqueezeNet, from Iandola et al. (2016)."""

from collections.abc import Sequence

from tenon.tvm._ir.expr import Function, TupleGetItem, var
from tenon.tvm._ir.operators import call
from tenon.tvm.relay.testing.layers import (
    Layers,
    as_function,
    relu,
    workload_of,
)

# The stem's channels and kernel, and the fire modules that a pool comes before.
_VERSIONS = {"1.0": (96, 7, (1, 4, 8)), "1.1": (64, 3, (1, 3, 5))}


def get_net(
    batch_size: int = 1,
    num_classes: int = 1000,
    version: str = "1.0",
    image_shape: Sequence[int] = (3, 224, 224),
    dtype: str = "float32",
) -> Function:
    net, (channels, kernel, pooled) = Layers(), _VERSIONS[version]
    x = relu(
        net.conv(var("data", shape=(batch_size, *image_shape), dtype=dtype), "conv1", channels, kernel, 2, bias=True)
    )
    for number, width in enumerate((16, 16, 32, 32, 48, 48, 64, 64), 1):
        x = net.pool(x, "max", 3, 2) if number in pooled else x
        x = relu(net.conv(x, f"fire{number}_input", width, 1, bias=True))
        x = net.join(
            *(
                relu(net.conv(x, f"fire{number}_{side}", 4 * width, size, bias=True))
                for side, size in (("left", 1), ("right", 3))
            )
        )
    x = relu(net.conv(TupleGetItem(call("nn.dropout", x), 0), "conv_final", num_classes, 1, bias=True))
    return as_function(call("nn.softmax", net.features(x)))


get_workload = workload_of(get_net)
