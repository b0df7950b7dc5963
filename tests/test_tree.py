"""The shape of the source tree: the order of its folders, and no circles. docs/internals/architecture.md draws it."""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SRC = ROOT / "src"
ORDER = re.findall(r"^  (\w+)/", (ROOT / "docs/internals/architecture.md").read_text().split("\nsrc/\n")[1], re.M)
ORDER = ORDER[: ORDER.index("cli") + 1]
MOST_MODULES = 22
ISO_C = [
    *("assert", "complex", "ctype", "errno", "fenv", "float", "inttypes", "limits", "locale", "math", "setjmp"),
    *("stdalign", "stdarg", "stdatomic", "stdbool", "stddef", "stdint", "stdio", "stdlib", "stdnoreturn", "string"),
    "wchar",
]
# File formats, and the compilers' vector instructions.
PORTABLE = [*ISO_C, "jansson", "jpeglib", "jerror", "png", "zip", "immintrin", "arm_neon"]

FILES = sorted(path.relative_to(SRC) for path in SRC.rglob("*.[ch]"))


def includes(path, pattern):
    return re.findall(rf"^#include {pattern}", (SRC / path).read_text(), re.MULTILINE)


EDGES = [(path, Path(name)) for path in FILES for name in includes(path, '"(.+)"') if not name.startswith("tenon/")]


def assert_no_circle(edges):
    graph = defaultdict(set)
    for user, used in edges:
        if user != used:
            graph[str(user)].add(str(used))
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        pytest.fail("each includes the next: " + ", ".join(reversed(error.args[1])))


def test_includes_give_the_path_from_src():
    assert [(user, used) for user, used in EDGES if used not in FILES] == []


def test_a_folder_includes_only_those_before_it():
    assert {path.parts[0] for path in FILES} == set(ORDER)
    assert [(user, used) for user, used in EDGES if ORDER.index(used.parts[0]) > ORDER.index(user.parts[0])] == []


def test_no_modules_include_each_other():
    """A module is x.c with x.h."""
    assert_no_circle((user.with_suffix(""), used.with_suffix("")) for user, used in EDGES)


def test_no_sibling_folders_include_each_other():
    siblings = []
    for user, used in EDGES:
        pairs = zip(reversed(user.parents), reversed(used.parents), strict=False)
        siblings += [(one, other) for one, other in pairs if one.parent == other.parent]
    assert_no_circle(siblings)


def test_the_schedules_of_cpus_and_gpus_are_independent():
    folders = {(user.parts[:2], used.parts[:2]) for user, used in EDGES}
    cpu, gpu = ("schedule", "cpu"), ("schedule", "gpu")
    assert not folders & {(cpu, gpu), (gpu, cpu)}


def test_only_the_platform_layer_calls_the_operating_system():
    """The device code is exempt: it is compiled into each GPU artifact, not into Tenon."""
    portable = [path for path in FILES if path.parts[0] != "platform" and path.parts[:2] != ("runtime", "device")]
    assert [(path, name) for path in portable for name in includes(path, r"<(.+)\.h>") if name not in PORTABLE] == []


def test_no_folder_is_crowded():
    modules = defaultdict(set)
    for path in [*SRC.rglob("*.[ch]"), *ROOT.glob("python/**/*.py")]:
        modules[path.parent].add(path.stem)
    assert {folder: len(names) for folder, names in modules.items() if len(names) > MOST_MODULES} == {}
