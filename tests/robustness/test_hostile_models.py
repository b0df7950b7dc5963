"""Whatever a model asks for, compiling it ends within 20 s and 4 GiB: in an artifact, or in status 1 and a message."""

import json
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tenon
from robustness import hostile, vast
from support import assert_close, make_model, node, random, reference

SAMPLES = Path(__file__).parents[1] / "compatibility/0.1"
IS_SANITIZED = "sanitize" in os.environ.get("TENON_CFLAGS", "")
COSTLY = {"nest: loops that each double the work", "constant: joined", "nest: sizes", "nest: functions that double"}
LIMIT_IN_MESSAGE = {
    "constant: sparse": "the limit is 268435456",
    "constant: in text": "at most 268435456 elements",
    "size: rank": "the limit is 12",
    "nest: branches": "the limit is 64",
    "nest: branches within functions": "more than 64 deep",
    "nest: functions": "more than 128 deep",
    "nest: functions that double": "more than 1000000 nodes",
    "nest: loops that each double the work": "more than 2000000 operations",
}


def impose_limits():
    """The time is the processor's, so a busy machine changes nothing. The sanitizers need more of both."""
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30, 1 << 30))


@pytest.fixture
def attempt(tenon_command, tmp_path):
    """Gives a model to a subcommand under the limits. Returns the message, which is empty if the model was taken."""

    def run(contents, subcommand="compile", output=("-o", "model.so")):
        (tmp_path / "model").write_bytes(hostile.as_bytes(contents))
        words = [tenon_command, subcommand, "model", *(output if subcommand == "compile" else [])]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, preexec_fn=impose_limits, check=False)
        message = done.stderr.decode()
        assert (done.returncode, message[:6]) in [(0, ""), (1, "error[")], message
        assert not message.startswith(("error[internal]", "error[compiler-failed]", "error[unwritable-file]")), message
        return message

    return run


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in COSTLY)) for name in hostile.HOSTILE]
)
def test_a_hostile_model(attempt, name):
    message = attempt(hostile.HOSTILE[name]())
    assert LIMIT_IN_MESSAGE.get(name, "") in message
    assert message or not name.startswith("cycle")


@pytest.mark.parametrize("layer", vast.LAYERS)
def test_planning_a_vast_layer_neither_overflows_nor_counts_up_to_its_size(attempt, layer):
    messages = [attempt(model, output=("--emit", "c", "-o", "source")) for model in vast.models(layer)]
    assert not all(messages) and all(message.startswith("error[too-large]") for message in messages if message)


def damaged(whole, count):
    """Cut short, or with a few bytes changed. Half the changes are among the nodes, where most is at stake."""
    generator = np.random.default_rng(0)
    for i in range(count):
        if i % 4 == 0:
            yield whole[: generator.integers(len(whole))]
            continue
        contents = bytearray(whole)
        for place in generator.integers(len(whole) // (3 if i % 2 else 1), size=generator.integers(1, 3)):
            contents[place] = generator.choice([0, 255, contents[place] ^ 1 << generator.integers(8)])
        yield bytes(contents)


@pytest.mark.parametrize("sample", ["model.onnx", "imported.tir"])
@pytest.mark.parametrize(("subcommand", "count"), [("ir", 16), pytest.param("compile", 300, marks=pytest.mark.slow)])
def test_damaged_models(attempt, sample, subcommand, count):
    messages = [attempt(contents, subcommand) for contents in damaged((SAMPLES / sample).read_bytes(), count)]
    assert any(messages)


def test_the_deepest_branches_are_right(attempt, tmp_path):
    assert attempt(hostile.branches(64)) == ""
    model, x = tenon.load(tmp_path / "model.so"), random(4)
    assert_close(model(x, True), -x, 0)
    assert_close(model(x, False), abs(x), 0)


def test_a_constant_that_is_joined_to_itself_is_not_stored(attempt, tmp_path):
    assert attempt(hostile.repeated_concat(2, 10)) == ""
    assert (tmp_path / "model.so").stat().st_size < 1 << 19
    assert_close(tenon.load(tmp_path / "model.so")(), np.ones(1 << 20, np.float32), 0)


def test_distinct_weights_that_are_joined_are_still_one_constant(attempt, tenon_command, tmp_path):
    weights, x = {f"w{i}": random(128, 128, seed=i) for i in range(8)}, random(1, 128)
    nodes = [node("Concat", list(weights), ["w"], axis=1), node("MatMul", ["x", "w"], ["y"])]
    model = make_model(nodes, {"x": x}, ["y"], weights)
    assert attempt(model) == ""
    profile = subprocess.check_output(
        [tenon_command, "bench", tmp_path / "model.so", "--runs=1", "--profile", "--json"]
    )
    assert len(json.loads(profile)["steps"]) == 1
    assert_close(tenon.load(tmp_path / "model.so")(x), reference(model, {"x": x})["y"])


@pytest.mark.slow
def test_a_long_sound_model_compiles_under_the_same_limits(attempt, tmp_path):
    ops = ("Mul", "Add", "Sub")
    model = hostile.chain(
        100_000, lambda a, b, i: [node(ops[i % 3], [a, "one"], [b])], [], {"v0": hostile.VECTOR}, {"one": hostile.ONE}
    )
    assert attempt(model) == ""
    x = np.float32([0, 1, -2, 1000])
    assert_close(tenon.load(tmp_path / "model.so")(x), x, 0)
