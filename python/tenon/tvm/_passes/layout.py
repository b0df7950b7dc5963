"""Gives layers other layouts, and carries those through the operators between them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tenon._binding.error import TenonError
from tenon.tvm._ir.expr import Call, Expr, Function, Op, Tuple, TupleGetItem
from tenon.tvm._ir.operators import OpPattern, call, is_call
from tenon.tvm._ir.walk import post_order, rebuilt

_PER_CHANNEL = (
    "nn.bias_add",
    "nn.batch_norm",
    "nn.prelu",
    "nn.instance_norm",
    "nn.lrn",
    "nn.softmax",
    "nn.log_softmax",
)


class _Moved(NamedTuple):
    """A value that is computed in `layout`, in place of `original`."""

    expr: Any
    layout: str
    original: str


def _transform(expr: Expr, source: str, target: str) -> Expr:
    return expr if source == target else call("layout_transform", expr, src_layout=source, dst_layout=target)


def _default_kernel(node: Call, layout: str) -> str:
    spatial = "".join(letter for letter in layout if letter in "DHW")
    if layout.endswith("C") and not node.op.name.endswith("transpose"):
        return spatial + ("OI" if node.attrs.groups > 1 and node.attrs.groups == node.attrs.channels else "IO")
    return ("IO" if node.op.name.endswith("transpose") else "OI") + spatial


class _Conversion:
    def __init__(self, desired: Mapping[str, Sequence[str]], types: Mapping[Expr, Any]) -> None:
        self.desired, self.types = desired, types
        self.new: dict[Expr, Expr] = {}  # in the original layouts
        self.moved: dict[Expr, _Moved] = {}

    def given_in(self, old: Expr, layout: str, original: str) -> Expr:
        moved = self.moved.get(old)
        if moved and moved.original == original:
            return _transform(moved.expr, moved.layout, layout)
        extra = len(original) - len(self.types[old].shape) if original.isalpha() else 0
        whole = call("expand_dims", self.new[old], axis=0, num_newaxis=extra) if extra else self.new[old]
        return _transform(whole, original, layout) if self.types[old].shape else self.new[old]

    def layer(self, node: Call, key: str, layout: str, kernel: str = "default") -> _Moved:
        original = node.attrs[key]
        args = [self.given_in(node.args[0], layout, original), *(self.new[arg] for arg in node.args[1:])]
        attrs = {**node.attrs, key: layout} | ({"out_layout": ""} if "out_layout" in node.attrs else {})
        if "kernel_layout" in attrs:
            attrs["kernel_layout"] = _default_kernel(node, layout) if kernel == "default" else kernel
            args[1] = _transform(args[1], node.attrs.kernel_layout, attrs["kernel_layout"])
        return _Moved(Call(node.op, args, attrs), layout, node.attrs.get("out_layout") or original)

    def follow(self, node: Call, layout: str, original: str) -> Expr | None:
        """The call on operands in `layout`, which only reorders the axes, if it can take those."""
        attrs = dict(node.attrs or {})
        if is_call(node, *_PER_CHANNEL, "concatenate"):
            attrs["axis"] = layout.index(original[attrs["axis"]])
            if is_call(node, "nn.instance_norm") and layout[0] != original[0]:
                return None
            fields = getattr(node.args[0], "fields", None)
            first = (
                Tuple(self.given_in(each, layout, original) for each in fields)
                if fields
                else self.given_in(node.args[0], layout, original)
            )
            return Call(node.op, [first, *(self.new[arg] for arg in node.args[1:])], attrs)
        if is_call(node, "nn.pad"):
            attrs["pad_width"] = [attrs["pad_width"][original.index(letter)] for letter in layout]
            return Call(node.op, [self.given_in(node.args[0], layout, original), self.new[node.args[1]]], attrs)
        is_elementwise = (
            node.op.get_attr("family") == "arithmetic" and node.op.get_attr("TOpPattern") <= OpPattern.BROADCAST
        )
        if is_elementwise and len(self.types[node].shape) == len(original):
            return Call(node.op, [self.given_in(arg, layout, original) for arg in node.args], attrs)
        return None

    def move(self, node: Expr) -> _Moved | None:
        if isinstance(node, TupleGetItem) and node.index == 0 and node.tuple_value in self.moved:
            whole = self.moved[node.tuple_value]
            return whole._replace(expr=TupleGetItem(whole.expr, 0))
        if not isinstance(node, Call) or not isinstance(node.op, Op) or node not in self.types or not node.args:
            return None
        key = next((name for name in ("data_layout", "layout") if name in (node.attrs or ())), "")
        if node.op.name in self.desired:
            if not key or is_call(node, "nn.deformable_conv2d", "image.dilation2d", "nn.correlation"):
                raise TenonError(
                    "not-offered", f"Tenon does not offer another layout for {node.op.name}", "leave it out"
                )
            return self.layer(node, key, *self.desired[node.op.name])
        operands = (
            node.args[0].fields
            if isinstance(node.args[0], Tuple)
            else node.args[:1]
            if key or is_call(node, *_PER_CHANNEL, "nn.pad")
            else node.args
        )
        moved = next(
            (self.moved[each] for each in operands if each in self.moved and hasattr(self.types[each], "shape")), None
        )
        if not moved or sorted(moved.layout) != sorted(moved.original) or not moved.layout.isalpha():
            return None
        if key == "layout" and node.attrs.layout == moved.original and len(node.args) == 1:
            return self.layer(node, key, moved.layout)
        followed = self.follow(node, moved.layout, moved.original)
        return moved._replace(expr=followed) if followed else None

    def convert(self, function: Function) -> Any:
        for node in post_order(function):
            if not (moved := self.move(node)):
                self.new[node] = rebuilt(node, self.new)
            elif is_call(node, "nn.batch_norm"):
                self.moved[node], fields = moved, [TupleGetItem(moved.expr, index) for index in range(3)]
                self.new[node] = Tuple([_transform(fields[0], moved.layout, moved.original), *fields[1:]])
            else:
                self.moved[node], self.new[node] = moved, _transform(*moved)
        return self.new[function]


def convert_layout(function: Function, types: Mapping[Expr, Any], desired: Mapping[str, Sequence[str]]) -> Function:
    return _Conversion(desired, types).convert(function)
