"""Output files and temporary folders, with the library's guarantees."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_void_p

import numpy as np

from tenon._binding.library import Handle, c, call, encode_path


def protect(options: Handle, paths: Iterable[str | os.PathLike[str]]) -> None:
    """Keeps every call with these options from writing over the files."""
    for path in paths:
        call(c.options_protect_file, options, encode_path(path))


def write_file(
    path: str | os.PathLike[str],
    contents: bytes | bytearray | memoryview,
    source: Handle | None = None,
    options: Handle | None = None,
) -> None:
    """Replaces `path` whole or not at all, with its permissions, unless the source or the options have read it."""
    array = np.frombuffer(contents, np.uint8)
    call(c.write_file, encode_path(path), array.ctypes.data, array.size, source, options)


@contextmanager
def scratch_folder() -> Iterator[str]:
    """As tempfile.TemporaryDirectory, but a process that is terminated does not leave it behind."""
    scratch = c_void_p()
    try:
        call(c.scratch_create, byref(scratch))
        yield os.fsdecode(c.scratch_path(scratch))
    finally:
        c.scratch_free(scratch)
