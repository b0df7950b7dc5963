"""Modules that show a transformers model as plain functions of tensors, for torch.export, whatever its kind."""

import inspect
from typing import Any

import torch
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from tenon._frontends.torch.caches import tensors_of

# The keys and the values of each layer, by names such as "0_key".
Tensors = dict[str, Any]


def accepted(function: Any, **arguments: Any) -> dict[str, Any]:
    """Those of the arguments that it names."""
    parameters = inspect.signature(function).parameters
    return {name: value for name, value in arguments.items() if name in parameters}


def layer_count(names: Any) -> int:
    return max(int(name.split("_")[-2]) for name in names) + 1


class _Layer(DynamicLayer):
    """Keeps every position, in the type that it was given. A sliding window is then a matter of the mask alone."""

    def __init__(self, keys: Any, values: Any) -> None:
        super().__init__()
        self.keys, self.values, self.is_initialized = keys, values, keys is not None

    def get_seq_length(self) -> Any:
        return self.keys.shape[-2] if self.is_initialized else 0

    def update(self, keys: Any, values: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
        self.keys = torch.cat([self.keys, keys.to(self.keys.dtype)], -2)
        self.values = torch.cat([self.values, values.to(self.values.dtype)], -2)
        return self.keys.to(keys.dtype), self.values.to(values.dtype)


def _cache_of(tensors: Tensors, batch: Any) -> Any:
    layers = [_Layer(tensors.get(f"{i}_key"), tensors.get(f"{i}_value")) for i in range(layer_count(tensors))]
    first = next(iter(tensors.values()))
    for tensor in tensors.values():
        torch._check(tensor.shape[0] == batch)
        torch._check(tensor.shape[-2] == first.shape[-2])
    cache = DynamicCache()
    Cache.__init__(cache, layers=layers)
    return cache


def call_decoder(model: Any, cache: Any, input_ids: Any, attention_mask: Any, position_ids: Any, **source: Any) -> Any:
    """The logits. `source` is empty, or has the encoder's `hidden` states and its `mask`."""
    if source:
        given = {"encoder_outputs": BaseModelOutput(source["hidden"]), "attention_mask": source["mask"]}
        given |= {"decoder_input_ids": input_ids, "decoder_attention_mask": attention_mask}
        given |= accepted(model.forward, decoder_position_ids=position_ids)
    else:
        given = {"input_ids": input_ids, "attention_mask": attention_mask}
        given |= accepted(model.forward, position_ids=position_ids)
    return model(**given, cache=cache, use_cache=True, return_dict=True).logits


class Graph(torch.nn.Module):
    """Each takes one dict of inputs."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model


class Encoder(Graph):
    """Any model that is run once. It notes the class of the model's result, and how long its tuples are."""

    def __init__(self, model: Any, facts: dict[str, Any]) -> None:
        super().__init__(model)
        self._note = facts.update

    def forward(self, inputs: Tensors) -> Tensors:
        result = self.model(**inputs, **accepted(self.model.forward, use_cache=False), return_dict=True)
        fields = {name: value for name, value in result.items() if not isinstance(value, Cache)}
        lengths = {name: None if torch.is_tensor(value) else len(value) for name, value in fields.items()}
        self._note(result=type(result).__name__, fields=lengths)
        return fields


class Cross(Graph):
    """Cross-attention's keys and values. The rest of the decoder is dead code."""

    def __init__(self, model: Any, dtype: Any) -> None:
        super().__init__(model)
        self.dtype = dtype

    def forward(self, inputs: Tensors) -> dict[str, Tensors]:
        hidden = inputs["hidden"]
        cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
        tokens = torch.zeros(hidden.shape[0], 1, dtype=torch.int64)
        call_decoder(self.model, cache, tokens, None, None, hidden=hidden, mask=None)
        tensors = tensors_of(cache.cross_attention_cache)
        return {"cross": {name: tensor.to(self.dtype) for name, tensor in tensors.items()}}


class Decoder(Graph):
    """Takes any number of new tokens, and gives the logits of the last `logits_to_keep` of them.

    `width` is that of the encoder's hidden states, which the model is shown but does not read.
    """

    def __init__(self, model: Any, width: int | None = None) -> None:
        super().__init__(model)
        self.width = width

    def forward(self, inputs: dict[str, Any]) -> Any:
        tokens, mask, positions = inputs["input_ids"], inputs["attention_mask"], inputs.get("position_ids")
        batch, length = tokens.shape
        cache = own = _cache_of(inputs["past"], batch)
        torch._check(mask.shape[0] == batch)
        if positions is not None:
            torch._check(positions.shape[0] == batch)
            torch._check(positions.shape[1] == length)
        source = {}
        if "cross" in inputs:
            cross = _cache_of({name: tensor.float() for name, tensor in inputs["cross"].items()}, batch)
            hidden = torch.zeros(()).expand(batch, cross.get_seq_length(), self.width)
            source = {"hidden": hidden, "mask": inputs.get("encoder_attention_mask")}
            cache = EncoderDecoderCache(own, cross)
        mask = mask.narrow(1, 0, own.get_seq_length() + length)
        logits = call_decoder(self.model, cache, tokens, mask, positions, **source)
        kept = inputs["logits_to_keep"].item()
        torch._check(kept >= 0)
        torch._check(kept <= length)
        return {"logits": logits.narrow(1, length - kept, kept), "present": tensors_of(own)}
