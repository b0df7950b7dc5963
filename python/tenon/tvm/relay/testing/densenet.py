"""DenseNet, from Huang et al. (2016)."""

from collections.abc import Sequence

from tenon.tvm._ir.expr import Expr, Function, var
from tenon.tvm.relay.testing.layers import (
    Layers,
    as_function,
    dense_add_bias,
    relu,
    workload_of,
)

# The stem's channels, the growth rate, and the layers of each block.
_SIZES = {
    121: (64, 32, (6, 12, 24, 16)),
    161: (96, 48, (6, 12, 36, 24)),
    169: (64, 32, (6, 12, 32, 32)),
    201: (64, 32, (6, 12, 48, 32)),
}


def get_net(
    densenet_size: int = 121,
    classes: int = 1000,
    batch_size: int = 4,
    image_shape: Sequence[int] = (3, 224, 224),
    dtype: str = "float32",
) -> Function:
    net, (channels, growth, blocks) = Layers(), _SIZES[densenet_size]

    def layer(x: Expr, name: str, width: int, kernel: int) -> Expr:
        return net.conv(relu(net.norm(x, f"{name}_bn")), name, width, kernel)

    x = net.conv(var("data", shape=(batch_size, *image_shape), dtype=dtype), "conv0", channels, 7, 2)
    x = net.pool(relu(net.norm(x, "conv0_bn")), "max", 3, 2, 1)
    for block, count in enumerate(blocks, 1):
        if block > 1:
            channels //= 2
            x = net.pool(layer(x, f"transition{block}", channels, 1), "avg", 2, 2)
        for number in range(count):
            x = net.join(
                x, layer(layer(x, f"conv{block}_{number}_1", 4 * growth, 1), f"conv{block}_{number}_2", growth, 3)
            )
        channels += count * growth
    return as_function(dense_add_bias(net.features(relu(net.norm(x, "final_bn"))), units=classes, name="dense"))


get_workload = workload_of(get_net)
