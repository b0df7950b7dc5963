"""The package's main functions: from any model to its signature, weights, IR, an artifact or a loaded Model."""

import os
from collections.abc import Mapping, Sequence
from ctypes import byref, c_void_p
from typing import Any

from numpy.typing import ArrayLike

from tenon._binding.array import Array
from tenon._binding.library import Handle, c, call, encode, encode_path, take_text
from tenon._binding.mistakes import check_device, checks_keywords
from tenon._binding.port import Port, Signature
from tenon._compiler.source import ParamsLike, Shape
from tenon._compiler.weights import replaceable_weights
from tenon._frontends.dispatch import ModelLike, convert_keeping, make_job
from tenon._frontends.request import Request
from tenon._model import Model, compile_source, placed, thread_count
from tenon._runtime.program import Program


@checks_keywords
def compile(
    model: ModelLike,
    *,
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
    shapes: Mapping[str, Shape] | None = None,
    params: ParamsLike | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    operators: Mapping[str, str] | None = None,
    signature: str | None = None,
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
    threads: int | None = None,
    device: int | None = None,
    stream: Any = None,
) -> Model:
    """Compiles a model and loads it.

    A model with dynamic axes is compiled once and takes any sizes. If an input decides the model's structure (its
    rank is not declared, or its value is a list of axes) and `shapes` or `constants` does not fix it, the model is
    compiled at its first run instead, and again when that input changes. A PyTorch module is compiled again for sizes
    at which it takes another path.

    Args:
        model: The path of a model's file, its bytes, an `onnx.ModelProto`, a PyTorch, Keras or MXNet model, or a
            `Source`. A model with external data needs a path.
        example_inputs: The arguments that a framework's model is called with while it is exported.
        dynamic_shapes: The axes of those inputs whose sizes may vary.
        shapes: Shapes by input name, in place of those that the model declares. An axis is a size, a symbol such as
            `"batch"` whose size is taken from the input at run time, or `None` for a symbol of its own.
        params: Arrays that replace the model's weights, by the names that `weights` lists. Each must have the type and
            the shape of the weight that it replaces, and `model` itself is not changed. An MXNet graph takes all of its
            weights this way, or as the path or the bytes of a `.params` file.
        constants: Values by input name. The compiled model no longer has these inputs.
        operators: Custom operators: the text of a C file for each declaration, such as `"my.Op(T[n]) -> T[2*n]"`.
        signature: Which signature of a TFLite model to compile. The inputs and outputs then have its names.
        target: `"native"` (this CPU), `"llvm"` (portable), `"llvm -mcpu=NAME"`, `"cuda"`, `"cuda -arch=sm_90"` or
            `"opencl"`. The result is loaded, so this CPU must be able to run it. Use `compile_to_file` for another.
        opt_level: The optimisation level, from 0 to 3.
        precision: `"bfloat16"` lets matmuls and convolutions round their operands to that type. A GPU also takes
            `"float16"` and `"tf32"`. A target without the instructions stays in float32, with a `TenonWarning`.
        quantize: `"int4"` or `"int8"` rounds the weights of matmuls and embeddings to that type, by blocks, and those
            matmuls' activations to int8. It needs no samples, and suits transformers. For a CNN, see `quantize`.
        typical_sizes: The usual sizes of dynamic axes, by name, such as `{"batch": 32}`. They affect only speed.
        prepack: Whether to store all weights in the layout that the kernels read, for `load(..., mapped=True)`.
        tuning: The path of a file of records from `tune`.
        output_values: Names of intermediate values, or of layers, to add to the outputs. For debugging.
        disabled_passes: Names of passes to switch off; `"schedules"` switches off the fast kernels. For debugging.
        cc: The C compiler. By default `$TENON_CC`, or else the first of `cc`, `gcc` and `clang` that is found.
        metadata: Text by key to store in the artifact, for `Model.metadata`.
        threads: The number of threads that each run uses, including the caller's. By default, one for each core that
            this process may use.
        device: For a GPU target, the index of the GPU to run on. It does not choose between CPU and GPU: `target` does.
            Without it, no GPU is needed until the first run.
        stream: For a GPU target, the stream to run on, as for `Model.on_device`.

    Returns:
        The loaded model.

    Raises:
        TenonError: If the model or an option is rejected, or the C compiler fails.

    Example:
        ```python
        model = tenon.compile("encoder.onnx", shapes={"input_ids": ("batch", "length")})
        ```
    """
    check_device(device)  # before an export, which is slow
    source, retrace = convert_keeping(model, Request(example_inputs, dynamic_shapes, shapes or {}))
    return compile_source(
        source,
        retrace,
        params=params,
        constants=constants,
        operators=operators,
        signature=signature,
        target=target,
        opt_level=opt_level,
        precision=precision,
        quantize=quantize,
        typical_sizes=typical_sizes,
        prepack=prepack,
        tuning=tuning,
        output_values=output_values,
        disabled_passes=disabled_passes,
        cc=cc,
        metadata=metadata,
        threads=threads,
        device=device,
        stream=stream,
    )


