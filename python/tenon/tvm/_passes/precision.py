"""Mixed precision: matmuls, convolutions and what safely follows them use the lower one, and the rest does not."""

from collections.abc import Mapping
from typing import Any

from tenon.tvm._ir.expr import Call, Constant, Expr, Function, Op, Tuple, TupleGetItem, Var
from tenon.tvm._ir.operators import call, is_call
from tenon.tvm._ir.types import TupleType
from tenon.tvm._ir.walk import post_order, rebuilt

_FOLLOWING_FAMILIES = ("movement", "slicing")
_FOLLOWING = (
    "add subtract multiply divide minimum maximum negative abs clip where sigmoid tanh copy max min take gather "
    "nn.relu nn.leaky_relu nn.prelu nn.bias_add nn.batch_norm nn.dropout nn.upsampling nn.max_pool1d nn.max_pool2d "
    "nn.max_pool3d nn.avg_pool1d nn.avg_pool2d nn.avg_pool3d nn.global_max_pool2d nn.adaptive_max_pool2d"
)


class _Narrowing:
    def __init__(self, types: Mapping[Expr, Any], dtype: str) -> None:
        self.types, self.dtype = types, dtype
        self.wide: dict[Expr, Expr] = {}  # each value in its own type
        self.narrow: dict[Expr, Expr] = {}  # those that are computed in the narrow type
        self.casts: dict[Expr, Expr] = {}

    def cast(self, expr: Expr, type: Any, dtype: str) -> Expr:
        if isinstance(type, TupleType):
            fields = (
                expr.fields if isinstance(expr, Tuple) else [TupleGetItem(expr, i) for i in range(len(type.fields))]
            )
            return Tuple(self.cast(field, each, dtype) for field, each in zip(fields, type.fields, strict=True))
        return call("cast", expr, dtype=dtype) if getattr(type, "dtype", "") == "float32" else expr

    def narrowed(self, node: Expr) -> Expr:
        if isinstance(node, Tuple):
            return Tuple(map(self.narrowed, node.fields))
        return self.narrow.get(node) or self.casts.setdefault(
            node, self.cast(self.wide[node], self.types.get(node), self.dtype)
        )

    def is_data(self, node: Expr) -> bool:
        """Not a weight, nor made of those alone."""
        return node not in self.weights and getattr(self.types.get(node), "dtype", "float32") == "float32"

    def narrow_form(self, node: Expr) -> Expr | None:
        if isinstance(node, TupleGetItem) and node.tuple_value in self.narrow:
            return TupleGetItem(self.narrow[node.tuple_value], node.index)
        if not isinstance(node, Call) or not isinstance(node.op, Op) or not node.args or node not in self.types:
            return None
        family, attrs = node.op.get_attr("family"), dict(node.attrs or {})
        if family in ("windows", "networks") and "out_dtype" in attrs:
            is_wanted = self.types[node].dtype == self.types[node.args[0]].dtype == "float32"
            return (
                Call(node.op, map(self.narrowed, node.args), attrs | {"out_dtype": self.dtype}) if is_wanted else None
            )
        data = [each for arg in node.args for each in getattr(arg, "fields", [arg]) if self.is_data(each)]
        follows = family in _FOLLOWING_FAMILIES or is_call(node, *_FOLLOWING.split())
        if follows and data and all(each in self.narrow for each in data):
            return Call(node.op, map(self.narrowed, node.args), attrs)
        return None

    def convert(self, function: Function, keeps_result: bool) -> Function:
        self.weights = set[Expr]()
        for node in post_order(function.body):
            if narrow := self.narrow_form(node):
                self.narrow[node], self.wide[node] = narrow, self.cast(narrow, self.types[node], "float32")
            else:
                self.wide[node] = rebuilt(node, self.wide)
            is_moved = isinstance(node, Call) and isinstance(node.op, Op) and node.op.get_attr("family") == "movement"
            if isinstance(node, Var | Constant) or (is_moved and node._parts()[0] in self.weights):
                self.weights.add(node)
        body = function.body
        results = [
            self.wide[each] if keeps_result else self.narrow.get(each, self.wide[each])
            for each in getattr(body, "fields", [body])
        ]
        return Function(
            function.params,
            Tuple(results) if isinstance(body, Tuple) else results[0],
            None,
            function.type_params,
            function.attrs,
        )


def to_mixed_precision(function: Function, types: Mapping[Expr, Any], dtype: str, keeps_result: bool) -> Function:
    return _Narrowing(types, dtype).convert(function, keeps_result)
