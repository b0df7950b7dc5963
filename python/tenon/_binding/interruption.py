"""Carries an exception, such as KeyboardInterrupt, from a callback across the C code that called it.

ctypes prints and drops an exception that leaves a callback. So a callback holds it and tells C to fail, and it is
raised when the library's function has returned on the same thread.
"""

import threading

_thread = threading.local()


def hold_interruption(error: BaseException) -> None:
    _thread.interruption = error


def is_interrupted() -> bool:
    return hasattr(_thread, "interruption")


def raise_interruption() -> None:
    if is_interrupted():
        raise vars(_thread).pop("interruption")
