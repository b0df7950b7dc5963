"""The auto classes: they find a model's artifacts in its folder or in the cache, or else compile them."""

import contextlib
import copy
import gc
import os
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

import torch
import transformers

from tenon._api import compile_to_file, load
from tenon._binding.error import TenonError
from tenon._compiler.cache import cache_path
from tenon._compiler.job import make_options
from tenon._model import Model, thread_count
from tenon.transformers import _parts
from tenon.transformers._checkpoint import HUB_ARGUMENTS, Checkpoint, reading
from tenon.transformers._forward import context_length
from tenon.transformers._model import CompiledModel, assemble

# Arguments of transformers' own from_pretrained, and the values of each that mean what Tenon does anyway.
_AS_USUAL = {
    "dtype": (None, "auto", "float32", torch.float32),
    "torch_dtype": (None, "auto", "float32", torch.float32),
    "device_map": (None, "auto", "cpu"),
    "low_cpu_mem_usage": (None, True, False),
    "use_safetensors": (None, True),
}


@dataclass(frozen=True)
class _Settings:
    """What decides the artifacts, beside the model."""

    quantize: str | None = None
    cache_dtype: str = "float32"
    target: str = "native"

    def __post_init__(self) -> None:
        make_options(**self.options)  # which checks them, before an export that is slow
        if self.cache_dtype not in ("float32", "float16"):
            raise TenonError("invalid-argument", f"cache_dtype is float32 or float16, not {self.cache_dtype!r}")

    @property
    def options(self) -> dict[str, Any]:
        return {"quantize": self.quantize, "target": self.target}


def _compile(model: Any, kind: tuple[str, ...], settings: _Settings, paths: Mapping[str, str]) -> None:
    from tenon.transformers._export import export_parts  # it imports much of PyTorch's compiler

    ends = model.generation_config.eos_token_id if model.can_generate() else None
    # For programs in C, which cannot read the configuration.
    plain = {"eos_token_id": " ".join(map(str, ends if isinstance(ends, list) else [] if ends is None else [ends]))}
    plain["context_length"] = str(context_length(model.config) or 0)
    for part in export_parts(model, kind, settings.cache_dtype):
        metadata = plain | _parts.metadata({**part.facts, "settings": asdict(settings)})
        compile_to_file(part.source, paths[part.name], metadata=metadata, **settings.options)


def _load(paths: Mapping[str, str], threads: int | None) -> dict[str, Model]:
    return {part: load(path, threads=threads) for part, path in paths.items()}


def _paths_in(folder: str | os.PathLike[str], kind: tuple[str, ...]) -> dict[str, str]:
    return {part: os.path.join(folder, _parts.file_name(part)) for part in kind}


