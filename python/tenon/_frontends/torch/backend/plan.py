"""Divides one of Dynamo's graphs into what a model computes, and the views of it that the graph returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import is_fake

from tenon._compiler.source import Source
from tenon._frontends.torch.backend.draws import Draw, hoist_draws
from tenon._frontends.torch.backend.program import add_call, add_input, aten, to_source
from tenon._frontends.torch.backend.symbols import NUMBERS, evaluate, formulas, free_symbols, is_known
from tenon._frontends.torch.backend.trace import (
    Trace,
    attributes,
    layout_of,
    place_of,
    refusal,
    require_plain,
    storage_of,
    trace,
)
from tenon._frontends.torch.export import decomposition_table, exporting, until_supported

# Makes an output from a call's views, the model's results and the values of the symbols.
Output = Callable[[Sequence[Any], Sequence[Any], Mapping[Any, int]], Any]


@dataclass
class Owner:
    """A tensor that has views, as autograd sees them: an argument, a result of the model, or one of those detached."""

    is_argument: bool
    index: int
    is_detached: bool
    needs_gradient: bool = False


class View(NamedTuple):
    owner: int
    dtype: Any
    layout: Any  # formulas for its shape, its strides and its offset in bytes; None if it is the owner itself


@dataclass
class Plan:
    """Here a "place" is a position among the arguments, and an "index" is a position among the model's results."""

    module: Any
    source: Source | None = None  # None if there is nothing to compute
    attributes: list[Callable[[], Any]] = field(default_factory=list)  # they give further arguments
    symbols: dict[Any, int] = field(default_factory=dict)  # places
    found_symbols: dict[Any, int] = field(default_factory=dict)  # indices, for sizes that depend on data
    # The model's inputs, by name.
    inputs: dict[str, int] = field(default_factory=dict)  # places
    literals: dict[str, Any] = field(default_factory=dict)
    numbers: dict[str, Any] = field(default_factory=dict)  # formulas
    draws: dict[str, Draw] = field(default_factory=dict)
    # What becomes of its results.
    written: dict[str, int] = field(default_factory=dict)  # the index of the new value of each input that changes
    storages: dict[int, Any] = field(default_factory=dict)  # the strides that new tensors have in PyTorch, by index
    owners: list[Owner] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    enables_grad: bool = False
    final_grad_mode: bool | None = None
    addressed: list[int] = field(default_factory=list)  # the places of tensors whose offsets in storage matter

    def check(self, arguments: Sequence[Any]) -> None:
        if any(arguments[place].storage_offset() for place in self.addressed):
            raise refusal("uses offsets in the storage of an input that does not start it", "unsupported-input")


def _base(tensor: Any) -> Any:
    return tensor if tensor._base is None else tensor._base


def _has_history(example: Any) -> bool:
    return torch.is_tensor(example) and not _base(example).is_leaf


def _written_tensors(node: Any) -> Iterator[Any]:
    schema = getattr(node.target, "_schema", None)
    if schema is None or torch.Tag.inplace_view in node.target.tags:
        return
    for i, parameter in enumerate(schema.arguments):
        if parameter.alias_info and parameter.alias_info.is_write:
            given = node.args[i] if i < len(node.args) else node.kwargs.get(parameter.name)
            yield from (operand.meta["val"] for operand in torch.utils._pytree.tree_leaves(given) if operand)


