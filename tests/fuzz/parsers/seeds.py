"""A pytest plugin that keeps what the tests give to Tenon, as seeds under $TENON_FUZZ_SEEDS_DIR.

Each test is stopped where it would first compile or start the command, so collecting takes little time.
"""

import contextlib
import hashlib
import io
import json
import os
import re
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from robustness.hostile import field

TESTS = Path(__file__).parents[2]
LARGEST_SEED = 60_000
LARGEST_GRAPH = 4_000
print_ir = tenon.ir


def keep(parser, contents):
    contents = contents.encode(errors="replace") if isinstance(contents, str) else contents
    folder = Path(os.environ["TENON_FUZZ_SEEDS_DIR"], parser)
    folder.mkdir(parents=True, exist_ok=True)
    if len(contents) <= LARGEST_SEED:
        (folder / hashlib.sha1(contents).hexdigest()).write_bytes(contents)


def bundle(parts):
    return b"".join(field(1, field(1, name.encode()) + field(2, contents)) for name, contents in parts)


def names_read(node):
    inner = [each for attribute in node.attribute for each in attribute.g.node]
    results = [output.name for attribute in node.attribute for output in attribute.g.output]
    return [*node.input, *results, *(name for each in inner for name in names_read(each))]


def part_for(model, output):
    """Tests put many cases in one model, and a fuzzer does better with one."""
    needed, nodes = {output.name}, []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            needed.update(names_read(node))
            nodes.insert(0, node)
    lists = model.graph.input, model.graph.initializer, model.graph.sparse_initializer
    inputs, weights, sparse = (
        [each for each in items if getattr(each, "values", each).name in needed] for items in lists
    )
    graph = onnx.helper.make_graph(nodes, "", inputs, [output], weights, sparse_initializer=sparse)
    return onnx.helper.make_model(graph, opset_imports=model.opset_import, functions=model.functions)


def keep_onnx(model, seen=set()):  # noqa: B006 - it remembers between calls
    for output in model.graph.output:
        part = part_for(model, output)
        forms = ((node.op_type, len(node.input), *(each.name for each in node.attribute)) for node in part.graph.node)
        form = (*forms, *(each.type.tensor_type.elem_type for each in part.graph.input))
        if form in seen or part.ByteSize() > LARGEST_GRAPH:
            continue
        seen.add(form)
        keep("onnx", part.SerializeToString())
        with contextlib.suppress(tenon.TenonError):
            keep("ir", print_ir(part, after="import", weights=True))
        for tensor in part.graph.initializer[:1]:
            keep("tensor", tensor.SerializeToString())
    for node in model.graph.node:
        if node.op_type == "RegexFullMatch" and node.attribute:
            keep("pattern", node.attribute[0].s + b"\0some Text 12")


def words_in(tree):
    return set(re.findall(r'"(\w+)"', json.dumps(tree)))


def keep_calls(members, seen=set()):  # noqa: B006 - it remembers between calls
    """An archive for each form of call in an exported program, with the nodes and inputs that lead to it."""
    path = next(name for name in members if name.endswith("models/model.json"))
    root = json.loads(members[path])
    graph, specs = root["graph_module"]["graph"], root["graph_module"]["signature"]["input_specs"]
    names = graph["tensor_values"].keys() | graph.get("sym_int_values", {}).keys()
    small = {name: data for name, data in members.items() if "/data/" in name and "sample_inputs" not in name}
    for index, last in enumerate(graph["nodes"]):
        form = (last["target"], *((each["name"], *each["arg"]) for each in last["inputs"]))
        if form in seen or "as_tensor" not in next(iter(last["outputs"]), {}):
            continue
        seen.add(form)
        needed, nodes = words_in(last["outputs"]) & names, []
        for node in reversed(graph["nodes"][: index + 1]):
            if needed & words_in(node["outputs"]):
                needed |= words_in([[each["arg"] for each in node["inputs"]], node["outputs"]]) & names
                nodes.insert(0, node | {"metadata": {}})
        values = {name: value for name, value in graph["tensor_values"].items() if name in needed}
        inputs = [spec for spec in specs if needed & words_in(spec)]
        signature = {"input_specs": inputs, "output_specs": [{"user_output": {"arg": last["outputs"][0]}}]}
        part = root | {"graph_module": {"graph": {"nodes": nodes, "tensor_values": values}, "signature": signature}}
        has_weights = any("user_input" not in spec for spec in inputs)
        rest = small if has_weights else {name: b'{"config":{}}' for name in small if name.endswith("config.json")}
        marks = {name: data for name, data in members.items() if name.endswith("/archive_format")}
        keep("pt2", bundle((rest | {path: json.dumps(part, separators=(",", ":")).encode()} | marks).items()))


