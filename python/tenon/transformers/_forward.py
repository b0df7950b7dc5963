"""What takes the place of a model's `forward`: each class runs some artifacts on transformers' own arguments."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from transformers import modeling_outputs
from transformers.cache_utils import DynamicCache, EncoderDecoderCache

from tenon._binding.array import Array
from tenon._binding.error import TenonError
from tenon._model import Model
from tenon.transformers._cache import CrossLayer, conversation_in
from tenon.transformers._parts import facts_of

# A long prompt is run in pieces of this many tokens, which bounds the memory of its mask and activations.
_CHUNK = 512


def _array(value: Any) -> Array:
    return np.asarray(value.detach() if torch.is_tensor(value) else value)


def refuse_others(module: Any, others: Mapping[str, Any]) -> None:
    """An argument that asks for nothing, or for what the configuration already does, is no obstacle."""
    for name, value in others.items():
        if value is None or value is False or (value is True and getattr(module.config, name, None) is True):
            continue
        is_setting = name.startswith("output_")
        help = f"give from_pretrained {name}=True" if is_setting else "use the model in transformers for that"
        raise TenonError("invalid-argument", f"a compiled {type(module).__name__} cannot take {name!r}", help)


def context_length(config: Any) -> int | None:
    """The most tokens that a model, or its decoder, takes."""
    text = config.get_text_config(decoder=True)
    limits = (getattr(text, name, None) for name in ("max_target_positions", "max_position_embeddings", "max_seq_len"))
    limit = next((limit for limit in limits if isinstance(limit, int) and limit > 0), None)
    scaling = getattr(text, "rope_parameters", None) or {}
    stretched = scaling.get("factor", 1) * scaling.get("original_max_position_embeddings", limit or 0)
    return limit and max(limit, int(stretched))


def check_length(config: Any, length: int) -> None:
    if length < 1:
        raise TenonError("shape-mismatch", "there are no tokens", "give at least one")
    if (limit := context_length(config)) and length > limit:
        message = f"{length} tokens are more than the model's context of {limit}"
        raise TenonError("shape-mismatch", message, "shorten the text, or ask for fewer new tokens")


class Encoder:
    """`module` is the model or the encoder that it stands for."""

    def __init__(self, module: Any, artifact: Model) -> None:
        self._module, self._artifact, self._facts = module, artifact, facts_of(artifact)
        self._names = [port.name for port in artifact.inputs]
        namespace = {**vars(modeling_outputs), **vars(sys.modules[type(module).__module__])}
        self._result = namespace[self._facts["result"]]

    @property
    def reads_mask(self) -> bool:
        return "attention_mask" in self._names

    def __call__(self, attention_mask: Any = None, use_cache: Any = None, **given: Any) -> Any:
        main = given.pop(self._names[0], None)
        token_types = given.pop("token_type_ids", None) if "token_type_ids" in self._names else None
        refuse_others(self._module, given)
        if main is None:
            raise TenonError("missing-input", f"input {self._names[0]!r} was not given")
        main = _array(main)
        if self._names[0] == "input_ids" and main.ndim == 2:
            check_length(self._module.config, main.shape[1])
        inputs = {self._names[0]: main}
        if self.reads_mask:
            shape = main.shape[0], main.shape[-1]
            inputs["attention_mask"] = np.ones(shape, np.int64) if attention_mask is None else _array(attention_mask)
        if "token_type_ids" in self._names:
            inputs["token_type_ids"] = np.zeros(main.shape, np.int64) if token_types is None else _array(token_types)
        outputs = iter(map(torch.from_numpy, self._artifact.run(inputs).values()))
        fields = self._facts["fields"].items()
        return self._result(
            **{name: next(outputs) if n is None else tuple(next(outputs) for _ in range(n)) for name, n in fields}
        )


class _Decoder:
    def __init__(self, module: Any, artifact: Model) -> None:
        self._module, self._artifact, self._rule = module, artifact, facts_of(artifact)["positions"]
        self._names = {port.name for port in artifact.inputs}

    def _default_positions(self, mask: Array, past: int) -> Array:
        if self._rule == "own":
            message = f"a {type(self._module).__name__} numbers its tokens in a way of its own"
            raise TenonError("missing-input", message, "give position_ids, as generate does")
        counted = np.ones_like(mask) if self._rule == "count" else mask
        positions: Array = np.maximum(counted.cumsum(1) - 1, 0)[:, past:]
        return positions

    def decode(self, cache: Any, tokens: Any, mask: Any, positions: Any, keeps: Any, more: Mapping[str, Any]) -> Any:
        """Returns the logits. `more` has any further inputs of the artifact."""
        if tokens is None or (tokens := _array(tokens)).ndim != 2:
            raise TenonError("missing-input", "the model needs the ids of tokens, as [batch, length]")
        conversation = conversation_in(cache, self._artifact)
        (batch, length), past = tokens.shape, conversation.length
        check_length(self._module.config, length and past + length)
        mask = np.ones((batch, past + length), np.int64) if mask is None else _array(mask)
        if mask.shape != (batch, past + length):
            message = f"the attention mask has the shape {mask.shape}, but there are {past} old tokens and {length} new"
            raise TenonError("shape-mismatch", message, f"give a mask of {(batch, past + length)}")
        inputs = {"attention_mask": mask, **more}
        if self._rule:
            positions = self._default_positions(mask, past) if positions is None else _array(positions)
            positions = np.broadcast_to(positions, tokens.shape)
        if not past:
            conversation.session.reset()  # the batch may have another size now
        first_kept = max(length - keeps, 0) if isinstance(keeps, int) and keeps else 0
        pieces = []
        for begin in range(0, length, _CHUNK):
            end = min(begin + _CHUNK, length)
            inputs |= {
                "input_ids": tokens[:, begin:end],
                "logits_to_keep": np.array(max(end - max(begin, first_kept), 0)),
            }
            inputs |= {"position_ids": positions[:, begin:end]} if self._rule else {}
            pieces.append(conversation.session.run(inputs)["logits"])
        logits = torch.from_numpy(np.concatenate(pieces, 1) if len(pieces) > 1 else pieces[0])
        return logits if isinstance(keeps, int) else logits[:, keeps]


class Causal(_Decoder):
    def __call__(
        self,
        input_ids: Any = None,
        attention_mask: Any = None,
        position_ids: Any = None,
        cache: Any = None,
        labels: Any = None,
        use_cache: bool | None = None,
        logits_to_keep: Any = 0,
        **others: Any,
    ) -> Any:
        refuse_others(self._module, others)
        cache = DynamicCache() if cache is None else cache
        logits = self.decode(cache, input_ids, attention_mask, position_ids, logits_to_keep, {})
        loss = None if labels is None else self._module.loss_function(logits, labels, logits.shape[-1])
        return modeling_outputs.CausalLMOutputWithPast(
            loss=loss, logits=logits, cache=None if use_cache is False else cache
        )


class Seq2Seq(_Decoder):
    def __init__(self, module: Any, encoder: Encoder, cross: Model, decoder: Model) -> None:
        super().__init__(module, decoder)
        self._encoder, self._cross = encoder, cross

    def _fill_cross(self, cache: Any, hidden: Array) -> None:
        """Beams repeat each row of the encoder's states, whose keys and values are computed once."""
        is_new = [True, *(not np.array_equal(hidden[row], hidden[row - 1]) for row in range(1, len(hidden)))]
        groups = torch.from_numpy(np.cumsum(is_new) - 1)
        tensors = list(map(torch.from_numpy, self._cross.run([hidden if all(is_new) else hidden[is_new]]).values()))
        tensors = tensors if all(is_new) else [tensor[groups] for tensor in tensors]
        cache.layers = [
            CrossLayer(keys, values, groups) for keys, values in zip(tensors[::2], tensors[1::2], strict=True)
        ]

    def _source_inputs(self, cache: Any, mask: Any) -> dict[str, Any]:
        inputs = {
            f"cross_{index}_{kind}": tensor.numpy()
            for index, layer in enumerate(cache.layers)
            for kind, tensor in (("key", layer.keys), ("value", layer.values))
        }
        if "encoder_attention_mask" in self._names:
            shape = cache.layers[0].keys.shape
            inputs["encoder_attention_mask"] = (
                np.ones((shape[0], shape[-2]), np.int64) if mask is None else _array(mask)
            )
        elif self._encoder.reads_mask and mask is not None and not _array(mask).all():
            message = f"a compiled {type(self._module).__name__} cannot take a batch that is padded"
            raise TenonError("invalid-argument", message, "run its inputs one at a time")
        return inputs

    def __call__(
        self,
        attention_mask: Any = None,
        decoder_input_ids: Any = None,
        decoder_attention_mask: Any = None,
        decoder_position_ids: Any = None,
        encoder_outputs: Any = None,
        cache: Any = None,
        use_cache: bool | None = None,
        logits_to_keep: Any = 0,
        **others: Any,
    ) -> Any:
        source = {self._module.main_input_name: others.pop(self._module.main_input_name, None)}
        refuse_others(self._module, others)
        hidden = (self._encoder(attention_mask, **source) if encoder_outputs is None else encoder_outputs)[0]
        cache = EncoderDecoderCache(DynamicCache(), DynamicCache()) if cache is None else cache
        if not isinstance(cache, EncoderDecoderCache):
            raise TenonError(
                "invalid-argument", f"the cache must be an EncoderDecoderCache, not a {type(cache).__name__}"
            )
        if not cache.cross_attention_cache.get_seq_length():
            self._fill_cross(cache.cross_attention_cache, _array(hidden))
        more = self._source_inputs(cache.cross_attention_cache, attention_mask)
        given = decoder_input_ids, decoder_attention_mask, decoder_position_ids
        logits = self.decode(cache.self_attention_cache, *given, logits_to_keep, more)
        return modeling_outputs.Seq2SeqLMOutput(
            logits=logits, cache=None if use_cache is False else cache, encoder_last_hidden_state=hidden
        )
