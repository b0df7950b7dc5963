"""`tvm.contrib.cc`: the choice of C compiler, for export_library's `fcompile`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tenon.tvm._absent import absent_members, warn_unused

__getattr__ = absent_members(__name__)


class Compiler(NamedTuple):
    cc: str | None


create_shared = Compiler(None)


def cross_compiler(compile_func: str | Compiler, options: Sequence[str] | None = None, *_: Any, **__: Any) -> Compiler:
    if options:
        warn_unused("options", "the C compiler takes its flags from $TENON_CFLAGS")
    return compile_func if isinstance(compile_func, Compiler) else Compiler(compile_func)
