"""The back end of torch.compile, for inference.

A compiled model takes dense values and returns new ones. PyTorch's callers can also see which tensors share memory,
how they are laid out, and whether they have a gradient. So a model computes one tensor for each storage that a graph
creates or changes, and the graph's outputs are views of those and of its arguments.

AOTAutograd does such a job for other back ends, but it does not notice arguments that start to overlap after the first
call, and its functionalization loses writes through expanded views.
"""

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from tenon._binding.error import TenonError
from tenon._frontends.torch import require_torch
from tenon._frontends.torch.backend import gradients, memory
from tenon._frontends.torch.backend.plan import Plan, View, make_plan
from tenon._frontends.torch.backend.program import Groups, to_source
from tenon._frontends.torch.backend.symbols import evaluate
from tenon._model import Model, compile_source


def _is_weight(value: Any) -> bool:
    """Dynamo marks a module's buffers."""
    return isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")


def _state(weight: Any) -> tuple[int, int]:
    return weight.data_ptr(), 0 if weight.is_inference() else weight._version


def _plain(value: Any) -> Any:
    return value.detach().resolve_neg() if isinstance(value, torch.Tensor) else value


def _as_tensor(array: Any) -> Any:
    if array.dtype.isbuiltin == 1:
        return torch.from_numpy(array)
    # NumPy lacks bfloat16 and the small floats, so they cross as integers.
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))


class _Graph:
    """One of Dynamo's graphs, which all modules of a class share. Dynamo checks its arguments' types and shapes."""

    def __init__(self, plan: Plan, options: Mapping[str, Any]) -> None:
        self.plan = plan
        self.options = dict(options)
        self.is_freezing = self.options.pop("freezing", False)
        self.compiled: dict[Any, tuple[Any, dict[Groups, Model]]] = {}  # by the frozen weights' identities

    def _models(self, weights: Sequence[Any]) -> dict[Groups, Model]:
        """The models compiled for the current values of these frozen weights.

        They are dropped when a weight changes or is freed.
        """
        key, state = tuple(map(id, weights)), tuple(map(_state, weights))
        if key not in self.compiled:
            for weight in weights:
                weakref.finalize(weight, self.compiled.pop, key, None)
        if self.compiled.get(key, (None,))[0] != state:
            self.compiled[key] = state, {}
        return self.compiled[key][1]

    def _compute(self, arguments: Sequence[Any], symbols: Mapping[Any, int]) -> list[Any]:
        plan = self.plan
        drawn = {name: draw(symbols) for name, draw in plan.draws.items()}
        if plan.source is None:
            return []
        inputs = {name: arguments[place] for name, place in plan.inputs.items()}
        groups = memory.overlapping(inputs, plan.written)
        changing = {*plan.written, *(name for group in groups for name in group)} if self.is_freezing else inputs
        frozen = {name: value for name, value in inputs.items() if name not in changing and _is_weight(value)}
        models = self._models(list(frozen.values()))
        if groups not in models:
            constants = {name: _plain(value) for name, value in (plan.literals | frozen).items()}
            source = to_source(plan.module, groups) if groups else plan.source
            models[groups] = compile_source(source, constants=constants, **self.options)
        feed = {name: _plain(value) for name, value in inputs.items() if name not in frozen}
        feed |= {name: evaluate(number, symbols) for name, number in plan.numbers.items()} | drawn
        for group in groups:
            feed |= memory.shared(group, feed)
        return [_as_tensor(array) for array in models[groups].run(feed).values()]

    def _view(self, view: View, owner: Any, symbols: Mapping[Any, int]) -> Any:
        if view.layout is None:
            return owner
        return memory.view_of(owner, view.dtype, *evaluate(view.layout, symbols))

    def __call__(self, *arguments: Any) -> list[Any]:
        plan = self.plan
        arguments = (*arguments, *(read() for read in plan.attributes))
        plan.check(arguments)
        symbols = {symbol: arguments[place] for symbol, place in plan.symbols.items()}
        with torch.no_grad():
            results = self._compute(arguments, symbols)
            symbols |= {symbol: results[index].item() for symbol, index in plan.found_symbols.items()}
            for name, index in plan.written.items():
                memory.write(arguments[plan.inputs[name]], results[index])
            storages = {index: memory.laid_out(results[index], evaluate(strides, symbols))
                        for index, strides in plan.storages.items()}  # fmt: skip

        with torch.set_grad_enabled(plan.enables_grad or torch.is_grad_enabled()):
            owners = [(arguments if owner.is_argument else storages)[owner.index] for owner in plan.owners]
            owners = [t.detach() if owner.is_detached else t for t, owner in zip(owners, plan.owners, strict=True)]
            gradients.refuse_later(owners, plan.owners, arguments)
            views = [self._view(view, owners[view.owner], symbols) for view in plan.views]
        if plan.final_grad_mode is not None:
            torch.set_grad_enabled(plan.final_grad_mode)
        return [output(views, results, symbols) for output in plan.outputs]


def backend(module: Any, example_inputs: Sequence[Any], options: Mapping[str, Any] | None = None) -> Callable[..., Any]:
    """`options` are `freezing`, and arguments of `tenon.compile` such as `threads`."""
    try:
        require_torch()
        return _Graph(make_plan(module, example_inputs), options or {})
    except TenonError as error:
        refusal = error

    # Raised here, it would reach the caller wrapped in an error of Dynamo's.
    def refuse(*_arguments: Any) -> None:
        raise refusal

    return refuse
