"""From a source model and options to its signature, its IR, an artifact or a Model."""

import os
from collections.abc import Mapping, Sequence
from ctypes import byref, c_void_p
from typing import Any

from numpy.typing import ArrayLike

from tenon._binding.error import TenonError
from tenon._binding.library import Handle, c, call, decode, encode, encode_path, take_text
from tenon._binding.port import Port, Signature, read_ports
from tenon._compiler.job import Job
from tenon._compiler.specializer import Specializer
from tenon._compiler.variants import Variants
from tenon._frontends.dispatch import ModelLike, ParamsLike, Request, convert_keeping
from tenon._frontends.source import Shape
from tenon._model import Model, placed, thread_count
from tenon._runtime.program import Program


def compile(
    model: ModelLike,
    *,
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
    shapes: Mapping[str, Shape] | None = None,
    params: ParamsLike | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    operators: Mapping[str, str] | None = None,
    target: str = "native",
    opt_level: int = 3,
    precision: str = "float32",
    prepack: bool = False,
    tuning: str | os.PathLike[str] | None = None,
    output_values: Sequence[str] = (),
    disabled_passes: Sequence[str] = (),
    cc: str | os.PathLike[str] | None = None,
    metadata: Mapping[str, str] | None = None,
    threads: int | None = None,
    device: int | None = None,
    stream: Any = None,
) -> Model:
    """Compiles a model and loads it.

    Where an input decides the model's structure (axes, a rank) and is not fixed here, compiling waits for the first
    run, and happens again for each new value. A PyTorch module is compiled again for sizes at which it takes
    another path.

    Args:
        model: The path of a model's file, the bytes of one, an onnx.ModelProto, a framework's model, or a Source.
        example_inputs: What a framework's model is called with while it is exported.
        dynamic_shapes: The axes of those inputs whose sizes may vary.
        shapes: Shapes by input name, in place of those declared. A string is a symbol, whose size is taken from the
            input at run time; None is a symbol of its own.
        params: Arrays that replace the model's weights, by the names that `weights` lists. An MXNet graph takes all
            of its weights this way, or as the path or the bytes of a .params file.
        constants: Values by input name. The compiled model no longer has these inputs.
        operators: Custom operators: the text of a C file for each declaration, such as "my.Op(T[n]) -> T[2*n]".
        target: "native", "llvm", "llvm -mcpu=NAME", "cuda", "cuda -arch=sm_90" or "opencl".
        opt_level: From 0 to 3.
        precision: "bfloat16", or on a GPU also "float16" or "tf32", lets products round their operands to it.
        prepack: Whether to store all weights as the kernels read them, for `load(..., mapped=True)`.
        tuning: A file of records from `tune`.
        output_values: Names of values, or of layers, to add to the outputs.
        disabled_passes: Names of passes to switch off; "schedules" is the fast kernels.
        cc: The C compiler. By default $TENON_CC, or else the first of cc, gcc and clang.
        metadata: Text by key to store in the artifact, for `Model.metadata`.
        threads: How many threads each run uses. By default, one for each core that this process may use.
        device: For a GPU target, as for `Model.on_device`. Without it, no GPU is needed until the first run.
        stream: The same.
    """
    threads = thread_count(threads)
    source, retrace = convert_keeping(model, Request(example_inputs, dynamic_shapes, shapes or {}))
    job = Job(
        source,
        params=params,
        constants=constants,
        operators=operators,
        target=target,
        opt_level=opt_level,
        precision=precision,
        prepack=prepack,
        tuning=tuning,
        output_values=output_values,
        disabled_passes=disabled_passes,
        cc=cc,
        metadata=metadata,
    )

    # A specializer could serve every model, but it would keep the source in memory for good.
    try:
        compiled = Handle(c.source_compile, c.model_free, job.source, job.options)
    except TenonError as error:
        if error.code not in ("needs-shape", "needs-constant"):
            raise
        return placed(Model(Specializer(job, threads, error)), device, stream)
    job.warnings.issue(depth=1)
    variants = Variants(retrace, {**job.settings, "params": job.converted.weights}) if retrace else None
    return placed(Model(Program(compiled, threads), variants), device, stream)


def compile_to_file(model: ModelLike, path: str | os.PathLike[str], **options: Any) -> None:
    """Writes an artifact without loading it, so the target may be any. `path` is replaced whole or not at all.

    The other arguments are those of `compile`.
    """
    job = Job(model, **options)
    call(c.source_compile_to_file, job.source, job.options, encode_path(path))
    job.warnings.issue(depth=1)


def emit_c(model: ModelLike, folder: str | os.PathLike[str], *, name: str = "model", **options: Any) -> None:
    """Writes the model, its weights and the runtime as C source that builds without Tenon.

    Its files and functions start with `name`. The other arguments are those of `compile`.
    """
    job = Job(model, **options)
    call(c.source_emit_c, job.source, job.options, encode_path(folder), encode(name))
    job.warnings.issue(depth=1)


def check(model: ModelLike, **options: Any) -> Signature:
    """Imports and type-checks a model, and returns its inputs and outputs. It takes the arguments of `compile`."""
    job = Job(model, **options)
    signature = Handle(c.source_check, c.signature_free, job.source, job.options)
    job.warnings.issue(depth=1)
    found = Signature(
        read_ports(signature, c.signature_input_count, c.signature_input),
        read_ports(signature, c.signature_output_count, c.signature_output),
    )
    count = c.signature_requirement_count(signature)
    found.requirements = tuple(decode(c.signature_requirement(signature, index)) for index in range(count))
    return found


def declared_inputs(model: ModelLike, **options: Any) -> tuple[Port, ...]:
    """The inputs that a caller supplies. No layer is checked, so it works on a model that `check` refuses."""
    job = Job(model, **options)
    signature = Handle(c.source_inputs, c.signature_free, job.source, job.options)
    return read_ports(signature, c.signature_input_count, c.signature_input)


def ir(model: ModelLike, *, after: str | None = None, weights: bool = False, **options: Any) -> str:
    """The model's IR as text.

    Args:
        model: As for `compile`, whose other arguments are taken too.
        after: The last pass to run: "import" for none, None for all.
        weights: Whether to write out large constants. With them, the encoded text is itself a source model.
    """
    job = Job(model, **options)
    text = c_void_p()
    call(c.source_ir, job.source, job.options, None if after is None else encode(after), weights, byref(text))
    result = take_text(text)
    job.warnings.issue(depth=1)
    return result
