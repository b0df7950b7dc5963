"""`tvm.ir.diagnostics`: a script can be shown type errors before they are raised."""

from collections.abc import Callable
from typing import NamedTuple

from tenon._binding.error import TenonError


class DiagnosticContext(NamedTuple):
    diagnostics: list[TenonError]


class DiagnosticRenderer:
    """By default nothing is printed, since the error that is raised has the whole text."""

    def __init__(self, render_func: Callable[[DiagnosticContext], object] | None = None) -> None:
        self._render = render_func

    def render(self, ctx: DiagnosticContext) -> None:
        if self._render:
            self._render(ctx)


_renderer = DiagnosticRenderer()


def get_renderer() -> DiagnosticRenderer:
    return _renderer


def override_renderer(render_func: Callable[[DiagnosticContext], object] | None) -> None:
    """None restores the default."""
    global _renderer
    _renderer = DiagnosticRenderer(render_func)


def report(error: TenonError) -> None:
    _renderer.render(DiagnosticContext([error, *error.others]))