class _Planner:
    def __init__(self, traced: Trace, examples: Sequence[Any]) -> None:
        self.traced, self.examples, self.graph = traced, examples, traced.module.graph
        self.plan = Plan(traced.module)
        self.plan.symbols = {n.node._expr: place for place, n in enumerate(examples) if isinstance(n, torch.SymInt)}
        self.results: dict[Any, int] = {}  # by node
        self.creators: dict[Any, Any] = {}  # the node that allocates each storage
        for node in self.graph.nodes:
            if torch.is_tensor(node.meta.get("val")):
                self.creators.setdefault(storage_of(node.meta["val"]), node)
        self.owners: dict[int, int] = {}  # by the identity of a fake tensor that is no view
        self.views: dict[int, int] = {}  # by that of any

    def _result(self, node: Any) -> int:
        return self.results.setdefault(node, len(self.results))

    def _append(self, operator: Any, arguments: tuple[Any, ...], value: Any) -> Any:
        with self.graph.inserting_before(self.graph.output_node()):
            return add_call(self.graph, operator, arguments, value)

    def _find(self, symbol: Any) -> Any:
        """A node that has the value of a size that depends on data."""
        for node in self.graph.nodes:
            value = node.meta.get("val")
            if isinstance(value, NUMBERS) and value.node.expr == symbol:
                return node
            if torch.is_tensor(value) and symbol in formulas(value.shape):
                axis = formulas(value.shape).index(symbol)
                return self._append(aten.sym_size.int, (node, axis), value.shape[axis])
        raise refusal("returns a view whose place depends on the values in a tensor")

    def _computable(self, formula: Any) -> Any:
        for symbol in sorted(free_symbols(formula) - {*self.plan.symbols, *self.plan.found_symbols}, key=str):
            self.plan.found_symbols[symbol] = self._result(self._find(symbol))
        return formula

    def _owner(self, tensor: Any, creator: Any) -> int:
        if id(_base(tensor)) not in self.owners:
            if creator in self.traced.inputs:
                place = self.traced.inputs[creator]
                owner = Owner(True, place, _base(tensor) is not self.traced.arguments[place])
            else:
                is_later = creator in self.results
                owner = Owner(False, self._result(creator), is_later)
                self.plan.storages[owner.index] = self._computable(formulas(creator.meta["val"].stride()))
            self.owners[id(_base(tensor))] = len(self.plan.owners)
            self.plan.owners.append(owner)
        return self.owners[id(_base(tensor))]

    def _creator(self, tensor: Any) -> Any:
        """A model cannot return complex numbers, so it returns them as pairs of floats."""
        creator = self.creators[storage_of(tensor)]
        value = creator.meta["val"]
        if value.is_complex() and creator not in self.traced.inputs:
            with value.fake_mode:
                creator = self._append(aten.view_as_real.default, (creator,), torch.view_as_real(value))
            self.creators[storage_of(tensor)] = creator
        return creator

    def _view(self, tensor: Any, example: Any) -> int:
        if id(tensor) in self.views:
            return self.views[id(tensor)]
        require_plain(tensor)
        if tensor.is_complex() or tensor.is_neg():
            raise refusal("returns a complex tensor, or a part of a conjugate one", "unsupported-type")
        creator = self._creator(tensor)
        owner, whole = self._owner(tensor, creator), creator.meta["val"]
        is_argument = creator in self.traced.inputs
        self.plan.owners[owner].needs_gradient |= not is_argument and _has_history(example)
        layout = None
        if tensor._base is not None or (tensor.dtype, layout_of(tensor)) != (whole.dtype, layout_of(whole)):
            offset = tensor.storage_offset() * tensor.element_size() - whole.storage_offset() * whole.element_size()
            layout = self._computable(formulas((tensor.shape, tensor.stride(), offset)))
        self.plan.views.append(View(owner, tensor.dtype, layout))
        return self.views.setdefault(id(tensor), len(self.plan.views) - 1)

    def add_output(self, node: Any, value: Any, example: Any) -> None:
        output: Output
        if torch.is_tensor(value):
            view = self._view(value, example)
            output = lambda views, _results, _symbols: views[view]  # noqa: E731
        elif is_known(formula := formulas(value), self.plan.symbols):
            output = lambda _views, _results, symbols: evaluate(formula, symbols)  # noqa: E731
        else:
            index = self._result(node)
            output = lambda _views, results, _symbols: results[index].item()  # noqa: E731
        self.plan.outputs.append(output)

    def note_writes(self) -> None:
        written = {storage_of(tensor) for node in self.graph.nodes for tensor in _written_tensors(node)}
        for node, place in self.traced.inputs.items():
            tensor = self.traced.arguments[place]
            if not torch.is_tensor(tensor):
                continue
            if place_of(tensor) != place_of(node.meta["val"]):
                raise refusal("changes the shape or the storage of one of its inputs")
            if storage_of(tensor) in written:
                self.plan.written[node.name] = self._result(node)
                owner = self.plan.owners[self._owner(tensor, node)]
                owner.needs_gradient = _has_history(self.examples[place])

    def note_offsets(self, module: Any) -> None:
        """Tracing assumes that each input has a storage offset of 0, and Dynamo does not always guard that."""
        asks = module.graph.find_nodes(op="call_method", target="storage_offset")
        nodes = self.graph.find_nodes(op="call_function", target=aten.as_strided.default)
        addressed = {storage_of(node.meta["val"]) for node in nodes if len(node.args) > 3}
        tensors = ((place, value) for place, value in enumerate(self.traced.arguments) if torch.is_tensor(value))
        self.plan.addressed = [place for place, tensor in tensors if asks or storage_of(tensor) in addressed]

    def _replace_by_input(self, node: Any, value: Any) -> str:
        placeholder = add_input(self.graph, f"given_{node.name}", value)
        placeholder.target = placeholder.name
        node.replace_all_uses_with(placeholder)
        self.graph.erase_node(node)
        return str(placeholder.name)

    def finish(self) -> Plan:
        """Leaves in the graph only what the model must compute, and notes where its inputs come from."""
        plan = self.plan
        self.graph.output_node().args = (tuple(self.results),)
        plan.draws = hoist_draws(plan.module, plan.symbols)
        self.graph.eliminate_dead_code()
        for node in list(self.graph.nodes):
            value = node.meta.get("val")
            if node.op == "get_attr" and torch.is_tensor(literal := attrgetter(node.target)(plan.module)):
                if is_fake(literal):
                    raise refusal("makes a tensor in a way that cannot be traced")
                plan.literals[self._replace_by_input(node, value)] = literal
            elif node.target in (aten.sym_stride.int, aten.sym_storage_offset.default):
                if is_known(formulas(value), plan.symbols):
                    plan.numbers[self._replace_by_input(node, value)] = formulas(value)
            elif node in self.traced.inputs and node.users:
                plan.inputs[node.name] = self.traced.inputs[node]
            elif node in self.traced.inputs:
                self.graph.erase_node(node)
        if self.results:
            plan.source = to_source(plan.module)
        return plan


