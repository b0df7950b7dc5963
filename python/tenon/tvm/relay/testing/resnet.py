"""ResNet with pre-activation, from He et al., "Identity Mappings in Deep Residual Networks" (2016)."""

from collections.abc import Sequence

from tenon.tvm._ir.expr import Expr, Function, var
from tenon.tvm.relay.testing.layers import (
    Layers,
    classifier,
    relu,
    workload_of,
)

_UNITS = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
    200: (3, 24, 36, 3),
    269: (3, 30, 48, 8),
}
_EPSILON = 2e-5


def _unit(net: Layers, x: Expr, name: str, channels: int, stride: int, projects: bool, is_bottleneck: bool) -> Expr:
    convolutions = [(channels // 4, 1), (channels // 4, 3), (channels, 1)] if is_bottleneck else [(channels, 3)] * 2
    y = x
    for number, (width, kernel) in enumerate(convolutions, 1):
        y = relu(net.norm(y, f"{name}_bn{number}", epsilon=_EPSILON))
        x = net.conv(y, f"{name}_sc", channels, 1, stride) if projects and number == 1 else x
        y = net.conv(y, f"{name}_conv{number}", width, kernel, stride if number == 1 else 1)
    return y + x


def _stages(num_layers: int, height: int) -> tuple[Sequence[int], Sequence[int], bool]:
    """The units of each, the channels of the stem and of each, and whether the units are bottlenecks."""
    if height > 28 and num_layers in _UNITS:
        return (
            _UNITS[num_layers],
            (64, 256, 512, 1024, 2048) if num_layers >= 50 else (64, 64, 128, 256, 512),
            num_layers >= 50,
        )
    count, rest = divmod(num_layers - 2, 9 if num_layers >= 164 else 6)
    if height > 28 or rest:
        raise ValueError(f"there is no ResNet of {num_layers} layers for this size of image")
    return [count] * 3, (16, 64, 128, 256) if num_layers >= 164 else (16, 16, 32, 64), num_layers >= 164


def get_net(
    batch_size: int = 1,
    num_classes: int = 1000,
    num_layers: int = 18,
    image_shape: Sequence[int] = (3, 224, 224),
    layout: str = "NCHW",
    dtype: str = "float32",
) -> Function:
    net, height = Layers(layout), image_shape[1]
    units, channels, is_bottleneck = _stages(num_layers, height)
    x = net.norm(var("data", shape=(batch_size, *image_shape), dtype=dtype), "bn_data", epsilon=_EPSILON, scale=False)
    if height <= 32:
        x = net.conv(x, "conv0", channels[0], 3)
    else:
        x = net.pool(relu(net.norm(net.conv(x, "conv0", channels[0], 7, 2), "bn0", epsilon=_EPSILON)), "max", 3, 2, 1)
    for stage, count in enumerate(units, 1):
        for unit in range(1, count + 1):
            x = _unit(
                net,
                x,
                f"stage{stage}_unit{unit}",
                channels[stage],
                2 if unit == 1 and stage > 1 else 1,
                unit == 1,
                is_bottleneck,
            )
    return classifier(net.features(relu(net.norm(x, "bn1", epsilon=_EPSILON))), "fc1", num_classes)


get_workload = workload_of(get_net)
