"""The model that users hold: it matches their arguments to its inputs, and names its outputs."""

import ctypes
import os
import pickle
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex

import numpy as np

from tenon._binding.array import Array
from tenon._binding.container import Value, convert_value, is_optional
from tenon._binding.dlpack import CPU, HOST, Buffer
from tenon._binding.error import TenonError
from tenon._binding.library import Handle, c, c_integer, call, decode, encode, encode_path, unknown_name
from tenon._binding.mistakes import MODEL_ATTRIBUTES, check_device
from tenon._binding.port import Port
from tenon._compiler.job import Job
from tenon._compiler.source import Source
from tenon._compiler.specializer import Specializer
from tenon._compiler.variants import Retrace, Variants
from tenon._runtime.device import is_on_device, run_on_device
from tenon._runtime.program import Program
from tenon._runtime.session import Session

# Stored pickles refer to the two _unpickle functions below by name, and pass this version as their first argument.
_PICKLE_VERSION = 1
_MAPPINGS = (dict, Mapping)  # the first is far quicker to test for


class Model:
    """A compiled model, made by `tenon.compile` or `tenon.load`.

    Any number of threads may run it at once. Each concurrent run has working memory of its own, which is kept for later
    runs until the model is dropped. A model can be pickled, and `copy.copy` and `copy.deepcopy` share its code and
    weights.

    A model with state of its own, such as the buffers that a PyTorch module changes, keeps it between calls,
    and its calls take turns. A copy or a pickle continues from that state, independently.
    """

    __module__ = "tenon"

    def __init__(self, code: Program | Specializer, variants: Variants | None = None) -> None:
        self._code = code
        self._variants = variants
        self._names = [port.name for port in code.inputs]
        self._takes_device_tensors = isinstance(code, Program) and code.device_kind != CPU
        self._name_set = set(self._names)
        self._optional = {port.name for port in code.inputs if is_optional(port)}
        self._own = Session(code, {}) if isinstance(code, Program) and code.ports != code.inputs else None

    @property
    def inputs(self) -> tuple[Port, ...]:
        """The name, type and shape of each input, in order. A dynamic axis is a string, such as `"batch"`."""
        return self._code.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        """The name, type and shape of each output, in order.

        Raises:
            TenonError: If the model is compiled at its first run, because its inputs then decide its outputs.
        """
        return self._only_program().outputs

    @property
    def threads(self) -> int:
        """The number of threads that each run uses, including the caller's."""
        return self._code.threads or c.default_threads()

    def metadata(self, key: str) -> str | None:
        """Returns the text that `compile(metadata=...)` stored under `key`, or `None`."""
        if isinstance(self._code, Specializer):
            return (self._code.settings.get("metadata") or {}).get(key)
        text = c.model_metadata(self._code.model, encode(key))
        return None if text is None else decode(text)

    def with_threads(self, threads: int | None) -> "Model":
        """Returns a model that shares this one's code and weights, but runs on another number of threads.

        Args:
            threads: The number of threads, or `None` for one on each core that this process may use.
        """
        return self._continue_in(self._code.with_threads(thread_count(threads)))

    def on_device(self, number: int = 0, stream: Any = None) -> "Model":
        """Returns the same model on a given GPU, which is opened now instead of at the first run.

        The model must have been compiled for a GPU, as with `target="cuda"`.

        Args:
            number: The index of one of the machine's CUDA or OpenCL devices.
            stream: A `torch.cuda.Stream`, or the address of a `CUstream` or a `cl_command_queue`. It must outlive the
                model.
        """
        check_device(number)
        # To the driver, 1 is the default stream, which PyTorch numbers 0.
        address = (
            stream if stream is None else c_integer(getattr(stream, "cuda_stream", stream), "stream", bits=65) or 1
        )
        return self._continue_in(self._code.with_placement((c_integer(number, "device"), address)))

    @property
    def device_name(self) -> str | None:
        """The name of the GPU that the model runs on, or `None` if it was compiled for the CPU."""
        program = self._only_program()
        if program.device_kind == CPU:
            return None
        context = program.new_context()
        if not program.placement:
            call(c.context_set_device, context, 0, None)
        return decode(c.context_device_name(context))

    def run(self, inputs: Mapping[str, Value] | Sequence[Value], *_: NoReturn) -> dict[str, Value]:
        """Runs the model, and returns its outputs by name.

        Args:
            inputs: A dict of arrays by input name, or a list of them in input order.

        Returns:
            A dict of new arrays by output name, in output order.
        """
        if _:
            raise TypeError(
                "run takes one argument, and no list of output names: model.run(feeds) returns a dict of all the "
                "outputs, and list(model.run(feeds).values()) is ONNX Runtime's run(None, feeds)"
            )
        if isinstance(inputs, _MAPPINGS):
            program, outputs = self._run(self._in_order((), inputs))
        elif isinstance(inputs, Sequence):
            program, outputs = self._run(self._in_order(inputs, {}))
        else:
            raise TypeError(f"run takes a dict or a list of arrays, not {type(inputs).__name__}; try model(array)")
        return dict(zip(program.output_names, outputs, strict=True))

    def __call__(self, /, *inputs: Value, **named_inputs: Value) -> Any:
        """Runs the model, as in `model(image)` or `model(input_ids=ids, attention_mask=mask)`.

        Args:
            *inputs: Arrays in input order.
            **named_inputs: The remaining arrays, by input name.

        Returns:
            The output, or a tuple of the outputs if there are several.
        """
        _, outputs = self._run(self._in_order(inputs, named_inputs))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def session(self, state: Mapping[str, str] | None = None) -> Session:
        """Starts an independent series of runs, which has a copy of any state of the model's own.

        Args:
            state: Outputs that are to become the next run's inputs, such as an LLM's KV cache: for each such input's
                name, the name of the output that supplies it.
        """
        session = Session(self._only_program(), state or {})
        session.state = self.state
        return session

    @property
    def state(self) -> dict[str, Array]:
        """Copies of the model's own states by name, once it has run. Assign such a dict to replace them."""
        return self._own.state if self._own else {}

    @state.setter
    def state(self, values: Mapping[str, Value]) -> None:
        if values:
            (self._own or Session(self._only_program(), {})).state = values

    def reset(self) -> None:
        """Returns the model's own states to the values that it was compiled with."""
        if self._own:
            self._own.reset()

    def seed(self, seed: int) -> None:
        """Seeds the model's random layers, so that the runs and new sessions that follow, in order, repeat exactly.

        Without a seed, each model draws different numbers.
        """
        self._only_program().seed(c_integer(seed, "seed", bits=65))
        self._own = self._own and self._own.copy()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the artifact, which `tenon.load`, the `tenon` command and the C runtime can load.

        Args:
            path: The file to write. It is replaced atomically, and keeps its permissions.

        Raises:
            TenonError: With the code `output-is-input` if the model was compiled from that file. Also if the model is
                compiled at its first run, since it then has no single artifact.
        """
        call(c.model_save, self._only_program().model, encode_path(path))

    def __repr__(self) -> str:
        outputs = ", ".join(map(str, self._code.outputs)) if isinstance(self._code, Program) else "..."
        return f"<tenon.Model ({', '.join(map(str, self.inputs))}) -> ({outputs})>"

    if not TYPE_CHECKING:  # a type checker would take every attribute to exist

        def __getattr__(self, name: str) -> NoReturn:
            advice = f"; {MODEL_ATTRIBUTES[name]}" if name in MODEL_ATTRIBUTES else ""
            raise AttributeError(f"'Model' object has no attribute {name!r}{advice}", name=name, obj=self)

    def __copy__(self) -> "Model":
        return self._continue_in(self._code.with_threads(self._code.threads))

    def __deepcopy__(self, _memo: object) -> "Model":
        return self.__copy__()

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        code = self._code
        if isinstance(code, Specializer):
            return _unpickle_source, (_PICKLE_VERSION, code.source(), code.settings, code.threads)
        # From protocol 5, the artifact goes from the model's memory to the pickle, or to a buffer beside it.
        artifact: Any = _artifact_of(code)
        contents = pickle.PickleBuffer(artifact) if int(protocol) >= 5 else artifact.tobytes()
        return _unpickle_artifact, (_PICKLE_VERSION, contents, code.threads), self.state or None

    def __setstate__(self, state: Mapping[str, Array]) -> None:
        self.state = state

    def _continue_in(self, code: Program | Specializer) -> "Model":
        model = Model(code, self._variants)
        model.state = self.state
        return model

    def _only_program(self) -> Program:
        if isinstance(self._code, Specializer):
            raise TenonError(*self._code.reason)
        return self._code

    def _refuse(self, code: str, message: str) -> TenonError:
        return TenonError(code, message, f"the model's inputs are {', '.join(map(repr, self._names)) or 'none'}")

    def _in_order(self, leading: Sequence[Value], named: Mapping[str, Value]) -> Sequence[Value]:
        if len(leading) == len(self._names) and not named:
            return leading
        if not leading and named.keys() == self._name_set:
            return [named[name] for name in self._names]
        if len(leading) > len(self._names):
            error = self._refuse("extra-input", f"{len(leading)} inputs were given for {len(self._names)}")
            if all(isinstance(value, int | float) for value in leading):
                help = f"each input is one array, as in model(np.array(values)); {error.help}"
                raise TenonError(error.code, error.message, help)
            raise error
        rest = self._names[len(leading) :]
        for name in named:
            if name not in self._names:
                raise unknown_name("input", name, self._names)
            if name not in rest:
                raise self._refuse("duplicate-input", f"input {name!r} was given twice")
        for name in rest:
            if name not in named and name not in self._optional:
                raise self._refuse("missing-input", f"input {name!r} was not given")
        return [*leading, *(named.get(name) for name in rest)]

    def _run(self, values: Sequence[Value]) -> tuple[Program, list[Value]]:
        if self._own:
            return self._only_program(), list(self._own.run(dict(zip(self._names, values, strict=True))).values())
        code, action = self._code, None
        if self._takes_device_tensors and any(map(is_on_device, values)):
            action = run_on_device
        else:
            values = list(map(convert_value, values, code.inputs))
        if isinstance(code, Specializer):
            code, values = code.select(values)
        try:
            return code, code.run(values, action)
        except TenonError as error:
            if self._variants is None:
                raise
            refusal = error
        return self._variants.run(code, values, lambda variant: variant.run(values, action), refusal)


def _artifact_of(program: Program) -> Array:
    """A view of the artifact's bytes, which keeps the model loaded."""
    size = ctypes.c_size_t()
    address = c.model_bytes(program.model, ctypes.byref(size))
    if not address:
        message = "the model cannot be pickled, because the file that it was loaded from has been overwritten"
        raise TenonError("damaged-artifact", message, "compile it again; the loaded model still runs")
    return Buffer(program.model, address, HOST, "uint8", (size.value,), is_read_only=True).bits()


