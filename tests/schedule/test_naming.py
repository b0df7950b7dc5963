"""Kernels that reduce are named after the softmax or norm that they compute, and after none that they only resemble."""

import json
import re

import numpy as np
import pytest

import tenon
from onnx_cases import Cases, ints
from support import random

EPSILON, ONE, TWO, HALF = map(np.float32, (1e-5, 1, 2, 0.5))


class Formulas(Cases):
    """Writes norms as separate operators."""

    def __init__(self):
        super().__init__(opset=23)

    def mean(self, x, *axes):
        return self.step("ReduceMean", x, ints(*axes or [-1]))

    def sum(self, x, axis=-1):
        return self.step("ReduceSum", x, ints(axis))

    def square(self, x):
        return self.step("Pow", x, TWO)

    def center(self, x, *axes):
        return self.step("Sub", x, self.mean(x, *axes))

    def variance(self, x, *axes):
        return self.mean(self.square(self.center(x, *axes)), *axes)

    def root(self, x):
        return self.step("Sqrt", self.step("Add", x, EPSILON))

    def over_root(self, x, spread):
        return self.step("Div", x, self.root(spread))

    def standardize(self, x, *axes):
        return self.over_root(self.center(x, *axes), self.variance(x, *axes))

    def affine(self, x, *shape):
        return self.step("Add", self.step("Mul", x, random(*shape)), random(*shape, seed=1))


def keras_layer_norm(f, x, sign="Neg"):
    mean = f.mean(x)
    variance = f.step("Sub", f.mean(f.square(x)), f.square(mean))
    factor = f.step("Mul", f.step("Reciprocal", f.root(variance)), random(8))
    shift = f.step("Add", f.step("Mul", f.step(sign, mean), factor), random(8, seed=1))
    return f.step("Add", f.step("Mul", x, factor), shift)


def exported_group_norm(f, x):
    grouped = f.step("Reshape", x, ints(0, 2, -1))
    normalized = f.step("InstanceNormalization", grouped, np.ones(2, np.float32), np.zeros(2, np.float32))
    return f.affine(f.step("Reshape", normalized, f.step("Shape", x)), 8, 1, 1)


def between_convolutions(f, x, op, **attributes):
    normalized = f.step(op, f.step("Conv", x, random(8, 8, 1, 1)), random(8), random(8, seed=1), **attributes)
    return f.step("Conv", normalized, random(8, 8, 1, 1, seed=1))


def softmax_over(f, x, divisor):
    powers = f.step("Exp", x)
    return f.step("Div", powers, divisor(powers))


def in_parts(norm):
    return [f"{norm} (mean)", f"{norm} (variance)"]


ROWS, IMAGE = (2, 8, 8), (2, 8, 5, 6)

# Each case is its input's shape, its formula, and the names of its kernels that reduce.
NORMS = {
    "layer norm": (ROWS, lambda f, x: f.step("LayerNormalization", x, random(8), random(8)), ["layer norm"]),
    "written out": (ROWS, lambda f, x: f.affine(f.standardize(f.step("Add", x, x)), 8), ["layer norm"]),
    "dynamic axis": ((2, "n", "c"), lambda f, x: f.standardize(x), ["layer norm"]),
    "float16": (
        ROWS,
        lambda f, x: f.step("LayerNormalization", f.step("Cast", x, to=10), random(8).astype(np.float16)),
        ["layer norm"],
    ),
    "half power": (
        ROWS,
        lambda f, x: f.step("Div", f.center(x), f.step("Pow", f.step("Add", f.variance(x), EPSILON), HALF)),
        ["layer norm"],
    ),
    "Keras": (ROWS, keras_layer_norm, ["layer norm"]),
    "two axes": (IMAGE, lambda f, x: f.step("LayerNormalization", x, random(5, 6), axis=2), ["layer norm"]),
    "channels first": (IMAGE, lambda f, x: f.affine(f.standardize(x, 1), 8, 1, 1), in_parts("layer norm")),
    "RMS norm": (ROWS, lambda f, x: f.step("RMSNormalization", x, random(8)), ["RMS norm"]),
    "RMS of a product": (
        ROWS,
        lambda f, x: f.step(
            "Mul", y := f.step("Mul", x, random(8)), f.step("Pow", f.step("Add", f.mean(f.square(y)), EPSILON), -HALF)
        ),
        ["RMS norm"],
    ),
    "instance norm": (IMAGE, lambda f, x: f.step("InstanceNormalization", x, random(8), random(8)), ["instance norm"]),
    "instance norm 1D": (
        ROWS,
        lambda f, x: f.step("InstanceNormalization", x, random(8), random(8)),
        ["instance norm"],
    ),
    "instance norm, channels last": (
        IMAGE,
        lambda f, x: between_convolutions(f, x, "InstanceNormalization"),
        in_parts("instance norm"),
    ),
    "group norm, channels last": (
        IMAGE,
        lambda f, x: between_convolutions(f, x, "GroupNormalization", num_groups=2),
        in_parts("group norm"),
    ),
    "group norm from PyTorch": (IMAGE, exported_group_norm, in_parts("group norm")),
    "over the batch": (IMAGE, lambda f, x: f.standardize(x, 0, 2, 3), in_parts("mean-variance norm")),
    "softmax": (ROWS, lambda f, x: f.step("Softmax", f.step("Mul", x, HALF)), ["softmax"]),
    "softmax with no max": (ROWS, lambda f, x: softmax_over(f, x, f.sum), ["softmax"]),
    "softmax of channels": (IMAGE, lambda f, x: f.step("Softmax", x, axis=1), ["softmax (max)", "softmax (sum)"]),
    "log softmax": (ROWS, lambda f, x: f.step("LogSoftmax", x), ["log softmax"]),
}