def keep_file(contents, params=b"", shapes=None):
    if contents.startswith(b"PK") and zipfile.is_zipfile(io.BytesIO(contents)):
        with zipfile.ZipFile(io.BytesIO(contents)) as archive:
            if all(name.endswith(".npy") for name in archive.namelist()):
                return keep("array", contents)
            members = {name: archive.read(name) for name in archive.namelist()}
            keep("pt2", bundle(members.items()))
            with contextlib.suppress(LookupError, StopIteration, TypeError, ValueError):  # some are damaged on purpose
                keep_calls(members)
            return keep("pt2", contents) if contents[-30] % 8 == 0 else None
    if b'"arg_nodes"' in contents:
        sizes = {
            name: [size if isinstance(size, int) else -1 for size in shape] for name, shape in (shapes or {}).items()
        }
        given = [(name, np.int64(shape).tobytes()) for name, shape in sizes.items()]
        return keep("mxnet", bundle([("", contents), ("", params), *given]))
    if contents.startswith(b"\x7fELF"):
        keep("artifact", contents[contents.find(b"\x89TENON") :][:4096])
    if contents[4:8] == b"TFL3":
        return keep("tflite", contents)
    if contents.startswith(b"#[version"):
        return keep("relay", contents)
    marks = {b"tenon-ir": "ir", b"tenon-tuning": "tuning", b"\x7fELF": "artifact", b"\x93NUMPY": "array"}
    for mark, parser in (marks | {b"\x89PNG": "image", b"\xff\xd8": "image"}).items():
        if mark in contents[:16] or (parser == "ir" and b"\ntenon-ir " in contents[:1000]):
            return keep(parser, contents)
    with contextlib.suppress(Exception):
        keep_onnx(onnx.load_from_string(contents))
    return None


def read(contents):
    return contents if isinstance(contents, bytes) else Path(contents).read_bytes()


def take_model(model, *_, example_inputs=None, dynamic_shapes=None, shapes=None, params=None, operators=None, **__):
    for declaration in operators or ():
        keep("declaration", declaration)
    source = tenon.convert(
        model, example_inputs=example_inputs, dynamic_shapes=dynamic_shapes, shapes=shapes, params=params
    )
    beside = [] if isinstance(source.contents, bytes) else Path(source.contents).parent.glob("*.params")
    keep_file(read(source.contents), read(source.params or next(iter(beside), b"")), source.shapes)
    pytest.skip("kept as a seed")


def take_command(words, cwd=None, **_):
    words = [*map(str, words)]
    if Path(words[0]).name == "tenon":
        keep("arguments", "\n".join(Path(word).name if word.startswith("/") else word for word in words[2:]))
        for option, value in zip(words, words[1:], strict=False):  # noqa: RUF007
            if option == "--target":
                keep("target", value)
            if option == "--labels":
                keep("labels", read(Path(cwd, value)))
        for path in filter(Path.is_file, Path(cwd).iterdir()) if cwd else ():
            keep_file(path.read_bytes())
    pytest.skip("kept as a seed")


@pytest.fixture(autouse=True)
def _take_seeds(monkeypatch):
    for name in ("compile", "check", "ir", "compile_to_file"):
        monkeypatch.setattr(tenon, name, take_model)
        monkeypatch.setattr(tenon._api, name, take_model)  # for tenon.backend and tenon.tvm
    monkeypatch.setattr(subprocess, "run", take_command)


def pytest_sessionstart():
    for path in [*TESTS.glob("compatibility/*/*.*"), *TESTS.glob("passes/**/*.tir")]:
        if path.is_file():
            keep_file(path.read_bytes())
    keep("target", "llvm -mtriple=x86_64-linux-gnu -mcpu=core-avx2 -num-cores=2")
    keep("tensor", onnx.numpy_helper.from_list([np.float32([1, 2]), np.float32([3])]).SerializeToString())
