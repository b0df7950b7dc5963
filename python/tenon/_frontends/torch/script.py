"""Replays a TorchScript graph as an ordinary module, which torch.export can trace.

Tracing then resolves what TorchScript decides at run time: lists, loops, and branches on sizes and settings.
"""

import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import traceback as fx_traceback
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols
from torch.utils import _pytree as pytree

from tenon._binding.array import dense
from tenon._binding.error import TenonError, with_notes
from tenon._frontends.torch import fused, quantized
from tenon._frontends.torch.attributes import is_same
from tenon._frontends.torch.state import refuse_state

# TorchScript's numbers for PyTorch's enumerations.
_ENUMERATIONS = {
    "ScalarType": dict(
        enumerate(
            getattr(torch, name)
            for name in (
                *("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64", "complex32"),
                *("complex64", "complex128", "bool", "qint8", "quint8", "qint32", "bfloat16"),
            )
        )
    ),
    "Layout": {0: torch.strided},
    "MemoryFormat": dict(
        enumerate((torch.contiguous_format, torch.preserve_format, torch.channels_last, torch.channels_last_3d))
    ),
}
_DTYPE_NUMBERS = {dtype: number for number, dtype in _ENUMERATIONS["ScalarType"].items()}


@dataclass(frozen=True)
class _Number:
    """A size or a literal that tracing has wrapped in a tensor. As a number it stays known, or symbolic."""

    value: Any

    def tensor(self) -> Any:
        is_float = isinstance(self.value, float | torch.SymFloat)
        return torch.full((), self.value, dtype=torch.float64 if is_float else torch.int64)


def _divide(a: Any, b: Any, mode: str | None = None) -> Any:
    if mode is None:
        return a / b
    return a // b if mode == "floor" or (a >= 0 and b > 0) else math.trunc(a / b)


def _raise(message: str, *_: Any) -> None:
    raise RuntimeError(message)


# Operators that change a list or a dict in place. PyTorch's versions would change a copy.
_CONTAINER_CHANGES: dict[str, Callable[..., Any]] = {
    "aten::Delete": operator.delitem,
    "aten::_set_item": lambda container, key, value: container.__setitem__(key, value) or container,
    "aten::add_": operator.iadd,
    "aten::append": lambda items, item: items.append(item) or items,
    "aten::clear": lambda container: container.clear(),
    "aten::extend": list.extend,
    "aten::insert": list.insert,
    "aten::mul_": operator.imul,
    "aten::pop": lambda container, *key: container.pop(*key),
    "aten::popitem": dict.popitem,
    "aten::remove": list.remove,
    "aten::reverse": list.reverse,
    "aten::setdefault": dict.setdefault,
    "aten::sort": lambda items, reverse=False: items.sort(reverse=reverse),
    "aten::update": dict.update,
}
# What operators mean for Python's own values. PyTorch's versions would copy lists, and fix symbolic sizes.
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("mul", "neg", "pow", "eq", "ne", "lt", "le", "gt", "ge")},
    "add": lambda a, b, alpha=1: a + (b if alpha == 1 else b * alpha),
    "sub": lambda a, b, alpha=1: a - b * alpha,
    "rsub": lambda a, b, alpha=1: b - a * alpha,
    "div": _divide,
    "floor_divide": operator.floordiv,
    "floordiv": operator.floordiv,
    "remainder": operator.mod,
    "reciprocal": lambda a: 1 / a,
    "sqrt": torch.sym_sqrt,
    "floor": math.floor,
    "ceil": math.ceil,
    "detach": lambda a: a,
}
_TAKE_NUMBERS = ("add", "sub", "mul", "div", "floor_divide")  # in place of their second tensor
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "aten::Int": torch.sym_int,
    "aten::IntImplicit": torch.sym_int,
    "aten::Float": torch.sym_float,
    "aten::FloatImplicit": torch.sym_float,
    "aten::Bool": lambda number: number if isinstance(number, torch.SymBool) else number != 0,
    "aten::ScalarImplicit": lambda number: number,
    "aten::item": lambda number: number,
}
_BUILT_INS: dict[str, Callable[..., Any]] = {
    **fused.OPERATORS,
    "aten::__contains__": operator.contains,
    "aten::__derive_index": lambda index, start, step: start + index * step,
    "aten::__getitem__": operator.getitem,
    "aten::__is__": operator.is_,
    "aten::__isnot__": operator.is_not,
    "aten::__not__": torch.sym_not,
    "aten::__range_length": lambda start, stop, step: len(range(start, stop, step)),
    "aten::dict": dict,
    "aten::dim": lambda x: len(x.shape),
    "aten::format": str.format,
    "aten::items": lambda table: list(table.items()),
    "aten::keys": list,
    "aten::len": lambda x: x.shape[0] if hasattr(x, "shape") else len(x),
    "aten::list": list,
    "aten::numel": lambda x: math.prod(x.shape),
    "aten::size": lambda x, axis=None: list(x.shape) if axis is None else x.shape[axis],
    "aten::values": lambda table: list(table.values()),
    "aten::warn": lambda *_: None,
    "prim::DictConstruct": lambda *items: dict(zip(items[::2], items[1::2], strict=True)),
    "prim::ListConstruct": lambda *items: list(items),
    "prim::ListUnpack": lambda items: items,
    "prim::NumToTensor": _Number,
    "prim::Print": lambda *_: None,
    "prim::RaiseException": _raise,
    "prim::TupleConstruct": lambda *items: items,
    "prim::TupleIndex": operator.getitem,
    "prim::TupleUnpack": lambda items: items,
    "prim::Uninitialized": lambda: None,
    "prim::data": lambda x: x,
    "prim::device": lambda x: x.device,
    "prim::dtype": lambda x: _DTYPE_NUMBERS[x.dtype],
    "prim::is_cuda": lambda _: False,
    "prim::is_nested": lambda _: False,
    "prim::is_quantized": lambda x: isinstance(x, quantized.Quantized),
    "prim::layout": lambda _: 0,
    "prim::requires_grad": lambda _: False,
    "prim::unchecked_cast": lambda x: x,
}

