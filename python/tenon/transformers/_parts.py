"""The artifacts that a model is compiled to. Each describes itself in its metadata, so they need no other file."""

import json
from collections.abc import Mapping
from typing import Any

from tenon._binding.error import TenonError
from tenon._model import Model

_KEY = "tenon.transformers"
_VERSION = 1

# The parts of each kind of model. A sequence-to-sequence model computes cross-attention's keys and values once.
ENCODER = ("encoder",)
CAUSAL = ("decoder",)
SEQ2SEQ = ("encoder", "cross", "decoder")


def file_name(part: str) -> str:
    return f"tenon_{part}.so"


def metadata(facts: Mapping[str, Any]) -> dict[str, str]:
    return {_KEY: json.dumps({"version": _VERSION, **facts})}


def facts_of(part: Model) -> dict[str, Any]:
    text = part.metadata(_KEY)
    if text is None:
        message = "an artifact in the model's folder was not written by save_pretrained"
        raise TenonError("damaged-artifact", message, "load it with tenon.load, or save the model again")
    facts: dict[str, Any] = json.loads(text)
    if facts["version"] > _VERSION:
        raise TenonError("newer-artifact", "this model was saved by a newer version of Tenon", "update Tenon")
    return facts
