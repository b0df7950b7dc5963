"""Seeded random ONNX graphs. A node is kept only if ONNX Runtime runs it, which also gives its expected values.

Every tensor has a value for each of RUNS runs; the inputs' symbolic sizes differ from run to run.
"""

import math
from dataclasses import dataclass
from random import Random

import numpy as np
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

from onnx_cases import ints
from support import make_model, node, reference_session

F32 = np.dtype(np.float32)
RUNS = 3
OPSET = 19
MAX_ELEMENTS = 60_000
MAX_MAGNITUDE = 200
SIZES = (1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 16, 17, 24, 32, 33, 50, 64, 70)
REFUSALS = (
    runtime_errors.Fail,
    runtime_errors.InvalidArgument,
    runtime_errors.InvalidGraph,
    runtime_errors.NotImplemented,
    runtime_errors.RuntimeException,
)


class UnfitError(Exception):
    """The proposed node does not suit its operands."""


def require(condition):
    if not condition:
        raise UnfitError


@dataclass
class Tensor:
    name: str
    values: list
    # No rounding has touched it, so a comparison or a floor has only one right answer.
    exact: bool = True

    @property
    def dtype(self):
        return self.values[0].dtype

    @property
    def rank(self):
        return self.values[0].ndim

    @property
    def dims(self):
        """For each axis, its size in each run."""
        return list(zip(*(value.shape for value in self.values), strict=True))

    @property
    def is_empty(self):
        return any(value.size == 0 for value in self.values)


def fixed(size):
    return (size,) * RUNS


def is_fixed(dim):
    return len(set(dim)) == 1


