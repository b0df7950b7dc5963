"""`tenon tune`, `--tuning` and `--precision`. No test depends on which candidate is the fastest."""

import json
import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from support import assert_close, make_model, node, random, reference

X = random(1, 16, 12, 12)
OPTIONS = ("--target", "llvm")  # the same candidates on every machine


def convolutions(prefix="", seed=0, last="Sigmoid"):
    """Four convolutions. The middle two are alike in all but their names and weights."""
    nodes, weights, value = [], {}, "x"
    for i, activation in enumerate(["Tanh", "Relu", "Relu", last]):
        weights[f"w{i}"] = random(16, 16, 3, 3, seed=seed + i) / 12
        nodes.append(node("Conv", [value, f"w{i}"], [f"c{i}"], name=f"{prefix}conv{i}", pads=[1] * 4))
        nodes.append(node(activation, [f"c{i}"], [value := f"a{i}"]))
    return make_model(nodes, {"x": X}, [value], weights)


class Records:
    def __init__(self, text):
        self.text = text
        self.head, body = text.split("\n\n")
        lines = [line.split("#") for line in body.splitlines() if not line.startswith("#")]
        self.fields = {layer.strip(): fields.split() for fields, layer in lines}
        self.keys = {layer: fields[0] for layer, fields in self.fields.items()}
        self.tried = [int(fields[-1]) for fields in self.fields.values()]

    def edited(self, *lines):
        return "\n".join([self.head, *lines, ""])


def tune(cli, model, *arguments, **options):
    cli("tune", cli.model(model), "-o", "records", "--budget", 0, "--threads", 1, *OPTIONS, *arguments, **options)
    return Records((cli.folder / "records").read_text())


@pytest.fixture(scope="module")
def first_run():
    return {}


@pytest.fixture
def records(cli, first_run):
    """The folder holds the model, and the records of one round."""
    if not first_run:
        first_run["text"] = tune(cli, convolutions()).text
    cli.model(convolutions())
    (cli.folder / "records").write_text(first_run["text"])
    return Records(first_run["text"])


def compile_with(cli, contents, *arguments):
    """The algorithm of each convolution, and the warnings."""
    (cli.folder / "edited").write_bytes(contents.encode() if isinstance(contents, str) else contents)
    warnings = cli.call("compile", "model.onnx", "--tuning", "edited", "-o", "model.so", *OPTIONS, *arguments).stderr
    steps = json.loads(cli("bench", "model.so", "--runs", 1, "--profile", "--json"))["steps"]
    return {step["layers"].split(",")[0]: step["algorithm"] for step in steps if step["flops"]}, warnings


def assert_right(cli, *arguments):
    outputs = cli.run(*arguments, "--input", cli.array(X))
    assert_close(outputs["a3"], reference(convolutions(), {"x": X})["a3"])


def test_records_are_written_used_and_resumed(cli, records):
    assert re.fullmatch(r"tenon-tuning 1\ncpu .+\ntarget portable .* float32 -O3\nthreads 1", records.head)
    assert list(records.keys) == ["conv0", "conv1", "conv3"]
    assert records.tried == [1, 1, 1]
    assert_right(cli, "model.onnx", "--tuning", "records", *OPTIONS)
    assert tune(cli, convolutions()).tried == [2, 2, 2]


def test_tuning_ends_when_every_candidate_has_been_tried(cli, records):
    (cli.folder / "records").write_text(records.edited(*(f"{key} untuned - 1 1 11" for key in records.keys.values())))
    report = cli("tune", "model.onnx", "-o", "records", "--budget", 1e6, "--threads", 1, *OPTIONS)
    assert re.fullmatch(r"input x: float32\[1x16x12x12\]\nrecords: \d of 3 kernels improved.*\n", report)
    assert Records((cli.folder / "records").read_text()).tried == [12, 12, 12]


def test_keys_ignore_names_and_weights_but_not_the_epilogue(cli, records):
    both = tune(cli, convolutions("\x1b[2J\nother ", seed=9, last="Abs"))
    assert list(both.keys) == ["conv0", "conv1", "conv3", "?[2J?other conv3"]
    assert both.tried == [2, 2, 1, 1]


