"""How much of the device a model's launches use, and what they need. No kernel runs."""

import numpy as np
import pytest

from common import ZOO, exported
from gpu.suites import GpuSuite, add_attention, quantized_weights, sized_at_launch
from onnx_cases import ints
from support import random
from tenon._tools.profile import profile
from workload import example_feeds

pytestmark = pytest.mark.gpu


def launches(model, feed):
    return [step for step in profile(model, list(feed.values())) if step.tasks]


def test_the_tile_follows_the_real_sizes(idle):
    suite = sized_at_launch()
    model = idle.compile(suite.model())
    one, many = (
        [step.algorithm for step in launches(model, feed) if "matmul" in step.algorithm] for feed in suite.feeds()[::2]
    )
    assert len(one) == len(many) == 1 and "for each column" in one[0] and "tile" in many[0]


@pytest.mark.slow
def test_only_a_huge_run_takes_the_variant_with_wide_indices(idle):
    suite = GpuSuite()
    suite.add("MatMul", suite.random((4096, 4097), 4), random(4, 65_535))
    model = idle.compile(suite.model())
    narrow, wide = (
        [bool(step.tasks) for step in profile(model, list(feed.values())) if "matmul" in step.algorithm]
        for feed in suite.feeds()
    )
    assert sum(narrow) == sum(wide) == 1 and wide[0] and not narrow[0]


def test_a_reduction_follows_its_real_length(idle):
    suite = GpuSuite()
    suite.add("ReduceSum", suite.random((3, 1_000_000)))
    model = idle.compile(suite.model())
    short, long = ([step.tasks for step in launches(model, feed)] for feed in suite.feeds())
    assert short == [1] and long[0] >= 64


def test_a_dynamic_batch_of_one_is_launched_as_a_static_one(idle):
    found = []
    for batch in 1, (1,):
        suite = GpuSuite()
        suite.add("Conv", suite.random(batch, 512, 7, 7), random(512, 512, 3, 3), pads=[1, 1, 1, 1])
        steps = launches(idle.compile(suite.model()), suite.feeds()[0])
        found.append([(step.algorithm, step.tasks) for step in steps])
    assert found[0] == found[1] and max(tasks for _, tasks in found[1]) >= 132


@pytest.mark.parametrize("length", [4096, (4096,)], ids=["static", "dynamic"])
def test_long_attention_needs_no_workspace_for_its_scores(idle, length):
    suite = GpuSuite()
    add_attention(suite, 8, length, length, 64)
    model, feed = idle.compile(suite.model()), suite.feeds()[0]
    ports = sum(x.nbytes for x in feed.values()) + feed["x0"].nbytes
    assert idle.changes(lambda: model.run(feed))["held"] - ports < 1 << 20


def test_one_query_shares_its_keys_among_blocks(idle):
    suite = GpuSuite()
    add_attention(suite, 4, (1,), (8192,), 64)
    attention, merge = launches(idle.compile(suite.model()), suite.feeds()[0])
    assert attention.tasks >= 128 and "merge" in merge.algorithm


def test_scatters_scans_and_sorts_fill_the_device(idle):
    suite, count = GpuSuite(), 204_800
    suite.add("ScatterND", suite.random(count), suite.input(np.zeros((count, 1), np.int64)), suite.random(count))
    suite.add("CumSum", suite.random(count), np.int64(0))
    suite.add("TopK", suite.random(count), ints(50), outputs=2)
    most = {}
    for step in launches(idle.compile(suite.model()), suite.feeds()[0]):
        most[step.algorithm] = max(step.tasks, most.get(step.algorithm, 0))
    assert (most["scatter: update"], most["scan in chunks"], most["top-k: merge"]) == (800, 50, 800)


def test_quantized_weights_stay_small_and_are_stored_once(idle):
    model = idle.compile(quantized_weights().model())
    weights, parameters = 72 * 64, 72 * 2 * 4
    alignment = idle.changes(model.on_device)["uploaded"] - (weights // 2 * 2 + weights + 4 * parameters)
    assert 0 <= alignment < 7 * 64


def is_twin(step, other):
    has_layer = set(step.layers.split(", ")) & set(other.layers.split(", "))
    return has_layer and step.algorithm.partition(",")[0] == other.algorithm.partition(",")[0]


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize("name", ZOO)
def test_the_zoo_with_a_dynamic_batch_of_one(idle, name, precision):
    """A dynamic length adds a few small steps, which compute what a static one folds."""
    feed = example_feeds(exported(name))
    static, dynamic = (
        launches(idle.compile(exported(each), "--precision", precision), feed) for each in (name, f"{name}.dynamic")
    )
    remaining = iter(dynamic)
    for step in static:
        assert any(is_twin(step, other) and 2 * other.tasks >= step.tasks for other in remaining), step
