"""What `tenon bench` reports. No test depends on how long anything takes."""

import json
import re

import numpy as np

from support import make_model, node, random


def test_the_report_and_profile(cli, dense):
    report = cli("bench", cli.model(dense), "--shape", "x=8x4", "--runs", 4, "--threads", 1, "--profile")
    assert "1 thread," in report
    assert "input x: float32[8, 4]" in report
    assert re.search(r"4 runs: min [\d.]+ ms, median [\d.]+ ms, mean [\d.]+ ms", report)
    assert re.search(r"step +ms +share +GFLOP/s +GB/s +algorithm +layers\n", report)
    assert re.search(r"% .*dense", report)
    assert re.search(r"all +[\d.]+ 100.0%", report)


def test_json(cli, dense):
    report = json.loads(cli("bench", cli.model(dense), "--shape", "x=8x4", "--seconds", 0, "--json", "--profile"))
    assert (report["version"], report["runs"], report["inputs"]) == (1, 5, [{"name": "x", "shape": [8, 4]}])
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["max_ms"]
    assert report["min_ms"] <= report["mean_ms"] <= report["max_ms"]
    assert sum(step["flops"] for step in report["steps"]) >= 2 * 8 * 4 * 300
    assert any("dense" in step["layers"] for step in report["steps"])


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
