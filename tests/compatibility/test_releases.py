"""A program that follows the last release's user docs keeps working, and the files of every release open for ever.

Each folder here was recorded from one release by record.py. A name that its docs do not show is free to change.
"""

import inspect
import json
import pickle
import platform
import re
import subprocess
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

import tenon
from compatibility.record import options_by_subcommand
from support import assert_close, build_c_program, parse_model, random, reference, refusal
from tenon import tvm
from tenon._runtime.device import run_on_device
from tenon.tvm.contrib import graph_executor

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/model.so"))
needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the artifacts are for x86-64")


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def last_release():
    return max(RELEASES, key=lambda folder: [int(number) for number in folder.name.split(".")])


def documented(release, kind):
    lines = (line.partition(" ") for line in (release / "documented.txt").read_text().splitlines())
    return [rest for start, _, rest in lines if start == kind]


def output_of(*words, **options):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_answers(model, release):
    for batch, row in ((1, 0), (5, 3)):
        feeds = {"x": random(batch, 3, 8, 8), "total": random(1, 4), "row": np.array([row])}
        actual, expected = model.run(feeds), reference(release / "model.onnx", feeds)
        assert list(actual) == list(expected)
        assert actual.pop("names").tolist() == expected.pop("names").tolist()
        for name, value in expected.items():
            assert_close(actual[name], value, label=name)
    assert refusal(model.run, feeds | {"row": np.array([5])}).layer == "picked"


@needs_x86
def test_the_artifact(release):
    assert_answers(tenon.load(release / "model.so", threads=2), release)


@needs_x86
@pytest.mark.gpu
def test_the_artifact_for_a_gpu(release):
    """It drives its device with its own release's code, whose states and outputs the runtime must still handle."""
    model = tenon.load(release / "opencl.so")
    assert_answers(model, release)
    feeds = {"x": random(2, 3, 8, 8), "total": np.zeros((1, 4), np.float32), "row": np.array([0])}
    expected, session = reference(release / "model.onnx", feeds), model.session({"total": "next_total"})
    for _ in range(2):
        session.run({"x": feeds["x"], "row": feeds["row"]})
        assert_close(model._code.run(list(feeds.values()), run_on_device)[0].numpy(), expected["scores"])
    assert_close(session.read("total"), 2 * expected["next_total"])


@pytest.mark.parametrize("name", [pytest.param("artifact.pickle", marks=needs_x86), "source.pickle"])
def test_the_pickles(release, name):
    model = pickle.loads((release / name).read_bytes())
    assert model.threads == 2
    assert_answers(model, release)


@needs_x86
def test_the_files_of_a_relay_script(release):
    library = tvm.runtime.load_module(release / "relay.tar")
    module = graph_executor.create((release / "relay.json").read_text(), library, tvm.cpu())
    module.load_params((release / "relay.params").read_bytes())
    feeds = {"x": random(5, 3, 8, 8), "total": random(1, 4), "row": np.array([3])}
    module.run(**feeds)
    expected = reference(release / "model.onnx", feeds)
    for name in ("scores", "best", "powers", "running"):
        assert_close(module.get_output(name).numpy(), expected[name], label=name)


@pytest.mark.parametrize("name", ["imported.tir", "optimised.tir"])
def test_the_ir_text(release, name):
    assert_answers(tenon.compile(release / name, target="llvm", opt_level=0), release)


def test_the_op_names_of_ir_text_version_1():
    model = parse_model("""
        g (float[1, 5, 4] boxes, float[1, 1, 5] scores, float[1, 8, 1] signal)
            => (int64[n, 3] kept, float[1, 8, 2] bins)
        <int64 most = {3}> {
            kept = NonMaxSuppression (boxes, scores, most)
            bins = DFT (signal)
        }""")
    text = tenon.ir(model, weights=True)
    for new, old in (("tenon-ir 2", "tenon-ir 1"), ("= nms", "= suppress"), ("= fft", "= fourier")):
        assert new in text
        text = text.replace(new, old)
    feeds = {"boxes": random(1, 5, 4), "scores": random(1, 1, 5), "signal": random(1, 8, 1)}
    actual = tenon.compile(text.encode(), target="llvm", opt_level=0).run(feeds)
    for name, value in reference(model, feeds).items():
        assert_close(actual[name], value)


@needs_x86
def test_the_tuning_records(release, tenon_command, tmp_path):
    """Records hold only on the CPU that measured them, so these are given the name of this one."""
    records = tmp_path / "model.tuning"
    compiling = [tenon_command, "compile", release / "model.onnx", "--target", "llvm", "--tuning", records]
    compiling += ["-o", tmp_path / "model.so"]

    def compile_as(cpu):
        records.write_text(re.sub("(?m)^cpu .*", f"cpu {cpu}", (release / "model.tuning").read_text()))
        return subprocess.run(compiling, capture_output=True, text=True, check=True).stderr

    this_cpu = re.search("was measured with cpu 'another', not '(.*)', so it is ignored", compile_as("another"))[1]
    assert compile_as(this_cpu) == ""
    profile = output_of(tenon_command, "bench", tmp_path / "model.so", "--runs", 1, "--profile", "--json")
    assert any(step["algorithm"].endswith("tile 3x4") for step in json.loads(profile)["steps"])
    assert_answers(tenon.load(tmp_path / "model.so"), release)


@needs_x86
def test_the_c_program(release, tmp_path):
    program = build_c_program(release / "program.c", tmp_path)
    lines = output_of(program, release / "model.so", release / "model.onnx").splitlines()
    x = ((np.arange(2 * 192) % 7 - 3) / 4).astype(np.float32).reshape(2, 3, 8, 8)
    feeds = {"x": x, "total": np.zeros((1, 4), np.float32), "row": np.array([1])}
    scores = reference(release / "model.onnx", feeds)["scores"]
    for signature, *numbers, failure in (lines[:5], lines[5:]):
        assert (signature, failure) == ("float32[batch,3,8,8]", "index-out-of-range Gather picked")
        for line, expected in zip(numbers, (scores.ravel(), 2 * scores.sum(0), scores.sum(0)), strict=True):
            assert_close(np.float32(line.split()), expected)


def test_each_documented_c_function_keeps_its_type_and_is_exported(last_release, tmp_path):
    """C refuses a second declaration that differs from the first."""
    declarations = "\n".join([*documented(last_release, "c"), ""])
    names = re.findall(r"(?m)^(?!typedef).*?\b(tenon_\w+)\(", declarations)
    assert "tenon_context_run" in names
    (tmp_path / "api.c").write_text(
        "#include <tenon/compiler.h>\n#include <tenon/operator.h>\n"
        + "".join(f"void (*use_{name})(void) = (void (*)(void)){name};\n" for name in names)
        + f"{declarations}int main(void) {{ return 0; }}\n"
    )
    output_of(build_c_program(tmp_path / "api.c", tmp_path))


def test_the_python_program(release, python_command, tmp_path):
    assert output_of(*python_command, release / "program.py", release / "model.onnx", cwd=tmp_path) == "done\n"


def test_each_documented_python_name_keeps_its_parameters(last_release):
    for name, *parameters in map(str.split, documented(last_release, "python")):
        thing = reduce(getattr, name.split("."), tenon)
        if parameters:
            inspect.signature(thing).bind_partial(**dict.fromkeys(parameters))


def test_each_subcommand_keeps_its_documented_options(last_release, tenon_command):
    current = options_by_subcommand(lambda *words: output_of(tenon_command, *words))
    for subcommand, *options in map(str.split, documented(last_release, "command")):
        assert set(options) <= set(current[subcommand]), subcommand
