"""MobileNet, from Howard et al. (2017)."""

from collections.abc import Sequence

from tenon.tvm._ir.expr import Function, var
from tenon.tvm.relay.testing.layers import (
    Layers,
    classifier,
    relu,
    workload_of,
)

_BLOCKS = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1)]


def get_net(
    batch_size: int = 1,
    num_classes: int = 1000,
    image_shape: Sequence[int] = (3, 224, 224),
    dtype: str = "float32",
    layout: str = "NCHW",
) -> Function:
    net, channels = Layers(layout), 32
    x = net.conv(var("data", shape=(batch_size, *image_shape), dtype=dtype), "conv_block_1_conv", channels, 3, 2)
    x = relu(net.norm(x, "conv_block_1_bn"))
    for number, (width, stride) in enumerate(_BLOCKS, 1):
        name = f"separable_conv_block_{number}"
        x = relu(net.norm(net.conv(x, name, channels, 3, stride, groups=channels), f"{name}_bn1"))
        x, channels = relu(net.norm(net.conv(x, f"{name}_conv2", width, 1), f"{name}_bn2")), width
    return classifier(net.features(x), "fc", num_classes)


get_workload = workload_of(get_net)