NEAR_MISSES = {
    "no root": lambda f, x: f.step("Div", f.center(x), f.step("Add", f.variance(x), EPSILON)),
    "times the deviation": lambda f, x: f.step("Mul", f.center(x), f.root(f.variance(x))),
    "divided twice": lambda f, x: f.over_root(f.standardize(x), f.variance(x)),
    "not centered": lambda f, x: f.over_root(x, f.variance(x)),
    "centered only above": lambda f, x: f.over_root(f.center(x), f.mean(f.square(x))),
    "unbiased": lambda f, x: f.over_root(f.center(x), f.step("Div", f.sum(f.square(f.center(x))), np.float32(7))),
    "variance of another axis": lambda f, x: f.over_root(f.center(x), f.variance(x, 1)),
    "variance of another tensor": lambda f, x: f.over_root(f.center(x), f.variance(f.step("Relu", x))),
    "epsilon outside": lambda f, x: f.step("Div", f.center(x), f.step("Add", f.step("Sqrt", f.variance(x)), EPSILON)),
    "mean added": lambda f, x: keras_layer_norm(f, x, "Identity"),
    "mean of cubes": lambda f, x: f.over_root(x, f.mean(f.step("Pow", x, np.float32(3)))),
    "L2 norm": lambda f, x: f.over_root(x, f.sum(f.square(x))),
    "transposed statistic": lambda f, x: f.over_root(x, f.step("Transpose", f.mean(f.square(x)), perm=[0, 2, 1])),
    "one more reduction": lambda f, x: f.step("Add", f.standardize(x), f.step("ReduceMax", x, ints(-1))),
    "one in the divisor": lambda f, x: softmax_over(f, x, lambda powers: f.step("Add", f.sum(powers), ONE)),
    "over the mean": lambda f, x: softmax_over(f, x, f.mean),
    "over another sum": lambda f, x: softmax_over(f, x, lambda _: f.sum(f.step("Exp", f.step("Neg", x)))),
    "no exponential": lambda f, x: f.step("Div", x, f.sum(x)),
    "log-sum-exp": lambda f, x: f.step("ReduceLogSumExp", x, ints(-1)),
}


@pytest.fixture
def name_kernels(tmp_path):
    """Reads the names from a report, which needs no C compiler."""

    def run(shape, formula):
        f = Formulas()
        x = f.input(np.float32(0), shape=list(shape))
        f.outputs.append(formula(f, x))
        tenon.explain(f.model(), tmp_path / "page.html")
        facts = json.loads(re.search('application/json">(.*)</script>', (tmp_path / "page.html").read_text())[1])
        names = [step["algorithm"].split(",")[0] for step in facts["steps"]]
        return [name for name in names if re.search("reduction|norm|softmax", name)]

    return run


@pytest.mark.parametrize("case", NORMS)
def test_a_normalization_is_named(name_kernels, case):
    shape, formula, names = NORMS[case]
    assert name_kernels(shape, formula) == names


@pytest.mark.parametrize("case", NEAR_MISSES)
def test_a_near_miss_is_a_reduction(name_kernels, case):
    assert set(name_kernels(ROWS, NEAR_MISSES[case])) == {"reduction"}
