"""Strings and labels, against Python's own string methods and ONNX Runtime."""

import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tenon
from support import make_model, node, reference, refusal

LIST = (object, ["n"])


def strings(*values):
    return np.array(values, object)


def model_of(nodes, inputs, weights=None):
    model = make_model(nodes, inputs, [name for each in nodes for name in each.output], weights, 21)
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 4))
    return model


def check(model, *feeds, oracle=reference):
    for level in 0, 3:
        compiled = tenon.compile(model, opt_level=level)
        for feed in feeds:
            outputs = compiled.run(feed)
            for name, expected in oracle(model, feed).items():
                np.testing.assert_array_equal(outputs[name], expected, name, strict=True)


def test_strings_move_and_compare_with_constants():
    nodes = [
        node("Constant", [], ["one"], value_string="né"),
        node("Constant", [], ["few"], value_strings=["", "b", "né"]),
        node("Concat", ["x", "few", "weight"], ["all"], axis=0),
        node("Equal", ["all", "one"], ["same"]),
        node("Where", ["same", "empty", "all"], ["chosen"]),
        node("Gather", ["all", "places"], ["picked"]),
        node("Transpose", ["picked"], ["turned"]),
        node("ScatterElements", ["all", "twice", "empty"], ["blanked"]),
        node("Tile", ["x", "twice"], ["tiled"]),
        node("StringConcat", ["picked", "one"], ["joined"]),
        node("Equal", ["joined", "picked"], ["unchanged"]),
        node("StringConcat", ["x", "x"], ["doubled"]),
    ]
    weights = {"weight": strings("w", "b"), "empty": strings(""), "places": [[0, -1], [2, 1]], "twice": [2]}
    many = strings(*(f"word {i % 7001}" * (i % 5) for i in range(20000)))
    feeds = [{"x": strings("né", "", 'a\n"')}, {"x": many}, {"x": strings()}, {"x": strings("n", "né")}]
    check(model_of(nodes, {"x": LIST}, weights), *feeds)


def test_padding_is_the_empty_string():
    nodes = [node("Pad", ["x", "pads"], ["padded"]), node("Equal", ["padded", "empty"], ["blank"])]
    outputs = tenon.compile(model_of(nodes, {"x": LIST}, {"pads": [1, 0], "empty": strings("")}))(["a", ""])
    assert [each.tolist() for each in outputs] == [["", "a", ""], [True, False, True]]


def test_splitting():
    ways = [(delimiter, cuts) for delimiter in (None, ",", "é,") for cuts in (-1, 0, 2)]
    nodes = [
        node(
            "StringSplit", ["x"], [f"{way}", f"{way} counts"], delimiter=way[0], maxsplit=None if way[1] < 0 else way[1]
        )
        for way in ways
    ]

    def oracle(_, feed):
        expected = {}
        for delimiter, cuts in ways:
            parts = [(text if delimiter else text.strip()).split(delimiter, cuts) for text in feed["x"].flat]
            width = max(map(len, parts), default=0)
            padded = strings(*(part for each in parts for part in each + [""] * (width - len(each))))
            expected[f"{delimiter, cuts}"] = padded.reshape(*feed["x"].shape, width)
            expected[f"{delimiter, cuts} counts"] = np.array(list(map(len, parts)), np.int64).reshape(feed["x"].shape)
        return expected

    x = strings(["", " \t"], [" a  b\nc d ", ",a,,é,b,"], ["é,é,é,", "plain"])
    check(model_of(nodes, {"x": (object, ["n", 2])}), {"x": x}, {"x": x[:1]}, {"x": x[:0]}, oracle=oracle)


def test_normalizing():
    nodes = [
        node("StringNormalizer", ["x"], ["upper"], case_change_action="UPPER", stopwords=["ÉTÉ", "the"]),
        node("StringNormalizer", ["x"], ["lower"], case_change_action="LOWER"),
        node("StringNormalizer", ["x"], ["exact"], stopwords=["été"], is_case_sensitive=1),
    ]
    model = tenon.compile(model_of(nodes, {"x": (object, [1, "n"])}))
    outputs = [each.tolist() for each in model([["The", "été", "Ⱥßж@[`{"]])]
    assert outputs == [[["ȺßЖ@[`{"]], [["the", "été", "ⱥßж@[`{"]], [["The", "Ⱥßж@[`{"]]]
    assert [each.tolist() for each in model([["été"]])] == [[[""]], [["été"]], [[""]]]
    assert refusal(model, strings([b"\xc3("])).code == "invalid-value"


