"""The exact message for each of the mistakes, in the command, its JSON and Python."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import tenon
from mistakes import KERAS, MISTAKES, graph, layer, lenet, two_heads, zeros
from support import assert_matches_file, refusal
from tenon._binding.advice import in_python_terms, text_in_python_terms

EXPECTED = Path(__file__).parent / "expected"


def command(folder, model, line="check", array=None):
    (folder / "model.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    if array is not None:
        np.save(folder / "x.npy", array)
    subcommand, *options = line.split()
    return [subcommand, "model.onnx", *options]


@pytest.mark.parametrize("name", MISTAKES)
def test_message(run, tmp_path, name):
    words = command(tmp_path, *MISTAKES[name])
    done = run(*words)
    assert len(done.stderr.splitlines()) <= 30
    transcript = f"$ tenon {' '.join(words)}\n{done.stdout}{done.stderr}exit status {done.returncode}\n"
    assert_matches_file(transcript, EXPECTED / f"{name}.txt")
    assert done.returncode in (1, 2)
    if words[0] == "check" and (offer := re.search(r"; use (--shape \S+)", done.stderr)):
        assert run(*words, *offer[1].split()).returncode == 0


def test_no_expected_message_is_left_over():
    assert {path.stem for path in EXPECTED.iterdir()} == set(MISTAKES)


def fields(error):
    named = {name: getattr(error, name) for name in ("code", "layer", "op", "message", "help")}
    return named | {"notes": list(error.notes), "path": [step._asdict() for step in error.path]}


@pytest.mark.parametrize(
    ("model", "shapes", "line"),
    [(KERAS, {"image": (1, 1, 28, 28)}, "check --shape image=1x1x28x28"), (two_heads(), {}, "compile -o model.so")],
    ids=["one", "two"],
)
def test_python_and_json_say_what_the_command_says(run, tmp_path, model, shapes, line):
    words = command(tmp_path, model, line)
    error = refusal(tenon.compile, model, shapes=shapes)
    assert f"{error}\n" == text_in_python_terms(run(*words).stderr)
    done = run(*words, "--json")
    assert (done.returncode, done.stderr) == (1, "")
    report = json.loads(done.stdout)
    for each in report["errors"]:
        each["help"] = in_python_terms(each["help"])
    assert report == {"version": 1, "errors": [fields(each) for each in (error, *error.others)]}


def test_the_path_leads_from_the_input_to_the_failing_layer():
    assert refusal(tenon.compile, KERAS, shapes={"image": (1, 2, 3, 4)}).path == (
        ("image", "Input", "float32[1x2x3x4]"),
        ("to_nchw", "Transpose", "float32[1x4x2x3]"),
        ("conv1", "Conv", ""),
    )


def test_json_for_a_valid_model_and_for_wrong_usage(run, tmp_path):
    words = command(tmp_path, lenet(), "check --json")
    report = json.loads(run(*words).stdout)
    assert (report["errors"], report["inputs"][0]["name"]) == ([], "image")
    assert report["outputs"] == [
        {"name": "fc", "type": "float32[batch,10]", "dtype": "float32", "shape": ["batch", 10]}
    ]
    done = run("check", "--shpae", *words[1:])
    (error,) = json.loads(done.stdout)["errors"]
    assert (done.returncode, error["code"], error["help"]) == (2, "usage", "did you mean '--shape'?")


def test_many_faults_fit_on_a_screen(run, tmp_path):
    nodes = [layer("MatMul", f"head{index}", "x", f"w{index}") for index in range(100)]
    model = graph(nodes, {"x": [1, 200]}, {f"w{index}": zeros(index + 1, 2) for index in range(100)})
    text = run(*command(tmp_path, model)).stderr
    assert text.count("error[") == 4
    assert len(text.splitlines()) <= 30


@pytest.mark.parametrize(
    ("name", "shown", "in_json"),
    [
        (b'<b>"%s\\', '<b>"%s\\', '<b>"%s\\'),
        (b"\x1b[2J\nerror[x]", "\\x1b[2J\\x0aerror[x]", "\x1b[2J\nerror[x]"),
        (b"\xff\xc2\x9b\xc3\xa9", "\\xff\\xc2\\x9bé", "\\xff\x9bé"),
    ],
)
def test_any_name_stays_text(run, tmp_path, name, shown, in_json):
    stand_in = "?" * len(name)
    nodes = [layer("Transpose", stand_in + "1", stand_in), layer("MatMul", stand_in + "2", stand_in + "1", "w")]
    model = graph(nodes, {stand_in: [2, 3]}, {"w": zeros(3, 3)}).SerializeToString().replace(stand_in.encode(), name)
    words = command(tmp_path, model, "check --shape 2x3")
    lines = run(*words).stderr.splitlines()
    assert [line.split(":")[0] for line in lines] == ["error[shape-mismatch]", "  note", "  note", "  help"]
    assert f"MatMul '{shown}2'" in lines[0]
    assert f"input '{shown}' (2x3, as given), moved by Transpose '{shown}1'" in lines[1]
    assert f"--shape {shown}=" in lines[3]
    done = run(*words, "--json")
    assert done.stdout.isascii()
    assert json.loads(done.stdout)["errors"][0]["layer"] == in_json + "2"


def test_a_c_compiler_that_is_too_old(run, tmp_path):
    compiler = tmp_path / "cc"
    compiler.write_text('#!/bin/sh\nexec gcc -w -U__GNUC__ -D__GNUC__=8 "$@"\n')
    compiler.chmod(0o755)
    text = run(*command(tmp_path, lenet(), "compile -o model.so --cc ./cc")).stderr
    assert "Tenon needs gcc 9, clang 12 or later" in text and "help: install a newer gcc or clang" in text


def test_a_failing_c_compiler_keeps_its_lines(run, tmp_path):
    compiler = tmp_path / "cc"
    compiler.write_text("#!/bin/sh\nprintf 'first\\nsecond \\033[2J\\n' >&2\nexit 1\n")
    compiler.chmod(0o755)
    text = run(*command(tmp_path, lenet(), "compile -o model.so --cc ./cc")).stderr
    assert text.startswith("error[compiler-failed]: ")
    assert text.splitlines()[1:3] == ["    first", "    second \\x1b[2J"]
