"""Operators that the user supplies in C."""

import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import tenon
from onnx_cases import Cases, branch
from support import assert_close, node, random, refusal

REPEAT = "my.Repeat(T[..., n], float32[n]; int times = 2, float shift = -1.5e-1) -> T[..., times*n], int64[]"
DESCRIBE = "my.Describe(; ints whole, floats real, string text, tensor table) -> float64[4]"
SOURCE = r"""
#include <tenon/operator.h>
#include <string.h>

int shared_by_both_operators = 1;

const char *Repeat(const tenon_call *call) {
    const tenon_operand *x = &call->inputs[0], *y = &call->outputs[0];
    const float *in = x->data, *scale = call->inputs[1].data, *shift = call->attributes[1].data;
    int64_t n = x->dims[x->rank - 1], width = y->dims[y->rank - 1];
    if (x->dtype != 1)
        return "it takes only float32";
    for (int64_t i = 0; i < y->count; i++)
        ((float *)y->data)[i] = in[i / width * n + i % n] * scale[i % n] + *shift;
    *(int64_t *)call->outputs[1].data = x->count;
    return NULL;
}

static const char *Describe(const tenon_call *call) {
    const tenon_operand *given = call->attributes;
    double *y = call->outputs[0].data;
    y[0] = ((int64_t *)given[0].data)[given[0].count - 1];
    y[1] = ((float *)given[1].data)[1];
    y[2] = strlen(given[2].data);
    y[3] = ((int16_t *)given[3].data)[given[3].dims[1]];
    return NULL;
}
"""
OPERATORS = {REPEAT: SOURCE, DESCRIBE: SOURCE}
SCALE = random(3)


def repeated(x, times=2, shift=-0.15):
    return np.tile(x * SCALE + np.float32(shift), times)


def repeating(x, scale=SCALE, shape=None, **attributes):
    cases = Cases()
    cases.add("Repeat", cases.input(x, shape=shape), scale, domain="my", name="culprit", **attributes)
    return cases


@pytest.mark.parametrize("opt_level", [0, 3])
def test_symbolic_sizes_attributes_and_fused_neighbours(opt_level):
    cases = Cases()
    x = cases.step("Transpose", cases.input(random(3, 2, 5), shape=["n", "a", "b"]))
    y, count = cases.step("Repeat", cases.step("Neg", x), SCALE, domain="my", times=3, shift=1.0, outputs=2)
    cases.add("Relu", y)
    cases.outputs.append(count)
    cases.add("Repeat", x, SCALE, domain="my")
    table = numpy_helper.from_array(np.arange(6, dtype=np.int16).reshape(2, 3))
    cases.add("Describe", domain="my", whole=[4, 9], real=[0.5, 0.25], text="seven..", table=table)
    model = tenon.compile(cases.model(), operators=OPERATORS, opt_level=opt_level)
    assert model.outputs[0].shape == ("b", "a", "3 * n")
    for data in (random(3, 2, 5), random(3, 40, 1), random(3, 0, 2)):
        expected = np.maximum(repeated(-data.T, 3, 1), 0), np.array(data.size), repeated(data.T), [9, 0.25, 7, 3.0]
        for actual, wanted in zip(model(data), expected, strict=True):
            assert_close(actual, np.asarray(wanted))
    error = refusal(model, random(4, 1, 1))
    assert (error.code, error.op) == ("shape-mismatch", "Repeat")


def test_inside_a_branch():
    cases = Cases()
    x, scale = cases.input(random(2, 3)), cases.input(SCALE)
    inner = branch([node("Repeat", [x, scale], ["t"], domain="my")], "t")
    cases.add("If", cases.input(np.array(True)), then_branch=inner, else_branch=branch([], x))
    model = tenon.compile(cases.model(), operators=OPERATORS)
    assert_close(model(random(2, 3), SCALE, True), repeated(random(2, 3)))
    assert_close(model(random(2, 3), SCALE, False), random(2, 3))


def test_it_can_replace_a_standard_operator():
    cases = Cases()
    cases.add("Relu", cases.input(random(1)))
    source = "const char *Relu(const tenon_call *call) { *(float *)call->outputs[0].data = 7; return 0; }"
    assert tenon.compile(cases.model(), operators={"Relu(float32[1]) -> float32[]": source})(random(1)) == 7


def test_the_command_makes_an_artifact_that_stands_alone(tenon_command, tmp_path):
    def command(*words):
        return subprocess.run([tenon_command, *words], cwd=tmp_path, capture_output=True, text=True, check=False)

    onnx.save(repeating(random(2, 3), shape=["batch", 3]).model(), tmp_path / "model.onnx")
    (tmp_path / "a=b.c").write_text(SOURCE)
    option = "--operator", f"{REPEAT}=a=b.c"
    assert "--operator" in command("check", "model.onnx").stderr
    assert command("check", "model.onnx", "--operator", REPEAT).returncode == 2
    # The IR names the operator, but its code comes only from the option.
    (tmp_path / "model.tir").write_text(command("ir", "model.onnx", "--weights", *option).stdout)
    assert "no source was given" in command("compile", "model.tir", "-o", "model.so").stderr
    assert command("compile", "model.tir", "-o", "model.so", *option).returncode == 0
    (tmp_path / "a=b.c").unlink()
    assert_close(tenon.load(tmp_path / "model.so")(random(4, 3)), repeated(random(4, 3)))


def test_its_complaint_ends_the_run():
    x = random(2, 3, dtype=np.float64)
    error = refusal(tenon.compile(repeating(x).model(), operators=OPERATORS), x)
    assert (error.code, error.layer, error.message) == ("operator-failed", "culprit", "it takes only float32")


@pytest.mark.parametrize(
    ("cases", "code"),
    [
        (repeating(random(2, 4)), "shape-mismatch"),
        (repeating(random()), "shape-mismatch"),
        (repeating(random(3), SCALE.astype(np.float64)), "type-mismatch"),
        (repeating(random(3), times=-1), "shape-mismatch"),
        (repeating(random(3), times=0.5), "invalid-attribute"),
        (repeating(random(3), other=1), "unsupported-attribute"),
        (repeating(random(3), outputs=3), "invalid-model"),
    ],
)
def test_a_node_that_does_not_fit_is_named(cases, code):
    error = cases.refusal(operators=OPERATORS)
    assert (error.code, error.layer) == (code, "culprit")


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ("", "expected"),
        ("my.Op(T[n])", "'->'"),
        ("my.Op(T[n]) -> T[m]", "'m' is not declared"),
        ("my.Op(T[n]) -> U[n]", "'U' occurs in no input"),
        ("my.Op(T[n]) -> T[...]", "'...' occurs in no input"),
        ("my.Op(float[n]) -> float[n]", "element type"),
        ("my.Op(T[n]; string mode = 1) -> T[n]", "default"),
        ('"my.a-b"(T[n]) -> T[n]', "C function"),
        ("my.Op(T[n]) -> T[n] T[n]", "the end"),
    ],
)
def test_wrong_declarations(declaration, words):
    error = repeating(random(3)).refusal(operators={declaration: ""})
    assert error.code == "bad-operator"
    assert words in error.message


@pytest.mark.parametrize(
    ("source", "words"), [("\nnonsense", "source of Repeat:2"), ("", "Repeat"), ("int Repeat;", "Repeat")]
)
def test_wrong_sources(source, words):
    error = repeating(random(3)).refusal(operators={REPEAT: source})
    assert error.code == "compiler-failed"
    assert words in error.message
    assert "custom operators" in error.help
