"""`tenon test`, on folders in the ONNX backend-test layout."""

import numpy as np
import pytest
from onnx import numpy_helper

from support import make_model, node, random


def write_case(cli, folder, model, *data_sets):
    """Each data set is (inputs, outputs), both lists of arrays or of (array, name)."""
    cli.model(model, f"{folder}/model.onnx")
    for number, data_set in enumerate(data_sets):
        path = cli.folder / folder / f"test_data_set_{number}"
        path.mkdir()
        for role, arrays in zip(("input", "output"), data_set, strict=True):
            for index, array in enumerate(arrays):
                tensor = numpy_helper.from_array(*array if isinstance(array, tuple) else [array])
                (path / f"{role}_{index}.pb").write_bytes(tensor.SerializeToString())


def write_identity(cli, folder, actual, expected):
    write_case(cli, folder, make_model([node("Identity", ["x"], ["y"])], {"x": actual}, ["y"]), ([actual], [expected]))


@pytest.mark.parametrize(
    ("actual", "expected", "options", "complaint"),
    [
        (np.float32([100.09, 9e-5]), np.float32([100, 0]), [], None),
        (
            np.float32([1, 100.2]),
            np.float32([1, 100]),
            [],
            "1 of 2 elements differ; the worst, at [1], is 100.2,",
        ),
        (np.float32([1, 100.2]), np.float32([1, 100]), ["--rtol", "1e-2"], None),
        (np.float32([9e-5, 0]), np.float32([0, 0]), ["--atol", "0"], "differ"),
        (np.float32([100, 0.01]), np.float32([100, 0]), [], "1 of 2"),
        (np.float16([1.008]), np.float16([1]), [], None),
        (np.float32([np.nan, np.inf]), np.float32([np.nan, np.inf]), [], None),
        (np.float32([np.nan, 1]), np.float32([1, np.nan]), [], "2 of 2"),
        (np.float32([3e38, -np.inf]), np.float32([np.inf, np.inf]), [], "2 of 2"),
        (np.array([2**60 + 1]), np.array([2**60]), [], "is 1152921504606846977, but should be 1152921504606846976"),
        (np.array([-1]), np.array([0]), ["--int-atol", "1"], None),
        (np.float32([1, 2]), np.float32([[1, 2]]), [], "is float32[2], but should be float32[1x2]"),
        (np.float32([1, 2]), np.float64([1, 2]), [], "should be float64[2]"),
    ],
)
def test_comparison(cli, actual, expected, options, complaint):
    write_identity(cli, "case", actual, expected)
    report = cli("test", "case", *options, status=1 if complaint else 0)
    assert report.endswith("0 passed, 1 failed\n" if complaint else "1 passed, 0 failed\n")
    assert (complaint or "ok   case") in report


def test_parents_are_searched_in_order_and_failures_do_not_stop_the_rest(cli):
    x = random(2)
    write_identity(cli, "all/case10", x, x)
    write_identity(cli, "all/case9", x, x)
    write_identity(cli, "all/broken/model", x, x)
    (cli.folder / "all/broken/model/model.onnx").write_text("not a model")
    (cli.folder / "all/loop").symlink_to(".")
    lines = cli("test", "all/", status=1).splitlines()
    assert [line for line in lines if not line.startswith(" ")] == [
        "FAIL all/broken/model",
        "ok   all/case9",
        "ok   all/case10",
        "2 passed, 1 failed",
    ]


def test_nothing_to_compare_is_never_a_pass(cli, dense):
    (cli.folder / "empty").mkdir()
    write_case(cli, "no_data", dense)
    write_case(cli, "no_outputs", dense, ([random(1, 4)], []))
    write_case(cli, "extra_output", dense, ([random(1, 4)], [random(1), random(1)]))
    report = cli("test", "absent", "empty", "no_data", "no_outputs", "extra_output", status=1)
    assert report.endswith("0 passed, 5 failed\n")


def test_each_data_set_gets_the_structure_that_its_inputs_ask_for(cli, summing):
    x, y = random(2, 3, 4), random(2, 3, 4, seed=1)
    data_sets = [([data, np.array([axis])], [data.sum(axis)]) for data, axis in [(x, 0), (x, 2), (y, 0)]]
    data_sets.append(([(np.array([1]), "axes"), (y, "x")], [y.sum(1)]))
    write_case(cli, "case", summing, *data_sets)
    assert cli("test", "case", "-O1").endswith("1 passed, 0 failed\n")
    assert "test_data_set_1, output 'y'" in cli("test", "case", "--const", "axes=0", status=1)


def test_wrong_usage_is_not_a_failed_case(cli):
    write_identity(cli, "all/case", random(1), random(1))
    assert "vax" in cli.refuses("test", "all", "--target", "vax", status=2)