@checks_keywords
def load(
    path: str | os.PathLike[str],
    *,
    threads: int | None = None,
    device: int | None = None,
    stream: Any = None,
    mapped: bool = False,
) -> Model:
    """Loads an artifact. It never compiles, and needs no C compiler.

    An artifact is native code, so load only those that you would trust as a library.

    Args:
        path: A file from `Model.save`, `compile_to_file` or `tenon compile`.
        threads: As for `compile`.
        device: For a model that was compiled for a GPU, the index of the GPU to run on.
        stream: For such a model, the stream to run on, as for `Model.on_device`.
        mapped: Whether to map the file into memory instead of making a checked copy. Processes then share its weights,
            whose checksums are not verified, and overwriting the file changes the model or crashes it.

    Returns:
        The loaded model.

    Raises:
        TenonError: If the file is not an artifact, is damaged, or was compiled for a CPU that this one cannot stand
            in for.
    """
    check_device(device)
    program = Program(
        Handle(c.model_load_mapped if mapped else c.model_load, c.model_free, encode_path(path)), thread_count(threads)
    )
    return placed(Model(program), device, stream)


def compile_to_file(model: ModelLike, path: str | os.PathLike[str], **options: Any) -> None:
    """Writes an artifact without loading it, so the target may be another machine.

    Args:
        model: As for `compile`.
        path: The file to write. It is replaced atomically.
        **options: The arguments of `compile`, other than `threads`, `device` and `stream`.
    """
    job = make_job(model, **options)
    with job.progress:
        call(c.source_compile_to_file, job.source, job.options, encode_path(path))
    job.warnings.issue()


def emit_c(model: ModelLike, folder: str | os.PathLike[str], *, name: str = "model", **options: Any) -> None:
    """Writes the model, its weights and the runtime as C source that builds without Tenon.

    Args:
        model: As for `compile`.
        folder: The folder to write to.
        name: The prefix of the files' and the functions' names.
        **options: The arguments of `compile`, other than `threads`, `device` and `stream`.
    """
    job = make_job(model, **options)
    with job.progress:
        call(c.source_emit_c, job.source, job.options, encode_path(folder), encode(name))
    job.warnings.issue()


def check(model: ModelLike, **options: Any) -> Signature:
    """Imports and type-checks a model without compiling it. It needs no C compiler.

    Args:
        model: As for `compile`.
        **options: The arguments of `compile`, other than `threads`, `device` and `stream`.

    Returns:
        The model's inputs and outputs, and a PyTorch export's guards.

    Raises:
        TenonError: If the model is rejected.
    """
    job = make_job(model, **options)
    signature = job.check()
    job.warnings.issue()
    return signature


def declared_inputs(model: ModelLike, **options: Any) -> tuple[Port, ...]:
    """Lists the inputs that a caller supplies. No layer is checked, so it works on a model that `check` rejects.

    Args:
        model: As for `compile`.
        **options: The arguments of `compile`, other than `threads`, `device` and `stream`.
    """
    return make_job(model, **options).declared_inputs()


def weights(model: ModelLike, **options: Any) -> dict[str, Array]:
    """Reads a model's weights. No layer is checked.

    Args:
        model: As for `compile`.
        **options: The arguments of `compile`, other than `threads`, `device` and `stream`.

    Returns:
        Copies of the weights, under the names that `compile(params=...)` takes.
    """
    job = make_job(model, **options)
    frozen = {name: array.copy() for name, array in (job.converted.frozen or {}).items()}
    stored = {weight.name: weight.read() for weight in replaceable_weights(job)}
    job.warnings.issue()
    return stored | frozen


def ir(model: ModelLike, *, after: str | None = None, weights: bool = False, **options: Any) -> str:
    """Returns the model's IR as text.

    Args:
        model: As for `compile`.
        after: The last pass to run: `"import"` for none, `None` for all.
        weights: Whether to write out large constants. With them, the text, encoded as bytes, is itself a model.
        **options: The arguments of `compile`, other than `threads`, `device` and `stream`.
    """
    job = make_job(model, **options)
    text = c_void_p()
    call(c.source_ir, job.source, job.options, None if after is None else encode(after), weights, byref(text))
    result = take_text(text)
    job.warnings.issue()
    return result
