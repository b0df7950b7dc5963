"""Loads .keras and .h5 files with Keras, or says what else such a file is."""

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


def _holds_only_weights(path: str) -> bool:
    h5py = require("h5py", f"reading {path!r}")
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path, "r") as file:
        return "model_config" not in file.attrs


def load(path: str) -> Any:
    keras = _import_keras(path)
    try:
        if not _holds_only_weights(path):
            return keras.models.load_model(path, compile=False)
    except TenonError:
        raise
    except Exception as error:
        help = (
            "if it is whole, and has custom or Lambda layers that you trust, load it with keras.models.load_model, "
            "giving custom_objects or safe_mode=False, and pass the model; tf_keras loads what only Keras 2 can"
        )
        raise TenonError("invalid-model", f"Keras cannot load {path!r}: {first_line(error)}", help) from error
    message = f"{path!r} is an HDF5 file with no model in it, such as save_weights writes"
    raise TenonError("foreign-file", message, "build the model, call its load_weights, and pass the model")
