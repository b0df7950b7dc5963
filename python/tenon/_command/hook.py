"""The functions through which the C command calls on frameworks. See src/cli/model/frameworks.h."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from typing import Any

from tenon._binding.array import read_tensor
from tenon._binding.error import TenonError
from tenon._binding.library import decode, encode
from tenon._command.generate import Settings, generate
from tenon._command.loaders import LOADERS, Given, KerasFile, TorchScriptFile
from tenon._frontends.dispatch import frontend_for


class _Input(ctypes.Structure):
    _fields_ = (
        ("example", c_void_p),
        ("constant", c_char_p),
        ("rank", c_int),
        ("dims", POINTER(c_int64)),
        ("symbols", POINTER(c_char_p)),
    )


class _File(ctypes.Structure):
    _fields_ = (
        ("path", c_char_p),
        ("format", c_char_p),
        ("input_names", POINTER(c_char_p)),
        ("input_count", c_int),
        ("needs_examples", c_bool),
        ("bytes", c_char_p),
        ("size", c_size_t),
        ("code", c_char_p),
        ("message", c_char_p),
        ("help", c_char_p),
    )


class _Generation(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("prompt", "system", "quantize", "output")),
        *((name, c_int) for name in ("threads", "max_tokens", "seed")),
        ("temperature", c_double),
        ("chat", c_bool),
        ("trust", c_bool),
    )


def _read_axis(size: int, symbol: bytes | None) -> int | str | None:
    if symbol:
        return decode(symbol)
    return size if size >= 0 else None


def _read_input(given: _Input) -> Given:
    shape = [_read_axis(given.dims[axis], given.symbols[axis]) for axis in range(given.rank)]
    return Given(
        read_tensor(given.example) if given.example else None,
        shape if given.rank >= 0 else None,
        None if given.constant is None else decode(given.constant),
    )


def _explain(error: BaseException, path: str) -> tuple[str, str, str]:
    """The code, the message and the help."""
    if isinstance(error, TenonError):
        message = "; ".join([error.message, *error.notes])
        return error.code, message if repr(path) in message else f"{path!r}: {message}", error.help
    reason = (str(error).strip() or type(error).__name__).splitlines()[0]
    return "export-failed", f"{path!r} could not be exported: {reason}", "check that its framework can load and run it"


class Frameworks:
    """Passes for the C structure of that name. It serves one file at a time."""

    _loader: type[KerasFile | TorchScriptFile]
    _loaded: KerasFile | TorchScriptFile

    def __init__(self) -> None:
        self._kept: list[Any] = []  # whatever C points to
        self._stdout = sys.stdout
        steps = [self._step(self._identify), self._step(self._load), self._step(self._export, POINTER(_Input))]
        steps.append(self._step(self._generate, POINTER(_Generation)))
        self._as_parameter_ = (c_void_p * len(steps))(*(ctypes.cast(step, c_void_p) for step in steps))

    def _step(self, function: Callable[..., None], *parameters: Any) -> Any:
        """An exception cannot pass through C, so it is stored in the file's structure."""

        def serve(pointer: Any, *arguments: Any) -> None:
            file = pointer.contents
            self._kept.append(file)  # ctypes keeps what is assigned to its fields for as long as this object lives
            try:
                # Standard output may be IR text or JSON, and the frameworks report their progress there.
                with contextlib.redirect_stdout(sys.stderr):
                    function(file, *arguments)
            except BaseException as error:
                parts = _explain(error, os.fsdecode(file.path))
                file.code, file.message, file.help = (part.encode(errors="backslashreplace") for part in parts)

        step = CFUNCTYPE(None, POINTER(_File), *parameters)(serve)
        self._kept.append(step)
        return step

    def _identify(self, file: _File) -> None:
        if (frontend := frontend_for(os.fsdecode(file.path))) in LOADERS:
            self._loader = LOADERS[frontend]
            file.format = encode(self._loader.format)

    def _load(self, file: _File) -> None:
        self._loaded = self._loader(os.fsdecode(file.path))
        names = self._loaded.input_names
        file.input_names, file.input_count = (c_char_p * len(names))(*map(encode, names)), len(names)
        file.needs_examples = self._loaded.needs_examples

    def _export(self, file: _File, inputs: Any) -> None:
        given = {name: _read_input(inputs[index]) for index, name in enumerate(self._loaded.input_names)}
        contents = self._loaded.export(given).contents
        del self._loaded
        assert isinstance(contents, bytes)
        file.bytes, file.size = contents, len(contents)

    def _generate(self, file: _File, generation: Any) -> None:
        given = {field[0]: getattr(generation.contents, field[0]) for field in _Generation._fields_}
        texts = {name: os.fsdecode(value) for name, value in given.items() if isinstance(value, bytes)}
        settings: dict[str, Any] = {name: value for name, value in (given | texts).items() if value not in (None, -1)}
        generate(os.fsdecode(file.path), Settings(**settings), self._stdout)
