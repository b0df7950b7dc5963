"""Sequences and optionals: in a model, and as its inputs and outputs."""

import subprocess

import numpy as np
import pytest
from onnx import numpy_helper

import tenon
from onnx_cases import ints
from support import assert_close, check_model, parse_model, random, refusal


def number(value):
    return np.array(value, np.int64)


def ragged(*lengths):
    return [random(length, 2, seed=seed) for seed, length in enumerate(lengths)]


@pytest.fixture
def command(tenon_command, tmp_path):
    """Runs a subcommand on a model in a folder of its own, and returns what it printed."""

    def run(subcommand, text, *arguments):
        (tmp_path / "model.onnx").write_bytes(parse_model(text).SerializeToString())
        operand = "." if subcommand == "test" else "model.onnx"
        done = subprocess.run(
            [tenon_command, subcommand, operand, *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        return done.stdout + done.stderr

    return run


KNOWN = """
    g (float[n, 6] x) => (float[] joined, float[] stacked, float[] taken, int64 length) {
        four = Constant <value = int64 {4}> ()
        back = Constant <value = int64 {-1}> ()
        parts = SplitToSequence <axis = 1> (x, four)
        more = SequenceInsert(parts, x, back)
        mapped = SequenceMap(more) <body = body (float[] a) => (float[] b) { b = Exp(a) }>
        fewer = SequenceErase(mapped)
        joined = ConcatFromSequence <axis = -1> (fewer)
        one = Constant <value = int64 {1}> ()
        columns = SplitToSequence <axis = 1, keepdims = 0> (x, one)
        stacked = ConcatFromSequence <axis = 0, new_axis = 1> (columns)
        last = SequenceAt(mapped, back)
        maybe = Optional(last)
        taken = OptionalGetElement(maybe)
        length = SequenceLength(more)
    }"""

EDITING = """
    g (seq(float[m, 2]) s, float[k, 2] x, int64 p) => (seq(float[]) more, seq(float[]) fewer, seq(float[]) same,
                                                       float[] taken, float[] joined, int64 length) {
        made = Neg(x)
        more = SequenceInsert(s, made, p)
        fewer = SequenceErase(more, p)
        same = Identity(s)
        element = SequenceAt(more, p)
        taken = Relu(element)
        joined = ConcatFromSequence <axis = 0> (more)
        length = SequenceLength(fewer)
    }"""

COLLECTING = """
    g (int64 trips, float[n, 2] x) => (seq(float[]) all, float[] stacked, float[] joined) {
        none = SequenceEmpty()
        zero = Constant <value = int64 {0}> ()
        back = Constant <value = int64 {-1}> ()
        all, evens = Loop(trips, "", none, none) <body = body (int64 i, bool go, seq(float[]) s, seq(float[]) e) => (
                bool more, seq(float[]) s2, seq(float[]) e2) {
            more = Identity(go)
            first = Equal(i, zero)
            next = If(first) <then_branch = t () => (float[] u) { u = Identity(x) },
                              else_branch = f () => (float[] v) {
                before = SequenceAt(s, back)
                v = Cos(before)
            }>
            s2 = SequenceInsert(s, next)
            e2 = SequenceInsert(e, next, zero)
        }>
        stacked = ConcatFromSequence <axis = 1, new_axis = 1> (all)
        joined = ConcatFromSequence <axis = 1> (evens)
    }"""

OPTIONAL = """
    g (optional(float[m]) o, optional(seq(float[])) s) => (float[] y, optional(float[]) z, optional(seq(float[])) t) {
        has = OptionalHasElement(o)
        y, z = If(has) <then_branch = t () => (float[] u, optional(float[]) p) {
            held = OptionalGetElement(o)
            u = Neg(held)
            p = Optional(u)
        }, else_branch = f () => (float[] v, optional(float[]) q) {
            v = Constant <value = float[2] {1, 2}> ()
            q = Optional <type = float[m]> ()
        }>
        t = Identity(s)
    }"""


def test_known_sequences_dissolve(command):
    check_model(parse_model(KNOWN), [{"x": random(n, 6)} for n in (1, 3)])
    text = command("ir", KNOWN, "-O0")
    assert "concat" in text
    assert "sequence" not in text
    assert "optional" not in text


def test_edits_leave_their_input_as_it_was():
    runs = [(ragged(1, 4, 0), 1), (ragged(2, 3), -2), (ragged(), 0), (ragged(*range(200)), 200)]
    check_model(parse_model(EDITING), [{"s": s, "x": random(3, 2), "p": number(p)} for s, p in runs])


@pytest.mark.parametrize("position", [3, -3, 2**62])
def test_a_position_out_of_range_ends_the_run(position):
    error = refusal(tenon.compile(parse_model(EDITING)), ragged(1, 2), random(3, 2), position)
    assert (error.code, error.layer) == ("index-out-of-range", "more")
    assert "length = 2" in error.message


def test_a_sequence_input_is_checked():
    model = tenon.compile(parse_model(EDITING))
    assert str(model.inputs[0]) == "s: sequence float32[?, 2]"
    wrong = {"shape-mismatch": [[random(1, 3)], [random(2)]], "type-mismatch": [random(1, 1, 2), None]}
    for code, values in wrong.items():
        for value in values:
            assert refusal(model, value, random(3, 2), 0).code == code


def test_a_loop_collects_tensors():
    model = parse_model(COLLECTING)
    check_model(model, [{"trips": number(t), "x": random(n, 2)} for t, n in [(1, 1), (300, 5), (4, 0)]])
    error = refusal(tenon.compile(model), 0, random(1, 2))
    assert (error.layer, error.message) == ("stacked", "the sequence is empty")


def test_splits_and_maps_of_run_time_length():
    model = parse_model("""
        g (float[n, 2] x, int64 size, int64[k] sizes) => (seq(float[]) rows, seq(float[]) even, seq(float[]) sums,
                                                          seq(int64[]) shapes) {
            rows = SplitToSequence <keepdims = 0> (x)
            even = SplitToSequence(x, size)
            listed = SplitToSequence(x, sizes)
            top = ReduceMax(x)
            sums, shapes = SequenceMap(listed, top) <body = body (float[] a, float[] b) => (float[] c, int64[] d) {
                c = Add(a, b)
                d = Shape(a)
            }>
        }""")
    runs = [(5, 2, ints(1, 0, 4)), (1, 7, ints(1))]
    check_model(model, [{"x": random(n, 2), "size": number(size), "sizes": sizes} for n, size, sizes in runs])
    compiled = tenon.compile(model)
    for size, sizes, layer in [(0, [5], "even"), (1, [2, 2], "listed"), (1, [6, -1], "listed"), (1, [-1, 6], "listed")]:
        assert refusal(compiled, random(5, 2), size, sizes).layer == layer


def test_tensors_that_do_not_fit_cannot_be_joined():
    model = parse_model("g (seq(float[a, b]) s) => (float[] y) { y = ConcatFromSequence <axis = 1> (s) }")
    check_model(model, {"s": [random(2, 3), random(2, 1)]})
    error = refusal(tenon.compile(model), [random(2, 3), random(1, 3)])
    assert (error.code, error.layer) == ("shape-mismatch", "y")


def test_a_model_is_compiled_for_each_rank_that_it_was_not_told():
    model = tenon.compile(parse_model("g (seq(float[]) s, int64 p) => (float[] y) { y = SequenceAt(s, p) }"))
    for s in (ragged(1, 3), [random(4), random(2)], ragged(5, 6)):
        assert_close(model(s, 1), s[1])
    assert refusal(model, [random(1), random(1, 1)], 0).code == "shape-mismatch"


def test_sequences_of_strings():
    text = "g (seq(string[n]) s, string[1] x) => (seq(string[]) t) { t = SequenceInsert(s, x) }"
    result = tenon.compile(parse_model(text))([["a", ""], []], ["é"])
    assert [array.tolist() for array in result] == [["a", ""], [], ["é"]]


@pytest.mark.parametrize("opt_level", [0, 3])
def test_optionals_are_none_when_absent(opt_level, tmp_path):
    tenon.compile(parse_model(OPTIONAL), opt_level=opt_level).save(tmp_path / "model.so")
    model, x = tenon.load(tmp_path / "model.so"), random(3)
    assert [port.kind for port in model.outputs] == ["tensor", "optional", "optional sequence"]
    assert_close(list(model(x, [x, random(1, 2)])), [-x, -x, [x, random(1, 2)]])
    assert_close(list(model(s=[])), [np.float32([1, 2]), None, []])
    assert_close(list(model(x, None)), [-x, -x, None])


def test_taking_from_an_absent_optional_ends_the_run():
    model = tenon.compile(parse_model("g (optional(float[2]) o) => (float[] y) { y = OptionalGetElement(o) }"))
    error = refusal(model, None)
    assert (error.code, error.layer) == ("absent-optional", "y")


@pytest.mark.parametrize(
    "step",
    ["Relu(s)", "Shape(s)", "SequenceAt(x, p)", "SequenceInsert(s, p)", "SequenceInsert(s, s)", "SequenceAt(s, s)"],
)
def test_a_value_of_the_wrong_kind_is_refused(step):
    error = refusal(tenon.compile, parse_model(f"g (seq(float[2]) s, float[2] x, int64 p) => (y) {{ y = {step} }}"))
    assert (error.code, error.layer) == ("type-mismatch", "y")


@pytest.mark.parametrize("text", [EDITING, COLLECTING, OPTIONAL], ids=["editing", "collecting", "optional"])
def test_the_text_of_containers_reads_back(text, command, tenon_command, tmp_path):
    printed = tmp_path / "model.tir"
    printed.write_text(command("ir", text, "--weights"))
    again = subprocess.check_output([tenon_command, "ir", printed, "--weights", "--after", "import"], text=True)
    assert again == printed.read_text()


def test_the_command_reads_and_writes_containers(command, tmp_path):
    np.savez(tmp_path / "s.npz", *ragged(1, 2))
    assert "z: absent" in command("run", OPTIONAL, "--input", "s=s.npz", "-o", "out.npz")
    with np.load(tmp_path / "out.npz") as outputs:
        assert list(outputs) == ["y", "t.0", "t.1"]
        assert_close(outputs["t.1"], ragged(1, 2)[1])


def test_the_command_tests_sequences(command, tmp_path):
    text = "g (seq(float[n, 2]) s) => (seq(float[]) t) { t = SequenceErase(s) }"
    folder = tmp_path / "test_data_set_0"
    folder.mkdir()
    (folder / "input_0.pb").write_bytes(numpy_helper.from_list(ragged(1, 2)).SerializeToString())
    for expected, words in [(ragged(1), "1 passed"), (ragged(1, 2), "should be 2 tensors"), (ragged(2), "'t.0'")]:
        (folder / "output_0.pb").write_bytes(numpy_helper.from_list(expected).SerializeToString())
        assert words in command("test", text)
    (folder / "input_0.pb").write_bytes(numpy_helper.from_array(random(1, 2)).SerializeToString())
    assert "not an ONNX sequence" in command("test", text)