def _example(node: Any, otherwise: Any = None) -> Any:
    """What Dynamo traced with, as it was at the end of the graph."""
    return node.meta.get("example_value", otherwise) if isinstance(node, torch.fx.Node) else otherwise


def _plan_with(module: Any, example_inputs: Sequence[Any], decompositions: Mapping[Any, Any]) -> Plan:
    held, placeholders = attributes(module), module.graph.find_nodes(op="placeholder")
    examples = [*map(_example, placeholders, example_inputs), *(read() for read in held.values())]
    traced = trace(module, examples, [*(node.name for node in placeholders), *held], decompositions)
    planner = _Planner(traced, examples)
    planner.note_writes()
    planner.note_offsets(module)
    nodes, originals = traced.module.graph.output_node().args[0], module.graph.output_node().args[0]
    for node, value, original in zip(nodes, traced.outputs, originals, strict=True):
        planner.add_output(node, value, _example(original))
    plan = planner.finish()
    plan.attributes = list(held.values())
    modes = [node.args[0] for node in module.graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)]
    plan.enables_grad, plan.final_grad_mode = any(modes), modes[-1] if modes else None
    return plan


def make_plan(module: Any, example_inputs: Sequence[Any]) -> Plan:
    def decompose(_plan: Plan, operators: set[str]) -> tuple[Plan, Source] | None:
        plan = _plan_with(module, example_inputs, decomposition_table({*operators, *(f"{op}_" for op in operators)}))
        return (plan, plan.source) if plan.source else None

    with exporting("the graph"):
        plan = _plan_with(module, example_inputs, {})
        return until_supported((plan, plan.source), decompose)[0] if plan.source else plan
