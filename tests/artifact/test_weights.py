"""Weights are stored once, checked and packed at load. A loaded model does not depend on its file."""

import os
import pickle
import re
import shutil

import numpy as np
import pytest

import tenon
from artifact.harness import call
from schedule.harness import read_steps
from support import assert_close, make_model, node, random, reference

ALL = "llvm -mcpu=all"


def layers():
    """Winograd, a scaled strided convolution, float16 weights, a table that is also a matrix, and two halves of one."""
    x, rows = random(1, 64, 20, 20), np.int64([3, 999])
    nodes = [
        node("Conv", ["x", "filters"], ["a"], pads=[1] * 4),
        node("Conv", ["a", "strided"], ["b"], strides=[2, 2]),
        node("Mul", ["b", "scale"], ["y"]),
        node("Gather", ["table", "rows"], ["embedded"]),
        node("Cast", ["half"], ["wide"], to=1),
        node("MatMul", ["embedded", "wide"], ["hidden"]),
        node("Gemm", ["hidden", "table"], ["logits"], transB=1),
        node("Split", ["both"], ["left", "right"], axis=1),
        node("MatMul", ["hidden", "left"], ["q"]),
        node("MatMul", ["hidden", "right"], ["k"]),
    ]
    weights = {
        "filters": random(128, 64, 3, 3) / 24,
        "strided": random(67, 128, 3, 3) / 34,
        "scale": random(67, 1, 1),
        "table": random(1000, 256),
        "half": random(256, 256, dtype=np.float16) / 16,
        "both": random(256, 512),
    }
    feeds = {"x": x, "rows": rows}
    return make_model(nodes, feeds, ["y", "logits", "q", "k"], weights), feeds


def weights_section(path):
    found = re.search(r"\.tenon\.weights +\w+ +\w+ +(\w+) +(\w+)", call("readelf", "-SW", path))
    return int(found[1], 16), int(found[2], 16)


def assert_same(actual, expected):
    for name, value in expected.items():
        np.testing.assert_array_equal(actual[name], value)


def damage(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1]))


@pytest.fixture(scope="module", params=["native", ALL])
def artifact(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "model.so"
    tenon.compile_to_file(layers()[0], path, target=request.param)
    return path


def test_weights_take_what_they_take_in_the_source(artifact):
    model, feeds = layers()
    assert any("winograd" in algorithm for _, algorithm in read_steps(artifact))
    assert weights_section(artifact)[1] < 1.1 * model.ByteSize()
    actual = tenon.load(artifact).run(feeds)
    for name, expected in reference(model, feeds).items():
        assert_close(actual[name], expected, label=name)
    assert_same(tenon.load(artifact, mapped=True).run(feeds), actual)


def test_prepacked_weights_give_the_same_bits(tmp_path):
    model, feeds = layers()
    tenon.compile_to_file(model, tmp_path / "model.so", prepack=True)
    assert "tenon_packings" not in call("nm", "-D", tmp_path / "model.so")
    assert_same(tenon.load(tmp_path / "model.so", mapped=True).run(feeds), tenon.compile(model).run(feeds))


def test_emitted_c_takes_winograd_only_on_request(tmp_path):
    sizes = []
    for prepack in (False, True):
        tenon.emit_c(layers()[0], tmp_path, prepack=prepack)
        sizes.append((tmp_path / "model.c.weights").stat().st_size)
        assert (b"winograd" in (tmp_path / "model.c.weights").read_bytes()) == prepack
    assert sizes[0] < sizes[1]


def test_one_wrong_bit_is_refused(artifact, tmp_path):
    begin, size = weights_section(artifact)
    for offset in [*range(begin, begin + size, size // 23), begin + size - 1]:
        damage(path := shutil.copy(artifact, tmp_path / "damaged.so"), offset)
        with pytest.raises(tenon.TenonError, match="the checksum of its weights is wrong"):
            tenon.load(path)


def test_a_loaded_model_outlives_its_file(artifact, tmp_path):
    feeds, path = layers()[1], shutil.copy(artifact, tmp_path / "live.so")
    model = tenon.load(path)
    expected = model.run(feeds)
    for spoil in (lambda: path.write_bytes(bytes(artifact.stat().st_size)), lambda: os.truncate(path, 0)):
        spoil()
        assert_same(model.run(feeds), expected)
    assert_same(pickle.loads(pickle.dumps(model)).run(feeds), expected)
    model.save(tmp_path / "saved.so")
    assert (tmp_path / "saved.so").read_bytes() == artifact.read_bytes()


def test_large_sources_leave_memory_and_are_checked_when_read_again(tmp_path):
    x, weights = random(1, 1024), {name: random(1024, 1536, seed=ord(name)) for name in "ab"}
    nodes = [node("MatMul", ["x", name], [f"{name}_out"]) for name in weights]
    path = tmp_path / "model.so"
    tenon.compile_to_file(make_model(nodes, {"x": x}, ["a_out", "b_out"], weights), path, target=ALL)
    original = path.read_bytes()
    kept, orphan = tenon.load(path), tenon.load(path)
    kept.save(tmp_path / "saved.so")
    assert (tmp_path / "saved.so").read_bytes() == original
    damage(path, len(original) - 100_000)
    with pytest.raises(tenon.TenonError, match="the checksum of its weights is wrong"):
        tenon.load(path)
    for copy in (lambda: orphan.save(tmp_path / "saved.so"), lambda: pickle.dumps(orphan)):
        with pytest.raises(tenon.TenonError, match="has been overwritten"):
            copy()
    for model in (orphan, pickle.loads(pickle.dumps(kept))):
        for actual, w in zip(model(x), weights.values(), strict=True):
            assert_close(actual, x @ w)
