"""Hugging Face models, compiled by Tenon. Each class takes the place of transformers' own of that name.

>>> model = AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", quantize="int4")
>>> ids = model.generate(input_ids, max_new_tokens=64)
"""

from tenon._binding.error import TenonError
from tenon._binding.optional import require
from tenon._frontends.torch import require_torch

# The first version whose models take their KV cache as `cache`.
_OLDEST_VERSION = (5, 27)

require("torch", "tenon.transformers")
require_torch()
_installed = require("transformers", "tenon.transformers").__version__
if tuple(map(int, _installed.split(".")[:2])) < _OLDEST_VERSION:
    _oldest = ".".join(map(str, _OLDEST_VERSION))
    raise TenonError(
        "missing-library",
        f"tenon.transformers needs transformers {_oldest} or later, but {_installed} is installed",
        f"pip install 'transformers>={_oldest}'",
    )

from tenon.transformers._auto import (  # noqa: E402
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForImageClassification,
    AutoModelForMaskedLM,
    AutoModelForQuestionAnswering,
    AutoModelForSeq2SeqLM,
    AutoModelForSequenceClassification,
    AutoModelForSpeechSeq2Seq,
    AutoModelForTokenClassification,
)

__all__ = [
    "AutoModel",
    "AutoModelForCausalLM",
    "AutoModelForImageClassification",
    "AutoModelForMaskedLM",
    "AutoModelForQuestionAnswering",
    "AutoModelForSeq2SeqLM",
    "AutoModelForSequenceClassification",
    "AutoModelForSpeechSeq2Seq",
    "AutoModelForTokenClassification",
]
