"""Zip archives, JSON and images for the C library, through Python's own libraries. See include/tenon/codecs.h."""

import ctypes
import io
import json
import struct
import zipfile
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, addressof, c_char, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

from tenon._binding.interruption import hold_interruption

_FAILED, _OK, _TRUNCATED, _OUT_OF_MEMORY, _MISSING_LIBRARY = range(5)
_NULL, _BOOLEAN, _INTEGER, _REAL, _STRING, _ARRAY, _OBJECT, _END = range(8)
_CHUNK_BYTES = 1 << 20
_UTF8_NAME = 1 << 11  # a flag of a zip's member
_ENCRYPTED = 1

_Release = CFUNCTYPE(None, c_void_p)


class _Reply(ctypes.Structure):
    _fields_ = (
        ("status", c_int),
        ("items", c_void_p),
        ("count", c_size_t),
        ("owner", c_void_p),
        ("release", _Release),
        ("reason", c_char * 256),
    )


class _Member(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("size", ctypes.c_uint64), ("is_stored", ctypes.c_bool))


class _Part(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("data", c_void_p), ("size", c_size_t))


class _Image(ctypes.Structure):
    _fields_ = (
        ("height", c_int64),
        ("width", c_int64),
        ("bits", c_int),
        ("pixels", c_void_p),
        ("exif", c_char_p),
        ("exif_size", c_size_t),
    )


class _TruncatedError(Exception):
    pass


# The objects that replies point into, by the `owner` that C holds.
_lent: dict[int, tuple[Any, ...]] = {}
_release = _Release(lambda owner, lent=_lent: lent.pop(owner))


def _lend(reply: _Reply, address: int, count: int, *kept: Any) -> None:
    _lent[id(kept)] = kept
    reply.items, reply.count, reply.owner, reply.release = address, count, id(kept), _release


def _address(data: bytes) -> int:
    return ctypes.cast(c_char_p(data), c_void_p).value or 0


def _view(address: int | None, size: int) -> memoryview:
    return memoryview((c_char * size).from_address(address or 0)).cast("B") if size else memoryview(b"")


def _codec(*parameters: Any) -> Callable[[Callable[..., None]], Any]:
    """Makes a C function whose last parameter is the reply. An exception cannot pass through C, so it goes there."""

    def wrap(function: Callable[..., None]) -> Any:
        def serve(*arguments: Any) -> None:
            reply = arguments[-1].contents
            try:
                function(*arguments[:-1], reply)
                reply.status = _OK
            except MemoryError:
                reply.status = _OUT_OF_MEMORY
            except ModuleNotFoundError:
                reply.status, reply.reason = _MISSING_LIBRARY, b"pip install pillow"
            except Exception as error:
                reply.status = _TRUNCATED if isinstance(error, _TruncatedError) else _FAILED
                reply.reason = str(error).encode(errors="replace")[: _Reply.reason.size - 1]
            except BaseException as error:
                hold_interruption(error)

        return CFUNCTYPE(None, *parameters, POINTER(_Reply))(serve)

    return wrap


def _load_json(text: memoryview) -> Any:
    try:
        return json.loads(str(text, "utf-8"))
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated") or not set(error.doc[error.pos :]) & set(",:]}"):
            raise _TruncatedError(f"line {error.lineno}") from None
        raise ValueError(f"line {error.lineno}, column {error.colno}: {error.msg}") from None


@_codec(c_void_p, c_size_t)
def _parse_json(text: int, size: int, reply: _Reply) -> None:
    # A model has up to millions of tokens, and struct packs them several times faster than ctypes does.
    pack, tokens, strings, addresses = struct.Struct("iPPqd").pack, [], [], {}
    end = pack(_END, 0, 0, 0, 0)

    def intern(string: str) -> int:
        if string not in addresses:
            if "\0" in string:
                raise ValueError("a string holds a null character")
            strings.append(string.encode())
            addresses[string] = _address(strings[-1])
        return addresses[string]

    def add(value: Any, key: int) -> None:
        if isinstance(value, str):
            tokens.append(pack(_STRING, key, intern(value), 0, 0))
        elif isinstance(value, dict):
            tokens.append(pack(_OBJECT, key, 0, 0, 0))
            for name, part in value.items():
                add(part, intern(name))
            tokens.append(end)
        elif isinstance(value, list):
            tokens.append(pack(_ARRAY, key, 0, 0, 0))
            for part in value:
                add(part, 0)
            tokens.append(end)
        elif isinstance(value, int):
            tokens.append(pack(_BOOLEAN if isinstance(value, bool) else _INTEGER, key, 0, value, 0))
        else:
            tokens.append(pack(_NULL if value is None else _REAL, key, 0, 0, 0 if value is None else value))

    add(_load_json(_view(text, size)), 0)
    packed = b"".join(tokens)
    _lend(reply, _address(packed), len(tokens), packed, strings)


