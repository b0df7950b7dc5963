"""Random models give ONNX Runtime's answers, unoptimised and optimised, and hostile ones keep within their bounds.

TENON_FUZZ_SEEDS=FIRST:END chooses the graphs. `scripts/fuzz --models` runs many more, and shrinks a failure.
"""

import os

import pytest

from fuzz.checks import batches, check, grow, settings
from fuzz.graphs import MAX_NODES, MIN_NODES

SEEDS, HOSTILE_SEEDS = (
    range(*map(int, os.environ.get("TENON_FUZZ_SEEDS", each).split(":"))) for each in ("0:40", "40:80")
)


def each_batch(seeds):
    return pytest.mark.parametrize("seeds", batches(seeds), ids=lambda batch: f"{batch.start}:{batch.stop}")


def assert_right(graphs, setting):
    failure = check(graphs, setting).failure
    assert not failure, f"seed {failure.seed}, {setting}: {failure.message}"


@each_batch(SEEDS)
def test_random_models(seeds):
    graphs, optimised = grow(seeds), settings(seeds.start)[0]
    assert all(MIN_NODES <= len(graph.operators) <= MAX_NODES and graph.outputs for graph in graphs)
    for setting in (optimised._replace(opt_level=0), optimised):
        assert_right(graphs, setting)


@each_batch(HOSTILE_SEEDS)
def test_hostile_models(seeds):
    assert_right(grow(seeds, hostile=True), settings(seeds.start, hostile=True)[0])
