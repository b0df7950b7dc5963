"""Gathers many small ONNX cases into one model, so that a test compiles once.

cases = Cases(opset=13)
x = cases.input(random(2, 3))
cases.add("Softmax", x, axis=0)
cases.add("Add", x, np.float32(1))  # arrays become weights
cases.check()
"""

import numpy as np
from onnx import helper

import tenon
from support import assert_close, check_model, make_model, node, refusal


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def integers(low, high, *shape, dtype=np.int64):
    return np.random.default_rng([high - low, *shape]).integers(low, high, shape).astype(dtype)


def branch(nodes, *outputs):
    """A graph for a branch of an If."""
    return helper.make_graph(nodes, "branch", [], [helper.make_empty_tensor_value_info(name) for name in outputs])


class Cases:
    def __init__(self, opset=17):
        self.opset = opset
        self.nodes, self.outputs, self.declared, self.examples, self.weights = [], [], {}, {}, {}

    def input(self, *examples, shape=None):
        """A graph input. Several examples are for successive runs; `shape` declares it with symbols."""
        name = f"x{len(self.declared)}"
        self.declared[name] = examples[0] if shape is None else (examples[0].dtype, shape)
        self.examples[name] = examples
        return name

    def _operand(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        name = f"w{len(self.weights)}"
        self.weights[name] = value
        return name

    def step(self, op, *operands, outputs=1, **attributes):
        """Adds a node, and returns the name of its output, or a list of them."""
        names = [f"{op}_{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(node(op, [self._operand(value) for value in operands], names, **attributes))
        return names[0] if outputs == 1 else names

    def add(self, op, *operands, **attributes):
        """A step whose outputs are checked."""
        names = self.step(op, *operands, **attributes)
        self.outputs += [names] if isinstance(names, str) else names
        return names

    def model(self):
        model = make_model(self.nodes, self.declared, self.outputs, self.weights, max(self.opset, 7))
        model.opset_import[0].version = self.opset
        return model

    def feeds(self):
        runs = max(map(len, self.examples.values()), default=1)
        return [{name: values[run % len(values)] for name, values in self.examples.items()} for run in range(runs)]

    def check(self, **options):
        """Compares with ONNX Runtime."""
        check_model(self.model(), self.feeds(), **options)

    def expect(self, *expected):
        """Compares with the given arrays, for what ONNX Runtime does not run."""
        for opt_level in (0, 3):
            actual = tenon.compile(self.model(), opt_level=opt_level).run(self.feeds()[0])
            for (name, value), wanted in zip(actual.items(), expected, strict=True):
                assert_close(value, np.asarray(wanted), label=f"'{name}' at -O{opt_level}")

    def refusal(self, **options):
        return refusal(tenon.compile, self.model(), **options)
