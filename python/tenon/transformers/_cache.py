"""A KV cache that lies in a session, behind the layers of one of transformers' own Cache objects.

So whatever a program does to that object, such as cropping, reordering or copying it, reaches the session.
"""

from typing import Any, NoReturn

import numpy as np
import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from tenon._binding.error import TenonError
from tenon._model import Model
from tenon._runtime.session import Session

_LENGTH_AXIS = -2


class Conversation:
    """The keys and values of all layers. `names` are those of the states."""

    def __init__(self, decoder: Model, session: Session, names: list[str]) -> None:
        self.decoder, self.session, self.names = decoder, session, names

    @property
    def shape(self) -> tuple[int, ...] | None:
        return self.session.shape(self.names[0])

    @property
    def length(self) -> int:
        return shape[_LENGTH_AXIS] if (shape := self.shape) else 0

    def __deepcopy__(self, _memo: object) -> "Conversation":
        return Conversation(self.decoder, self.session.copy(), self.names)


class _SessionLayer(DynamicLayer):
    """A Cache asks each of its layers to change, and the first one then changes them all."""

    def __init__(self, conversation: Conversation, index: int) -> None:
        self.conversation, self.index = conversation, index

    @property
    def is_initialized(self) -> bool:
        return self.conversation.shape is not None

    @property
    def keys(self) -> Any:
        return self._read("key")

    @property
    def values(self) -> Any:
        return self._read("value")

    def _read(self, kind: str) -> Any:
        name = f"past_{self.index}_{kind}"
        copy = self.conversation.session.read(name) if name in self.conversation.names else None
        return None if copy is None else torch.from_numpy(copy)

    def get_seq_length(self) -> int:
        return self.conversation.length

    def update(self, *_: Any, **__: Any) -> NoReturn:
        raise TenonError("invalid-argument", "this cache belongs to a compiled model", "give each model its own")

    def reset(self) -> None:
        self.conversation.session.reset()

    def crop(self, tokens_to_remove: int) -> None:
        if tokens_to_remove > 0:
            raise ValueError(f"crop takes a negative number of tokens, not {tokens_to_remove}")
        if self.index == 0:
            length = max(self.conversation.length + int(tokens_to_remove), 0)
            self.conversation.session.truncate(length, axis=_LENGTH_AXIS)

    def batch_select_indices(self, indices: Any) -> None:
        if self.index == 0 and (shape := self.conversation.shape):
            self.conversation.session.reorder(np.arange(shape[0])[np.asarray(indices)])

    reorder_cache = batch_select_indices

    def batch_repeat_interleave(self, repeats: int) -> None:
        if shape := self.conversation.shape:
            self.batch_select_indices(np.arange(shape[0]).repeat(repeats))


class CrossLayer(DynamicLayer):
    """Rows with one number in `groups` are equal, as a sequence's beams are, so exchanging them changes nothing."""

    def __init__(self, keys: Any, values: Any, groups: Any) -> None:
        super().__init__()
        self.keys, self.values, self.groups, self.is_initialized = keys, values, groups, True

    def reorder_cache(self, beam_idx: Any) -> None:
        if not torch.equal(self.groups[beam_idx], self.groups):
            self.batch_select_indices(beam_idx)

    def batch_select_indices(self, indices: Any) -> None:
        super().batch_select_indices(indices)
        self.groups = self.groups[indices]

    def batch_repeat_interleave(self, repeats: int) -> None:
        super().batch_repeat_interleave(repeats)
        self.groups = self.groups.repeat_interleave(repeats)


def _contents(cache: Any) -> dict[str, Any]:
    """What another model has left in the cache."""
    filled = {index: layer for index, layer in enumerate(cache.layers) if layer.get_seq_length()}
    for layer in filled.values():
        if type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer, _SessionLayer) or (
            layer.keys.shape[_LENGTH_AXIS] != layer.get_seq_length()
        ):
            message = f"the cache has a {type(layer).__name__} that does not hold every token as it is"
            raise TenonError("invalid-argument", message, "start from an empty DynamicCache")
    return {
        f"past_{index}_{kind}": tensor.detach().float()
        for index, layer in filled.items()
        for kind, tensor in (("key", layer.keys), ("value", layer.values))
    }


def conversation_in(cache: Any, decoder: Model) -> Conversation:
    """The one that the cache has with this model. At first, the cache's layers are replaced by a new one's."""
    first = cache.layers[0] if isinstance(cache, DynamicCache) and cache.layers else None
    if isinstance(first, _SessionLayer) and first.conversation.decoder is decoder:
        return first.conversation
    if not isinstance(cache, DynamicCache):
        message = f"a compiled model keeps its keys and values in a DynamicCache, not in a {type(cache).__name__}"
        raise TenonError("invalid-argument", message, "leave the cache out: it is updated in place anyway")
    names = [port.name for port in decoder.inputs if port.name.startswith("past_")]
    session = decoder.session({name: name.replace("past", "present") for name in names})
    contents = _contents(cache)
    if contents and contents.keys() != set(names):
        raise TenonError(
            "invalid-argument", "the cache was filled by a model with other layers", "start from an empty one"
        )
    session.state = contents
    conversation = Conversation(decoder, session, names)
    count = max(int(name.split("_")[1]) for name in names) + 1
    cache.layers = [_SessionLayer(conversation, index) for index in range(count)]
    return conversation
