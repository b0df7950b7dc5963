"""Random operators: their distributions, and what repeats. Each check of a distribution has a fixed seed."""

import math
import subprocess

import numpy as np
import onnx
from onnx import helper

import tenon
from onnx_cases import Cases, floats
from support import node, random

COUNT = 100_001


def seeded(cases, seed=0, **options):
    model = tenon.compile(cases.model(), **options)
    model.seed(seed)
    return model


def assert_follows(samples, cumulative):
    """The Kolmogorov-Smirnov test, at a level of one in a thousand."""
    gaps = np.vectorize(cumulative)(np.sort(samples).astype(float)) - np.arange(samples.size) / samples.size
    assert np.abs(gaps).max() < 1.95 / math.sqrt(samples.size)
    assert abs(np.corrcoef(samples[1:], samples[:-1])[0, 1]) < 4 / math.sqrt(samples.size)


def test_distributions():
    cases = Cases()
    for dtype in (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE):
        cases.add("RandomUniform", shape=[COUNT], low=-1.0, high=3.0, dtype=dtype)
        cases.add("RandomNormal", shape=[COUNT], mean=2.0, scale=0.5, dtype=dtype)
    results = seeded(cases)()
    assert [each.dtype for each in results] == [np.float32, np.float32, np.float64, np.float64]
    for uniform, normal in (results[:2], results[2:]):
        assert uniform.min() >= -1 and uniform.max() < 3
        assert_follows(uniform, lambda x: (x + 1) / 4)
        assert_follows(normal, lambda x: (1 + math.erf((x - 2) / 0.5 / math.sqrt(2))) / 2)


def test_choices():
    cases = Cases()
    chances = floats(0.1, 0, 0.6, 0.3, 0, 0, 0, 0, 0, 1).reshape(2, 5)
    cases.add("Bernoulli", np.tile(floats(0, 0.2, 1), (COUNT, 1)), dtype=onnx.TensorProto.BOOL)
    with np.errstate(divide="ignore"):
        cases.add("Multinomial", cases.input(np.log(chances) + 50), sample_size=COUNT)
    bits, classes = seeded(cases).run(cases.feeds()[0]).values()
    np.testing.assert_allclose(bits.mean(0), [0, 0.2, 1], rtol=0.03)
    np.testing.assert_allclose([np.bincount(row, minlength=5) / COUNT for row in classes], chances, rtol=0.04)
    assert classes.dtype == np.int32


def test_dropout_trains_when_asked():
    cases = Cases()
    x = random(COUNT)
    cases.add("Dropout", cases.input(x, shape=("n",)), np.float32(0.25), cases.input(np.array(True)), outputs=2)
    model = seeded(cases)
    y, mask = model(x, True)
    np.testing.assert_allclose(y, x * mask / 0.75, rtol=1e-6)
    assert abs(mask.mean() - 0.75) < 0.01
    y, mask = model(x, False)
    assert np.array_equal(y, x) and mask.all()


def test_what_repeats():
    cases = Cases()
    x = cases.input(random(COUNT), shape=("n",))
    for attributes in ({}, {}, {"seed": 5.0}, {"seed": 5.0}, {"seed": 6.0}):
        cases.add("RandomNormalLike", x, **attributes)

    def draw(model):
        return np.array([model(random(COUNT)) for _ in range(2)])

    def equal_layers(a, b):
        return list((a == b).all((0, 2)))

    model = seeded(cases, 1, threads=1)
    first = draw(model)
    assert not (first[0] == first[1]).all(1).any(), "each run draws anew"
    assert [np.array_equal(first[:, i], first[:, i + 1]) for i in range(4)] == [False, False, True, False]
    model.seed(1)
    assert np.array_equal(draw(model), first)
    assert np.array_equal(draw(seeded(cases, 1, threads=2, opt_level=0)), first)
    only_stated = [False, False, True, True, True]
    assert equal_layers(draw(seeded(cases, 2)), first) == only_stated
    assert equal_layers(draw(tenon.compile(cases.model())), draw(tenon.compile(cases.model()))) == only_stated


def test_each_iteration_of_a_loop_draws_anew():
    cases = Cases()
    nodes = [node("RandomUniform", [], ["drawn"], shape=[4], seed=1.0), node("Identity", ["going"], ["again"])]
    inputs = [helper.make_tensor_value_info("i", 7, []), helper.make_tensor_value_info("going", 9, [])]
    outputs = [helper.make_empty_tensor_value_info(name) for name in ("again", "drawn")]
    cases.add("Loop", np.int64(50), np.array(True), body=helper.make_graph(nodes, "body", inputs, outputs))
    assert np.unique(seeded(cases)()).size == 200


def test_the_command_takes_a_seed(tenon_command, tmp_path):
    cases = Cases()
    cases.add("RandomUniform", shape=[9])
    onnx.save(cases.model(), tmp_path / "model.onnx")
    subprocess.run([tenon_command, "run", "model.onnx", "--seed", "7", "-o", "y.npy"], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "y.npy"), seeded(cases, 7)())