# A traced node lists Python's frames, innermost first. A scripted one quotes its source, and marks the line.
_TRACED_FRAME = re.compile(r"^(.+)\((\d+)\): (\S+)$", re.MULTILINE)
_SCRIPTED_FRAME = re.compile(r'File "(.+)", line (\d+)(?:.*\n)*?(.*)\n.*<--- HERE')


def _frames(node: Any) -> list[tuple[str, str, str]]:
    """The file, line number and code of each, outermost first. The code of a traced frame is not known."""
    text = node.sourceRange()
    return [(file, line, "") for file, line, _ in _TRACED_FRAME.findall(text)[::-1]] or _SCRIPTED_FRAME.findall(text)[
        :1
    ]


def _module_path(node: Any) -> str:
    scope = node.scopeName().rpartition("/")[2].removeprefix("__module").lstrip(".")
    return scope or ".".join(re.findall(r"(\w+)\(", node.getModuleHierarchy()))


def _place(node: Any) -> tuple[str, ...]:
    frames = [frame for frame in _frames(node) if "-packages/torch/" not in frame[0]] or _frames(node)
    return tuple(f"at {file}:{line}" + (f": {code.strip()}" if code else "") for file, line, code in frames[-1:])


def restore_origins(program: Any) -> None:
    """Gives each node the module and the source lines of the script's node, in place of the replay's own."""
    for node in program.graph.nodes:
        origin = node.meta.pop("custom", {})
        if "frames" in origin:
            lines = (f'File "{file}", line {line}, in forward\n  {code}' for file, line, code in origin["frames"])
            node.meta["stack_trace"] = "\n".join(lines)
            node.meta["nn_module_stack"] = {"script": (origin["path"], "torch.nn.Module")}


def traced_inputs(script: Any) -> dict[str, Any]:
    """By parameter, a tensor like the one that it was traced with, or None. Saving a module forgets them."""
    is_module = isinstance(script, torch.jit.ScriptModule)
    schema = script.forward.schema if is_module else script.schema
    inputs = {}
    for argument, value in list(zip(schema.arguments, script.graph.inputs(), strict=True))[is_module:]:
        is_known = value.isCompleteTensor()
        inputs[argument.name] = torch.zeros(value.type().sizes(), dtype=value.type().dtype()) if is_known else None
    return inputs


def _walk(block: Any) -> Iterator[Any]:
    for node in block.nodes():
        yield node
        for inner in node.blocks():
            yield from _walk(inner)


def _has_effects(node: Any) -> bool:
    return (
        node.kind() in ("prim::RaiseException", "prim::SetAttr") or "!" in node.schema()
    )  # as in Tensor(a!), which is written


