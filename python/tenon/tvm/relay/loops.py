"""`tvm.relay.loops`."""

from collections.abc import Callable, Iterable, Sequence

from tenon.tvm._ir.expr import Expr, Function, If, Let, Tuple, Var


def while_loop(
    cond: Callable[..., Expr], loop_vars: Sequence[Expr], loop_bodies: Callable[..., Iterable[Expr]]
) -> Expr:
    """A function from the first values of the variables to a tuple of their last."""
    loop = Var("while_loop")
    params = [
        Var(getattr(each, "name_hint", f"arg{index}"), getattr(each, "type_annotation", None))
        for index, each in enumerate(loop_vars)
    ]
    return Let(loop, Function(params, If(cond(*params), loop(*loop_bodies(*params)), Tuple(params))), loop)