def thread_count(threads: int | None) -> int:
    """The C API's form of the `threads` argument."""
    if threads is None:
        return 0
    threads = c_integer(threads, "threads")
    if threads < 1:
        raise TenonError("invalid-argument", f"threads is {threads}", "give at least 1, or None for every core")
    return threads


def placed(model: Model, device: int | None, stream: Any) -> Model:
    return model if device is None and stream is None else model.on_device(device or 0, stream)


def compile_source(
    source: Source,
    retrace: Retrace | None = None,
    /,
    *,
    threads: int | None = None,
    device: int | None = None,
    stream: Any = None,
    **options: Any,
) -> Model:
    """`tenon.compile` for a model that is already exported. `retrace` exports it again for other input shapes."""
    check_device(device)
    threads = thread_count(threads)
    job = Job(source, **options)
    # A specializer could serve every model, but it would keep the source in memory for good.
    try:
        compiled = job.compile()
    except TenonError as error:
        if error.code not in ("needs-shape", "needs-constant"):
            raise
        return placed(Model(Specializer(job, threads, error)), device, stream)
    job.warnings.issue()
    variants = Variants(retrace, {**job.settings, "params": job.converted.weights}) if retrace else None
    return placed(Model(Program(compiled, threads), variants), device, stream)


def _check_pickle_version(version: int) -> None:
    if version > _PICKLE_VERSION:
        raise TenonError("newer-artifact", "this model was pickled by a newer version of Tenon", "update Tenon")


def _unpickle_artifact(version: int, *fields: Any) -> Model:
    _check_pickle_version(version)
    contents, threads = fields
    artifact = np.frombuffer(contents, np.uint8)
    return Model(Program(Handle(c.model_load_bytes, c.model_free, artifact.ctypes.data, artifact.size), threads))


def _unpickle_source(version: int, *fields: Any) -> Model:
    _check_pickle_version(version)
    source, settings, threads = fields
    return compile_source(source, threads=threads or None, **settings)
