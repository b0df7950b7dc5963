"""`tenon compare`, and the options that help to find a wrong number by hand."""

import numpy as np
import pytest

from support import assert_close, make_model, node, random, reference


@pytest.fixture
def faulty(cli):
    """The command as linked with faulty_pass.c."""
    return type(cli)(cli.program + "_faulty", cli.folder)


def network(batch=1):
    """Convolutions with a residual path around `centre` and `gate`, which the faulty pass gets wrong."""
    nodes = [
        node("Conv", ["x", "w0"], ["a"], name="stem", pads=[1] * 4),
        node("Tanh", ["a"], ["b"], name="squash"),
        node("Conv", ["b", "w1"], ["c"], name="middle"),
        node("Sigmoid", ["c"], ["d"], name="soften"),
        node("Sub", ["d", "mean"], ["e"], name="centre"),
        node("Relu", ["e"], ["f"], name="gate"),
        node("Add", ["f", "b"], ["g"], name="residual"),
        node("Conv", ["g", "w2"], ["h"], name="head"),
        node("Softmax", ["h"], ["y"], name="classes", axis=1),
    ]
    weights = {
        "w0": random(8, 3, 3, 3) / 4,
        "w1": random(8, 8, 1, 1),
        "mean": random(8, 1, 1) / 4 + 0.5,
        "w2": random(5, 8, 1, 1),
    }
    return make_model(nodes, {"x": (np.float32, [batch, 3, 6, 6])}, ["y"], weights)


def all_values(model, feeds):
    copy = type(model).FromString(model.SerializeToString())
    for name in "abcdefgh":
        copy.graph.output.add().name = name
    return reference(copy, feeds)


X = random(1, 3, 6, 6)


def test_a_sound_compiler_agrees(cli):
    assert cli("compare", cli.model(network())) == "the outputs agree with -O0, and hold no NaN or infinity\n"


@pytest.mark.parametrize("batch", [1, "n"])
def test_a_planted_fault_is_traced_to_its_pass_and_layer_and_cut_down(cli, faulty, batch):
    arguments = cli.model(network(batch)), "--input", cli.array(X)
    report = faulty.call("compare", *arguments, "--reproducer", "cut", status=1).stdout
    assert report.startswith("error[wrong-number]: Relu 'gate': the values diverge from -O0 here")
    assert "at the stage 'reassociate': in 'f'" in report
    assert "agree" in faulty("compare", *arguments, "--disable-pass", "reassociate")

    text = (cli.folder / "cut/model.tir").read_text()
    assert {line.split()[-1] for line in text.splitlines() if " @ " in line} == {"centre", "gate"}
    again = "compare", "cut/model.tir", "--input", "cut/inputs.npz", "--reference", "cut/expected.npz"
    assert "Relu 'gate'" in faulty.call(*again, status=1).stdout
    assert "agree with the reference" in cli(*again)


def test_exposing_a_value_would_have_hidden_that_fault(cli, faulty):
    expected = all_values(network(), {"x": X})
    arguments = cli.model(network()), "--input", cli.array(X)
    assert np.abs(faulty.run(*arguments)["y"] - expected["y"]).max() > 0.01
    outputs = faulty.run(*arguments, "--output-value", "e", "--output-value", "middle", "--output-value", "y")
    assert list(outputs) == ["y", "e", "middle"]
    for name, value in zip("yec", outputs.values(), strict=True):
        assert_close(value, expected[name])


def test_rounding_in_a_fast_kernel_is_blamed_on_the_schedules(cli):
    nodes = [node("Neg", ["x"], ["a"]), node("Conv", ["a", "w"], ["b"], name="conv"), node("Abs", ["b"], ["y"])]
    model = cli.model(make_model(nodes, {"x": random(1, 32, 18, 18)}, ["y"], {"w": random(32, 32, 3, 3)}))
    report = cli.call("compare", model, "--rtol", "0", "--atol", "0", status=1).stdout
    assert "Conv 'conv'" in report
    assert "'schedules'" in report