@pytest.mark.parametrize(
    ("choice", "algorithm"),
    [
        ("direct 3x1", "conv 3x3, tile 3x4"),
        ("winograd-2 2x2", "F(2,3), tile 2x8"),
        ("winograd-4 5x1", "F(4,3), tile 5x4"),
    ],
)
def test_a_record_written_by_hand_decides_the_algorithm(cli, records, choice, algorithm):
    algorithms, warnings = compile_with(cli, records.edited(f"{records.keys['conv1']} {choice}"))
    assert warnings == ""
    assert [layer for layer, name in algorithms.items() if name.endswith(algorithm)] == ["conv1", "conv2"]
    assert_right(cli, "model.so")


def test_a_record_of_strassen_leaves_the_choice_to_the_cost_model(cli, records):
    key = records.keys["conv1"]
    algorithms, warnings = compile_with(cli, records.edited(f"{key} strassen 6x4 0.25 0.3 4"))
    assert (algorithms, warnings) == (compile_with(cli, records.edited(f"{key} untuned -"))[0], "")


@pytest.mark.parametrize(
    ("newline", "mark", "encoding"),
    [
        ("\r\n", "\ufeff", "utf-8"),
        ("\r", "", "latin-1"),
        ("\r\n", "\ufeff", "utf-16-le"),
        ("\n", "\ufeff", "utf-16-be"),
    ],
)
def test_records_survive_an_editor(cli, records, newline, mark, encoding):
    text = "# für uns\n" + records.edited("", f"\t{records.keys['conv1'].upper()}\tdirect  3x1 # naïve").rstrip()
    algorithms, warnings = compile_with(cli, (mark + text.replace("\n", " " + newline)).encode(encoding))
    assert (algorithms["conv1"], warnings) == ("conv 3x3, tile 3x4", "")


def test_tuning_again_keeps_the_users_comments(cli, records):
    remark = "naïve " * 20 + "end"
    line = f"{'0' * 16} direct 3x1 # {remark}"
    (cli.folder / "records").write_text("# für uns\n" + records.text + f"{line}\n# below\n", "utf-16")
    cli("tune", "model.onnx", "-o", "records", "--budget", 0, "--threads", 1, *OPTIONS)
    text = (cli.folder / "records").read_text("utf-8")
    assert [text.count(f"# {part}") for part in ("für uns\n", "below\n", f"{remark}\n", "key ")] == [1] * 4


def test_damaged_records_are_ignored_one_by_one(cli, records):
    key = records.keys["conv1"]
    endings = ["", "direct", "direct 3", "direct 3x", "direct -3x1", "direct 3x1 0.5", "direct 3x1 nan 1 1", "\0"]
    endings += ["quantum 3x1", "untuned 3x1", "direct 99999999999x1", "direct 3x1 1 1 1 1"]
    lines = [f"{key} {ending}" for ending in endings] + [f"{key[1:]} direct 3x1", f"{key}0 direct 3x1"]
    text = records.edited(*lines, f"{records.keys['conv0']} direct 3x1").replace("\n", "\r\n")
    algorithms, warnings = compile_with(cli, text)
    assert [layer for layer, name in algorithms.items() if name.endswith("tile 3x4")] == ["conv0"]
    assert warnings.startswith("warning[tuning-ignored]: 'edited': line 5 is not a record")
    assert len(warnings.splitlines()) == 6
    assert f"{len(lines)} such lines" in warnings


@pytest.mark.parametrize("choice", ["direct 14x8", "direct 0x0", "bfloat16 3x1"])
def test_a_choice_that_the_kernel_does_not_have_is_ignored(cli, records, choice):
    untuned, _ = compile_with(cli, records.edited(f"{records.keys['conv1']} untuned -"))
    algorithms, warnings = compile_with(cli, records.edited(f"{records.keys['conv1']} {choice}"))
    assert algorithms == untuned
    assert f"layer 'conv1' cannot be computed as {choice}" in warnings


@pytest.mark.parametrize(
    ("old", "new", "objection"),
    [
        ("cpu ", "cpu Other ", "was measured with cpu 'Other "),
        ("portable", "avx2", "was measured with target 'avx2 "),
        ("-O3", "-O2", "was measured with target"),
        ("tuning 1", "tuning 2", "holds records of version '2', not 1"),
        ("threads 1", "", "has lost its 'threads' line"),
        ("tenon-tuning", "\x7fELF\0", "does not hold tuning records"),
    ],
)
def test_a_foreign_file_is_neither_used_nor_replaced(cli, records, old, new, objection):
    text = records.edited(f"{records.keys['conv1']} direct 3x1").replace(old, new)
    algorithms, warnings = compile_with(cli, text)
    assert algorithms["conv1"] != "conv 3x3, tile 3x4"
    assert warnings.startswith(f"warning[tuning-ignored]: 'edited' {objection}")
    assert objection in cli.refuses("tune", "model.onnx", "-o", "edited", "--threads", 1, *OPTIONS)
    assert (cli.folder / "edited").read_bytes() == text.encode()


