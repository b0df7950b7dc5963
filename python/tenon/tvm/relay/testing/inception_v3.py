"""Inception V3, from Szegedy et al. (2015)."""

from collections.abc import Sequence
from typing import Any

from tenon.tvm._ir.expr import Expr, Function, var
from tenon.tvm.relay.testing.layers import (
    Layers,
    classifier,
    relu,
    workload_of,
)

# A branch is a list of steps: a convolution's channels, kernel, stride and padding; a pool's kind and stride; or a list
# of branches, which are joined.
_ROW, _COLUMN = (1, 7), (7, 1)
_FORK = [[(384, (1, 3))], [(384, (3, 1))]]
_STEPS = [
    (32, 3, 2, 0),
    (32, 3, 1, 0),
    (64, 3),
    ("max", 2),
    (80, 1),
    (192, 3, 1, 0),
    ("max", 2),
    *([[(64, 1)], [(48, 1), (64, 5)], [(64, 1), (96, 3), (96, 3)], [("avg", 1), (n, 1)]] for n in (32, 64, 64)),
    [[(384, 3, 2, 0)], [(64, 1), (96, 3), (96, 3, 2, 0)], [("max", 2)]],
    *(
        [
            [(192, 1)],
            [(n, 1), (n, _ROW), (192, _COLUMN)],
            [(n, 1), (n, _COLUMN), (n, _ROW), (n, _COLUMN), (192, _ROW)],
            [("avg", 1), (192, 1)],
        ]
        for n in (128, 160, 160, 192)
    ),
    [[(192, 1), (320, 3, 2, 0)], [(192, 1), (192, _ROW), (192, _COLUMN), (192, 3, 2, 0)], [("max", 2)]],
    *([[(320, 1)], [(384, 1), _FORK], [(448, 1), (384, 3), _FORK], [(kind, 1), (192, 1)]] for kind in ("avg", "max")),
]


def _branch(net: Layers, x: Expr, name: str, steps: Sequence[Any]) -> Expr:
    for number, step in enumerate(steps):
        if isinstance(step, list):
            x = net.join(*(_branch(net, x, f"{name}{number}_tower{index}_", each) for index, each in enumerate(step)))
        elif isinstance(step[0], str):
            x = net.pool(x, step[0], 3, step[1], int(step[1] == 1))
        else:
            x = relu(
                net.norm(net.conv(x, f"{name}{number}_conv", *step), f"{name}{number}_bn", epsilon=2e-5, scale=False)
            )
    return x


def get_net(
    batch_size: int = 1, num_classes: int = 1000, image_shape: Sequence[int] = (3, 299, 299), dtype: str = "float32"
) -> Function:
    x = _branch(Layers(), var("data", shape=(batch_size, *image_shape), dtype=dtype), "layer", _STEPS)
    return classifier(Layers().features(x), "fc1", num_classes)


get_workload = workload_of(get_net)
