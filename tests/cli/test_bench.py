"""What `tenon bench` reports. No test depends on how long anything takes."""

import json
import re

import numpy as np
import pytest

from support import make_model, node, random, runnable_targets


def test_the_report_and_profile(cli, dense):
    report = cli("bench", cli.model(dense), "--shape", "x=8x4", "--runs", 4, "--threads", 1, "--profile")
    assert "1 thread," in report
    assert "input x: float32[8x4]" in report
    assert re.search(r"4 runs: min [\d.]+ ms, median [\d.]+ ms, mean [\d.]+ ms", report)
    assert re.search(r"step +ms +share +GFLOP/s +GB/s +roofline +bound +algorithm +layers\n", report)
    assert re.search(r"roofline: [\d.]+ GFLOP/s, [\d.]+ GB/s\n", report)
    assert re.search(r"\d% (compute|memory) .*dense", report)
    assert re.search(r"all +[\d.]+ 100.0%", report)


def test_json(cli, dense):
    report = json.loads(cli("bench", cli.model(dense), "--shape", "x=8x4", "--seconds", 0, "--json", "--profile"))
    assert (report["version"], report["runs"], report["inputs"]) == (1, 5, [{"name": "x", "shape": [8, 4]}])
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["max_ms"]
    assert report["min_ms"] <= report["mean_ms"] <= report["max_ms"]
    assert sum(step["flops"] for step in report["steps"]) >= 2 * 8 * 4 * 300
    assert any("dense" in step["layers"] for step in report["steps"])


@pytest.mark.parametrize("target", runnable_targets())
def test_each_step_is_held_against_the_nearer_limit(cli, dense, target):
    cli("compile", cli.model(dense), "--shape", "x=8x4", "--target", target, "-o", "model.so")
    report = json.loads(cli("bench", "model.so", "--runs", 1, "--json", "--profile", env={"TENON_CC": "absent"}))
    limits = report["limits"]
    for step in report["steps"]:
        seconds = {"compute": step["flops"] / limits["flops"], "memory": step["bytes"] / limits["bytes"]}
        assert step["limit_ms"] == pytest.approx(1e3 * max(seconds.values()))
        assert step["limit_ms"] == pytest.approx(1e3 * seconds[step["bound"]])


def test_a_step_of_symbolic_size_has_no_limit(cli, dense):
    steps = json.loads(cli("bench", cli.model(dense), "--runs", 1, "--json", "--profile"))["steps"]
    assert {(step["limit_ms"], step["bound"]) for step in steps} == {(0, None)}


def test_random_inputs_are_valid_indices_and_share_their_symbols(cli):
    nodes = [node("Gather", ["table", "ids"], ["rows"]), node("Mul", ["rows", "mask"], ["y"])]
    inputs = {"ids": (np.int64, ["batch", "length"]), "mask": (np.float32, ["batch", "length"])}
    cli("compile", cli.model(make_model(nodes, inputs, ["y"], {"table": random(2)})), "-o", "model.so")

    def shapes(*arguments):
        return [port["shape"] for port in json.loads(cli("bench", *arguments, "--runs", 1, "--json"))["inputs"]]

    assert shapes("model.so") == [[1, 1], [1, 1]]
    assert shapes("model.so", "--shape", "ids=2x64") == [[2, 64], [2, 64]]
    assert shapes("model.onnx", "--shape", "ids=2x64") == [[2, 64], [2, 64]]
    assert shapes("model.so", "--input", "mask=" + cli.array(random(3, 5))) == [[3, 5], [3, 5]]


def test_inputs_are_shown_with_the_types_that_the_model_takes(cli):
    nodes = [node("Gather", ["table", "ids"], ["y"])]
    model = cli.model(make_model(nodes, {"table": (np.float32, [2]), "ids": (np.int64, [3])}, ["y"]))
    report = cli("bench", model, "--runs", 1, "-O0", "--input", "table=" + cli.array(np.zeros(2, np.float64)))
    assert "input table: float32[2]\ninput ids: int64[3]\n" in report
