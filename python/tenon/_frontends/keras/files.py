"""Loads .keras and .h5 files with Keras, or says what else such a file is."""

import json
import re
from importlib.util import find_spec
from typing import Any

from tenon._binding.error import TenonError
from tenon._binding.optional import require


def first_line(error: BaseException) -> str:
    """What a framework said, without the graphs and configurations that it appends."""
    line = (str(error).strip() or type(error).__name__).splitlines()[0]
    return line if len(line) <= 300 else line[:300] + "..."


def _import_keras(path: str) -> Any:
    purpose = f"reading {path!r}"
    try:
        return require("keras", purpose)
    except TenonError as error:
        if getattr(error.__cause__, "name", None) not in ("tensorflow", "tensorflow.python"):
            raise
        message = f"{purpose} needs a backend for Keras, and its default, TensorFlow, is not installed"
        help = "pip install tensorflow tf2onnx, or name another backend: KERAS_BACKEND=torch or KERAS_BACKEND=jax"
        raise TenonError("missing-library", message, help) from error


def _configuration(path: str) -> str | None:
    """An HDF5 file's description of its model, which is "" if it has none. None for another kind of file."""
    h5py = require("h5py", f"reading {path!r}")
    if not h5py.is_hdf5(path):
        return None
    with h5py.File(path, "r") as file:
        text = file.attrs.get("model_config", "")
    return text.decode() if isinstance(text, bytes) else str(text)


def _load_with_either(keras: Any, path: str) -> Any:
    """Keras 2 loads what Keras 3 no longer does. It has no safe mode for HDF5, and would run a Lambda layer's code."""
    try:
        return keras.models.load_model(path, compile=False)
    except Exception:
        if not find_spec("tf_keras") or _may_hold_code(_configuration(path)):
            raise
    return require("tf_keras", f"reading {path!r}").models.load_model(path, compile=False)


def _may_hold_code(configuration: str | None) -> bool:
    """An HDF5 file stores code as a string beside the word "lambda". JSON may spell a word with escapes."""
    words = json.dumps(json.loads(configuration or "{}"))
    return configuration is None or bool(re.search(r'"(Lambda|lambda|__lambda__)"|>Lambda"', words))


def load(path: str) -> Any:
    keras = _import_keras(path)
    try:
        if _configuration(path) != "":
            return _load_with_either(keras, path)
    except TenonError:
        raise
    except Exception as error:
        help = (
            "if it is whole, and has custom or Lambda layers that you trust, load it with keras.models.load_model, "
            "giving custom_objects or safe_mode=False, and pass the model; "
            "with tf-keras installed, Keras 2's HDF5 files load too"
        )
        raise TenonError("invalid-model", f"Keras cannot load {path!r}: {first_line(error)}", help) from error
    message = f"{path!r} is an HDF5 file with no model in it, such as save_weights writes"
    raise TenonError("foreign-file", message, "build the model, call its load_weights, and pass the model")
