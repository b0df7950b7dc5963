"""`tvm.instrument`: watches the passes that a PassContext runs."""

import time
from typing import Any, ClassVar

from tenon.tvm._absent import absent_members

__getattr__ = absent_members(__name__)


class PassInstrument:
    def enter_pass_ctx(self) -> None: ...
    def exit_pass_ctx(self) -> None: ...
    def run_before_pass(self, mod: Any, info: Any) -> None: ...
    def run_after_pass(self, mod: Any, info: Any) -> None: ...

    def should_run(self, mod: Any, info: Any) -> bool:
        return True


def pass_instrument(pi_cls: type) -> type:
    return type(pi_cls.__name__, (pi_cls, PassInstrument), {})


class PassTimingInstrument(PassInstrument):
    _lines: ClassVar[list[str]] = []

    def __init__(self) -> None:
        self._open: list[tuple[int, float]] = []

    def enter_pass_ctx(self) -> None:
        self._lines.clear()

    def run_before_pass(self, mod: Any, info: Any) -> None:
        self._lines.append("\t" * len(self._open) + info.name)
        self._open.append((len(self._lines) - 1, time.perf_counter()))

    def run_after_pass(self, mod: Any, info: Any) -> None:
        line, start = self._open.pop()
        self._lines[line] += f": {(time.perf_counter() - start) * 1e6:.0f}us"

    @classmethod
    def render(cls) -> str:
        return "\n".join(cls._lines)


class PassPrintingInstrument(PassInstrument):
    def __init__(self, print_before_pass_names: Any = (), print_after_pass_names: Any = ()) -> None:
        self.before, self.after = print_before_pass_names, print_after_pass_names

    def run_before_pass(self, mod: Any, info: Any) -> None:
        if info.name in self.before:
            print(f"Print IR before:\n{info.name}\n{mod}\n")

    def run_after_pass(self, mod: Any, info: Any) -> None:
        if info.name in self.after:
            print(f"Print IR after:\n{info.name}\n{mod}\n")
