"""Layers that make their own weights, whose types are inferred."""

from collections.abc import Callable
from typing import Any

from tenon.tvm._ir.expr import Expr, Function, TupleGetItem, Var
from tenon.tvm._ir.operators import call
from tenon.tvm._ir.walk import free_vars
from tenon.tvm.relay.testing.init import Workload, create_workload


def batch_norm_infer(
    data: Expr,
    gamma: Any = None,
    beta: Any = None,
    moving_mean: Any = None,
    moving_var: Any = None,
    *,
    name: str,
    **kwargs: Any,
) -> Expr:
    given = {"gamma": gamma, "beta": beta, "moving_mean": moving_mean, "moving_var": moving_var}
    return TupleGetItem(
        call("nn.batch_norm", data, *(each or Var(f"{name}_{role}") for role, each in given.items()), **kwargs), 0
    )


def conv2d(data: Expr, weight: Expr | None = None, *, name: str, **kwargs: Any) -> Expr:
    return call("nn.conv2d", data, weight or Var(f"{name}_weight"), **kwargs)


def conv2d_transpose(data: Expr, weight: Expr | None = None, *, name: str, **kwargs: Any) -> Expr:
    return call("nn.conv2d_transpose", data, weight or Var(f"{name}_weight"), **kwargs)


def dense_add_bias(
    data: Expr,
    weight: Expr | None = None,
    bias: Expr | None = None,
    units: int | None = None,
    *,
    name: str,
    **kwargs: Any,
) -> Expr:
    y = call("nn.dense", data, weight or Var(f"{name}_weight"), units=units, **kwargs)
    return call("nn.bias_add", y, bias or Var(f"{name}_bias"), axis=-1)


def conv_kernel_layout(data_layout: str, is_depthwise: bool = False) -> str:
    return "OIHW" if data_layout == "NCHW" else "HWOI" if is_depthwise else "HWIO"


class Layers:
    """Short forms of the layers of an image network in one layout. A kernel is padded to keep the size unless told."""

    def __init__(self, layout: str = "NCHW") -> None:
        self.layout, self.axis = layout, layout.index("C")

    def conv(
        self,
        x: Expr,
        name: str,
        channels: int,
        kernel: Any,
        stride: int = 1,
        padding: Any = None,
        groups: int = 1,
        bias: bool = False,
    ) -> Expr:
        kernel = (kernel, kernel) if isinstance(kernel, int) else kernel
        padding = [size // 2 for size in kernel] if padding is None else padding
        layouts: dict[str, Any] = {"data_layout": self.layout, "kernel_layout": conv_kernel_layout(self.layout)}
        y = conv2d(
            x,
            name=name,
            channels=channels,
            kernel_size=kernel,
            strides=stride,
            padding=padding,
            groups=groups,
            **layouts,
        )
        return call("nn.bias_add", y, Var(f"{name}_bias"), axis=self.axis) if bias else y

    def norm(self, x: Expr, name: str, **settings: Any) -> Expr:
        return batch_norm_infer(x, name=name, axis=self.axis, **settings)

    def pool(self, x: Expr, kind: str, size: int, stride: int, padding: int = 0, **settings: Any) -> Expr:
        return call(
            f"nn.{kind}_pool2d", x, pool_size=size, strides=stride, padding=padding, layout=self.layout, **settings
        )

    def features(self, x: Expr) -> Expr:
        return call("nn.batch_flatten", call("nn.global_avg_pool2d", x, layout=self.layout))

    def join(self, *parts: Expr) -> Expr:
        return call("concatenate", parts, axis=self.axis)


def relu(x: Expr) -> Expr:
    return call("nn.relu", x)


def as_function(result: Expr) -> Function:
    return Function(free_vars(result), result)


def classifier(x: Expr, name: str, classes: int) -> Function:
    return as_function(call("nn.softmax", dense_add_bias(x, units=classes, name=name)))


def workload_of(get_net: Callable[..., Function]) -> Callable[..., Workload]:
    return lambda *args, **kwargs: create_workload(get_net(*args, **kwargs))