class _Auto:
    _kind: ClassVar[tuple[str, ...]] = _parts.ENCODER

    @classmethod
    def from_pretrained(
        cls,
        name_or_folder: str | os.PathLike[str],
        *,
        quantize: str | None = None,
        cache_dtype: str = "float32",
        threads: int | None = None,
        target: str = "native",
        trust_remote_code: bool = False,
        **others: Any,
    ) -> CompiledModel:
        """Loads a model and compiles it, unless the cache or its folder has it compiled already.

        Args:
            name_or_folder: A name on the Hugging Face Hub, or a folder from transformers' or Tenon's `save_pretrained`.
                Tenon's holds native code, so load only one that you would trust as a library.
            quantize: `"int4"` or `"int8"`, as for `tenon.compile`. With `None`, the model computes in float32.
            cache_dtype: `"float16"` halves the KV cache.
            threads: As for `tenon.compile`.
            target: As for `tenon.compile`, such as `"cuda"`. `"llvm -mcpu=all"` suits a folder that other machines
                will load.
            trust_remote_code: Whether to run code from the model's repository: its Python, or its artifacts.
            **others: Transformers' arguments that find files, such as `revision` and `token`, or that change the
                configuration, such as `output_hidden_states`.

        Raises:
            TenonError: If the model cannot be found, is incomplete, needs code that is not trusted, or is rejected.
        """
        settings = _Settings(quantize, cache_dtype, target)
        thread_count(threads)
        for key in _AS_USUAL.keys() & others.keys():
            if (value := others.pop(key)) not in _AS_USUAL[key]:
                message = f"a compiled model cannot be loaded with {key}={value!r}"
                raise TenonError("invalid-argument", message, 'leave it out; quantize="int8" makes a model smaller')
        hub = {key: others.pop(key) for key in HUB_ARGUMENTS if key in others}
        auto = getattr(transformers, cls.__name__)
        checkpoint = Checkpoint(os.fsdecode(name_or_folder), auto, hub, trust_remote_code is True)
        with reading(checkpoint.name):
            config = checkpoint.read_config(others)
            skeleton = checkpoint.skeleton(copy.deepcopy(config))
            if skeleton.can_generate():
                skeleton.generation_config = checkpoint.read_generation_config()
            saved = cls._find_saved(checkpoint)
        if saved:
            artifacts = _load(saved, threads)
            cls._check_saved(checkpoint.name, artifacts, settings, others)
        else:
            artifacts = cls._find_or_compile(checkpoint, config, settings, threads)
        return assemble(skeleton, artifacts, checkpoint)

    @classmethod
    def from_model(
        cls,
        model: Any,
        *,
        quantize: str | None = None,
        cache_dtype: str = "float32",
        threads: int | None = None,
        target: str = "native",
    ) -> CompiledModel:
        """Compiles a model that transformers has loaded or built, and leaves that one as it is. Nothing is cached.

        Args:
            model: An instance of a class that transformers' auto class of this name gives, on the CPU.
            quantize: As for `from_pretrained`.
            cache_dtype: As for `from_pretrained`.
            threads: As for `from_pretrained`.
            target: As for `from_pretrained`.
        """
        settings = _Settings(quantize, cache_dtype, target)
        tensors = [*model.parameters(), *model.buffers()]
        with tempfile.TemporaryDirectory() as folder:
            twin = copy.deepcopy(model, {id(tensor): tensor for tensor in tensors}).eval()
            _compile(twin, cls._kind, settings, _paths_in(folder, cls._kind))
            artifacts = _load(_paths_in(folder, cls._kind), threads)
        hollow = {id(weight): torch.nn.Parameter(weight.to("meta"), False) for weight in model.parameters()}
        return assemble(copy.deepcopy(model, hollow), artifacts, None)

    @classmethod
    def _find_saved(cls, checkpoint: Checkpoint) -> dict[str, str] | None:
        """The artifacts that save_pretrained wrote. Those on the Hub are remote code."""
        if not os.path.isdir(checkpoint.name) and not checkpoint.trusts:
            return None
        found = {part: path for part in _parts.SEQ2SEQ if (path := checkpoint.find(_parts.file_name(part)))}
        if found and tuple(found) != cls._kind:
            files = ", ".join(map(_parts.file_name, cls._kind))
            message = f"{checkpoint.name!r} has other artifacts than {cls.__name__} needs, which are {files}"
            raise TenonError("unreadable-file", message, "use the auto class that saved it, or save it again")
        return found or None

    @classmethod
    def _check_saved(cls, name: str, artifacts: Mapping[str, Model], asked: _Settings, overrides: Any) -> None:
        for artifact in artifacts.values():
            facts = _parts.facts_of(artifact)
            usual, saved = asdict(_Settings()), facts["settings"]
            changed = [key for key, value in asdict(asked).items() if value not in (usual[key], saved[key])]
            for key in [*changed, *overrides]:
                message = f"{name!r} is compiled already, so {key!r} can no longer change"
                raise TenonError("invalid-argument", message, "leave it out, or load the original model")

    @classmethod
    def _find_or_compile(
        cls, checkpoint: Checkpoint, config: Any, settings: _Settings, threads: int | None
    ) -> dict[str, Model]:
        with reading(checkpoint.name):
            files = checkpoint.identity(config)
        sources = sorted(path.stat().st_mtime_ns for path in Path(__file__).parent.glob("*.py"))
        versions = [torch.__version__, transformers.__version__, sources]
        identity = [
            cls.__name__,
            files,
            config.to_json_string(),
            config._attn_implementation,
            asdict(settings),
            versions,
        ]
        found = {part: files and cache_path([identity, part], settings.options) for part in cls._kind}
        cached = {part: path for part, path in found.items() if path}
        if len(cached) == len(found):
            with contextlib.suppress(TenonError):  # it is not there yet, or is damaged
                return _load(cached, threads)
        with tempfile.TemporaryDirectory() as folder:
            paths = _paths_in(folder, cls._kind) | cached
            with reading(checkpoint.name):
                model = checkpoint.load(config)
            _compile(model, cls._kind, settings, paths)
            del model
            gc.collect()  # so that the weights are not in memory twice
            return _load(paths, threads)


class AutoModel(_Auto):
    """A model with no head, as for embeddings."""


class AutoModelForCausalLM(_Auto):
    """A language model that continues a text."""

    _kind = _parts.CAUSAL


class AutoModelForSeq2SeqLM(_Auto):
    """A language model with an encoder and a decoder, such as T5 or BART."""

    _kind = _parts.SEQ2SEQ


class AutoModelForSpeechSeq2Seq(_Auto):
    """A model that transcribes speech, such as Whisper."""

    _kind = _parts.SEQ2SEQ


class AutoModelForSequenceClassification(_Auto):
    """A model that classifies or reranks texts."""


class AutoModelForTokenClassification(_Auto):
    """A model that labels each token."""


class AutoModelForQuestionAnswering(_Auto):
    """A model that finds an answer in a text."""


class AutoModelForMaskedLM(_Auto):
    """A model that fills in a hidden token."""


class AutoModelForImageClassification(_Auto):
    """A model that classifies images."""