class _MemoryFile(io.RawIOBase):
    """C's memory as a file, without a copy. zipfile does not tell where a member lies, so this notes where it reads."""

    def __init__(self, address: int, size: int) -> None:
        self.address, self.memory, self.position = address, _view(address, size), 0
        self.read_from: int | None = None

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self.position, len(self.memory))[whence]
        if position < 0:
            raise OSError("an offset lies before the start of the file")
        self.position = position
        return position

    def read(self, size: int = -1) -> bytes:
        if self.read_from is None:
            self.read_from = self.position
        data = self.memory[self.position : None if size < 0 else self.position + size]
        self.position += len(data)
        return bytes(data)


def _describe(info: zipfile.ZipInfo) -> _Member:
    name = info.orig_filename.encode("utf-8" if info.flag_bits & _UTF8_NAME else "cp437")
    return _Member(name, info.file_size, info.compress_type == zipfile.ZIP_STORED and not info.flag_bits & _ENCRYPTED)


@_codec(c_void_p, c_size_t)
def _open_zip(address: int, size: int, reply: _Reply) -> None:
    file = _MemoryFile(address, size)
    if not zipfile.is_zipfile(file):
        raise _TruncatedError("it has no end")
    archive = zipfile.ZipFile(file)
    members = (_Member * len(archive.infolist()))(*map(_describe, archive.infolist()))
    _lend(reply, addressof(members), len(members), archive, file, members)


@_codec(c_void_p, c_size_t, c_void_p)
def _read_zip(owner: int, index: int, to: int | None, reply: _Reply) -> None:
    archive, file, _ = _lent[owner]
    info, done = archive.infolist()[index], 0
    with archive.open(info) as stream:
        file.read_from = None
        while chunk := stream.read(_CHUNK_BYTES):
            if to:
                _view(to, info.file_size)[done : done + len(chunk)] = chunk
            done += len(chunk)
    if done != info.file_size:
        raise ValueError("its size is wrong")
    reply.items, reply.count = to or file.address + file.read_from, done


@_codec(POINTER(_Part), c_size_t)
def _write_zip(parts: Any, count: int, reply: _Reply) -> None:
    members: list[tuple[str, list[memoryview]]] = []
    for part in parts[:count]:
        if part.name is not None:
            members.append((part.name.decode(errors="backslashreplace"), []))
        members[-1][1].append(_view(part.data, part.size))
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, views in members:
            with archive.open(name, "w", force_zip64=True) as stream:
                for view in views:
                    stream.write(view)
    contents = file.getvalue()
    _lend(reply, _address(contents), len(contents), contents)


@_codec(c_void_p, c_size_t)
def _decode_image(address: int, size: int, reply: _Reply) -> None:
    from tenon._binding.images import decode

    pixels, bits, exif = decode(bytes(_view(address, size)))
    image = _Image(*pixels.shape[:2], bits, pixels.ctypes.data, exif, len(exif))
    _lend(reply, addressof(image), 1, image, pixels)


_FUNCTIONS = _parse_json, _open_zip, _read_zip, _write_zip, _decode_image
CODECS = (c_void_p * len(_FUNCTIONS))(*(ctypes.cast(function, c_void_p) for function in _FUNCTIONS))
# C keeps these addresses until the process ends, even if this module is reloaded or dropped.
ctypes.pythonapi.Py_IncRef(ctypes.py_object((CODECS, _FUNCTIONS, _release)))