def test_numbers_to_strings_and_back():
    feeds = {
        "real": np.array([0.1, -1e20, 3, np.nan, np.inf, -np.inf, 1.25e-7], np.float32),
        "signed": np.array([-(2**63), 7]),
        "unsigned": np.array([2**64 - 1], np.uint64),
        "small": np.array([-128], np.int8),
        "text": strings("1e-5", "+INF", "-inf", "NaN", "3.14"),
        "whole": strings("-9007199254740993", "100.5", "7"),
    }
    nodes = [node("Cast", [name], [f"{name} text"], to=TensorProto.STRING) for name in list(feeds)[:5]]
    nodes += [node("CastLike", [f"{name} text", name], [f"{name} again"]) for name in list(feeds)[:4]]
    nodes += [node("Cast", ["text"], ["half"], to=TensorProto.FLOAT16), node("CastLike", ["whole", "signed"], ["n"])]
    model = model_of(nodes, feeds)
    check(model, feeds)
    for harmful in "seven", "", "7 8", "1e30", "9223372036854775808":
        error = refusal(tenon.compile(model).run, feeds | {"whole": strings("1", "2", harmful)})
        assert (error.code, error.op) == ("invalid-value", "CastLike")


PATTERNS = r"""
    (a|b|)*c? a{2} a{2,} (ab){0,2} a{,2} a{1 .* (?s).* .+?b ^a$ (?m)a$\n^b a$\n^b \Aa.\z a\b.\bb a\Bb [^a] []a]+ [a-]+
    [\d\s]+ [^\W_]+ \S+ [[:alpha:][:digit:]]+ [[:^lower:]]+ (?i)ab (?i:a)b a(?i)b|aa (?i)[^a]+ (?i)k (?i)\W (?i)a(?-i)b
    é. [à-ÿ]+ \x61\x{e9}? \141\n?b \Qa.\E+ a\.? (?P<name>a)(?:b) (a*)*b (a|ab)(c|bcd)? ()* a** \1 (a [a a) [b-a] a{1001}
""".split()  # noqa: SIM905
TEXTS = strings(
    *"a b c aa ab Ab aB AA aaa abab abc abcd a{,2} a{1 ] a- a. a.. 12 a1 _ é éé aé é\U0001f600 k \u212a".split(),  # noqa: SIM905
    *["", "a\nb", "a b", "1 \t", "\n", "a" * 5000],
)


def match(pattern):
    return node("RegexFullMatch", ["x"], [f"/{pattern}/"], pattern=pattern)


def test_regular_expressions_agree_with_re2():
    valid = PATTERNS[: PATTERNS.index("a**")]
    check(model_of([match(pattern) for pattern in ["", *valid]], {"x": LIST}), {"x": TEXTS})


@pytest.mark.parametrize("pattern", [*PATTERNS[PATTERNS.index("a**") :], "*", "a\\", "(?=a)", "[[:no:]]"])
def test_invalid_patterns_are_refused(pattern):
    assert refusal(tenon.compile, model_of([match(pattern)], {"x": LIST})).code == "invalid-attribute"


@pytest.mark.parametrize("pattern", [r"\pL", r"[\P{Greek}]", "(?i)é", "(a{1000}){1000}", "(" * 201])
def test_patterns_beyond_the_matcher_are_refused(pattern):
    assert refusal(tenon.compile, model_of([match(pattern)], {"x": LIST})).code == "unsupported-attribute"


def test_labels_and_features():
    def ml(op, inputs, output, **attributes):
        return node(op, inputs, [output], domain="ai.onnx.ml", **attributes)

    words = [f"w{i}" for i in range(1000)]
    nodes = [
        ml("LabelEncoder", ["x"], "ids", keys_strings=["", *words], values_int64s=range(1001)),
        ml("LabelEncoder", ["ids"], "names", keys_int64s=[0, 5], values_strings=["none", ""], default_string="?"),
        ml("LabelEncoder", ["real"], "swapped", keys_floats=[np.nan, 2.0], values_floats=[1.0, 3.0]),
        ml("CategoryMapper", ["x"], "numbered", cats_strings=["w4", "other"], cats_int64s=[9, 1], default_int64=4),
        ml("CategoryMapper", ["numbered"], "named", cats_strings=["nine"], cats_int64s=[9], default_string="no"),
        ml("ArrayFeatureExtractor", ["x", "places"], "picked"),
        ml("Scaler", ["ids"], "scaled", offset=[1.5], scale=[0.5]),
        ml("Binarizer", ["scaled"], "positive", threshold=1.0),
    ]
    feeds = {"x": strings(["w4", ""], ["w999", "w1000"]), "real": np.array([2, np.nan, 0], np.float32)}
    check(model_of(nodes, feeds | {"x": (object, ["n", 2])}, {"places": [1, 1, 0]}), feeds)


