"""Has PyTorch draw random numbers before a model runs, in the graph's order, so that they match eager mode's."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from tenon._frontends.torch.backend.program import add_input, aten
from tenon._frontends.torch.backend.symbols import evaluate, formulas, is_known
from tenon._frontends.torch.backend.trace import refusal

Draw = Callable[[Mapping[Any, int]], Any]

_SOURCES = (aten.rand, aten.randn, aten.randint, aten.randperm)
# These take a tensor too, but only for its type and layout.
_LIKES = (aten.rand_like, aten.randn_like, aten.randint_like)
_FILLS = (aten.bernoulli_, aten.exponential_, aten.normal_, aten.random_, aten.uniform_)
# An operator with one of these is random only in training, which the importer refuses.
_TRAINING_ARGUMENTS = {"train", "training", "dropout_p"}


def _is_random(node: Any) -> bool:
    is_seeded = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
    return is_seeded and _TRAINING_ARGUMENTS.isdisjoint(argument.name for argument in node.target._schema.arguments)


def _draw(node: Any, symbols: Mapping[Any, int]) -> Draw | None:
    operator, is_source = node.target, node.target.overloadpacket in _SOURCES
    arguments, keywords = torch.fx.map_arg((node.args, node.kwargs), lambda operand: operand.meta.get("val", operand))
    like, rest = (None, arguments) if is_source else (arguments[0], arguments[1:])
    recipe = formulas((None if like is None else (like.shape, like.stride()), rest, tuple(keywords.values())))
    if operator.overloadpacket not in (*_SOURCES, *_LIKES, *_FILLS) or not is_known(recipe, symbols):
        return None

    def draw(values: Mapping[Any, int]) -> Any:
        layout, positional, named = evaluate(recipe, values)
        first = [] if like is None else [torch.empty_strided(*layout, dtype=like.dtype, device="cpu")]
        return operator(*first, *positional, **dict(zip(keywords, named, strict=True)))

    return draw


def hoist_draws(module: Any, symbols: Mapping[Any, int]) -> dict[str, Draw]:
    """Replaces each random operator by an input, and returns how to make those."""
    draws: dict[str, Draw] = {}
    for graph in (part.graph for part in module.modules() if isinstance(part, torch.fx.GraphModule)):
        for node in filter(_is_random, list(graph.nodes)):
            draw = _draw(node, symbols) if graph is module.graph else None
            if draw is None:
                what = f"draws random numbers with {node.target.overloadpacket} in a way that depends on a tensor"
                raise refusal(what, "unsupported-operator")
            # With a storage of its own, even if the operator works in place.
            with node.meta["val"].fake_mode:
                drawn = add_input(graph, f"drawn_{len(draws)}", torch.empty_like(node.meta["val"]))
            draws[drawn.name] = draw
            fills = node.target.overloadpacket in _FILLS
            node.target = aten.copy_.default if fills else aten.clone.default
            node.args, node.kwargs = (node.args[0], drawn) if fills else (drawn,), {}
    return draws
