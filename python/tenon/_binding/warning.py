"""Passes the library's warnings to Python's."""

import inspect
import warnings
from ctypes import CFUNCTYPE, c_char_p, c_void_p

from tenon._binding.library import Handle, c, decode

_Callback = CFUNCTYPE(None, c_void_p, c_char_p, c_char_p)


class TenonWarning(UserWarning):
    """An option had no effect, and the model is still correct.

    Attributes:
        code: The kind of warning, such as `"precision-unused"`. Codes are stable; messages are not.
        message: What was not done, and why.
    """

    __module__ = "tenon"

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def _level_of_users_code() -> int:
    """The `stacklevel` at which the caller's warning points to the nearest frame outside this package."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "tenon":
        frame, level = frame.f_back, level + 1
    return level


class Warnings:
    """Collects the library's warnings until a call returns, since a warning filter may raise and C cannot unwind."""

    def __init__(self, options: Handle) -> None:
        held: list[TenonWarning] = []
        self._held = held
        self._callback = _Callback(lambda _, code, message: held.append(TenonWarning(decode(code), decode(message))))
        c.options_set_warning(options, self._callback, None)

    def __bool__(self) -> bool:
        return bool(self._held)

    def issue(self) -> None:
        while self._held:
            warnings.warn(self._held.pop(0), stacklevel=_level_of_users_code())
