"""The random models of tests/fuzz, on a GPU. TENON_FUZZ_SEEDS=FIRST:END chooses the graphs."""

import pytest

from fuzz.checks import batches, grow, wrong_answers
from fuzz.graphs import Graph, describe, merge
from fuzz.moves import MOVES
from fuzz.test_random_models import SEEDS

pytestmark = [pytest.mark.gpu, pytest.mark.slow]


@pytest.mark.parametrize("hostile", [False, True], ids=["ordinary", "hostile"])
@pytest.mark.parametrize("seeds", batches(SEEDS), ids=lambda seeds: str(seeds.start))
def test_random_models(gpu, seeds, hostile):
    graphs = grow(seeds, hostile) if hostile else [Graph(seed).grow(MOVES) for seed in seeds]
    model, feeds = merge(graphs)
    compiled = gpu.compile(model)
    runs = [compiled.run(feed) for feed in feeds]
    for graph in graphs:
        assert not list(wrong_answers(graph, runs)), f"seed {graph.seed}:\n{describe(graph)}"
