"""Recognises the habits of other libraries' users, so that an error can name the way to do it here."""

import difflib
import inspect
import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from tenon._binding.error import TenonError
from tenon._binding.port import Port

_P = ParamSpec("_P")
_T = TypeVar("_T")

_LOADING = "this function does not load the model: pass it to tenon.compile or tenon.load"
_KEYWORDS = {
    "providers": 'Tenon has no providers: it compiles for this CPU, or for a GPU with tenon.compile(target="cuda")',
    "sess_options": "pass threads= and opt_level= to tenon.compile",
    **dict.fromkeys(["num_threads", "intra_op_num_threads"], "use threads="),
    **dict.fromkeys(["input_shape", "input_shapes", "shape"], 'give tenon.compile shapes={"x": (1, 3, 224, 224)}'),
    "dynamic_axes": 'name each dynamic axis, as in tenon.compile(shapes={"x": ("batch", 3, 224, 224)})',
    **dict.fromkeys(["args", "example_input"], "use example_inputs=(x,)"),
    "dtype": 'give tenon.compile precision="bfloat16", or call tenon.quantize',
    "backend": 'use tenon.compile(model, example_inputs=(x,)), or torch.compile(model, backend="tenon")',
    **dict.fromkeys(["threads", "device", "stream"], _LOADING),
    "target": "an artifact's target is chosen when it is compiled",
}
# For attributes that a Model lacks.
MODEL_ATTRIBUTES = {
    "get_inputs": "use model.inputs",
    "get_outputs": "use model.outputs",
    **dict.fromkeys(["forward", "predict", "infer"], "call the model itself, as in model(x)"),
    **dict.fromkeys(["to", "cuda", "cpu"], 'the device is chosen when compiling, as in tenon.compile(target="cuda")'),
    **dict.fromkeys(["eval", "train"], "a compiled model is only for inference, so leave this call out"),
    **dict.fromkeys(["state_dict", "parameters"], "tenon.weights(source) reads the source model's weights"),
}


def check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, 1)
            guess = f"did you mean {nearest[0]!r}?" if nearest else f"the options are {', '.join(known)}"
            raise TypeError(f"unexpected keyword argument {name!r}; {_KEYWORDS.get(name, guess)}")


def checks_keywords(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Replaces Python's own error for an unknown keyword with that of `check_keywords`."""
    known = inspect.signature(function).parameters

    @wraps(function)
    def checked(*arguments: _P.args, **keywords: _P.kwargs) -> _T:
        check_keywords(keywords, known)
        return function(*arguments, **keywords)

    return checked


def check_device(device: object) -> None:
    if device is not None and not hasattr(device, "__index__"):
        raise TypeError(
            f"device is the index of a GPU, such as 0, not {device!r}. The target chooses between CPU and GPU: compile "
            'with target="cuda" (or "opencl") for a GPU, and leave out both target and device for the CPU'
        )


def _image_recipe(port: Port) -> str | None:
    """An expression that makes this input from `image`, if the input has a shape that images have."""
    shape = port.shape or ()
    if len(shape) not in (3, 4):
        return None
    is_channels_first = shape[-3] in (1, 3) or shape[-1] not in (1, 3)
    channels, height, width = shape[-3:] if is_channels_first else (shape[-1], *shape[-3:-1])
    image = f'image.convert("{"L" if channels == 1 else "RGB"}")'
    if isinstance(height, int) and isinstance(width, int):
        image += f".resize(({width}, {height}))"
    recipe = f"np.asarray({image}, np.{port.dtype})" + ("[..., None]" if channels == 1 else "")
    recipe += (".transpose(2, 0, 1)" if is_channels_first else "") + ("[None]" if len(shape) == 4 else "")
    return recipe if port.dtype.kind in "iu" else f"{recipe} / 255"


def _fits(image: Any, port: Port) -> bool:
    bands = len(image.getbands())
    shape = (image.height, image.width, *([bands] if bands > 1 else []))
    if port.shape is None:
        return True
    pairs = zip(port.shape, shape, strict=False)
    return len(port.shape) == len(shape) and all(isinstance(wanted, str) or wanted == size for wanted, size in pairs)


def check_input(value: object, port: Port) -> None:
    """For a value that is not an array. NumPy would convert these, and the error would then be about the result."""
    if isinstance(value, Mapping):
        message = f"input {port.name!r} must be an array, but was given a dict"
        raise TenonError("type-mismatch", message, "pass a dict of inputs as model.run(feeds) or model(**feeds)")
    if isinstance(value, str | os.PathLike) and not port.dtype.hasobject:
        message = f"input {port} must be an array, but was given {type(value).__name__}"
        raise TenonError("type-mismatch", message, "read the file, or tokenize the text, and pass the array")
    if isinstance(value, getattr(sys.modules.get("PIL.Image"), "Image", ())) and not _fits(value, port):
        recipe = _image_recipe(port)
        help = f"convert it with {recipe}, and then" if recipe else "start from np.asarray(image), and"
        message = f"input {port} must be an array of that shape, but was given a PIL image"
        raise TenonError("shape-mismatch", message, f"{help} normalise it as in the model's training")
