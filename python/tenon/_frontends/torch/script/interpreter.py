"""Replays a TorchScript graph as an ordinary module, which torch.export can trace.

Tracing then resolves lists, and branches on sizes and settings. What depends on values is left to control.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import traceback as fx_traceback
from torch.utils import _pytree as pytree

from tenon._binding.array import dense
from tenon._frontends.torch.attributes import is_same
from tenon._frontends.torch.script import quantized
from tenon._frontends.torch.script.control import Control
from tenon._frontends.torch.script.folding import Folder
from tenon._frontends.torch.script.nodes import changes_a_container, frames, is_pure, module_path, place, refuse, walk
from tenon._frontends.torch.script.operators import (
    BUILT_INS,
    CONTAINER_CHANGES,
    CONVERSIONS,
    Number,
    call,
    is_of_type,
    plain,
    shape_tensor,
)
from tenon._frontends.torch.state import refuse_state


def traced_inputs(script: Any) -> dict[str, Any]:
    """By parameter, a tensor like the one that it was traced with, or None. Saving a module forgets them."""
    is_module = isinstance(script, torch.jit.ScriptModule)
    schema = script.forward.schema if is_module else script.schema
    inputs = {}
    for argument, value in list(zip(schema.arguments, script.graph.inputs(), strict=True))[is_module:]:
        is_known = value.isCompleteTensor()
        inputs[argument.name] = torch.zeros(value.type().sizes(), dtype=value.type().dtype()) if is_known else None
    return inputs


@dataclass(frozen=True)
class _Weight:
    """A tensor that the replay holds as a buffer. During tracing it must be looked up by name."""

    path: str
    number: Any  # its value, if it has only one


class _Interpreter:
    """Holds what no input affects: constants, attributes and packed weights, all read before tracing starts."""

    def __init__(self, script: Any, holder: Any) -> None:
        self.graph = script.inlined_graph
        self.inputs = list(self.graph.inputs())
        self.known: dict[int, Any] = {}
        self.holder = holder
        self.weights: dict[str, _Weight] = {}
        self.attributes: dict[int, str] = {}
        self.read_as_numbers: set[str] = set()
        self.literals: dict[str, Any] = {}  # the constants of one element, by path
        self.changed: set[str] = set()
        self.assignments: dict[Any, str] = {}
        self.values: dict[int, Any] = {}
        self.control = Control(self.values, self._run_block, self.known)
        paths: dict[int, str] = {}
        is_module = isinstance(script, torch.jit.ScriptModule)
        self.defaults = [
            argument.default_value for argument in (script.forward if is_module else script).schema.arguments
        ]
        objects = {self.inputs.pop(0).unique(): script._c} if is_module else {}
        for node in walk(self.graph):
            if node.kind() == "prim::GetAttr" and node.input().unique() in objects:
                key, owner, name = node.output().unique(), node.input().unique(), node.s("name")
                paths[key] = self.attributes[key] = f"{paths[owner]}.{name}" if owner in paths else name
                value = objects[key] = False if name == "training" else getattr(objects[owner], name)
            elif node.kind() == "prim::Constant":
                key, value = node.output().unique(), node.output().toIValue()
                paths[key] = f"constant_{key}"
                if isinstance(value, torch.Tensor) and not value.dim() and value.dtype in (torch.int64, torch.float64):
                    value = Number(value.item())
                elif isinstance(value, torch.Tensor) and value.numel() == 1 and not value.is_quantized:
                    self.literals[paths[key]] = value.detach()
            else:
                if node.kind() == "prim::SetAttr" and (owner := next(node.inputs()).unique()) in objects:
                    self.assignments[node] = f"{paths.get(owner, '')}.{node.s('name')}".lstrip(".")
                    self._hold_assigned(getattr(objects[owner], node.s("name")), self.assignments[node])
                continue
            self.known[key] = self._hold(quantized.unpack(value), paths[key])

    def _hold_assigned(self, value: Any, path: str) -> None:
        if not isinstance(value, torch.Tensor):
            raise refuse_state([f"self.{path}"])
        self._hold_leaf(value, path)
        self.changed.add(path)

    def _hold(self, value: Any, path: str) -> Any:
        leaves, structure = pytree.tree_flatten(value)
        names = [path] if structure.is_leaf() else [f"{path}.part_{i}" for i in range(len(leaves))]
        return pytree.tree_unflatten(list(map(self._hold_leaf, leaves, names)), structure)

    def _hold_leaf(self, value: Any, path: str) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        if path not in self.weights:
            *folders, name = path.split(".")
            owner = self.holder
            for folder in folders:
                owner = owner._modules.setdefault(folder, torch.nn.Module())
            with torch.inference_mode(False):  # so that a number counts its writes
                owner._buffers[name] = value.detach().clone() if value.numel() == 1 else value.detach()
            self.weights[path] = _Weight(path, value.item() if value.numel() == 1 else None)
        return self.weights[path]

    def run(self, holder: Any, inputs: Sequence[Any]) -> Any:
        tensors = {path: holder.get_buffer(path) for path in self.weights}
        versions = {path: tensor._version for path, tensor in tensors.items() if tensor.numel() == 1}
        self.by_tensor = {id(tensors[path]): weight for path, weight in self.weights.items()}
        self.values.clear()
        self.values.update(pytree.tree_map_only(_Weight, lambda weight: tensors[weight.path], self.known))
        self.control.start_trace()
        self.folder = Folder()
        for path in self.literals.keys() - self.changed:
            self.folder.note(tensors[path], self.literals[path])
        left_out = self.defaults[len(self.defaults) - len(self.inputs) + len(inputs) :]
        kept = {
            key: pytree.tree_flatten(self.values[key])
            for key, path in self.attributes.items()
            if path not in self.changed
        }
        outputs = self._run_block(self.graph, self.inputs, [*inputs, *pytree.tree_map(lambda leaf: leaf, left_out)])
        self.control.check_reads([outputs, tensors])
        self.changed |= {path for path, version in versions.items() if tensors[path]._version != version}
        for key, (old_leaves, old_structure) in kept.items():
            leaves, structure = pytree.tree_flatten(self.values[key])
            if structure != old_structure or not is_same(tuple(leaves), tuple(old_leaves)):
                raise refuse_state([f"self.{self.attributes[key]}"])
        return pytree.tree_map(plain, outputs[0] if len(outputs) == 1 else tuple(outputs), is_leaf=quantized.is_one)

    def _run_block(self, block: Any, parameters: Sequence[Any], arguments: Sequence[Any]) -> list[Any]:
        if len(parameters) != len(arguments):
            raise TypeError(f"forward takes {len(parameters)} inputs, but {len(arguments)} were given")
        self.values.update(zip((parameter.unique() for parameter in parameters), arguments, strict=True))
        for node in block.nodes():
            keys = [output.unique() for output in node.outputs()]
            if keys and self.attributes.get(keys[0]) in self.assignments.values():
                self.values[keys[0]] = self.holder.get_buffer(self.attributes[keys[0]])
            if keys and keys[0] in self.known:
                continue
            try:
                with fx_traceback.annotate({"frames": frames(node), "path": module_path(node)}):
                    result = self._run_node(node, [self.values.get(value.unique()) for value in node.inputs()])
            except Exception as error:
                vars(error).setdefault("script_places", place(node))
                raise
            is_list = len(keys) > 1 or node.kind() in (
                "prim::If",
                "prim::Loop",
                "prim::ListUnpack",
                "prim::TupleUnpack",
            )
            self.values.update(zip(keys, result if is_list else [result], strict=False))
        return [self.values[value.unique()] for value in block.outputs()]

    def _run_node(self, node: Any, arguments: list[Any]) -> Any:
        kind = node.kind()
        if (result := self.control.run(node, arguments)) is not NotImplemented:
            return result
        if node in self.assignments:
            self.control.check_outside_regions(node)
            owner, _, name = self.assignments[node].rpartition(".")
            self.holder.get_submodule(owner)._buffers[name] = plain(arguments[1])
            return None
        if kind == "prim::ConstantChunk":
            return arguments[0].chunk(node.i("chunks"), node.i("dim"))
        if kind == "prim::isinstance":
            return any(is_of_type(arguments[0], choice) for choice in node.tys("types"))
        if kind in CONVERSIONS:
            return CONVERSIONS[kind](self._number(arguments[0]))
        if changes_a_container(node):
            if kind not in CONTAINER_CHANGES:
                raise refuse(node)
            return CONTAINER_CHANGES[kind](*arguments)
        if kind == "aten::_shape_as_tensor":
            return self.folder.call(shape_tensor, list(plain(arguments[0]).shape))
        if kind in BUILT_INS:
            return BUILT_INS[kind](*arguments)
        if node.schema() == "(no schema)":
            raise refuse(node)
        if is_pure(node):
            return self.folder.call(lambda given: call(node, given), arguments)
        return call(node, arguments)

    def _number(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value.value if isinstance(value, Number) else value
        weight = self.by_tensor.get(id(self.control.original(value)))
        if weight is None and (known := self.folder.number(value)) is not None:
            self.read_as_numbers |= self.literals.keys() - self.changed
            return known
        if weight is None or weight.number is None or weight.path in self.changed:
            return value.item()
        self.read_as_numbers.add(weight.path)
        return weight.number

    def thaw_changed(self) -> bool:
        """Whether the last run took a weight for a constant number, and changed it. Later runs will not."""
        is_stale = not self.read_as_numbers.isdisjoint(self.changed)
        self.read_as_numbers -= self.changed
        return is_stale

    def frozen_weights(self) -> dict[str, Any]:
        """The values that may differ in another checkpoint, but that tracing has baked into the graph."""
        tensors = {path: self.holder.get_buffer(path) for path in sorted(self.read_as_numbers)}
        if any("quantize" in node.kind() for node in walk(self.graph)):
            scales = [leaf for leaf in pytree.tree_leaves(self.known) if isinstance(leaf, float)]
            tensors["quantization_constants"] = torch.tensor(scales, dtype=torch.float64)
        return {path: dense(tensor, path).copy() for path, tensor in tensors.items()}


class Replay(torch.nn.Module):
    """Has the script's tensors as buffers, under their own names."""

    def __init__(self, script: Any) -> None:
        super().__init__()
        interpreter = _Interpreter(script, self)
        self._run, self.frozen_weights = interpreter.run, interpreter.frozen_weights
        self.thaw_changed = interpreter.thaw_changed

    def forward(self, *inputs: Any) -> Any:
        with fx_traceback.preserve_node_meta():
            return self._run(self, inputs)
