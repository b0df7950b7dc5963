"""`tvm.relay.parser`, which was `tvm.parser`: reads Relay's text."""

from collections.abc import Mapping
from typing import Any

from tenon._binding.error import TenonError
from tenon.tvm._ir.expr import Expr
from tenon.tvm._ir.inference import with_types
from tenon.tvm._ir.module import IRModule
from tenon.tvm._text.parser import parse_into


def parse(
    source: str | bytes,
    source_name: str = "from_string",
    init_module: IRModule | None = None,
    init_meta_table: Mapping[str, Any] | None = None,
) -> IRModule:
    """A module, with its types."""
    return with_types(IRModule.from_expr(parse_into(init_module or IRModule(), source, source_name, init_meta_table)))


def parse_expr(source: str | bytes) -> Expr:
    if isinstance(expr := parse_into(IRModule(), source, "from_string"), IRModule):
        raise TenonError("invalid-relay", "the text is a module, and not an expression", "read it with relay.fromtext")
    return expr


def fromtext(source: str | bytes, source_name: str = "from_string") -> IRModule:
    return parse(source, source_name)
