"""What is decided at launch: how many tasks a kernel has, and which of its variants runs."""

import json
import subprocess

import pytest

import tenon
from schedule.harness import Suite, read_steps
from support import random, refusal


def tasks(command, path, shape, threads):
    words = ["bench", path, "--profile", "--json", "--runs=1", "--warmup=0", f"--shape={shape}", f"--threads={threads}"]
    steps = json.loads(subprocess.run([command, *words], capture_output=True, check=True).stdout)["steps"]
    return {step["algorithm"].partition(",")[0]: step["tasks"] for step in steps}


def layers():
    suite = Suite()
    x = suite.step("Conv", suite.input(random(1, 64, 28, 28), shape=["batch", 64, 28, 28]), random(64, 64, 3, 3))
    suite.add("Conv", x, random(32, 64, 1, 1))
    return suite.model()


def test_one_image_is_shared_among_the_threads_of_the_run(tenon_command, tmp_path):
    tenon.compile(layers(), target="llvm -num-cores=1").save(tmp_path / "model.so")
    alone, shared = (tasks(tenon_command, tmp_path / "model.so", "1,64,28,28", threads) for threads in (1, 8))
    for algorithm in ("winograd F(4", "conv 1x1"):
        assert alone[algorithm] < 8 <= shared[algorithm]


def test_a_hint_must_name_an_axis_and_be_a_size(tenon_command, tmp_path):
    with pytest.warns(tenon.TenonWarning, match="no dynamic axis named 'bach'; they have 'batch'"):
        tenon.compile(layers(), typical_sizes={"bach": 4}, opt_level=0)
    assert "must be from 1" in refusal(tenon.compile, layers(), typical_sizes={"batch": 0}).message
    (tmp_path / "model.onnx").write_bytes(layers().SerializeToString())
    words = [tenon_command, "compile", "model.onnx", "-o", "model.so", "--typical", "4"]
    assert "as in batch=32" in subprocess.run(words, cwd=tmp_path, capture_output=True, text=True).stderr


def test_a_hint_decides_the_algorithm(tmp_path):
    suite = Suite()
    suite.add(
        "Conv", suite.input(random(1, 256, 4, 4), shape=["batch", 256, 4, 4]), random(256, 256, 3, 3), pads=[1] * 4
    )
    for batch in (1, 64):
        tenon.compile(suite.model(), target="llvm", typical_sizes={"batch": batch}).save(tmp_path / f"{batch}.so")
    one, many = (" ".join(algorithm for _, algorithm in read_steps(tmp_path / f"{batch}.so")) for batch in (1, 64))
    assert "F(4,3)" in many and "F(4,3)" not in one
