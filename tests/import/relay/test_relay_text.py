"""Relay's text as a model: its spellings, its errors and its limits."""

import numpy as np
import pytest

import tenon
from support import random, refusal

X = random(2, 3)
MAIN = "def @main(%x: Tensor[(2, 3), float32]) {{\n{}\n}}\n"
LOOP = """#[version = "0.0.5"]
def @twice[T](%f: fn (T) -> T, %x: T) -> T { %f(%f(%x)) }
def @main(%rows: Tensor[(?, 3), float32], %n: int32) {
  let %grow = fn (%i: int32, %all: Tensor[(?, 3), float32]) {
    if (%i < %n) { %grow(%i + 1, concatenate((%all, @twice(fn (%y) { %y * 2f }, %rows)))) } else { (%i, %all) }
  };
  %grow(0, %rows).1
}"""
OLD = """v0.0.4
// Statements end with their lines, and padding has its value as an attribute.
fn (%x: Tensor[(2, 3), float32]) -> Tensor[(2, 4), float32] {
  %0 = nn.pad(%x, pad_value=1.5f, pad_width=[[0, 0], [1, 0]]) /* ty=Tensor[(2, 4), float32] */
  %1 = (%0, %x)
  negative(%1.0)
}"""


def checked(body):
    return refusal(tenon.check, MAIN.format(body).encode())


def test_loops_closures_and_generic_functions():
    model = tenon.compile(LOOP.encode(), opt_level=0)
    for count in (0, 2):
        np.testing.assert_array_equal(model(X, np.int32(count)), np.concatenate([X, *[X * 4] * count]))


def test_the_older_spelling():
    expected = -np.pad(X, ((0, 0), (1, 0)), constant_values=1.5)
    np.testing.assert_array_equal(tenon.compile(OLD.encode(), opt_level=0)(X), expected)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_as_editors_save_it(tmp_path, encoding, newline):
    (tmp_path / "model.relay").write_text(OLD, encoding, newline=newline)
    assert tenon.ir(tmp_path / "model.relay") == tenon.ir(OLD.encode())


def test_shapes_and_values_can_be_given():
    signature = tenon.check(LOOP.encode(), shapes={"rows": ("batch", 3)}, constants={"n": 1})
    assert list(map(str, signature.inputs)) == ["rows: float32[batch, 3]"]


def test_a_type_error_shows_its_line_and_where_the_sizes_came_from():
    error = checked("%0 = transpose(%x);\n%1 = nn.relu(%0);\n%2 = add(%1, %x);\n%2")
    assert (error.code, error.layer, error.op) == ("shape-mismatch", "%2", "add")
    assert "line 4 is `%2 = add(%1, %x);`" in error.message
    assert any("%0" in note for note in error.notes)


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ("add(%x, %y)", "invalid-relay", "line 2: %y is not defined"),
        ("add(%x, ", "invalid-relay", "expected an expression"),
        ("add(%x)", "invalid-attribute", "'rhs'"),
        ("add(%x, 1)", "type-mismatch", "int32"),
        ("add(%x, 1e39f)", "invalid-relay", "not a number that its type can hold"),
        ("nn.relu(%x, slope=2)", "unsupported-attribute", "slope"),
        ("nn.softmax(%x, axis=2)", "invalid-axis", "2"),
        ("nn.magic(%x)", "unsupported-operator", "te.compute"),
        ("add(%x, meta[relay.Constant][0])", "invalid-relay", "mod.astext()"),
        ("(%x, %x).2", "type-mismatch", "a tuple of 2"),
        ("ref(%x)", "invalid-relay", "does not offer"),
        ("add(@main(%x), %x)", "unsupported-operator", "while_loop"),
        ("let %y: Tensor[(3, 2), float32] = %x; %y", "shape-mismatch", "is declared as"),
        ('tenon.ir(%x, text="tenon-ir 2\\ninput %a: float32[6]\\noutput y = %a")', "type-mismatch", "was made for"),
        ("(" * 300 + "%x" + ")" * 300, "invalid-relay", "nested more than 200"),
        ("if (True) {" * 65 + "%x" + "} else { %x }" * 65, "too-large", "nested more than 64"),
        (
            "%0 = (%x, %x);" + "".join(f"%{i + 1} = (%{i}, %{i});" for i in range(40)) + "%40",
            "too-large",
            "a tuple has",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_and_limits(body, code, words):
    error = checked(body)
    assert error.code == code and words in str(error)