class Graph:
    def __init__(self, seed):
        self.seed, self.random, self.numbers = seed, Random(seed), np.random.default_rng(seed)
        self.nodes, self.inputs, self.weights, self.tensors, self.outputs = [], {}, {}, [], []
        self.declared = {}
        self.is_symbolic, self.has_empty_axes = self.chance(0.4), self.chance(0.12)

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def size(self):
        return 0 if self.has_empty_axes and self.chance(0.15) else self.pick(*SIZES)

    def dim(self):
        return tuple(self.size() for _ in range(RUNS)) if self.is_symbolic and self.chance(0.5) else fixed(self.size())

    def axis(self, x):
        require(x.rank)
        return x.rank - 1 if self.chance(0.3) else self.random.randrange(x.rank)

    def axes(self, x):
        return sorted({self.axis(x) for _ in range(self.pick(1, 1, 2, 3))})

    def array(self, shape, dtype, scale=1):
        require(math.prod(shape) <= MAX_ELEMENTS)
        whole = self.numbers.integers(-8, 9, shape)
        whole = np.abs(whole) if dtype.kind == "u" else whole
        return np.asarray(whole > 0 if dtype.kind == "b" else whole * scale / 4 if dtype.kind == "f" else whole, dtype)

    def input(self, dims, dtype):
        values = [self.array([dim[run] for dim in dims], dtype) for run in range(RUNS)]
        name = f"g{self.seed}_x{len(self.inputs)}"
        shape = [dim[0] if is_fixed(dim) else "n" + "_".join(map(str, dim)) for dim in dims]
        self.declared[name], self.inputs[name] = (dtype, shape), values
        return Tensor(name, values)

    def constant(self, value):
        name = f"g{self.seed}_w{len(self.weights)}"
        self.weights[name] = np.asarray(value)
        return Tensor(name, [self.weights[name]] * RUNS)

    def operand(self, dims, dtype, scale=1):
        """A tensor of this shape: an earlier one, a weight or a new input."""
        earlier = [x for x in self.tensors if x.dims == dims and x.dtype == dtype]
        if earlier and self.chance(0.6):
            return self.random.choice(earlier)
        if all(map(is_fixed, dims)) and self.chance(0.7):
            return self.constant(self.array([dim[0] for dim in dims], dtype, scale))
        return self.input(dims, dtype)

    def partner(self, x):
        """A tensor that broadcasts with `x`."""
        dims = x.dims
        if self.chance(0.6):
            dims = [
                self.dim() if dim == fixed(1) and self.chance(0.2) else self.pick(dim, fixed(1))
                for dim in dims[self.pick(0, 0, 1, x.rank) :]
            ]
        if self.is_symbolic and self.chance(0.15):
            dims = [tuple(self.pick(size, 1) for size in dim) for dim in dims]
        return self.operand(dims, x.dtype)

    def shape(self, x, axes):
        """Sizes of `x` as an exporter computes them. An entry of `axes` is an axis, or a size in a list."""
        whole = self.add("Shape", x)
        parts = [ints(*axis) if isinstance(axis, list) else self.add("Gather", whole, ints(axis)) for axis in axes]
        return self.add("Concat", *parts, axis=0)

    def add(self, op, *operands, rounds=False, **attributes):
        operands = [x if isinstance(x, Tensor) else self.constant(x) for x in operands]
        name = f"g{self.seed}_{op}{len(self.nodes)}"
        added = node(op, [x.name for x in operands], [name], **attributes)
        declared = {x.name: (x.dtype, [None] * x.rank) for x in operands}
        model = make_model([added], declared, [name], opset=OPSET)
        try:
            session = reference_session(model)
            values = [session.run(None, {x.name: x.values[run] for x in operands})[0] for run in range(RUNS)]
        except REFUSALS as error:
            raise UnfitError from error
        require(len({value.ndim for value in values}) == 1 and values[0].ndim <= 6)
        require(all(value.size <= MAX_ELEMENTS for value in values))
        require(values[0].dtype.kind != "f" or all(np.all(np.abs(value) <= MAX_MAGNITUDE) for value in values))
        exact = (
            not rounds and all(x.exact for x in operands) and all(np.all(value * 256.0 % 1 == 0) for value in values)
        )
        self.nodes.append(added)
        return Tensor(name, values, exact)

    def grow(self, moves):
        """Adds nodes mostly in a chain. What nothing uses is an output, and so is some of the rest.

        Each graph keeps to a few of the moves, so that they meet each other far more often than by chance.
        """
        favourites = self.random.sample(moves, self.pick(3, 5, 8))
        while not self.tensors:
            self._attempt(self._first_input)
        length = self.random.randint(3, 12)
        while len(self.tensors) <= length:
            x = self.tensors[-1] if self.chance(0.8) else self.random.choice(self.tensors)
            self._attempt(self.random.choice(favourites if self.chance(0.9) else moves), self, x)
        used = {name for added in self.nodes for name in added.input}
        self.outputs = [x for x in self.tensors[1:] if x.name not in used or self.chance(0.05)]
        self.inputs = {name: values for name, values in self.inputs.items() if name in used}
        self.declared = {name: self.declared[name] for name in self.inputs}
        self.weights = {name: value for name, value in self.weights.items() if name in used}
        return self

    def _first_input(self):
        dtype = np.dtype(self.pick(np.float64, np.int32, np.uint8, np.int8)) if self.chance(0.15) else F32
        return self.input([self.dim() for _ in range(self.pick(0, 1, 2, 2, 3, 3, 4, 4, 4, 5))], dtype)

    def _attempt(self, move, *arguments):
        count = len(self.nodes)
        try:
            self.tensors.append(move(*arguments))
        except UnfitError:
            del self.nodes[count:]


def merge(graphs):
    """One model of independent graphs, and its inputs for each run."""
    model = make_model(
        [added for graph in graphs for added in graph.nodes],
        {name: declared for graph in graphs for name, declared in graph.declared.items()},
        [x.name for graph in graphs for x in graph.outputs],
        {name: value for graph in graphs for name, value in graph.weights.items()},
        OPSET,
    )
    feeds = [{name: values[run] for graph in graphs for name, values in graph.inputs.items()} for run in range(RUNS)]
    return model, feeds


def describe(graph):
    return helper.printable_graph(merge([graph])[0].graph)
