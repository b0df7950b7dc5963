"""The package's modules import each other in one direction. This reads the source, and imports none of it."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2] / "python"
# Each part imports only itself and those before it. "" is tenon/__init__.py.
ORDER = [
    "_binding",
    "_runtime",
    "_compiler",
    "_model",
    "_frontends",
    "_api",
    "_tools",
    "backend",
    "onnxruntime",
    "pytorch",
    "ray",
    "transformers",
    "tvm",
    "",
    "_command",
    "__main__",
]


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imported_by(path, modules):
    """Imports inside functions count, and so does a private module's name in a string, which import_module may get."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (member if member in modules else node.module for member in members)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.startswith("tenon._"):
            yield node.value


@cache
def imports():
    modules = {module_name(path): path for path in ROOT.glob("tenon/**/*.py")}
    return {name: set(imported_by(path, modules)) & modules.keys() for name, path in modules.items()}


def rank(module):
    return ORDER.index([*module.split("."), ""][1])


def test_no_modules_import_each_other_in_a_circle():
    order = list(TopologicalSorter(imports()).static_order())  # its CycleError names the circle
    assert order.index("tenon._binding.library") < order.index("tenon")


def test_each_part_imports_only_those_before_it():
    assert [(name, other) for name, others in imports().items() for other in others if rank(other) > rank(name)] == []
