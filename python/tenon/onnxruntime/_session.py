"""InferenceSession: it finds the compiled model in the cache, or else compiles it."""

import hashlib
import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tenon import _api
from tenon._binding.error import TenonError
from tenon._binding.library import unknown_name
from tenon._binding.warning import TenonWarning
from tenon._compiler.cache import cache_path
from tenon._compiler.source import Source
from tenon._model import Model
from tenon.onnxruntime._description import Description, ModelMetadata, NodeArg
from tenon.onnxruntime._options import CPU_PROVIDER, RunOptions, SessionOptions, not_offered
from tenon.onnxruntime._values import IOBinding, OrtValue


def _warn_unused(message: str) -> None:
    warnings.warn(TenonWarning("argument-unused", message), stacklevel=3)


def _identity(source: Source, contents: bytes, description: Description) -> list[Any]:
    files = [os.stat(os.path.join(source.folder or "", location)) for location in description.external_files]
    marks = [(each.st_dev, each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in files]
    return [__package__, hashlib.sha256(contents).hexdigest(), marks]


def _compiled(source: Source, contents: bytes, description: Description, options: SessionOptions) -> Model:
    settings: dict[str, Any] = {"shapes": description.shapes}
    threads, path = options.intra_op_num_threads or None, None
    # The compiler explains external data that is missing.
    if not options._initializers and (source.folder or not description.external_files):
        with suppress(OSError):
            path = cache_path(_identity(source, contents, description), settings)
    if path:
        with suppress(TenonError):  # it is not there yet, or is damaged
            return _api.load(path, threads=threads)
    model = _api.compile(source, params=options._initializers or None, threads=threads, **settings)
    if path:
        with suppress(TenonError):  # the cache is full, or the model compiles at its first run and has no one artifact
            model.save(path)
    return model


class InferenceSession:
    """A model that runs on the CPU. Any number of threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Any] | None = None,
        *,
        disabled_optimizers: Any = None,
        enable_fallback: bool = True,
    ) -> None:
        self._options = options = sess_options or SessionOptions()
        if options.optimized_model_filepath or options.enable_profiling:
            _warn_unused("no optimized model or profile is written: see `tenon ir` and `tenon bench --profile`")
        self.set_providers(providers)
        if isinstance(path_or_bytes, bytes):
            source = Source(path_or_bytes)
        else:
            path = Path(path_or_bytes)
            if not path.is_file():
                _api.check(path)  # which says what is there instead
            source = Source(path.read_bytes(), str(path), folder=path.absolute().parent)
        contents: Any = source.contents
        try:
            self._description = Description(contents, options)
        except TenonError:
            raise
        except Exception as error:
            _api.check(source)  # which explains a damaged or foreign file
            raise not_offered("formats other than ONNX", "use tenon.compile") from error
        self._model = _compiled(source, contents, self._description, options)
        self._names = [each.name for each in self._description.outputs]

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        """Returns the named outputs, or all of them."""
        if run_options and run_options.terminate:
            raise TenonError("cancelled", "the run's options have terminate set")
        results, keys = self._model.run(input_feed), self._description.map_keys
        for name in keys.keys() & results.keys() if keys else ():
            results[name] = [dict(zip(keys[name], row, strict=True)) for row in results[name].tolist()]
        try:
            return [results[name] for name in output_names or self._names]
        except KeyError as error:
            raise unknown_name("output", error.args[0], self._names) from None

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: value.numpy() for name, value in input_dict_ort_values.items()}
        return list(map(OrtValue, self.run(output_names, feed, run_options)))

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding._destinations:
            raise TenonError("invalid-argument", "no output is bound", "call bind_output first")
        iobinding._deliver(self.run(list(iobinding._destinations), iobinding._inputs, run_options))

    def get_inputs(self) -> list[NodeArg]:
        return list(self._description.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._description.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """None, since weights are compiled in. SessionOptions.add_initializer replaces one."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return self._description.metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU_PROVIDER: {}}

    def set_providers(self, providers: Sequence[Any] | None = None, provider_options: Any = None) -> None:
        """As in ONNX Runtime, a provider that is not available gives a warning, and the CPU runs the model."""
        names = [each if isinstance(each, str) else each[0] for each in providers or ()]
        if others := [name for name in names if name != CPU_PROVIDER]:
            _warn_unused(f"{', '.join(others)} is not available, so the model runs on the CPU")

    def disable_fallback(self) -> None:
        """There is one provider."""

    enable_fallback = disable_fallback