def _changes_a_container(node: Any) -> bool:
    """Its schema starts as `t[](a!) self` does. In `Tensor(a!)[] self` it is the tensors that change."""
    first = node.schema().partition(" self")[0]
    return first.endswith("!)") and next(node.inputs()).type().kind() in ("ListType", "DictType")


def _refuse(node: Any, detail: str = "") -> TenonError:
    message = f"TorchScript's {node.kind()}{detail} is not supported"
    help = "compile the Python module that it was made from, or export that with torch.export"
    return with_notes(TenonError("unsupported-operator", message, help, _module_path(node), node.kind()), _place(node))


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
        self.changed: set[str] = set()
        self.assignments: dict[Any, str] = {}
        paths: dict[int, str] = {}
        is_module = isinstance(script, torch.jit.ScriptModule)
        self.defaults = [
            argument.default_value for argument in (script.forward if is_module else script).schema.arguments
        ]
        objects = {self.inputs.pop(0).unique(): script._c} if is_module else {}
        for node in _walk(self.graph):
            if node.kind() == "prim::GetAttr" and node.input().unique() in objects:
                key, owner, name = node.output().unique(), node.input().unique(), node.s("name")
                paths[key] = self.attributes[key] = f"{paths[owner]}.{name}" if owner in paths else name
                value = objects[key] = False if name == "training" else getattr(objects[owner], name)
            elif node.kind() == "prim::Constant":
                key, value = node.output().unique(), node.output().toIValue()
                paths[key] = f"constant_{key}"
                if isinstance(value, torch.Tensor) and not value.dim() and value.dtype in (torch.int64, torch.float64):
                    value = _Number(value.item())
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
        self.values = pytree.tree_map_only(_Weight, lambda weight: tensors[weight.path], self.known)
        left_out = self.defaults[len(self.defaults) - len(self.inputs) + len(inputs) :]
        kept = {
            key: pytree.tree_flatten(self.values[key])
            for key, path in self.attributes.items()
            if path not in self.changed
        }
        outputs = self._run_block(self.graph, self.inputs, [*inputs, *pytree.tree_map(lambda leaf: leaf, left_out)])
        self.changed |= {path for path, version in versions.items() if tensors[path]._version != version}
        for key, (old_leaves, old_structure) in kept.items():
            leaves, structure = pytree.tree_flatten(self.values[key])
            if structure != old_structure or not is_same(tuple(leaves), tuple(old_leaves)):
                raise refuse_state([f"self.{self.attributes[key]}"])
        return pytree.tree_map(_plain, outputs[0] if len(outputs) == 1 else tuple(outputs), is_leaf=quantized.is_one)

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
                with fx_traceback.annotate({"frames": _frames(node), "path": _module_path(node)}):
                    result = self._run_node(node, [self.values.get(value.unique()) for value in node.inputs()])
            except Exception as error:
                vars(error).setdefault("script_places", _place(node))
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
        if kind == "prim::If" and isinstance(arguments[0], torch.SymBool) and has_free_unbacked_symbols(arguments[0]):
            return self._run_both_branches(node, arguments[0])
        if kind == "prim::If":
            return self._run_block(list(node.blocks())[0 if arguments[0] else 1], [], [])
        if kind == "prim::Loop":
            return self._run_loop(next(node.blocks()), *arguments)
        if node in self.assignments:
            owner, _, name = self.assignments[node].rpartition(".")
            self.holder.get_submodule(owner)._buffers[name] = _plain(arguments[1])
            return None
        if kind == "prim::ConstantChunk":
            return arguments[0].chunk(node.i("chunks"), node.i("dim"))
        if kind == "prim::isinstance":
            return any(_is_of_type(arguments[0], choice) for choice in node.tys("types"))
        if kind in _CONVERSIONS:
            return _CONVERSIONS[kind](self._number(arguments[0]))
        if _changes_a_container(node):
            if kind not in _CONTAINER_CHANGES:
                raise _refuse(node)
            return _CONTAINER_CHANGES[kind](*arguments)
        if kind in _BUILT_INS:
            return _BUILT_INS[kind](*arguments)
        if node.schema() == "(no schema)":
            raise _refuse(node)
        return _call(node, arguments)

    def _run_both_branches(self, node: Any, condition: Any) -> list[Any]:
        """For a data-dependent condition.

        A branch that raises becomes a run-time check; otherwise the result is selected.
        """
        blocks = list(node.blocks())
        for place, block in enumerate(blocks):
            if any(inner.kind() == "prim::RaiseException" for inner in block.nodes()):
                torch._check(condition if place else torch.sym_not(condition))
                return self._run_block(blocks[1 - place], [], [])
        if any(_has_effects(inner) for block in blocks for inner in _walk(block)):
            raise _refuse(node, " that tests a tensor's values and changes something in place")
        pairs = list(zip(*(self._run_block(block, [], []) for block in blocks), strict=True))
        if not all(isinstance(a, torch.Tensor) and (a.shape, a.dtype) == (b.shape, b.dtype) for a, b in pairs):
            raise _refuse(node, " that tests a tensor's values and gives anything but tensors of one type and shape")
        return [torch.where(torch.scalar_tensor(condition, dtype=torch.bool), *pair) for pair in pairs]

    def _run_loop(self, body: Any, trips: int, goes_on: bool, *carried: Any) -> Sequence[Any]:
        state = list(carried)
        for trip in range(trips):
            if not goes_on:
                break
            goes_on, *state = self._run_block(body, list(body.inputs()), [trip, *state])
        return state

    def _number(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value.value if isinstance(value, _Number) else value
        weight = self.by_tensor.get(id(value))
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
        if any("quantize" in node.kind() for node in _walk(self.graph)):
            scales = [leaf for leaf in pytree.tree_leaves(self.known) if isinstance(leaf, float)]
            tensors["quantization_constants"] = torch.tensor(scales, dtype=torch.float64)
        return {path: dense(tensor, path).copy() for path, tensor in tensors.items()}


def _is_of_type(value: Any, script_type: Any) -> bool:
    classes = {"TensorType": torch.Tensor, "ListType": list, "TupleType": tuple, "DictType": dict, "StringType": str}
    numbers = {"IntType": (int, torch.SymInt), "FloatType": (float, torch.SymFloat), "BoolType": bool}
    return isinstance(value, {**classes, **numbers}.get(script_type.kind(), ()))  # type: ignore[arg-type]


def _plain(value: Any) -> Any:
    return value.tensor() if isinstance(value, _Number) else quantized.real(value)


def _call(node: Any, arguments: list[Any]) -> Any:
    schema = torch._C.parse_schema(node.schema())
    namespace, _, name = schema.name.partition("::")
    if not any(isinstance(argument, torch.Tensor | quantized.Quantized) for argument in arguments):
        numbers = [argument.value if isinstance(argument, _Number) else argument for argument in arguments]
        is_wrapped = any(isinstance(argument, _Number) for argument in arguments)
        if name.removesuffix("_") in _ARITHMETIC:
            result = _ARITHMETIC[name.removesuffix("_")](*numbers)
            return _Number(result) if is_wrapped else result
        if name in ("min", "max") and len(numbers) == 2 and not is_wrapped:
            return (torch.sym_min if name == "min" else torch.sym_max)(*numbers)
        if name == "slice" and isinstance(numbers[0], list):
            return numbers[0][slice(*numbers[1:])]
        if name in ("tensor", "as_tensor"):
            return torch.tensor(numbers[0], dtype=_ENUMERATIONS["ScalarType"].get(numbers[1]))
    if name.removesuffix("_") in _TAKE_NUMBERS and isinstance(arguments[1], _Number):
        arguments[1] = arguments[1].value
    named = {}
    for parameter, argument in zip(schema.arguments, arguments, strict=True):
        kind = str(parameter.real_type).removeprefix("Optional[").removesuffix("]")
        value = pytree.tree_map_only(_Number, _Number.tensor, argument, is_leaf=quantized.is_one)
        named[parameter.name] = _ENUMERATIONS[kind].get(value) if kind in _ENUMERATIONS else value
    if namespace == "quantized" or schema.name in quantized.OPERATORS:
        if schema.name not in quantized.OPERATORS:
            raise _refuse(node)
        return quantized.OPERATORS[schema.name](*named.values())
    if any(isinstance(leaf, torch.ScriptObject) for leaf in pytree.tree_leaves(arguments)):
        raise _refuse(node)
    function = getattr(getattr(getattr(torch.ops, namespace), name), schema.overload_name or "default")
    keywords = {parameter.name: named.pop(parameter.name) for parameter in schema.arguments if parameter.kwarg_only}
    return quantized.apply(function, name, list(named.values()), keywords)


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
