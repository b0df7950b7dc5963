"""The exception that reports a rejected model, option or input."""

from collections.abc import Sequence
from typing import NamedTuple


class PathStep(NamedTuple):
    """A layer on the way to a failing one, and the type of the tensor that it passes on."""

    layer: str
    op: str
    type: str


class TenonError(Exception):
    """A rejected model, option or input. It prints as the `tenon` command would print it.

    Attributes that do not apply are empty. A missing optional package is an error with the code `"missing-library"`,
    whose help says how to install it.

    Attributes:
        code: The kind of error, such as `"shape-mismatch"`. Codes are stable; messages are not.
        message: What is wrong.
        help: How to fix it.
        layer: The node's name in the source model.
        op: The node's operator in the source model.
        notes: Sentences that say where the conflicting sizes or types came from.
        path: The layers from an input to the failing one. Each has the attributes `layer`, `op` and `type`.
        others: The model's other errors, which are independent of this one. The printed text includes them.
    """

    __module__ = "tenon"

    def __init__(self, code: str, message: str, help: str = "", layer: str = "", op: str = "", text: str = "") -> None:
        super().__init__(code, message, help, layer, op, text)
        self.code = code
        self.message = message
        self.help = help
        self.layer = layer
        self.op = op
        self.notes: tuple[str, ...] = ()
        self.path: tuple[PathStep, ...] = ()
        self.others: tuple[TenonError, ...] = ()
        # The library formats its own errors, because it escapes the names that they quote from the model.
        self._text = text or f"error[{code}]: {message}" + (f"\n  help: {help}" if help else "")

    def __str__(self) -> str:
        return self._text


def with_notes(error: TenonError, notes: Sequence[str]) -> TenonError:
    """A copy of an error that was raised in Python, with notes between its message and its help."""
    lines = [f"error[{error.code}]: {error.message}", *(f"  note: {note}" for note in notes), f"  help: {error.help}"]
    noted = TenonError(error.code, error.message, error.help, error.layer, error.op, "\n".join(lines))
    noted.notes = tuple(notes)
    return noted
