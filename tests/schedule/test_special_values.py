"""NaN, infinities, and the largest and smallest floats, through each kind of kernel."""

import numpy as np

import tenon
from onnx_cases import ints
from schedule.harness import Suite
from support import random

LARGEST = np.finfo(np.float32).max


def spoil(array, *values):
    """Puts each value into a sample of its own, ever nearer to its start. The last samples stay clean."""
    for sample, value in enumerate(values):
        array[sample].flat[-1 - 7 * sample] = value
    return array


def test_rows_keep_what_is_in_them(machine):
    suite = Suite()
    x = spoil(random(8, 43), np.nan, np.inf, -np.inf, LARGEST, -LARGEST, 1e4)
    x[6] = -np.inf
    name = suite.input(x)
    for op in ("ReduceSum", "ReduceMax", "ReduceMin"):
        suite.add(op, name, ints(1), keepdims=0)
        suite.add(op, name, ints(0), keepdims=0)
    suite.add("Softmax", name)
    suite.add("Relu", name)
    suite.add("Clip", name, np.float32(0), np.float32(6))
    suite.add("Sigmoid", name)
    suite.add("Tanh", name)
    suite.add("MaxPool", suite.step("Unsqueeze", name, ints(0)), kernel_shape=[2], pads=[1, 0])

    def oracle(_):
        with np.errstate(all="ignore"):
            powers = np.exp(x - x.max(1, keepdims=True))
            reduced = [reduce(x, axis) for reduce in (np.sum, np.max, np.min) for axis in (1, 0)]
            pointwise = [np.maximum(x, 0), np.clip(x, 0, 6), 1 / (1 + np.exp(-x)), np.tanh(x)]
            pooled = np.maximum(x, np.concatenate([x[:, :1], x[:, :-1]], 1))
            return [*reduced, powers / powers.sum(1, keepdims=True), *pointwise, pooled[None]]

    machine.check(suite, oracle=oracle)


def test_contractions_below_level_3_spoil_only_what_they_must(machine):
    suite = Suite()
    suite.add("MatMul", suite.input(spoil(random(5, 37), np.nan, np.inf, -np.inf)), random(37, 19))
    image = suite.input(spoil(random(4, 18, 9, 10), np.nan, np.inf, -np.inf))
    suite.add("Conv", image, random(20, 18, 3, 3), pads=[1] * 4)
    suite.add("Conv", image, random(18, 1, 3, 3), pads=[1] * 4, group=18)
    suite.add("Conv", image, random(18, 2, 3, 3), group=9)
    machine.check(suite, opt_level=2)


def test_fast_algorithms_keep_samples_apart(machine):
    suite = Suite()
    images, rows = random(3, 48, 14, 13), random(3, 171, 1024)
    suite.keep(suite.takes("winograd", suite.step("Conv", suite.input(images), random(48, 48, 3, 3), pads=[1] * 4)))
    suite.add("MatMul", suite.input(rows), random(1024, 768))
    model = tenon.load(machine.compile(suite))
    clean = model(images, rows)
    images[1] = rows[1] = np.nan
    for before, after in zip(clean, model(images, rows), strict=True):
        assert np.isnan(after[1]).all()
        np.testing.assert_array_equal(after[::2], before[::2])


def test_subnormals_count_as_zero_only_inside_a_matmul(machine):
    """A bias and a leaky ReLU cannot tell, so they leave the kernel its speed."""
    suite = Suite()
    tiny = np.full((300, 700), 1e-40, np.float32)
    product = suite.step("MatMul", suite.input(np.full((3, 300), 1e30, np.float32)), tiny)
    suite.add("LeakyRelu", suite.step("Add", product, np.zeros(700, np.float32)))
    suite.add("Mul", suite.input(tiny), np.float32(1e30))
    flushed, kept = tenon.load(machine.compile(suite), threads=2).run(suite.feeds()[0]).values()
    assert not flushed.any()
    np.testing.assert_array_equal(kept, tiny * np.float32(1e30))
    assert kept.all()
