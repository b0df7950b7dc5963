"""Seeded random ONNX graphs. A node is kept only if ONNX Runtime runs it, which also gives its expected values.

Every tensor has a value for each of RUNS runs; the inputs' symbolic sizes differ from run to run. It also has a
shadow of each value, computed with a little noise wherever there is rounding. A node whose shadow strays is dropped, so
a graph never magnifies rounding until a right answer looks wrong.
"""

import contextlib
import copy
import math
from dataclasses import dataclass
from random import Random

import numpy as np
from onnx import GraphProto, defs, helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

from onnx_cases import ints
from support import TOLERANCE, make_model, node, reference_session

F32 = np.dtype(np.float32)
RUNS = 3
GRAPHS_IN_A_MODEL = 20  # a batch: consecutive seeds, which share an opset
OPSETS = (19, 29, 23, 13, 21, 28, 9, 26, 17, 29, 11, 24, 27)
# The newest that ONNX Runtime reads, and two for the operators whose versions with more element types it lacks.
RUNTIME_OPSETS = (28, 26, 21)
ML_OPSET = 5
FORMER_NAMES = {"constant_value": "value", "K": "k"}  # of inputs that were attributes
BY_SPECIFICATION = {"rounds": True, "by_specification": True}
MIN_NODES, MAX_NODES = 5, 30
NOISE = 3e-7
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


class Specification(ReferenceEvaluator):
    def run(self, names, feeds):
        """NumPy widens some of the reference's results to float64, which no operator does."""
        is_wide = any(value.dtype == np.float64 for value in feeds.values())
        return [y.astype(F32) if y.dtype == np.float64 and not is_wide else y for y in super().run(names, feeds)]


def require(condition):
    if not condition:
        raise UnfitError


@dataclass(eq=False)
class Tensor:
    name: str
    values: list
    # No rounding has touched it, so a comparison or a floor has only one right answer.
    exact: bool = True
    shadows: list | None = None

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

    def limits(self, run):
        """The lowest and the highest right value of each element.

        The error is measured against 1 where that is more, since small results may be differences of large terms.
        """
        value = self.values[run]
        if self.exact or value.dtype.kind != "f":
            return value, value
        margin = np.float64(TOLERANCE) * np.abs(value).max(initial=1)
        return value - margin, value + margin


@dataclass(eq=False)
class Step:
    """Nodes that ONNX Runtime ran together. All but the last give sequences, optionals or strings."""

    nodes: list
    operands: list
    results: list


@dataclass
class Region:
    """The body of a node, and the tensors outside that it reads."""

    body: GraphProto
    operands: list
    results: list


def fixed(size):
    return (size,) * RUNS


def is_fixed(dim):
    return len(set(dim)) == 1


def all_nodes(nodes):
    for each in nodes:
        yield each
        for attribute in each.attribute:
            yield from all_nodes(attribute.g.node)


def declaration(x):
    return x.dtype, [dim[0] if is_fixed(dim) else "n" + "_".join(map(str, dim)) for dim in x.dims]


def free_operands(steps):
    made = {x for step in steps for x in step.results}
    return list(dict.fromkeys(x for step in steps for x in step.operands if x not in made))


def _model(*arguments, opset):
    model = make_model(*arguments, opset=opset)
    for each in model.opset_import:
        if each.domain == "ai.onnx.ml":
            each.version = ML_OPSET
    return model


def _older_form(op, operands, opset):
    """The operands that `op` takes at `opset`, and the other constants as the attributes that they were then."""
    if not defs.has(op):
        return operands, {}
    require(defs.has(op, opset))
    schema, attributes = defs.get_schema(op, opset), {}
    for formal, operand in list(zip(defs.get_schema(op).inputs, operands, strict=False))[schema.max_input :]:
        if operand is not None:
            name = FORMER_NAMES.get(formal.name, formal.name)
            require(name in schema.attributes and isinstance(operand, np.ndarray | np.generic))
            kind = schema.attributes[name].type.name
            values = operand.astype(float if kind.startswith("FLOAT") else int)
            attributes[name] = values.tolist() if kind.endswith("S") else values.item()
    return operands[: schema.max_input], attributes


def _value_info(x):
    return helper.make_tensor_value_info(x.name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.rank)


def _with_noise(value, numbers):
    if value.dtype.kind != "f":
        return value
    return np.asarray(value + NOISE * np.abs(value).max(initial=1) * numbers.uniform(-1, 1, value.shape), value.dtype)


