"""Exports a transformers model as the Source of each of its parts, with what the runtime must know of each."""

import contextlib
import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch.utils import _pytree as pytree
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer, EncoderDecoderCache
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from tenon._binding.error import TenonError, with_notes
from tenon._compiler.job import Job
from tenon._compiler.source import Source
from tenon._frontends.torch import guards
from tenon._frontends.torch.caches import tensors_of
from tenon._frontends.torch.examples import Examples
from tenon._frontends.torch.export import archive, export_with_guards, exporting
from tenon._frontends.torch.state import export_stateless
from tenon.transformers import _graphs, _parts
from tenon.transformers._graphs import accepted

# The sizes of the examples. They differ, so that no axis is taken for another.
_SIZES = {"batch": 2, "length": 7, "past": 3, "total": 10, "source": 11, "samples": 4000, "height": 224, "width": 224}


class Part(NamedTuple):
    name: str
    source: Source
    facts: dict[str, Any]


class _Input(NamedTuple):
    """An axis that is named is dynamic, unless the model fixes it."""

    shape: tuple[int | str, ...]
    dtype: Any = torch.int64


def _float_twin(model: Any) -> Any:
    """A float32 copy to trace. Tracing reads no weight, so the memory of its parameters is never touched."""
    copies = {id(buffer): buffer.float() if buffer.is_floating_point() else buffer for buffer in model.buffers()}
    for weight in model.parameters():
        dtype = torch.float32 if weight.is_floating_point() else weight.dtype
        copies[id(weight)] = torch.nn.Parameter(torch.empty(weight.shape, dtype=dtype), requires_grad=False)
    return copy.deepcopy(model, copies).eval()


@contextlib.contextmanager
def _one_path_for_attention() -> Iterator[None]:
    """With a mask or without causality, attention tests the number of queries only to pick among equal ways.

    As guards, those tests would keep the graph from running on one token.
    """
    attend = ALL_ATTENTION_FUNCTIONS["sdpa"]

    def attend_unguarded(
        module: Any, query: Any, key: Any, value: Any, attention_mask: Any, *more: Any, **named: Any
    ) -> Any:
        is_causal = getattr(module, "is_causal", True) if named.get("is_causal") is None else named["is_causal"]
        sizes = None if is_causal and attention_mask is None else guards.environment_in(query)
        with sizes.suppress_guards() if sizes else contextlib.nullcontext():
            return attend(module, query, key, value, attention_mask, *more, **named)

    with mock.patch.dict(ALL_ATTENTION_FUNCTIONS._local_mapping, sdpa=attend_unguarded):
        yield


def _is_input(value: Any) -> bool:
    return isinstance(value, _Input)


