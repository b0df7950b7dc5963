"""Saves a graph of ATen's operators as the archive that the library reads, without tracing it again."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch._dynamo.source import ConstantSource
from torch._export.verifier import TrainingIRVerifier
from torch.export import graph_signature as signatures
from torch.fx.experimental.symbolic_shapes import DimDynamic
from torch.utils import _pytree as pytree

from tenon._compiler.source import Source
from tenon._frontends.torch.export import exporting, save

# The names of inputs that overlap in memory, for each such place.
Groups = tuple[tuple[str, ...], ...]

aten = torch.ops.aten


def memory_name(group: Sequence[str]) -> str:
    return f"memory_of_{group[0]}"


def layout_names(name: str, rank: int) -> list[str]:
    return [f"offset_of_{name}", *(f"stride_{axis}_of_{name}" for axis in range(rank))]


def add_input(graph: Any, name: str, value: Any) -> Any:
    with graph.inserting_before():
        node = graph.placeholder(name)
    node.meta["val"] = value
    return node


def add_call(graph: Any, operator: Any, arguments: tuple[Any, ...], value: Any) -> Any:
    node = graph.call_function(operator, arguments)
    node.meta["val"] = value
    return node


def _share_memory(graph: Any, group: Sequence[str]) -> None:
    """Makes the inputs views of one new input. They then give only their shapes, and their layouts are inputs too."""
    inputs = {node.name: node for node in graph.find_nodes(op="placeholder")}
    like = inputs[group[0]].meta["val"]
    sizes = like.fake_mode.shape_env
    symbol = sizes.create_symbol(2, ConstantSource(memory_name(group)), DimDynamic.DYNAMIC)
    number = sizes.create_symintnode(symbol, hint=2)
    with like.fake_mode:
        memory = add_input(graph, memory_name(group), like.new_empty(number))
    for name in group:
        value, users = inputs[name].meta["val"], list(inputs[name].users)
        offset, *strides = (add_input(graph, entry, number) for entry in layout_names(name, value.dim()))
        with graph.inserting_before(next(node for node in graph.nodes if node.op != "placeholder")):
            shape = [
                size if isinstance(size, int) else add_call(graph, aten.sym_size.int, (inputs[name], axis), size)
                for axis, size in enumerate(value.shape)
            ]
            view = add_call(graph, aten.as_strided.default, (memory, shape, strides, offset), value)
        for user in users:
            user.replace_input_with(inputs[name], view)


def _argument(node: Any) -> Any:
    kinds = {
        torch.SymInt: signatures.SymIntArgument,
        torch.SymFloat: signatures.SymFloatArgument,
        torch.SymBool: signatures.SymBoolArgument,
    }
    return kinds.get(type(node.meta["val"]), signatures.TensorArgument)(node.name)


def to_source(module: Any, groups: Groups = ()) -> Source:
    with exporting("the graph"):
        graph = copy.deepcopy(module.graph)
        for group in groups:
            _share_memory(graph, group)
        inputs = [node for node in graph.nodes if node.op == "placeholder"]
        outputs = graph.output_node().args[0]
        signature = signatures.ExportGraphSignature(
            [signatures.InputSpec(signatures.InputKind.USER_INPUT, _argument(node), None) for node in inputs],
            [signatures.OutputSpec(signatures.OutputKind.USER_OUTPUT, _argument(node), None) for node in outputs],
        )
        trees = pytree.tree_structure(((0,) * len(inputs), {})), pytree.tree_structure((0,) * len(outputs))
        call = torch.export.ModuleCallSignature([], [], *trees, [node.name for node in inputs])
        calls = [torch.export.ModuleCallEntry("", call)]
        program = torch.export.ExportedProgram(module, graph, signature, {}, {}, calls, verifiers=[TrainingIRVerifier])
        program._guards_code = []  # Dynamo checks them, and traces again when one fails
        return save(program, "the graph")
