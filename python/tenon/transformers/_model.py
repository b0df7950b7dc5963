"""Turns transformers' own model, without its weights, into one that runs artifacts.

It keeps its class's `generate`, and whatever else pipelines and programs look for.
"""

import contextlib
import inspect
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

import torch
import transformers

from tenon._binding.error import TenonError
from tenon._model import Model
from tenon.transformers import _forward, _parts
from tenon.transformers._checkpoint import Checkpoint


class _SingleThreaded:
    """PyTorch's threads would spin on the cores that Tenon's need, after each small operation on the logits."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = self._usual = 0

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            self._usual = self._usual if self._users else torch.get_num_threads()
            self._users += 1
        try:
            torch.set_num_threads(1)
            yield
        finally:
            with self._lock:
                self._users -= 1
                torch.set_num_threads(self._usual)


_single_threaded = _SingleThreaded()


def _replace_forward(module: Any, run: Callable[..., Any], generates: bool) -> None:
    """The signature stays, since `generate` reads it to learn what to pass."""
    signature = inspect.signature(module.forward)
    parameters = [each for each in signature.parameters.values() if each.kind is each.POSITIONAL_OR_KEYWORD]
    names = [each.name for each in parameters]

    def forward(*arguments: Any, return_dict: bool | None = None, **keywords: Any) -> Any:
        keywords |= zip(names[: len(arguments)], arguments, strict=True)
        if (cache := keywords.pop("past_key_values", None)) is not None:
            keywords["cache"] = cache
        if "token_type_ids" not in names:  # tokenizers give them even to models that ignore them
            keywords.pop("token_type_ids", None)
        result = run(**keywords)
        return result.to_tuple() if return_dict is False else result

    if generates and "logits_to_keep" not in signature.parameters:
        parameters.append(inspect.Parameter("logits_to_keep", inspect.Parameter.KEYWORD_ONLY, default=0))
    parameters += (each for each in signature.parameters.values() if each.kind is not each.POSITIONAL_OR_KEYWORD)
    forward.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    module.forward = forward


def _quickened(processor: Any) -> Any:
    """Transformers finds the tokens to suppress anew at each step, which takes longer than a small decoder does."""
    at_begin = type(processor) is transformers.SuppressTokensAtBeginLogitsProcessor
    if not at_begin and type(processor) is not transformers.SuppressTokensLogitsProcessor:
        return processor

    def suppress(ids: Any, scores: Any) -> Any:
        if at_begin:
            return processor(ids, scores) if ids.shape[-1] == processor.begin_index else scores
        tokens = processor.suppress_tokens.long()
        return scores.index_fill(-1, tokens[(tokens >= 0) & (tokens < scores.shape[-1])], -torch.inf)

    return suppress


class CompiledModel:
    """What the auto classes return. It is also an instance of transformers' own class for the model.

    Attributes:
        artifacts: The `tenon.Model` of each part, by the names `"encoder"`, `"cross"` and `"decoder"`.
    """

    __module__ = "tenon.transformers"

    artifacts: Mapping[str, Model]
    config: Any
    generation_config: Any
    _checkpoint: Checkpoint | None

    device, dtype = torch.device("cpu"), torch.float32

    __call__: Callable[..., Any]

    def generate(self, *arguments: Any, **keywords: Any) -> Any:
        """Transformers' own `generate`, with all its arguments."""
        with _single_threaded():
            return super().generate(*arguments, **keywords)  # type: ignore[misc]

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Writes the artifacts, the configuration and any tokenizer or processor, for `from_pretrained` to load.

        Args:
            folder: The folder to write to. It must not hold the weights of a model.
        """
        folder = Path(folder)
        for weights in [*folder.glob("*.safetensors"), *folder.glob("pytorch_model*.bin")]:
            message = f"{str(folder)!r} holds the weights {weights.name!r}, which the compiled model would hide"
            raise TenonError("output-is-input", message, "save it in a folder of its own")
        self.config.save_pretrained(folder)
        if self.can_generate():  # type: ignore[attr-defined]
            self.generation_config.to_json_file(folder / "generation_config.json")
        if source := self._checkpoint:
            with contextlib.suppress(OSError, ValueError, ImportError):  # it has none that this machine can load
                transformers.AutoProcessor.from_pretrained(
                    source.name, trust_remote_code=source.trusts, **source.hub
                ).save_pretrained(folder)
        for part in _parts.SEQ2SEQ:
            if part in self.artifacts:
                self.artifacts[part].save(folder / _parts.file_name(part))
            else:
                (folder / _parts.file_name(part)).unlink(missing_ok=True)

    def to(self, *arguments: Any, **keywords: Any) -> Any:
        example = torch.empty(0).to(*arguments, **keywords)
        if (example.device, example.dtype) != (self.device, self.dtype):
            message = (
                f"a compiled model takes float32 on the CPU, and cannot move to {example.dtype} on {example.device}"
            )
            raise TenonError("invalid-argument", message, 'give from_pretrained quantize="int8" or another target')
        return self

    def cpu(self) -> Any:
        return self

    def __reduce_ex__(self, _protocol: Any) -> NoReturn:
        raise TypeError("a compiled transformers model cannot be pickled or copied: use save_pretrained")

    def _get_logits_processor(self, *arguments: Any, **keywords: Any) -> Any:
        processors = super()._get_logits_processor(*arguments, **keywords)  # type: ignore[misc]
        return transformers.LogitsProcessorList(map(_quickened, processors))

    def _prepare_cache_for_generation(self, generation_config: Any, *arguments: Any, **keywords: Any) -> Any:
        """A static or an offloaded cache would give the same tokens as the one that is updated in place."""
        if generation_config.cache_implementation != "quantized":
            generation_config.cache_implementation = None
        return super()._prepare_cache_for_generation(generation_config, *arguments, **keywords)  # type: ignore[misc]


def assemble(skeleton: Any, artifacts: Mapping[str, Model], checkpoint: Checkpoint | None) -> CompiledModel:
    """`skeleton` becomes the result."""
    run: Callable[..., Any]
    if "cross" in artifacts:
        encoder = _forward.Encoder(skeleton.get_encoder(), artifacts["encoder"])
        _replace_forward(skeleton.get_encoder(), encoder, generates=False)
        run = _forward.Seq2Seq(skeleton, encoder, artifacts["cross"], artifacts["decoder"])
    elif "decoder" in artifacts:
        run = _forward.Causal(skeleton, artifacts["decoder"])
    else:
        run = _forward.Encoder(skeleton, artifacts["encoder"])
    _replace_forward(skeleton, run, generates="decoder" in artifacts)
    own = type(skeleton)
    skeleton.__class__ = type(own.__name__, (CompiledModel, own), {"__module__": own.__module__})
    skeleton.artifacts, skeleton._checkpoint = artifacts, checkpoint
    model: CompiledModel = skeleton.eval()
    return model
