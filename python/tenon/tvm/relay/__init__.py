"""`tvm.relay`: expressions, operators and passes, and importing and building."""

from tenon.tvm._absent import absent_members
from tenon.tvm._ir.expr import (
    Call,
    Constant,
    Expr,
    Function,
    GlobalVar,
    If,
    Let,
    SourceName,
    Span,
    Tuple,
    TupleGetItem,
    TupleWrapper,
    Var,
    const,
    var,
)
from tenon.tvm._ir.module import IRModule as Module
from tenon.tvm._ir.scalar import Any
from tenon.tvm._ir.types import FuncType, IncompleteType, TensorType, TupleType, Type, TypeVar, is_dynamic, scalar_type
from tenon.tvm._ir.walk import bind
from tenon.tvm._params import load_param_dict, save_param_dict
from tenon.tvm.relay import (
    analysis,
    backend,
    build_module,
    dataflow_pattern,
    expr_functor,
    frontend,
    loops,
    op,
    qnn,
    quantize,
    testing,
    transform,
    vm,
)
from tenon.tvm.relay.build_module import build, build_config, create_executor, optimize
from tenon.tvm.relay.expr_functor import ExprFunctor, ExprMutator, ExprVisitor
from tenon.tvm.relay.op import annotation, image, nn, vision
from tenon.tvm.relay.parser import fromtext, parse, parse_expr
from tenon.tvm.relay.scope_builder import ScopeBuilder

globals().update({name: getattr(op, name) for name in op.OPERATORS})
__getattr__ = absent_members(__name__)

ExprWithOp = Expr