@pytest.mark.parametrize(
    "layer",
    [
        node("Add", ["x", "x"], ["y"]),
        node("Less", ["x", "x"], ["y"]),
        node("ReduceMax", ["x"], ["y"]),
        node("MatMul", ["x", "x"], ["y"]),
        node("TopK", ["x", "one"], ["y", "z"]),
        node("Reshape", ["one", "x"], ["y"]),
        node("Gather", ["one", "x"], ["y"]),
        node("Pow", ["one", "x"], ["y"]),
        node("ScatterElements", ["x", "one", "x"], ["y"], reduction="add"),
        node("ScatterElements", ["x", "one", "x"], ["y"], reduction="max"),
        node("RandomUniformLike", ["x"], ["y"]),
        node("StringConcat", ["x", "one"], ["y"]),
        node("StringSplit", ["one"], ["y", "z"]),
    ],
    ids=lambda layer: layer.op_type,
)
def test_strings_are_not_numbers(layer):
    error = refusal(tenon.compile, model_of([layer], {"x": (object, [1])}, {"one": [1]}))
    assert (error.code, error.op) == ("type-mismatch", layer.op_type)


def test_what_python_may_pass():
    source = model_of([node("Identity", ["x"], ["y"])], {"x": LIST})
    model = tenon.compile(source)
    for given in ["a", "é"], np.array(["a", "é"]), strings(b"a", "é".encode()), strings("é", "", "a")[::-2]:
        assert model(given).tolist() == ["a", "é"]
    assert model([]).shape == (0,)
    assert refusal(model, [1.5]).code == refusal(model, strings("a", 1)).code == "type-mismatch"
    assert refusal(model, strings("a\0b")).code == "invalid-argument"
    assert refusal(tenon.compile, source, constants={"x": ["a"]}).code == "unsupported-type"


def test_the_command_and_the_text_form(tenon_command, tmp_path):
    def command(*arguments):
        return subprocess.run([tenon_command, *arguments], capture_output=True, text=True, cwd=tmp_path, check=False)

    nodes = [node("StringConcat", ["x", "end"], ["y"]), node("StringSplit", ["y"], ["parts", "counts"]), match("a.+")]
    onnx.save(model_of(nodes, {"x": LIST}, {"end": strings("\x1b!")}), tmp_path / "model.onnx")
    (tmp_path / "model.tir").write_text(command("ir", "--weights", "model.onnx").stdout)
    np.save(tmp_path / "x.npy", np.array(["a 😀", ""], ">U5"))
    for source in "model.onnx", "model.tir":
        summary = command("run", source, "--input", "x.npy").stdout
        assert 'y: string[2] = "a 😀' in summary
        assert "\x1b" not in summary
        assert command("run", source, "--input", "x.npy", "-o", "y.npz").returncode == 0
        with np.load(tmp_path / "y.npz") as saved:
            outputs = [saved[name] for name in saved]
    assert outputs[1].tolist() == [["a", "😀\x1b!"], ["\x1b!", ""]]
    assert command("bench", "model.onnx", "--runs", "1").returncode == 0

    folder = tmp_path / "test_data_set_0"
    folder.mkdir()
    for index, output in enumerate(outputs):
        onnx.save_tensor(numpy_helper.from_array(output), folder / f"output_{index}.pb")
    for given, status in ("a 😀", 0), ("a b", 1), ("a\0", 1):
        onnx.save_tensor(numpy_helper.from_array(strings(given, "")), folder / "input_0.pb")
        assert command("test", ".").returncode == status


@pytest.mark.parametrize("element", ["1", 'hex"0100000000000000"'])
def test_text_cannot_forge_a_string(element, tenon_command, tmp_path):
    onnx.save(model_of([node("Pad", ["x", "pads"], ["y"])], {"x": LIST}, {"pads": [1, 0]}), tmp_path / "model.onnx")
    text = subprocess.run([tenon_command, "ir", tmp_path / "model.onnx"], capture_output=True, text=True, check=True)
    assert tenon.compile(text.stdout.encode())(["a"]).tolist() == ["", "a"]
    forged = text.stdout.replace("data=0", f"data={element}")
    assert forged != text.stdout
    refusal(tenon.compile, forged.encode())