class _Exporter:
    def __init__(self, model: Any, cache_dtype: Any) -> None:
        self.model, self.twin, self.cache_dtype = model, _float_twin(model), cache_dtype
        self.name = model.name_or_path or type(model).__name__
        self.sizes = dict(_SIZES)

    def _example(self, given: _Input) -> Any:
        return torch.ones([self.sizes.get(size, size) for size in given.shape], dtype=given.dtype)  # type: ignore[arg-type]

    def _axes(self, given: _Input) -> dict[int, Any] | None:
        named = {axis: size for axis, size in enumerate(given.shape) if isinstance(size, str)}
        return {axis: torch.export.Dim.AUTO(min=int(size != "past")) for axis, size in named.items()} or None

    def _export_stateless(self, graph: Any, examples: Examples) -> Any:
        try:
            return export_stateless(graph, examples, lambda: export_with_guards(graph, examples))
        except TenonError as error:
            message = f"{self.name!r} changes itself as it runs, so it cannot be exported"
            raise with_notes(TenonError("export-failed", message, "run it in transformers"), [error.message]) from None

    def export(self, graph: Any, original: Any, inputs: dict[str, Any]) -> tuple[Source, Any]:
        """`graph` wraps the twin of the module `original`. Also returns the exported program."""
        axes = pytree.tree_map(self._axes, inputs, is_leaf=_is_input)
        examples = Examples([pytree.tree_map(self._example, inputs, is_leaf=_is_input)], ["inputs"], {}, [axes])
        weights = {f"model.{name}": weight for name, weight in original.state_dict(keep_vars=True).items()}
        with exporting(self.name), guards.covering_size_zero(_SIZES["past"]), _one_path_for_attention():
            program = self._export_stateless(graph, examples)
            program.module_call_graph[0].signature.forward_arg_names = [""]  # the keys alone then name the inputs
            source = archive(program, self.name, weights)
        ports = zip(Job(source).declared_inputs(), pytree.tree_leaves(inputs, is_leaf=_is_input), strict=True)
        shapes = {
            port.name: [
                own if isinstance(own, int) else name for own, name in zip(port.shape or (), given.shape, strict=True)
            ]
            for port, given in ports
        }
        return replace(source, shapes=shapes), program

    def _encoder_inputs(self, module: Any) -> dict[str, _Input]:
        config, main = self.model.config, self.model.main_input_name
        if main == "pixel_values":
            size = getattr(config, "image_size", None) or _SIZES["height"]
            self.sizes["height"], self.sizes["width"] = (size, size) if isinstance(size, int) else size
            return {main: _Input(("batch", getattr(config, "num_channels", 3), "height", "width"), torch.float32)}
        if main == "input_ids":
            tokens = _Input(("batch", "length"))
            types = {"token_type_ids": tokens} if hasattr(config, "type_vocab_size") else {}
            return accepted(module.forward, input_ids=tokens, attention_mask=tokens, **types)
        if main == "input_features" and hasattr(config, "num_mel_bins"):
            self.sizes["samples"] = 2 * config.max_source_positions  # which is what the feature extractor pads to
            given = _Input(("batch", config.num_mel_bins, "samples"), torch.float32)
        elif main == "input_values":
            given = _Input(("batch", "samples"), torch.float32)
        else:
            message = f"{self.name!r} takes {main!r}, whose shape Tenon cannot tell"
            raise TenonError("missing-input", message, "give the module to tenon.compile, with example_inputs")
        return {main: given, **accepted(module.forward, attention_mask=_Input(("batch", "samples")))}

    def encoder(self, twin: Any, original: Any) -> tuple[Part, Any]:
        """Also returns an example of its first result."""
        facts: dict[str, Any] = {}
        inputs = self._encoder_inputs(twin)
        graph = _graphs.Encoder(twin, facts)
        source, program = self.export(graph, original, inputs)
        unread = {node.name for node in program.graph.find_nodes(op="placeholder") if not node.users}
        if "inputs_attention_mask" in unread:
            source, program = self.export(graph, original, {k: v for k, v in inputs.items() if k != "attention_mask"})
        return Part("encoder", source, facts), _results(program)[0]

    def _run(self, mask: Any, positions: Any, source: dict[str, Any]) -> tuple[Any, Any]:
        """Runs the real model on a few tokens. Returns their logits, and the KV cache."""
        own = DynamicCache()
        cache = EncoderDecoderCache(own, DynamicCache()) if source else own
        tokens = torch.arange(mask.shape[1])[None] + 3
        with torch.no_grad(), exporting(self.name):
            return _graphs.call_decoder(self.model, cache, tokens, mask, positions, **source), own

    def _probe(self, source: dict[str, Any]) -> tuple[_graphs.Tensors, str | None]:
        """The KV cache of a run, and which positions the model takes when it is given none.

        Those "count" every token, follow the "mask", or are its "own". None means that it cannot be given any.
        """
        mask = torch.tensor([[0, 1, 1]])
        logits, cache = self._run(mask, None, source)
        tensors = tensors_of(cache)
        if not accepted(self.model.forward, **{"decoder_position_ids" if source else "position_ids": None}):
            return tensors, None
        rules = {"count": torch.tensor([[0, 1, 2]]), "mask": torch.tensor([[0, 0, 1]])}
        fitting = (name for name in rules if torch.equal(self._run(mask, rules[name], source)[0][:, 1:], logits[:, 1:]))
        return tensors, next(fitting, "own")

    def _check_cache(self) -> None:
        layers = DynamicCache(config=self.model.config.get_text_config(decoder=True)).layers
        others = {
            type(layer).__name__ for layer in layers if type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer)
        }
        if others or not self.model._supports_default_dynamic_cache() or not accepted(self.model.forward, cache=None):
            kind = f"a {min(others)}" if others else "no KV cache of transformers' usual kind"
            message = f"{self.name!r} has {kind}, but only keys and values can be kept between tokens"
            raise TenonError("unsupported-operator", message, "a recurrent or hybrid model must run in transformers")

    def decoder(self, hidden: Any = None, more: dict[str, Any] | None = None) -> Part:
        self._check_cache()
        source = (
            {} if hidden is None else {"hidden": torch.zeros(1, 2, hidden.shape[-1]).to(self.model.dtype), "mask": None}
        )
        tensors, positions = self._probe(source)
        tokens = _Input(("batch", "length"))
        inputs = {"input_ids": tokens, "attention_mask": _Input(("batch", "total"))}
        inputs |= {"position_ids": tokens} if positions else {}
        past = {name: self._cached(tensor, "past") for name, tensor in tensors.items()}
        graph = _graphs.Decoder(self.twin, None if hidden is None else hidden.shape[-1])
        exported, _ = self.export(
            graph, self.model, {**inputs, "logits_to_keep": _Input(()), "past": past, **(more or {})}
        )
        self._check_first_token(exported)
        return Part("decoder", exported, {"positions": positions})

    def _check_first_token(self, decoder: Source) -> None:
        """A graph that takes one token and an empty cache has no branch on either."""
        least = {"batch": 1, "length": 1, "past": 0, "total": 1, "source": _SIZES["source"]}
        shapes = {name: [least.get(str(size), size) for size in shape] for name, shape in decoder.shapes.items()}
        try:
            Job(replace(decoder, shapes=shapes)).check()
        except TenonError as error:
            if error.code != "shape-mismatch":
                raise
            message = f"{self.name!r} cannot be exported as one graph that serves both a prompt and a single token"
            raise with_notes(TenonError("export-failed", message, "run it in transformers"), [error.message]) from None

    def _cached(self, like: Any, length: int | str) -> _Input:
        return _Input(("batch", *like.shape[1:-2], length, like.shape[-1]), self.cache_dtype)

    def seq2seq(self) -> Iterator[Part]:
        encoder, hidden = self.encoder(self.twin.get_encoder(), self.model.get_encoder())
        yield encoder
        length = hidden.shape[1] if isinstance(hidden.shape[1], int) else "source"
        inputs = {"hidden": _Input(("batch", length, hidden.shape[2]), torch.float32)}
        source, program = self.export(_graphs.Cross(self.twin, self.cache_dtype), self.model, inputs)
        yield Part("cross", source, {})
        tensors = pytree.tree_unflatten(_results(program), program.call_spec.out_spec)["cross"]
        more: dict[str, Any] = {"cross": {name: self._cached(tensor, length) for name, tensor in tensors.items()}}
        if self.model.main_input_name == "input_ids":
            more["encoder_attention_mask"] = _Input(("batch", length))
        yield self.decoder(hidden, more)


def _results(program: Any) -> list[Any]:
    return [node.meta["val"] for node in program.graph.output_node().args[0]]


def export_parts(model: Any, kind: tuple[str, ...], cache_dtype: str) -> Iterator[Part]:
    """The Sources borrow the model's weights."""
    exporter = _Exporter(model, getattr(torch, cache_dtype))
    if kind == _parts.SEQ2SEQ:
        yield from exporter.seq2seq()
    else:
        yield exporter.decoder() if kind == _parts.CAUSAL else exporter.encoder(exporter.twin, model)[0]