def test_saved_values_name_the_first_layer_that_differs(cli):
    values = all_values(network(), {"x": X})
    arguments = "compare", cli.model(network()), "--input", cli.array(X), "--reference"
    assert "agree with the reference" in cli(*arguments, cli.array(values["y"], "y.npy"))

    np.savez(cli.folder / "other.npz", **{name: value + (name >= "c") for name, value in values.items()})
    report = cli.call(*arguments, "other.npz", status=1).stdout
    assert "Conv 'middle': the values diverge from the reference here, at -O0 too: in 'c', 288 of 288" in report
    assert "its inputs agree" in report

    report = cli.call(*arguments, "h=" + cli.array(values["h"][0], "h.npy"), status=1).stdout
    assert "Conv 'head'" in report
    assert "it is float32[1x5x6x6], but should be float32[5x6x6]" in report
    assert "an earlier layer may be the cause" in report

    refusal = cli.call(*arguments, "z=y.npy", status=1).stderr
    assert "error[unknown-value]: no reference has the name of a value" in refusal


def test_nan_is_followed_back_from_the_output(cli):
    nodes = [
        node("Log", ["x"], ["harmless"], name="discarded"),
        node("IsNaN", ["harmless"], ["mask"]),
        node("Where", ["mask", "x", "harmless"], ["clean"]),
        node("Sqrt", ["clean"], ["root"], name="root"),
        node("Exp", ["root"], ["y"]),
    ]
    model = cli.model(make_model(nodes, {"x": random(3)}, ["y"]))
    x = cli.array(np.float32([-1, 2, 3]))
    report = cli.call("compare", model, "--input", x, "--reproducer", "cut", status=1).stdout
    assert "error[not-a-number]: Sqrt 'root': NaN starts here, at -O0 too: 1 of the 3 elements" in report
    assert np.isnan(cli.run("cut/model.tir", "--input", "cut/inputs.npz")["root"]).tolist() == [True, False, False]
    x = cli.array(np.float32([np.nan, 2, 3]))
    assert "Input 'x'" in cli.call("compare", model, "--input", x, status=1).stdout


def test_an_infinity_is_followed_back_too(cli):
    nodes = [node("Exp", ["x"], ["grown"], name="growth"), node("Neg", ["grown"], ["y"])]
    model, x = cli.model(make_model(nodes, {"x": random(3)}, ["y"])), cli.array(np.float32([1, 100, 3]))
    y = cli.array(-np.float32([np.e, np.inf, np.e**3]), "y.npy")
    for options in ([], ["--reference", y]):
        report = cli.call("compare", model, "--input", x, *options, status=1).stdout
        assert "error[not-finite]: Exp 'growth': infinity starts here, at -O0 too: 1 of the 3 elements" in report


@pytest.mark.parametrize(("large", "wrong"), [(0, 0.1), (1, 0.1), (900_000, 0.1), (0, np.inf), (0, np.nan)])
def test_one_wrong_element_in_a_million_is_seen_beside_outliers_and_masks(cli, large, wrong):
    x = random(1_000_000)
    x[:large] = -1e12
    y = x.copy()
    y[-2] += wrong
    arguments = cli.identity(x.shape), "--input", cli.array(x), "--reference", cli.array(y, "y.npy")
    assert "1 of 1000000 elements differ; the worst, at [999998]" in cli.call("compare", *arguments, status=1).stdout


def test_an_input_that_decides_structure_is_fixed(cli, summing):
    axes = cli.array(np.int64([2]), "axes.npy")
    assert "agree" in cli("compare", cli.model(summing), "--input", f"axes={axes}")


def test_a_layer_of_ir_text_stands_for_its_last_value(cli):
    (cli.folder / "model.tir").write_text(cli("ir", cli.model(network()), "--after", "import", "--weights"))
    outputs = cli.run("model.tir", "--input", cli.array(X), "--output-value", "middle")
    assert_close(outputs["middle"], all_values(network(), {"x": X})["c"])


def test_a_model_without_layers_can_be_compared(cli):
    model, x = cli.model(make_model([], {"x": random(2)}, ["x"])), cli.array(np.float32([np.nan, 1]))
    assert "Input 'x'" in cli.call("compare", model, "--input", x, "--reproducer", "cut", status=1).stdout
    assert "Output 'x'" in cli.call("compare", model, "--reference", x, status=1).stdout


def test_a_disabled_pass_does_not_run(cli):
    model = cli.model(network())
    assert "fused" in cli("ir", model)
    assert "fused" not in cli("ir", model, "--disable-pass", "fuse")
    assert cli("ir", model, "--disable-pass", "layout").count("transpose") > cli("ir", model).count("transpose")


def test_wrong_names_are_refused(cli):
    model = cli.model(network())
    assert "use one of dead-code" in cli.refuses("ir", model, "--disable-pass", "fusion", status=2)
    assert "error[unknown-value]" in cli.refuses("check", model, "--output-value", "nothing")
    assert "exists already" in cli.refuses("compare", model, "--reproducer", model)
