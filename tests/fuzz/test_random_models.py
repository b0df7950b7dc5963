"""Random models give ONNX Runtime's answers, unoptimised and optimised.

TENON_FUZZ_SEEDS=FIRST:END chooses the graphs. `scripts/fuzz --models` runs many more, and shrinks a failure.
"""

import os

import pytest

from fuzz.checks import batches, check, grow, settings
from fuzz.graphs import MAX_NODES, MIN_NODES

SEEDS = range(*map(int, os.environ.get("TENON_FUZZ_SEEDS", "0:60").split(":")))


@pytest.mark.parametrize("seeds", batches(SEEDS), ids=lambda seeds: f"{seeds.start}:{seeds.stop}")
def test_random_models(seeds):
    graphs, optimised = grow(seeds), settings(seeds.start)[0]
    assert all(MIN_NODES <= len(graph.operators) <= MAX_NODES and graph.outputs for graph in graphs)
    for setting in (optimised._replace(opt_level=0), optimised):
        failure = check(graphs, setting).failure
        assert not failure, f"seed {failure.seed}, {setting}: {failure.message}"
