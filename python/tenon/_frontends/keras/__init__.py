"""The frontend for Keras: a live model, or a .keras or .h5 file, is exported to ONNX."""

import os
import warnings
from typing import Any

from tenon._binding.error import TenonError
from tenon._compiler.source import Source
from tenon._frontends.keras.call import Call
from tenon._frontends.keras.export import export
from tenon._frontends.keras.files import load
from tenon._frontends.request import Request, is_path


def convert(model: Any, request: Request) -> Source:
    if request.dynamic_shapes is not None:
        message = "dynamic_shapes is for PyTorch, and this is a Keras model"
        raise TenonError("invalid-argument", message, 'give sizes and symbols as shapes={"x": ("batch", 3)}')
    name = os.fsdecode(model) if is_path(model) else model.name
    # The exporters warn at length about their own internals.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return Source(export(Call(load(name) if is_path(model) else model, request)), name)