def test_records_for_other_shapes_are_reported(cli, records):
    _, warnings = compile_with(cli, records.text, "--shape", "x=1x16x8x8")
    assert "has no record for this model at these shapes" in warnings


def test_a_symbolic_model_is_tuned_on_the_given_inputs(cli, dense):
    assert tune(cli, dense, "--input", cli.array(random(9, 4))).tried == [1]
    cli("compile", "model.onnx", "--shape", "x=rows,4", "--tuning", "records", "-o", "model.so", *OPTIONS)


def test_sizes_that_were_made_up_are_reported(cli, dense):
    warnings = cli.call("tune", cli.model(dense), "-o", "records", "--budget", 0).stderr
    assert warnings.startswith("warning[sizes-assumed]: tuning with size 1 for each dynamic axis")


def test_a_model_with_nothing_to_tune(cli):
    assert "0 of 0 kernels improved\n" in cli("tune", cli.identity([3]), "-o", "records")


def test_refusals(cli, records, summing):
    assert "add -o" in cli.refuses("tune", "model.onnx", status=2)
    assert "--budget" in cli.refuses("tune", "model.onnx", "-o", "records", "--budget=-1", status=2)
    assert "threads '1', not '3'" in cli.refuses("tune", "model.onnx", "-o", "records", "--threads", 3, *OPTIONS)
    assert "output-is-input" in cli.refuses("tune", "model.onnx", "-o", "model.onnx")
    assert "output-is-input" in cli.refuses("compile", "model.onnx", "--tuning", "records", "-o", "records", *OPTIONS)
    assert "unwritable-file" in cli.refuses("tune", "model.onnx", "-o", "missing/records", *OPTIONS)
    assert "unreadable-file" in cli.refuses("compile", "model.onnx", "--tuning", "missing", "-o", "model.so")
    assert "needs-constant" in cli.refuses("tune", cli.model(summing), "-o", "other")
    assert (cli.folder / "records").read_text() == records.text


def test_an_interrupt_keeps_what_was_learnt_and_a_terminal_gets_a_bar(cli, records):
    terminal, device = pty.openpty()
    words = [cli.program, "tune", "model.onnx", "-o", "records", "--budget", "1e6", "--threads", "1", *OPTIONS]
    environment = os.environ | {"TERM": "xterm", "TMPDIR": str(cli.folder)}
    with subprocess.Popen(words, cwd=cli.folder, env=environment, stdout=device, stderr=device) as process:
        while process.poll() is None and Records((cli.folder / "records").read_text()).tried == [1, 1, 1]:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
    shown = os.read(terminal, 1 << 16).decode()
    os.close(device)
    os.close(terminal)
    assert re.search(r"\[#+ +\] +\d+% timing", shown)
    assert min(Records((cli.folder / "records").read_text()).tried) > 1
    assert_right(cli, "model.onnx", "--tuning", "records", *OPTIONS)


@pytest.mark.parametrize(("option", "reason"), [("--target=llvm", "no bfloat16 instructions"), ("-O0", "float32")])
def test_a_precision_that_cannot_be_used_is_reported(cli, dense, option, reason):
    cli("compile", cli.model(dense), option, "-o", "plain.so")
    warnings = cli.call("compile", "model.onnx", option, "--precision", "bfloat16", "-o", "asked.so").stderr
    assert re.fullmatch(rf"warning\[precision-unused\]: .*{reason}.*\n", warnings)
    assert (cli.folder / "asked.so").read_bytes() == (cli.folder / "plain.so").read_bytes()


@pytest.mark.skipif("avx512_bf16" not in Path("/proc/cpuinfo").read_text(), reason="the CPU has no bfloat16")
def test_bfloat16_is_used_on_request_only(cli):
    x, w = random(64, 256), random(256, 128)
    model = cli.model(make_model([node("MatMul", ["x", "w"], ["y"])], {"x": x}, ["y"], {"w": w}))
    exact = x.astype(np.float64) @ w
    for precision, least, most in [("float32", 0, 1e-6), ("bfloat16", 1e-4, 1e-2)]:
        y = cli.run(model, "--input", cli.array(x), "--precision", precision)["y"]
        assert least <= np.linalg.norm(y - exact) / np.linalg.norm(exact) < most
