"""Models that reach other processes, by fork or by pickle, and what importing the package brings into one."""

import copy
import gc
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import tenon
from support import assert_close, make_model, node, random, refusal

X, W = random(256, 256, seed=1), random(256, 256)
PATIENCE_SECONDS = 120

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture(scope="module")
def model():
    nodes = [
        node("MatMul", ["x", "w"], ["y"]),
        node("RandomUniform", [], ["noise"], shape=[8]),
        node("Add", ["count", "one"], ["next"]),
    ]
    inputs = {"x": (np.float32, ["n", 256]), "count": (np.int64, [1])}
    return tenon.compile(make_model(nodes, inputs, ["y", "noise", "next"], {"w": W, "one": [1]}), threads=2)


def summing():
    """Its second input decides its structure."""
    nodes = [node("ReduceSum", ["x", "axes"], ["sum"], keepdims=0), node("Mul", ["sum", "scale"], ["y"])]
    return make_model(nodes, {"x": X, "axes": (np.int64, [1]), "scale": (np.float32, [])}, ["y"])


def in_fork(function):
    """What the function returns in a child of this process."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(function()))
    child.start()
    sender.close()
    try:
        assert receiver.poll(PATIENCE_SECONDS), "the child hangs"
        return receiver.recv()
    finally:
        child.kill()
        child.join()


@contextmanager
def meanwhile(function):
    """Calls it over and over on another thread."""
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            function()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_a_child_runs_on_threads_of_its_own_while_the_parent_was_running(model):
    def run():
        y = model(X, [0])[0]
        return y, len(os.listdir("/proc/self/task"))

    run()  # a warm run allocates nothing, and a child cannot inherit the sanitizer's allocator in mid-call
    with meanwhile(run):
        for _ in range(3):
            y, threads = in_fork(run)
            assert_close(y, X @ W)
            assert threads >= 2


def test_children_draw_their_own_random_numbers_unless_seeded(model):
    own = model.with_threads(1)
    assert len({in_fork(lambda: own(X, [0])[1].tobytes()) for _ in range(2)}) == 2
    own.seed(1)
    own(X, [0])
    assert in_fork(lambda: own(X, [0])[1].tobytes()) == own(X, [0])[1].tobytes()


def test_a_child_continues_a_session_that_another_thread_was_running(model):
    session = model.session({"count": "next"})
    session.run({"x": X})

    def step():
        before = session.state["count"]
        return session.run({"x": X})["y"], session.state["count"] - before

    with meanwhile(lambda: session.run({"x": X})):
        for _ in range(3):
            y, steps = in_fork(step)
            assert_close(y, X @ W)
            assert steps == 1


def test_a_child_specialises_a_model_that_another_thread_was_compiling(tmp_path):
    compiler, started = tmp_path / "cc", tmp_path / "cc.started"
    compiler.write_text('#!/bin/sh\n: >"$0.started"\nexec cc "$@"\n')
    compiler.chmod(0o755)
    model = tenon.compile(summing(), cc=compiler, opt_level=0)
    thread = threading.Thread(target=model._code.select, args=([X, np.array([0]), np.ones((), np.float32)],))
    thread.start()
    while thread.is_alive() and not started.exists():
        thread.join(0.001)
    assert_close(in_fork(lambda: model(X, [1], 1.0)), X.sum(1))
    thread.join()


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_pickle_holds_the_artifact_and_needs_no_compiler(model, protocol, monkeypatch):
    monkeypatch.setenv("TENON_CC", "no-such-cc")
    restored = pickle.loads(pickle.dumps(model, protocol))
    assert (repr(restored), restored.threads) == (repr(model), 2)
    np.testing.assert_array_equal(restored(X, [0])[0], model(X, [0])[0])


def test_a_buffer_beside_the_pickle_is_the_artifact_and_outlives_the_model(model, tmp_path):
    model.save(tmp_path / "m.so")
    buffers = []
    pickled = pickle.dumps(tenon.load(tmp_path / "m.so"), 5, buffer_callback=buffers.append)
    gc.collect()
    artifact = bytes(buffers[0])
    assert (len(pickled) < 200, artifact) == (True, (tmp_path / "m.so").read_bytes())
    assert_close(pickle.loads(pickled, buffers=buffers)(X, [0])[0], X @ W)
    assert refusal(pickle.loads, pickled, buffers=[artifact[:-100]]).code == "damaged-artifact"
    assert refusal(pickle.loads, pickled, buffers=[b""]).code == "not-an-artifact"


def test_a_pickle_from_a_later_version_says_so(model):
    restore, (version, *fields), _ = model.__reduce_ex__(5)
    assert refusal(restore, version + 1, *fields, "more").code == "newer-artifact"


def test_a_model_that_waits_for_its_inputs_is_pickled_as_its_source_and_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.onnx").write_bytes(summing().SerializeToString())
    scale = np.array(2, np.float32)
    model = tenon.compile("m.onnx", shapes={"x": ("n", 256)}, constants={"scale": scale}, opt_level=0, threads=1)
    scale += 1
    monkeypatch.chdir("/")
    for other in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert (other.inputs, other.threads) == (model.inputs, 1)
        assert_close(other(X[:3], [1]), 2 * X[:3].sum(1))


def test_copies_share_the_code_and_a_session_says_how_it_is_copied(model):
    assert (copy.deepcopy(model).threads, model.with_threads(3).threads, model.threads) == (2, 3, 2)
    assert_close(copy.copy(model)(X, [0])[0], X @ W)
    with pytest.raises(TypeError, match="state"):
        pickle.dumps(model.session({"count": "next"}))


def test_a_new_process_runs_a_pickle_and_imports_no_framework(model, python_command):
    program = """
import pickle, sys, numpy
before = set(sys.modules)
model, x = pickle.load(sys.stdin.buffer)
y = model(x, [0])[0]
pickle.dump((y, {name.partition(".")[0] for name in set(sys.modules) - before}), sys.stdout.buffer)
"""
    result = subprocess.run([*python_command, "-c", program], input=pickle.dumps((model, X)), stdout=subprocess.PIPE)
    y, imported = pickle.loads(result.stdout)
    assert_close(y, X @ W)
    assert imported - sys.stdlib_module_names - {"numpy"} == {"tenon"}
