"""Finds libtenon, declares its functions, and turns its errors and handles into Python's."""

import ctypes
import importlib.util
import operator
import os
import sys
import weakref
from collections.abc import Callable, Sequence
from ctypes import byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tenon._binding.advice import in_python_terms, text_in_python_terms
from tenon._binding.codecs import CODECS
from tenon._binding.error import PathStep, TenonError
from tenon._binding.interruption import raise_interruption

# Each function of include/tenon that is used, without its prefix: the result's type, then those of the parameters.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "set_codecs": (None, c_void_p),
    "dtype_name": (c_char_p, c_int),
    "dtype_bits": (c_int, c_int),
    "error_code": (c_char_p, c_void_p),
    "error_message": (c_char_p, c_void_p),
    "error_help": (c_char_p, c_void_p),
    "error_layer": (c_char_p, c_void_p),
    "error_op": (c_char_p, c_void_p),
    "error_text": (c_char_p, c_void_p),
    "error_note_count": (c_int, c_void_p),
    "error_note": (c_char_p, c_void_p, c_int),
    "error_path_count": (c_int, c_void_p),
    "error_path_layer": (c_char_p, c_void_p, c_int),
    "error_path_op": (c_char_p, c_void_p, c_int),
    "error_path_type": (c_char_p, c_void_p, c_int),
    "error_next": (c_void_p, c_void_p),
    "nearest_name": (c_char_p, c_char_p, c_void_p, c_int),
    "error_free": (None, c_void_p),
    "model_load": (c_int, c_char_p, c_void_p, c_void_p),
    "model_load_mapped": (c_int, c_char_p, c_void_p, c_void_p),
    "model_load_bytes": (c_int, c_void_p, c_size_t, c_void_p, c_void_p),
    "model_bytes": (c_void_p, c_void_p, c_void_p),
    "model_save": (c_int, c_void_p, c_char_p, c_void_p),
    "model_state_count": (c_int, c_void_p),
    "model_metadata": (c_char_p, c_void_p, c_char_p),
    "model_free": (None, c_void_p),
    "model_input_count": (c_int, c_void_p),
    "model_output_count": (c_int, c_void_p),
    "model_input": (c_void_p, c_void_p, c_int),
    "model_output": (c_void_p, c_void_p, c_int),
    "port_name": (c_char_p, c_void_p),
    "port_kind": (c_int, c_void_p),
    "port_dtype": (c_int, c_void_p),
    "port_rank": (c_int, c_void_p),
    "port_dim": (c_int64, c_void_p, c_int),
    "port_dim_symbol": (c_char_p, c_void_p, c_int),
    "port_check_shape": (c_int, c_void_p, c_int, c_void_p, c_void_p),
    "context_create": (c_int, c_void_p, c_int, c_void_p, c_void_p),
    "default_threads": (c_int,),
    "context_free": (None, c_void_p),
    "context_set_input": (c_int, c_void_p, c_int, c_int, c_int, c_void_p, c_void_p, c_void_p),
    "model_device": (c_int, c_void_p),
    "context_set_device": (c_int, c_void_p, c_int, c_void_p, c_void_p),
    "context_device_name": (c_char_p, c_void_p),
    "context_set_device_input": (c_int, c_void_p, c_int, c_int, c_int, c_void_p, c_void_p, c_size_t, c_void_p),
    "context_set_device_output": (c_int, c_void_p, c_int, c_void_p, c_size_t, c_size_t, c_void_p),
    "context_take_device_output": (c_int, c_void_p, c_int, c_void_p, c_void_p),
    "buffer_memory": (c_void_p, c_void_p),
    "buffer_read": (c_int, c_void_p, c_void_p, c_void_p),
    "buffer_wait": (c_int, c_void_p, c_void_p),
    "buffer_free": (None, c_void_p),
    "buffer_recycle": (None, c_void_p),
    "context_set_seed": (None, c_void_p, ctypes.c_uint64),
    "model_step_count": (c_int, c_void_p),
    "model_step": (c_void_p, c_void_p, c_int),
    "step_layers": (c_char_p, c_void_p),
    "step_algorithm": (c_char_p, c_void_p),
    "context_set_profiling": (None, c_void_p, ctypes.c_bool),
    "context_step_seconds": (c_double, c_void_p, c_int),
    "context_step_calls": (c_int64, c_void_p, c_int),
    "context_step_tasks": (c_int64, c_void_p, c_int),
    "context_run": (c_int, c_void_p, c_void_p),
    "context_output_dims": (ctypes.POINTER(c_int64), c_void_p, c_int),
    "context_output_data": (c_void_p, c_void_p, c_int),
    "context_bind_state": (c_int, c_void_p, c_int, c_int, c_void_p),
    "context_reset_state": (None, c_void_p),
    "context_truncate_state": (c_int, c_void_p, c_int, c_int, c_int64, c_void_p),
    "context_reorder_state": (c_int, c_void_p, c_int, c_int, c_int64, c_void_p, c_void_p),
    "context_state_dims": (ctypes.POINTER(c_int64), c_void_p, c_int),
    "context_state_data": (c_void_p, c_void_p, c_int),
    "context_memory_bytes": (c_size_t, c_void_p),
    "context_set_input_elements": (c_int, c_void_p, c_int, c_int, c_int64, c_void_p, c_void_p),
    "context_output_elements": (c_void_p, c_void_p, c_int, c_void_p),
    "tensor_wrap": (c_int, c_int, c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "tensor_convert": (c_int, c_void_p, c_int, c_void_p, c_void_p),
    "tensor_convert_input": (c_int, c_void_p, c_int, c_void_p, c_void_p),
    "tensor_random": (c_int, c_int, c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "tensor_data": (c_void_p, c_void_p),
    "tensor_free": (None, c_void_p),
    "options_create": (c_int, c_void_p, c_void_p),
    "options_set_target": (c_int, c_void_p, c_char_p, c_void_p),
    "options_set_opt_level": (c_int, c_void_p, c_int, c_void_p),
    "options_set_typical_size": (c_int, c_void_p, c_char_p, c_int64, c_void_p),
    "options_set_prepack": (None, c_void_p, ctypes.c_bool),
    "cache_path": (c_int, c_void_p, c_char_p, c_void_p, c_void_p),
    "options_set_precision": (c_int, c_void_p, c_char_p, c_void_p),
    "options_set_quantization": (c_int, c_void_p, c_char_p, c_void_p),
    "options_set_progress": (None, c_void_p, c_void_p, c_void_p),
    "options_set_cancel": (None, c_void_p, c_void_p, c_void_p),
    "options_set_warning": (None, c_void_p, c_void_p, c_void_p),
    "options_set_tuning": (c_int, c_void_p, c_char_p, c_void_p),
    "options_set_shape": (c_int, c_void_p, c_char_p, c_int, c_void_p, c_void_p, c_void_p),
    "options_set_constant": (c_int, c_void_p, c_char_p, c_void_p, c_void_p),
    "options_add_operator": (c_int, c_void_p, c_char_p, c_char_p, c_void_p),
    "options_set_signature": (c_int, c_void_p, c_char_p, c_void_p),
    "options_add_output_value": (c_int, c_void_p, c_char_p, c_void_p),
    "options_disable_pass": (c_int, c_void_p, c_char_p, c_void_p),
    "options_set_metadata": (c_int, c_void_p, c_char_p, c_char_p, c_void_p),
    "options_set_cc": (c_int, c_void_p, c_char_p, c_void_p),
    "options_protect_file": (c_int, c_void_p, c_char_p, c_void_p),
    "options_free": (None, c_void_p),
    "signature_input_count": (c_int, c_void_p),
    "signature_input": (c_void_p, c_void_p, c_int),
    "signature_output_count": (c_int, c_void_p),
    "signature_output": (c_void_p, c_void_p, c_int),
    "signature_requirement_count": (c_int, c_void_p),
    "signature_requirement": (c_char_p, c_void_p, c_int),
    "signature_free": (None, c_void_p),
    "source_open": (c_int, c_char_p, c_void_p, c_void_p),
    "source_from_memory": (c_int, c_void_p, c_size_t, c_char_p, c_char_p, c_void_p, c_void_p),
    "source_set_params": (c_int, c_void_p, c_char_p, c_void_p),
    "source_set_params_from_memory": (c_int, c_void_p, c_void_p, c_size_t, c_void_p),
    "source_takes_params": (ctypes.c_bool, c_void_p),
    "source_set_weight": (c_int, c_void_p, c_char_p, c_void_p, c_void_p),
    "source_weights": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "weights_count": (c_int, c_void_p),
    "weights_tensor": (c_void_p, c_void_p, c_int),
    "weights_free": (None, c_void_p),
    "source_add_external_data": (c_int, c_void_p, c_char_p, c_void_p, c_size_t, c_void_p),
    "source_inputs": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "source_compile": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "source_compile_to_file": (c_int, c_void_p, c_void_p, c_char_p, c_void_p),
    "source_emit_c": (c_int, c_void_p, c_void_p, c_char_p, c_char_p, c_void_p),
    "source_check": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "relay_operators": (c_int, c_void_p, c_void_p),
    "relay_parse": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "relay_infer_types": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "relay_fold": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "relay_raise": (c_int, c_void_p, c_void_p, c_void_p, c_void_p, c_void_p),
    "source_ir": (c_int, c_void_p, c_void_p, c_char_p, ctypes.c_bool, c_void_p, c_void_p),
    "source_free": (None, c_void_p),
    "source_explain": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "source_explain_profiled": (c_int, c_void_p, c_void_p, c_void_p, c_int, c_void_p, c_void_p),
    "text_free": (None, c_void_p),
    "write_file": (c_int, c_char_p, c_void_p, c_size_t, c_void_p, c_void_p, c_void_p),
    "scratch_create": (c_int, c_void_p, c_void_p),
    "scratch_path": (c_char_p, c_void_p),
    "scratch_free": (None, c_void_p),
    "tensor_name": (c_char_p, c_void_p),
    "tensor_dtype": (c_int, c_void_p),
    "tensor_count": (c_int64, c_void_p),
    "tensor_rank": (c_int, c_void_p),
    "tensor_dims": (ctypes.POINTER(c_int64), c_void_p),
    "comparison_create": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "comparison_add_reference": (c_int, c_void_p, c_char_p, c_void_p, c_void_p),
    "comparison_set_tolerance": (None, c_void_p, c_double, c_double, c_int64),
    "comparison_run": (c_int, c_void_p, c_void_p, c_int, c_void_p),
    "comparison_finding": (c_void_p, c_void_p),
    "comparison_value": (c_char_p, c_void_p),
    "comparison_stage": (c_char_p, c_void_p),
    "comparison_reproducer": (c_int, c_void_p, c_void_p, c_void_p),
    "comparison_reproducer_input": (c_void_p, c_void_p, c_int),
    "comparison_expected": (c_void_p, c_void_p),
    "comparison_free": (None, c_void_p),
    "specializer_create": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "specializer_inputs": (c_void_p, c_void_p),
    "specializer_acquire": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "specializer_file": (c_void_p, c_void_p, c_int, c_void_p, c_void_p),
    "specializer_free": (None, c_void_p),
    "tuner_create": (c_int, c_void_p, c_void_p, c_void_p, c_int, c_double, c_char_p, c_void_p, c_void_p),
    "tuner_step": (c_int, c_void_p, c_void_p),
    "tuner_is_done": (ctypes.c_bool, c_void_p),
    "tuner_progress": (c_double, c_void_p),
    "tuner_kernel_count": (c_int, c_void_p),
    "tuner_improved_count": (c_int, c_void_p),
    "tuner_untried_count": (c_int, c_void_p),
    "tuner_untuned_seconds": (c_double, c_void_p),
    "tuner_tuned_seconds": (c_double, c_void_p),
    "tuner_free": (None, c_void_p),
    "quantizer_create": (c_int, c_void_p, c_void_p, c_char_p, c_void_p, c_void_p),
    "quantizer_set_calibration": (c_int, c_void_p, c_char_p, c_void_p),
    "quantizer_set_max_error": (c_int, c_void_p, c_double, c_void_p),
    "quantizer_add_sample": (c_int, c_void_p, c_char_p, c_void_p, c_void_p),
    "quantizer_write": (c_int, c_void_p, c_char_p, c_void_p),
    "quantizer_error": (c_double, c_void_p),
    "quantizer_layer_count": (c_int, c_void_p),
    "quantizer_layer": (c_char_p, c_void_p, c_int, c_void_p, c_void_p),
    "quantizer_skip_layer": (c_int, c_void_p, c_char_p, c_void_p),
    "quantizer_free": (None, c_void_p),
}

# Only these release the GIL. The rest return at once, and taking the GIL back from a busy thread takes milliseconds.
_SLOW = {
    "context_run",
    "buffer_wait",
    "model_load",
    "model_load_bytes",
    "model_load_mapped",
    "model_bytes",
    "model_save",
    "source_open",
    "source_inputs",
    "source_weights",
    "source_check",
    "source_ir",
    "relay_fold",
    "relay_raise",
    "source_compile",
    "source_compile_to_file",
    "source_emit_c",
    "source_explain",
    "source_explain_profiled",
    "comparison_run",
    "comparison_reproducer",
    "specializer_create",
    "specializer_acquire",
    "write_file",
    "tensor_convert",
    "tensor_convert_input",
    "tuner_create",
    "tuner_step",
    "quantizer_create",
    "quantizer_add_sample",
    "quantizer_write",
}


def find_library(stem: str = "libtenon") -> Path:
    name = stem + {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
    package = Path(__file__).resolve().parents[1]
    build = Path(os.environ.get("TENON_BUILD_DIR", package.parents[1] / "build"))
    for folder in (package / "lib", build):
        if (folder / name).exists():
            return (folder / name).absolute()
    raise ImportError(
        f"{name} is not in {build}. Build it with `cmake -S . -B build && cmake --build build`, "
        "or set TENON_BUILD_DIR to the folder that has it."
    )


def _declare_functions() -> SimpleNamespace:
    path = str(find_library())
    releasing, holding = ctypes.CDLL(path), ctypes.PyDLL(path)
    functions = {}
    for name, (result, *parameters) in _PROTOTYPES.items():
        function = getattr(releasing if name in _SLOW else holding, f"tenon_{name}")
        function.restype, function.argtypes = result, parameters
        functions[name] = function
    return SimpleNamespace(**functions)


def _offer_zig() -> None:
    """The extra `cc` installs zig inside a package, where the library would not look."""
    if (package := importlib.util.find_spec("ziglang")) and package.origin:
        os.environ.setdefault("TENON_ZIG", str(Path(package.origin).with_name("zig")))


def _offer_nvrtc() -> None:
    """So does the extra `cuda` with NVRTC, whose packages share the namespace `nvidia`."""
    if (package := importlib.util.find_spec("nvidia")) and package.submodule_search_locations:
        os.environ.setdefault("TENON_NVIDIA_PACKAGES", os.pathsep.join(package.submodule_search_locations))


_offer_zig()
_offer_nvrtc()
c = _declare_functions()
c.set_codecs(CODECS)


def unchecked(name: str) -> Callable[..., int]:
    """A function without declared argument types, which halves the cost of a call. Pass only C ints, None or ctypes."""
    return ctypes.PyDLL(str(find_library()))[f"tenon_{name}"]


def decode(text: bytes) -> str:
    """A model's names need not be valid UTF-8, and `encode` must give the same bytes back."""
    return text.decode(errors="surrogateescape")


def _c_string(text: bytes) -> bytes:
    if b"\0" in text:
        raise TenonError("invalid-argument", f"{decode(text)!r} contains a null character")
    return text


def encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"expected a string, not {text!r}")
    return _c_string(text.encode(errors="surrogateescape"))


def encode_path(path: str | os.PathLike[str]) -> bytes:
    return _c_string(os.fsencode(path))


def c_integer(value: int, what: str, bits: int = 32) -> int:
    """Rejects a value that ctypes would silently truncate."""
    try:
        value = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be an integer, not {value!r}") from None
    if value.bit_length() >= bits:
        raise TenonError("invalid-argument", f"{what} is out of range: {value}")
    return value


def _read_error(error: c_void_p) -> TenonError:
    parts = (c.error_code, c.error_message, c.error_help, c.error_layer, c.error_op, c.error_text)
    code, message, help, layer, op, text = (decode(part(error)) for part in parts)
    exception = TenonError(code, message, in_python_terms(help), layer, op, text_in_python_terms(text))
    exception.notes = tuple(decode(c.error_note(error, index)) for index in range(c.error_note_count(error)))
    exception.path = tuple(
        PathStep(*(decode(part(error, index)) for part in (c.error_path_layer, c.error_path_op, c.error_path_type)))
        for index in range(c.error_path_count(error))
    )
    if following := c.error_next(error):
        other = _read_error(following)
        exception.others = (other, *other.others)
    return exception


def take_error(error: c_void_p) -> TenonError:
    """Frees a tenon_error, and returns it as an exception. If an interruption caused it, that is raised instead."""
    try:
        raise_interruption()
        return _read_error(error)
    finally:
        c.error_free(error)


def nearest_name(name: str, names: Sequence[str]) -> str | None:
    encoded = (c_char_p * len(names))(*map(encode, names))
    nearest = c.nearest_name(str(name).encode(errors="replace"), encoded, len(names))
    return decode(nearest) if nearest else None


def unknown_name(role: str, name: str, names: Sequence[str]) -> TenonError:
    """The error for an input or output that the model does not have."""
    nearest = nearest_name(name, names)
    known = f"its {role}s are {', '.join(map(repr, names))}" if names else f"it has no {role}s"
    help = f"did you mean {nearest!r}?" if nearest else ""
    return TenonError(f"unknown-{role}", f"the model has no {role} {name!r}; {known}", help)


def take_text(text: c_void_p) -> str:
    """Frees a text that the library made, and returns a copy."""
    copy = decode(ctypes.string_at(text))
    c.text_free(text)
    return copy


def call(function: Callable[..., int], *arguments: Any) -> None:
    """Calls a function whose last parameter is the error."""
    error = c_void_p()
    if function(*arguments, byref(error)):
        raise take_error(error)


def _release(free: Callable[[c_void_p], None], pointer: c_void_p, _borrowed: object) -> None:
    free(pointer)


class Handle:
    """Owns the object that `create(*arguments, &object, &error)` makes, and can be passed to C in its place.

    What the object borrows goes in `borrowed`, which is kept alive until after `free` has been called.
    """

    def __init__(
        self, create: Callable[..., int], free: Callable[[c_void_p], None], *arguments: Any, borrowed: object = None
    ) -> None:
        self._as_parameter_ = c_void_p()
        # Registered first, since Ctrl-C may raise as soon as `create` returns. It is not called at exit, when a daemon
        # thread may still be running the model.
        weakref.finalize(self, _release, free, self._as_parameter_, borrowed).atexit = False
        error = c_void_p()
        if create(*arguments, byref(self._as_parameter_), byref(error)):
            self._as_parameter_.value = None
            raise take_error(error)
