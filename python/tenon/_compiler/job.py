"""A model and the options to compile it with, as the library takes them."""

import inspect
import os
from collections.abc import Mapping, Sequence
from ctypes import c_char_p
from typing import Any

from numpy.typing import ArrayLike

from tenon._binding.array import c_dims, dense, wrap
from tenon._binding.files import protect
from tenon._binding.library import Handle, c, c_integer, call, decode, encode, encode_path
from tenon._binding.mistakes import check_keywords
from tenon._binding.port import Port, Signature, read_ports
from tenon._binding.progress import Progress
from tenon._binding.warning import Warnings
from tenon._compiler.source import ParamsLike, Shape, Source, open_source, with_arguments


def _set_shape(options: Handle, name: str, shape: Shape) -> None:
    if isinstance(shape, str | bytes | int):
        raise TypeError(f"the shape of {name!r} must be a sequence such as (1, 3, 224, 224), not {shape!r}")
    what = f"a size of {name!r}"
    sizes = tuple(-1 if size is None or isinstance(size, str) else c_integer(size, what, bits=64) for size in shape)
    symbols = (c_char_p * len(sizes))(*(encode(size) if isinstance(size, str) else None for size in shape))
    call(c.options_set_shape, options, encode(name), len(sizes), c_dims(sizes), symbols)


def _names(names: Sequence[str], what: str) -> Sequence[str]:
    if isinstance(names, str):
        raise TypeError(f"{what} must be a list of names, such as [{names!r}]")
    return names


def make_options(
    shapes: Mapping[str, Shape] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    operators: Mapping[str, str] | None = None,
    target: str = "native",
    opt_level: int = 3,
    precision: str = "float32",
    quantize: str | None = None,
    typical_sizes: Mapping[str, int] | None = None,
    prepack: bool = False,
    tuning: str | os.PathLike[str] | None = None,
    output_values: Sequence[str] = (),
    disabled_passes: Sequence[str] = (),
    cc: str | os.PathLike[str] | None = None,
    metadata: Mapping[str, str] | None = None,
    signature: str | None = None,
) -> Handle:
    options = Handle(c.options_create, c.options_free)
    call(c.options_set_target, options, encode(target))
    call(c.options_set_opt_level, options, c_integer(opt_level, "opt_level"))
    call(c.options_set_precision, options, encode(precision))
    if quantize is not None:
        call(c.options_set_quantization, options, encode(quantize))
    c.options_set_prepack(options, prepack)
    for name, shape in (shapes or {}).items():
        _set_shape(options, name, shape)
    for name, size in (typical_sizes or {}).items():
        call(
            c.options_set_typical_size, options, encode(name), c_integer(size, f"the typical size of {name!r}", bits=64)
        )
    for name, value in (constants or {}).items():
        call(c.options_set_constant, options, encode(name), wrap(dense(value, name)))
    for declaration, code in (operators or {}).items():
        call(c.options_add_operator, options, encode(declaration), encode(code))
    if signature is not None:
        call(c.options_set_signature, options, encode(signature))
    if tuning is not None:
        call(c.options_set_tuning, options, encode_path(tuning))
    for name in _names(output_values, "output_values"):
        call(c.options_add_output_value, options, encode(name))
    for name in _names(disabled_passes, "disabled_passes"):
        call(c.options_disable_pass, options, encode(name))
    for key, text in (metadata or {}).items():
        call(c.options_set_metadata, options, encode(key), encode(text))
    if cc is not None:
        call(c.options_set_cc, options, encode_path(cc))
    return options


_KEYWORDS = [*inspect.signature(make_options).parameters, "params"]


class Job:
    """A Source with its compile options. `source` and `options` are the library's objects for them."""

    def __init__(
        self,
        source: Source,
        *,
        shapes: Mapping[str, Shape] | None = None,
        params: ParamsLike | None = None,
        **options: Any,
    ) -> None:
        check_keywords(options, _KEYWORDS)
        self.converted = with_arguments(source, shapes, params)
        self.settings = options
        self.options = make_options(self.converted.shapes, **options)
        protect(self.options, self.converted.origins)
        self.warnings = Warnings(self.options)
        self.progress = Progress(self.options)
        self.source = open_source(self.converted)

    def declared_inputs(self) -> tuple[Port, ...]:
        signature = Handle(c.source_inputs, c.signature_free, self.source, self.options)
        return read_ports(signature, c.signature_input_count, c.signature_input)

    def check(self) -> Signature:
        signature = Handle(c.source_check, c.signature_free, self.source, self.options)
        found = Signature(
            read_ports(signature, c.signature_input_count, c.signature_input),
            read_ports(signature, c.signature_output_count, c.signature_output),
        )
        count = c.signature_requirement_count(signature)
        found.requirements = tuple(decode(c.signature_requirement(signature, index)) for index in range(count))
        return found

    def compile(self) -> Handle:
        """Returns the loaded tenon_model."""
        with self.progress:
            return Handle(c.source_compile, c.model_free, self.source, self.options)
