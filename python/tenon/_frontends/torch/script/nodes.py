"""Questions about the nodes of a TorchScript graph: where each came from, and what it holds."""

import re
from collections.abc import Iterator
from typing import Any

from tenon._binding.error import TenonError, with_notes

# A traced node lists Python's frames, innermost first. A scripted one quotes its source, and marks the line.
_TRACED_FRAME = re.compile(r"^(.+)\((\d+)\): (\S+)$", re.MULTILINE)
_SCRIPTED_FRAME = re.compile(r'File "(.+)", line (\d+)(?:.*\n)*?(.*)\n.*<--- HERE')


def frames(node: Any) -> list[tuple[str, str, str]]:
    """The file, line number and code of each, outermost first. The code of a traced frame is not known."""
    text = node.sourceRange()
    return [(file, line, "") for file, line, _ in _TRACED_FRAME.findall(text)[::-1]] or _SCRIPTED_FRAME.findall(text)[
        :1
    ]


def module_path(node: Any) -> str:
    scope = node.scopeName().rpartition("/")[2].removeprefix("__module").lstrip(".")
    return scope or ".".join(re.findall(r"(\w+)\(", node.getModuleHierarchy()))


def place(node: Any) -> tuple[str, ...]:
    own = [frame for frame in frames(node) if "-packages/torch/" not in frame[0]] or frames(node)
    return tuple(f"at {file}:{line}" + (f": {code.strip()}" if code else "") for file, line, code in own[-1:])


def restore_origins(program: Any) -> None:
    """Gives each node the module and the source lines of the script's node, in place of the replay's own."""
    for node in program.graph.nodes:
        origin = node.meta.pop("custom", {})
        if "frames" in origin:
            lines = (f'File "{file}", line {line}, in forward\n  {code}' for file, line, code in origin["frames"])
            node.meta["stack_trace"] = "\n".join(lines)
            node.meta["nn_module_stack"] = {"script": (origin["path"], "torch.nn.Module")}


def walk(block: Any) -> Iterator[Any]:
    for node in block.nodes():
        yield node
        for inner in node.blocks():
            yield from walk(inner)


def is_pure(node: Any) -> bool:
    """A schema marks what is written, as in Tensor(a!). The elements of `empty` are not defined."""
    return "!" not in node.schema() and not node.isNondeterministic() and "empty" not in node.kind()


def changes_a_container(node: Any) -> bool:
    """Its schema starts as `t[](a!) self` does. In `Tensor(a!)[] self` it is the tensors that change."""
    first = node.schema().partition(" self")[0]
    return first.endswith("!)") and next(node.inputs()).type().kind() in ("ListType", "DictType")


def refuse(node: Any, detail: str = "") -> TenonError:
    message = f"TorchScript's {node.kind()}{detail} is not supported"
    help = "compile the Python module that it was made from, or export that with torch.export"
    return with_notes(TenonError("unsupported-operator", message, help, module_path(node), node.kind()), place(node))
