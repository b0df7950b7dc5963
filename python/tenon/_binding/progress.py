"""Shows the progress of a long call on a terminal, and lets Ctrl-C stop it.

Python runs a signal's handler only when it runs bytecode, which during a call to the library means inside a callback.
In an ordinary function that happens on entry, before any `try`, and ctypes drops the exception. So neither callback
here is a function: one runs no bytecode, and the other resumes a generator that is already inside its `try`.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from ctypes import CFUNCTYPE, Structure, c_bool, c_char_p, c_int64, c_void_p

from tenon._binding.interruption import hold_interruption, is_interrupted, raise_interruption
from tenon._binding.library import Handle, c, decode

DELAY_SECONDS = 0.5  # a quicker call shows nothing
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 20

_ProgressCallback = CFUNCTYPE(None, c_void_p, c_char_p, c_int64, c_int64)
_CancelCallback = CFUNCTYPE(c_bool, c_void_p)


class _Report(Structure):
    """The arguments of the latest call to a tenon_progress. Its `__init__`, which is in C, is that callback."""

    _fields_ = (("user", c_void_p), ("stage", c_char_p), ("done", c_int64), ("total", c_int64))


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _write(text: str) -> None:
    """A terminal that has gone away must not fail the call."""
    with suppress(OSError, ValueError):
        sys.stderr.write(text)
        sys.stderr.flush()


def _terminal_columns() -> int | None:
    """None if stderr is not a terminal. One that does not know its size says 0."""
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80 if sys.stderr.isatty() else None
    except (AttributeError, OSError, ValueError):
        return None


class _Line:
    """The line on the terminal. Only the main thread draws, since lines from several would overwrite each other."""

    def __init__(self) -> None:
        self.report = _Report()
        self.fraction: Callable[[], float] | None = None
        self.started: float | None = None  # None between calls
        self._next_draw = 0.0
        self._width = 0

    def update(self) -> None:
        now, started = time.monotonic(), self.started
        if started is None or now < max(started + DELAY_SECONDS, self._next_draw) or not _on_main_thread():
            return
        self._next_draw = now + _REDRAW_SECONDS
        if columns := _terminal_columns():
            text = self._text(now - started).ljust(self._width)[: columns - 1]
            self._width = len(text)
            _write(f"\r{text}")

    def erase(self) -> None:
        if self._width:
            _write(f"\r{' ' * self._width}\r")
            self._width = 0

    def _text(self, seconds: float) -> str:
        report = self.report
        stage = decode(report.stage or b"starting")
        if self.fraction:
            done = self.fraction()
        elif report.total:
            done = report.done / report.total
        else:
            return f"tenon: {stage}, {seconds:.0f} s"
        return f"tenon: [{'#' * int(done * _BAR_WIDTH):{_BAR_WIDTH}}] {done:4.0%} {stage}, {seconds:.0f} s"


def _answer_polls(line: _Line) -> Generator[bool, object, None]:
    """Each `send` is one call of a tenon_cancel. The library never makes two at once with the same options."""
    while True:
        try:
            yield is_interrupted()
            while True:
                line.update()
                yield is_interrupted()
        except GeneratorExit:
            return
        except BaseException as error:
            hold_interruption(error)


class Progress:
    """Makes calls with these options interruptible. It must outlive the options, and any copies that the library makes.

    The line is shown only within `with progress:`, and is erased at the end.
    """

    def __init__(self, options: Handle) -> None:
        self._line = line = _Line()
        polls = _answer_polls(line)
        next(polls)
        raise_interruption()
        self._callbacks = _ProgressCallback(line.report.__init__), _CancelCallback(polls.send)  # type: ignore[misc]
        c.options_set_progress(options, self._callbacks[0], None)
        c.options_set_cancel(options, self._callbacks[1], None)

    def of_whole(self, fraction: Callable[[], float]) -> "Progress":
        """Makes the next `with` block's bar show `fraction()`, from 0 to 1, instead of the current stage's progress."""
        self._line.fraction = fraction
        return self

    def erase(self) -> None:
        """Call it before printing within the `with` block."""
        if _on_main_thread():
            self._line.erase()

    def __enter__(self) -> None:
        if _on_main_thread():
            self._line.started = time.monotonic()

    def __exit__(self, *_: object) -> None:
        if _on_main_thread():
            self._line.started = None
        self._line.fraction = None
        try:
            raise_interruption()
        finally:
            self.erase()
