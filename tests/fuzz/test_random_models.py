"""Random models give ONNX Runtime's answers, unoptimised and optimised.

TENON_FUZZ_SEEDS=FIRST:END chooses the graphs. A failure names the seed of its graph, and prints that graph.
"""

import os

import numpy as np
import pytest

import tenon
from fuzz.graphs import Graph, describe, merge
from fuzz.moves import MOVES
from support import TOLERANCE, runnable_targets

SEEDS = range(*map(int, os.environ.get("TENON_FUZZ_SEEDS", "0:120").split(":")))
GRAPHS_IN_A_MODEL = 20


def agrees(actual, expected, exact):
    """The error is measured against 1 where that is more, since small results may be differences of large terms."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    if exact or expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    return np.allclose(actual, expected, rtol=0, atol=TOLERANCE * np.abs(expected).max(initial=1))


@pytest.mark.parametrize("first", SEEDS[::GRAPHS_IN_A_MODEL])
def test_random_models(first):
    graphs = [Graph(seed).grow(MOVES) for seed in range(first, min(first + GRAPHS_IN_A_MODEL, SEEDS.stop))]
    model, feeds = merge(graphs)
    targets = runnable_targets()
    target = targets[first // GRAPHS_IN_A_MODEL % len(targets)]
    for opt_level in (0, 3):
        compiled = tenon.compile(model, target=target, opt_level=opt_level)
        for run, feed in enumerate(feeds):
            actual = compiled.run(feed)
            for graph in graphs:
                wrong = [x.name for x in graph.outputs if not agrees(actual[x.name], x.values[run], x.exact)]
                assert not wrong, f"seed {graph.seed}, run {run}, -O{opt_level} for {target}:\n{describe(graph)}"
