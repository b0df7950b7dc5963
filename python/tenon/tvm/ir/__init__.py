"""`tvm.ir`: modules, types, equality and JSON."""

from typing import Any

from tenon.tvm import instrument, transform
from tenon.tvm._absent import absent_members
from tenon.tvm._ir.equality import assert_structural_equal, structural_equal, structural_hash
from tenon.tvm._ir.expr import Attrs, GlobalVar, Op, SourceName, Span
from tenon.tvm._ir.expr import Expr as RelayExpr
from tenon.tvm._ir.module import IRModule
from tenon.tvm._ir.scalar import PrimExpr
from tenon.tvm._ir.types import FuncType, TensorType, TupleType, Type, TypeVar
from tenon.tvm._text.stored import load_json, save_json
from tenon.tvm.container import Array, Map
from tenon.tvm.relay.op.op import register_op_attr

DictAttrs = Attrs
__getattr__ = absent_members(__name__)


def make_node(type_key: str, **kwargs: Any) -> Attrs:
    """Of any kind of attributes."""
    return Attrs(kwargs)