def _is_near(shadow, value):
    if shadow.shape != value.shape or value.dtype.kind != "f":
        return np.array_equal(shadow, value)
    return np.all(np.abs(shadow - value) <= TOLERANCE / 8 * np.abs(value).max(initial=1))


class Graph:
    opsets, max_elements = OPSETS, MAX_ELEMENTS
    lengths, max_nodes = (MIN_NODES, MAX_NODES), MAX_NODES  # a last move may pass the length, but not max_nodes
    output_share = 0.05  # of the tensors that are used

    def __init__(self, seed):
        self.seed, self.random, self.numbers = seed, Random(seed), np.random.default_rng(seed)
        self.opset = self.opsets[seed // GRAPHS_IN_A_MODEL % len(self.opsets)]
        self.steps, self.tensors, self.outputs, self.constants, self.name_count = [], [], [], set(), 0
        self.is_symbolic, self.has_empty_axes = self.chance(0.4), self.chance(0.12)

    @property
    def nodes(self):
        return [each for step in self.steps for each in step.nodes]

    @property
    def operators(self):
        """Of each node, those in bodies too."""
        return [f"{each.domain}.{each.op_type}".lstrip(".") for each in all_nodes(self.nodes)]

    def name(self, stem):
        self.name_count += 1
        return f"g{self.seed}_{stem}_{self.name_count}"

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
        require(math.prod(shape) <= self.max_elements)
        whole = self.numbers.integers(-8, 9, shape)
        whole = np.abs(whole) if dtype.kind == "u" else whole
        return np.asarray(whole > 0 if dtype.kind == "b" else whole * scale / 4 if dtype.kind == "f" else whole, dtype)

    def input(self, dims, dtype):
        return self.given([self.array([dim[run] for dim in dims], dtype) for run in range(RUNS)])

    def given(self, values):
        """An input with these values."""
        return Tensor(self.name("x"), [np.asarray(value) for value in values])

    def constant(self, value):
        x = Tensor(self.name("w"), [np.asarray(value)] * RUNS)
        self.constants.add(x)
        return x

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

    def link(self, op, *operands, results=1, **attributes):
        """A node that is not run yet, to be the operand of one other. An operand that is None is left out."""
        step, names = Step([], [], [self.name(op) for _ in range(results)]), []
        if "domain" not in attributes:
            operands, former = _older_form(op, operands, self.opset)
            attributes |= former
        for operand in operands:
            if isinstance(operand, Step):
                step.nodes += operand.nodes
                step.operands += operand.operands
                names.append(operand.results[0])
            elif operand is None:
                names.append("")
            else:
                step.operands.append(operand if isinstance(operand, Tensor) else self.constant(operand))
                names.append(step.operands[-1].name)
        for key, value in attributes.items():
            if isinstance(value, Region):
                step.operands += value.operands
                attributes[key] = value.body
        step.nodes.append(node(op, names, step.results, **attributes))
        return step

    def add(self, op, *operands, rounds=False, iterates=False, by_specification=False, **attributes):
        """Runs a node and gives a result, leaving any others for later moves.

        Where ONNX Runtime lacks the operator or departs from the specification, ONNX's reference runs it instead.
        A node that `iterates` may magnify its own rounding, so even its exact operands are given noise.
        """
        step = self.link(op, *operands, **attributes)
        inexact = not all(x.exact for x in step.operands)
        try:
            session = self._judge(step, by_specification)
            runs = shadows = [session.run(None, {x.name: x.values[i] for x in step.operands}) for i in range(RUNS)]
            if inexact or iterates:
                feeds = [{x.name: (x.shadows or x.values)[i] for x in step.operands} for i in range(RUNS)]
                if iterates:
                    numbers = np.random.default_rng(self.seed)
                    feeds = [{name: _with_noise(each, numbers) for name, each in feed.items()} for feed in feeds]
                shadows = [session.run(None, feed) for feed in feeds]
        except REFUSALS as error:
            raise UnfitError from error
        step.results = [
            self._result(name, [np.asarray(run[i]) for run in runs], [run[i] for run in shadows], rounds or inexact)
            for i, name in enumerate(step.results)
        ]
        return self._keep(step)

    def _keep(self, step):
        self.steps.append(step)
        chosen = self.random.choice(step.results)
        self.tensors += [x for x in step.results if x is not chosen and self.chance(0.7)]
        return chosen

    def _judge(self, step, by_specification):
        declared = {x.name: x.values[0] if x in self.constants else (x.dtype, [None] * x.rank) for x in step.operands}
        if by_specification:
            return Specification(_model(step.nodes, declared, step.results, opset=self.opset))
        for opset in dict.fromkeys(min(self.opset, each) for each in RUNTIME_OPSETS):
            with contextlib.suppress(runtime_errors.NotImplemented):
                return reference_session(_model(step.nodes, declared, step.results, opset=opset))
        raise UnfitError

    def _result(self, name, values, shadows, rounded):
        require(len({value.ndim for value in values}) == 1 and values[0].ndim <= 6)
        require(all(value.size <= self.max_elements for value in values))
        is_float = values[0].dtype.kind == "f"
        require(not is_float or all(np.all(np.abs(value) <= MAX_MAGNITUDE) for value in values))
        require(all(map(_is_near, shadows, values)))
        if not is_float or (not rounded and all(np.all(value * 256.0 % 1 == 0) for value in values)):
            return Tensor(name, values)
        return Tensor(name, values, exact=False, shadows=[_with_noise(each, self.numbers) for each in shadows])

    def region(self, parameters, build):
        """Takes the nodes that `build(*parameters)` adds out of the graph, as a body. It returns the body's results."""
        first, tensors = len(self.steps), list(self.tensors)
        results = [x if isinstance(x, Tensor) else self.constant(x) for x in build(*parameters)]
        made = {x for step in self.steps[first:] for x in step.results}
        results = [x if x in made and results.count(x) == 1 else self.add("Identity", x) for x in results]
        steps, self.steps, self.tensors = self.steps[first:], self.steps[:first], tensors
        nodes = [each for step in steps for each in step.nodes]
        body = helper.make_graph(
            nodes, self.name("body"), *([_value_info(x) for x in xs] for xs in (parameters, results))
        )
        return Region(body, [x for x in free_operands(steps) if x not in parameters], results)

    def grow(self, moves, opening=None):
        """Adds nodes mostly in a chain. What nothing uses is an output, and so is some of the rest.

        Each graph keeps to a few of the moves, so that they meet each other far more often than by chance.
        `opening` makes the first tensor.
        """
        favourites = self.random.sample(moves, self.pick(3, 5, 8))
        while not self.tensors:
            self._attempt(opening or self._first_input)
        length = self.random.randint(*self.lengths)
        while len(self.operators) < length:
            x = self.tensors[-1] if self.chance(0.8) else self.random.choice(self.tensors)
            self._attempt(self.random.choice(favourites if self.chance(0.9) else moves), self, x)
        used = {x for step in self.steps for x in step.operands}
        made = {x for step in self.steps for x in step.results}
        self.outputs = [x for x in self.tensors if x in made and (x not in used or self.chance(self.output_share))]
        return self

    def _first_input(self):
        dtype = np.dtype(self.pick(np.float64, np.int32, np.uint8, np.int8)) if self.chance(0.15) else F32
        return self.input([self.dim() for _ in range(self.pick(0, 1, 2, 2, 3, 3, 4, 4, 4, 5))], dtype)

    def _attempt(self, move, *arguments):
        steps, tensors = list(self.steps), list(self.tensors)
        try:
            result = move(*arguments)
            require(len(self.operators) <= self.max_nodes)
            self.tensors.append(result)
        except UnfitError:
            self.steps, self.tensors = steps, tensors

    def part(self, steps, outputs):
        """What `outputs` need of `steps`. The result of a step left out becomes an input, or a constant shape."""
        part, needed = copy.copy(self), set(outputs)
        part.steps, part.outputs = [], outputs
        for step in reversed(steps):
            if needed.intersection(step.results):
                part.steps.insert(0, step)
                needed.update(step.operands)
        cut = {x for step in self.steps if step not in steps for x in step.results if x.dtype == np.int64}
        part.constants = self.constants | {x for x in cut if all(np.array_equal(x.values[0], y) for y in x.values)}
        return part


def merge(graphs):
    """One model of independent graphs of one batch, and its inputs for each run."""
    free = [(x, x in graph.constants) for graph in graphs for x in free_operands(graph.steps)]
    inputs = [x for x, is_constant in free if not is_constant]
    model = _model(
        [each for graph in graphs for each in graph.nodes],
        {x.name: declaration(x) for x in inputs},
        [x.name for graph in graphs for x in graph.outputs],
        {x.name: x.values[0] for x, is_constant in free if is_constant},
        opset=graphs[0].opset,
    )
    return model, [{x.name: x.values[run] for x in inputs} for run in range(RUNS)]


def describe(graph):
    return helper.printable_graph(merge([graph])[0].graph)
