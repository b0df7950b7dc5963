"""Runs a model of many cases on one instruction set, and checks its answers and the algorithms that it chose."""

import ctypes
import mmap
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tenon
from onnx_cases import Cases
from support import TOLERANCE, assert_close, random, reference

LIBC = ctypes.CDLL(None)


def fenced(array, at_end):
    """A copy that starts or ends beside a page that cannot be read. One that ends there is seldom aligned."""
    room = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    for fence in (0, mmap.PAGESIZE + room):
        assert LIBC.mprotect(ctypes.c_void_p(memory.ctypes.data + fence), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + (room - array.nbytes if at_end else 0)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def read_steps(path):
    """The layers and the algorithm of each step of an artifact."""
    library, model = ctypes.CDLL(str(Path(os.environ["TENON_BUILD_DIR"]) / "libtenon.so")), ctypes.c_void_p()
    library.tenon_model_step.restype = ctypes.c_void_p
    library.tenon_step_layers.restype = library.tenon_step_algorithm.restype = ctypes.c_char_p
    assert library.tenon_model_load(bytes(path), ctypes.byref(model), None) == 0
    steps = [ctypes.c_void_p(library.tenon_model_step(model, i)) for i in range(library.tenon_model_step_count(model))]
    texts = [(library.tenon_step_layers(step).decode(), library.tenon_step_algorithm(step).decode()) for step in steps]
    library.tenon_model_free(model)
    return texts


class Suite(Cases):
    def __init__(self, opset=19):
        super().__init__(opset)
        self.algorithms = {}

    def random(self, *shape, dtype=np.float32):
        """An input. An axis given as a tuple is dynamic, and has those sizes in successive runs."""
        runs = max((len(size) for size in shape if isinstance(size, tuple)), default=1)
        shapes = [[size[run] if isinstance(size, tuple) else size for size in shape] for run in range(runs)]
        declared = ["n" + "_".join(map(str, size)) if isinstance(size, tuple) else size for size in shape]
        return self.input(*(random(*sizes, dtype=dtype, seed=len(self.declared)) for sizes in shapes), shape=declared)

    def takes(self, algorithm, name):
        """Demands that a step of the layer `name` has an algorithm that matches this pattern."""
        self.algorithms[name] = algorithm
        return name

    def keep(self, *names):
        self.outputs += names

    def heavy(self, x):
        """An epilogue that is too costly to unroll."""
        return self.step("Mul", x, self.step("Erf", self.step("Tanh", x)))


@dataclass
class Machine:
    target: str
    folder: Path

    def compile(self, suite, **options):
        path = self.folder / "model.so"
        tenon.compile(suite.model(), target=self.target, **options).save(path)
        steps = read_steps(path)
        for name, pattern in suite.algorithms.items():
            chosen = [algorithm for layers, algorithm in steps if name in layers.split(", ")]
            assert any(re.match(pattern, algorithm) for algorithm in chosen), f"'{name}' took {chosen}, not {pattern}"
        return path

    def check(self, suite, tolerance=TOLERANCE, oracle=None, **options):
        """One thread and five must give the same bits. `oracle` maps inputs to outputs in place of ONNX Runtime."""
        path = self.compile(suite, **options)
        one, five = (tenon.load(path, threads=threads) for threads in (1, 5))
        for run, feed in enumerate(suite.feeds()):
            actual = one.run({name: fenced(value, at_end=True) for name, value in feed.items()})
            again = five.run({name: fenced(value, at_end=False) for name, value in feed.items()})
            expected = oracle(feed) if oracle else reference(suite.model(), feed).values()
            for name, wanted in zip(actual, expected, strict=True):
                assert_close(actual[name], wanted, tolerance, f"'{name}' in run {run}")
                assert actual[name].tobytes() == again[name].tobytes(), f"'{name}' in run {run} differs on five threads"
