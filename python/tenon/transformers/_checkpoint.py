"""Reads a model's files through transformers, from a folder or the Hugging Face Hub, and explains what goes wrong."""

import contextlib
import inspect
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import errors
from safetensors import safe_open
from transformers.utils import cached_file

from tenon._binding.error import TenonError

# The arguments of from_pretrained that say where files are. Any others change the configuration.
HUB_ARGUMENTS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")
_STORED_TYPES = {"F16": torch.float16, "BF16": torch.bfloat16}


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _explain(error: Exception, name: str) -> TenonError:
    kinds = tuple(type(cause) for cause in _causes(error))
    summary = " ".join(str(error).split("\n")[0].split())
    if "trust_remote_code" in str(error):
        message = f"{name!r} needs code from its own repository, which has not been run"
        return TenonError(
            "untrusted-model", message, "if you trust it as you would a program, add trust_remote_code=True"
        )
    if errors.GatedRepoError in kinds:
        help = "accept its terms on its page at the Hugging Face Hub, and log in with `hf auth login`"
        return TenonError("unreadable-file", f"{name!r} is gated, and you have no access to it", help)
    if not os.path.isdir(name) and any(
        issubclass(kind, errors.HfHubHTTPError | errors.HFValidationError) for kind in kinds
    ):
        message = f"{name!r} is not a folder, and the Hugging Face Hub gives you no such model"
        return TenonError(
            "unreadable-file", message, "check the name; for a private model, log in with `hf auth login`"
        )
    if os.path.isdir(name) and not any(Path(name).rglob("config.json")):
        return TenonError("unreadable-file", f"{name!r} has no config.json", "give a folder that save_pretrained wrote")
    code = "unreadable-file" if isinstance(error, OSError) else "invalid-model"
    return TenonError(code, f"{name!r} could not be loaded: {summary}", "check that its files are all there, and whole")


@contextlib.contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except TenonError:
        raise
    except Exception as error:
        raise _explain(error, name) from error


@contextlib.contextmanager
def _parameters_on_meta() -> Iterator[None]:
    """Modules that are made meanwhile have real buffers, but their parameters take no memory."""

    def hollow(_module: Any, _name: str, parameter: Any) -> Any:
        return parameter if parameter.is_meta else torch.nn.Parameter(parameter.to("meta"))

    with torch.nn.modules.module.register_module_parameter_registration_hook(hollow):
        yield


@dataclass
class Checkpoint:
    """`auto` is one of transformers' auto classes, and `hub` has any of HUB_ARGUMENTS."""

    name: str
    auto: Any
    hub: dict[str, Any]
    trusts: bool

    def read_config(self, overrides: dict[str, Any]) -> Any:
        config, unused = transformers.AutoConfig.from_pretrained(
            self.name, trust_remote_code=self.trusts, return_unused_kwargs=True, **self.hub, **overrides
        )
        for key in unused.keys() & overrides.keys():
            raise TypeError(f"from_pretrained got the argument {key!r}, which the model's configuration lacks")
        if type(config) not in self.auto._model_mapping and self.auto.__name__ not in getattr(config, "auto_map", ()):
            message = f"{self.name!r} is a {config.model_type} model, which {self.auto.__name__} does not take"
            raise TenonError("invalid-argument", message, "use the auto class that transformers would load it with")
        return config

    def read_generation_config(self) -> Any:
        load = transformers.GenerationConfig.from_pretrained
        if self.find("generation_config.json"):
            return load(self.name, **self.hub)
        return load(self.name, config_file_name="config.json", _from_model_config=True, **self.hub)

    def find(self, file: str) -> str | None:
        """The path of one of its files, which is downloaded if need be."""
        path: str | None = cached_file(self.name, file, _raise_exceptions_for_missing_entries=False, **self.hub)
        return path

    def identity(self, config: Any) -> Any:
        """What tells these weights from all others, or None if nothing does, as when the model brings its own code."""
        if self.trusts and getattr(config, "auto_map", None):
            return None
        folder = Path(self.find("config.json") or "").parent
        if not os.path.isdir(self.name):
            return [self.name, str(folder)]  # which is named after the commit
        files = {path.name: path.stat() for path in sorted(folder.iterdir()) if path.is_file()}
        return [[name, file.st_size, file.st_mtime_ns, file.st_ctime_ns, file.st_ino] for name, file in files.items()]

    def skeleton(self, config: Any) -> Any:
        """The model without its weights."""
        with torch.device("meta"):
            return self.auto.from_config(config, trust_remote_code=self.trusts, dtype=torch.float32)

    def _stored_type(self) -> Any:
        """A 16-bit type if all floats are stored in it, and otherwise float32."""
        index = self.find("model.safetensors.index.json")
        files = set(json.loads(Path(index).read_bytes())["weight_map"].values()) if index else {"model.safetensors"}
        types = set()
        for path in filter(None, map(self.find, files)):
            with safe_open(path, "pt") as tensors:
                types |= {tensors.get_slice(key).get_dtype() for key in tensors.keys()}  # noqa: SIM118
        floats = [name for name in types if "F" in name]
        return _STORED_TYPES.get(floats[0], torch.float32) if len(floats) == 1 else torch.float32

    def _restore_buffers(self, model: Any) -> None:
        """Buffers that are computed and not stored were rounded to the weights' type, which float32 would not do."""
        stored = model.state_dict().keys()
        buffers = model.named_buffers(remove_duplicate=False)
        rounded = [name for name, buffer in buffers if buffer.dtype in _STORED_TYPES.values() and name not in stored]
        if rounded:
            with _parameters_on_meta():
                exact = self.auto.from_config(model.config, trust_remote_code=self.trusts, dtype=torch.float32)
            for name in rounded:
                owner, _, leaf = name.rpartition(".")
                setattr(model.get_submodule(owner), leaf, exact.get_buffer(name))

    def load(self, config: Any, **more: Any) -> Any:
        """The PyTorch model, with weights in the type that they are stored in."""
        if getattr(config, "quantization_config", None):
            message = f"{self.name!r} is stored quantized for another engine"
            raise TenonError("unsupported-type", message, 'load its float original with quantize="int4" or "int8"')
        model, report = self.auto.from_pretrained(
            self.name,
            config=config,
            dtype=self._stored_type(),
            trust_remote_code=self.trusts,
            output_loading_info=True,
            **self.hub,
            **more,
        )
        missing = sorted(report["missing_keys"])
        if missing and not more and "add_pooling_layer" in inspect.signature(type(model)).parameters:
            return self.load(config, add_pooling_layer=False)
        if missing:
            message = (
                f"{self.name!r} lacks {len(missing)} of a {type(model).__name__}'s weights, such as {missing[0]!r}"
            )
            raise TenonError("params-mismatch", message, "use the auto class that it was trained with")
        self._restore_buffers(model)
        return model
