"""Tenon compiles a trained neural network into one native library, and runs it on NumPy arrays.

>>> model = tenon.compile("resnet50.onnx")
>>> logits = model(image)
>>> model.save("resnet50.so")
"""

from tenon._compiler import compile
from tenon._error import TenonError
from tenon._library import c
from tenon._model import Model, load
from tenon._port import Port

__all__ = ["Model", "Port", "TenonError", "compile", "load"]
__version__: str = c.version().decode()
