"""Hashes parameters, to tell whether a script passes the values that the model already has."""

import hashlib
import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from tenon._binding.array import Array, convert, dense
from tenon._binding.error import TenonError
from tenon._binding.library import nearest_name
from tenon._binding.optional import require
from tenon._model import Model

_METADATA_KEY = "tenon.tvm.params"
_VERSION = 1


class Digest(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    sha256: str


def digest(array: Array) -> Digest:
    """Takes a dense array."""
    return Digest(array.dtype.name, array.shape, hashlib.sha256(array.reshape(-1).view(np.uint8).data).hexdigest())


def as_metadata(digests: Mapping[str, Digest]) -> dict[str, str]:
    return {_METADATA_KEY: json.dumps({"version": _VERSION, "params": digests}, separators=(",", ":"))}


def stored_digests(model: Model) -> dict[str, Digest]:
    """Empty unless relay.build made the model. A later version's record counts as none, so the model still runs."""
    record = json.loads(model.metadata(_METADATA_KEY) or "{}")
    params = record["params"] if record.get("version") == _VERSION else {}
    return {name: Digest(dtype, tuple(shape), sha256) for name, (dtype, shape, sha256) in params.items()}


def if_different(name: str, value: Any, held: Digest) -> Array | None:
    """A copy of `value` in the parameter's type, or None if that is what the parameter holds."""
    given = dense(value, name)
    if given.shape != held.shape:
        message = f"parameter {name!r} has the shape {held.shape}, but is given {given.shape}"
        raise TenonError(
            "shape-mismatch", message, "give an array of that shape, or import the model that has this one"
        )
    dtype = require("ml_dtypes", "reading bfloat16").bfloat16 if held.dtype == "bfloat16" else held.dtype
    array = convert(given, np.dtype(dtype), name)
    if digest(array) == held:
        return None
    if ("float" in given.dtype.name) != ("float" in held.dtype):
        message = f"parameter {name!r} is {held.dtype}, but is given {given.dtype}"
        raise TenonError("type-mismatch", message, f"convert it to {held.dtype}")
    return array.copy()


def unknown_parameter(name: str, inputs: Collection[str], parameters: Collection[str]) -> TenonError:
    help = f"its inputs are {list(inputs)}, and its parameters are those that relay.build returns"
    if name[:1] == "p" and name[1:].isdigit():
        help = "this one is from a build by TVM, whose passes have changed it: import the original model and build that"
    elif nearest := nearest_name(name, [*inputs, *parameters]):
        help = f"did you mean {nearest!r}? The model's inputs are {list(inputs)}"
    elif not parameters:
        help = f"its inputs are {list(inputs)}, and it records no parameters: pass them to relay.build instead"
    return TenonError("unknown-input", f"the model has no input or parameter {name!r}", help)
