"""From a source model and options to a Model."""

import os
from collections.abc import Mapping, Sequence
from ctypes import c_char_p
from typing import Protocol

from numpy.typing import ArrayLike

from tenon._array import c_dims, dense, wrap
from tenon._error import TenonError
from tenon._library import Handle, c, c_integer, call, encode, encode_path
from tenon._model import Model, thread_count
from tenon._program import Program, Specializer
from tenon._warning import Warnings


class Serializable(Protocol):
    """An onnx.ModelProto, described so that the onnx package need not be installed."""

    def SerializeToString(self) -> bytes: ...


Source = str | os.PathLike[str] | bytes | bytearray | memoryview | Serializable
Shape = Sequence[int | str | None]


def open_source(model: Source) -> Handle:
    if isinstance(model, str | os.PathLike):
        return Handle(c.source_open, c.source_free, encode_path(model))
    if isinstance(model, bytes | bytearray | memoryview):
        data = bytes(model)
    elif hasattr(model, "SerializeToString"):
        data = model.SerializeToString()
    else:
        raise TypeError(f"expected a path, bytes or an onnx.ModelProto, not {type(model).__name__}")
    return Handle(c.source_from_memory, c.source_free, data, len(data), None, None, borrowed=data)


def _set_shape(options: Handle, name: str, shape: Shape) -> None:
    if isinstance(shape, str | bytes):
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
    tuning: str | os.PathLike[str] | None = None,
    output_values: Sequence[str] = (),
    disabled_passes: Sequence[str] = (),
) -> Handle:
    options = Handle(c.options_create, c.options_free)
    call(c.options_set_target, options, encode(target))
    call(c.options_set_opt_level, options, c_integer(opt_level, "opt_level"))
    call(c.options_set_precision, options, encode(precision))
    for name, shape in (shapes or {}).items():
        _set_shape(options, name, shape)
    for name, value in (constants or {}).items():
        call(c.options_set_constant, options, encode(name), wrap(dense(value, name)))
    for declaration, code in (operators or {}).items():
        call(c.options_add_operator, options, encode(declaration), encode(code))
    if tuning is not None:
        call(c.options_set_tuning, options, encode_path(tuning))
    for name in _names(output_values, "output_values"):
        call(c.options_add_output_value, options, encode(name))
    for name in _names(disabled_passes, "disabled_passes"):
        call(c.options_disable_pass, options, encode(name))
    return options


def compile(
    model: Source,
    *,
    shapes: Mapping[str, Shape] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    operators: Mapping[str, str] | None = None,
    target: str = "native",
    opt_level: int = 3,
    precision: str = "float32",
    tuning: str | os.PathLike[str] | None = None,
    output_values: Sequence[str] = (),
    disabled_passes: Sequence[str] = (),
    threads: int | None = None,
) -> Model:
    """Compiles a model and loads it.

    Where an input decides the model's structure (axes, a rank) and is not fixed here, compiling waits for the first
    run, and happens again for each new value.

    Args:
        model: The path of an ONNX or IR file, the bytes of one, or an onnx.ModelProto.
        shapes: Shapes by input name, in place of those declared. A string is a symbol, whose size is taken from the
            input at run time; None is a symbol of its own.
        constants: Values by input name. The compiled model no longer has these inputs.
        operators: Custom operators: the text of a C file for each declaration, such as "my.Op(T[n]) -> T[2*n]".
        target: "native", "llvm" or "llvm -mcpu=NAME".
        opt_level: From 0 to 3.
        precision: "bfloat16" lets products round their operands to it, on a target that has the instructions.
        tuning: A file of records from `tune`.
        output_values: Names of values, or of layers, to add to the outputs.
        disabled_passes: Names of passes to switch off; "schedules" is the fast kernels.
        threads: How many threads each run uses. By default, one for each core that this process may use.
    """
    threads = thread_count(threads)
    options = make_options(
        shapes, constants, operators, target, opt_level, precision, tuning, output_values, disabled_passes
    )
    warnings = Warnings(options)

    # A specializer could serve every model, but it would keep the source in memory for good.
    source = open_source(model)
    try:
        compiled = Handle(c.source_compile, c.model_free, source, options)
    except TenonError as error:
        if error.code not in ("needs-shape", "needs-constant"):
            raise
        return Model(Specializer(source, options, warnings, threads, error))
    warnings.issue(depth=1)
    return Model(Program(compiled, threads))
