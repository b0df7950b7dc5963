"""Runs the `tenon` command in a test's own folder."""

import os
import shlex
import subprocess

import numpy as np
import onnx
import pytest

from support import make_model, node, random


class Command:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder

    def call(self, *arguments, status=0, env=None, **options):
        """The finished process, which must have exited with `status`."""
        words = [self.program, *map(str, arguments)]
        environment = os.environ | (env or {})
        done = subprocess.run(words, cwd=self.folder, env=environment, capture_output=True, check=False, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def __call__(self, *arguments, **options):
        """What a command that must succeed prints."""
        done = self.call(*arguments, **options)
        assert done.stderr == ""
        return done.stdout

    def refuses(self, *arguments, status=1, **options):
        """The short message of a command that must fail."""
        message = self.call(*arguments, status=status, **options).stderr
        assert message.startswith("error[")
        assert len(message.splitlines()) <= 9, message
        return message

    def run(self, *arguments, **options):
        """The outputs of `tenon run`, by name."""
        self("run", *arguments, "-o", "outputs.npz", **options)
        with np.load(self.folder / "outputs.npz") as archive:
            return dict(archive)

    def model(self, model, name="model.onnx"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        onnx.save(model, self.folder / name)
        return name

    def array(self, array, name="x.npy"):
        np.save(self.folder / name, array)
        return name

    def identity(self, shape, dtype=np.float32):
        """A model whose output y is its input x, and so shows what the command made of a file."""
        return self.model(make_model([node("Identity", ["x"], ["y"])], {"x": (dtype, shape)}, ["y"]))


@pytest.fixture
def cli(request, tenon_command, tmp_path):
    if getattr(request, "param", None) == "package":
        return request.getfixturevalue("package_cli")
    return Command(tenon_command, tmp_path)


@pytest.fixture
def package_cli(python_command, tmp_path):
    """The command as pip installs it, whose formats are read by Python's libraries."""
    program = tmp_path / "python-tenon"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(python_command)} -m tenon "$@"\n')
    program.chmod(0o755)
    return Command(str(program), tmp_path)


@pytest.fixture
def dense():
    """y = relu(x @ w), for x of shape [batch, 4]."""
    nodes = [node("MatMul", ["x", "w"], ["product"], name="dense"), node("Relu", ["product"], ["y"], name="relu")]
    return make_model(nodes, {"x": (np.float32, ["batch", 4])}, ["y"], {"w": random(4, 300)})


@pytest.fixture
def summing():
    """A sum over the axes in the input `axes`, which so decides the model's structure."""
    inputs = {"x": (np.float32, [2, 3, 4]), "axes": (np.int64, [1])}
    return make_model([node("ReduceSum", ["x", "axes"], ["y"], keepdims=0)], inputs, ["y"])


@pytest.fixture
def channels_last():
    """A convolution as Keras exports it, for [batch, 8, 8, 3]."""
    nodes = [node("Transpose", ["x"], ["first"], perm=[0, 3, 1, 2]), node("Conv", ["first", "w"], ["y"], name="conv")]
    return make_model(nodes, {"x": (np.float32, ["batch", 8, 8, 3])}, ["y"], {"w": random(2, 3, 3, 3)})
