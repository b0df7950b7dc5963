"""Passes the library's warnings to Python's."""

import warnings
from ctypes import CFUNCTYPE, c_char_p, c_void_p

from tenon._binding.library import Handle, c, decode

_Callback = CFUNCTYPE(None, c_void_p, c_char_p, c_char_p)


class TenonWarning(UserWarning):
    """Something asked for was not done, and the model is right without it. `code` says what, and is stable."""

    __module__ = "tenon"

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class Warnings:
    """Holds what is said under some options until the call returns: a filter may raise, and C cannot be unwound."""

    def __init__(self, options: Handle) -> None:
        held: list[TenonWarning] = []
        self._held = held
        self._callback = _Callback(lambda _, code, message: held.append(TenonWarning(decode(code), decode(message))))
        c.options_set_warning(options, self._callback, None)

    def issue(self, depth: int) -> None:
        """`depth` is the number of the package's own frames between the user's code and this one."""
        while self._held:
            warnings.warn(self._held.pop(0), stacklevel=depth + 2)
