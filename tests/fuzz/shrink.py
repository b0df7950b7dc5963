"""Cuts a failure down to a few nodes, and writes it as a test."""

import numpy as np
import onnx

from fuzz.checks import check_apart
from fuzz.graphs import describe, merge

TEST = '''"""{setting}: {kind}

{graph}
"""

from pathlib import Path

import numpy as np
import onnx

import tenon
from fuzz.checks import difference


def test_seed_{seed}():
    model, values = onnx.load(Path(__file__).with_suffix(".onnx")), np.load(Path(__file__).with_suffix(".npz"))
    compiled = tenon.compile(model, opt_level={setting.opt_level}, target="{setting.target}")
    for run in range({runs}):
        actual = compiled.run({{x.name: values[f"{{x.name}}.{{run}}"] for x in model.graph.input}})
        for name, value in actual.items():
            assert not difference(value, *(values[f"{{name}}.{{run}}{{part}}"] for part in {parts})), (name, run)
'''
PARTS = ("", ".low", ".high")  # of what is stored of an output


def _smaller(graph):
    """Graphs with fewer outputs or nodes, the boldest cuts first."""
    steps, outputs = graph.steps, graph.outputs
    if len(outputs) > 1:
        yield from (graph.part(steps, [x]) for x in outputs)
    size = len(steps) // 2
    while size:
        for first in reversed(range(0, len(steps), size)):
            dropped, kept = steps[first : first + size], steps[:first] + steps[first + size :]
            used, read = ({x for step in some for x in step.operands} for some in (kept, dropped))
            left = [x for step in kept for x in step.results if x in outputs or x in read - used]
            if left:
                yield graph.part(kept, left)
        size //= 2


def _fewer(graphs, failure):
    if len(graphs) == 1:
        yield from ([graph] for graph in _smaller(graphs[0]))
        return
    if named := [graph for graph in graphs if graph.seed == failure.seed]:
        yield named
    half = len(graphs) // 2
    yield from (graphs[:half], graphs[half:])
    # A fault in what graphs share, such as the plan of memory, needs several of them.
    yield from (graphs[:i] + graphs[i + 1 :] for i in range(len(graphs)))


def shrink(graphs, setting, failure):
    """The least that still fails in the same way, and its failure."""
    while True:
        for candidate in _fewer(graphs, failure):
            found = check_apart(candidate, setting).failure
            if found and found.kind == failure.kind:
                graphs, failure = candidate, found
                break
        else:
            return graphs, failure


def write_test(graphs, setting, failure, folder):
    """Gives the path of a pytest file, beside which lie the model and its values."""
    seed, (model, feeds) = graphs[0].seed, merge(graphs)
    path, outputs = folder / f"test_seed_{seed}.py", [x for graph in graphs for x in graph.outputs]
    values = {f"{name}.{run}": value for run, feed in enumerate(feeds) for name, value in feed.items()}
    for x in outputs:
        for run, value in enumerate(x.values):
            values |= {f"{x.name}.{run}{part}": each for part, each in zip(PARTS, (value, *x.limits(run)), strict=True)}
    onnx.save(model, path.with_suffix(".onnx"))
    np.savez(path.with_suffix(".npz"), **values)
    fields = {"graph": "\n".join(map(describe, graphs)), "parts": PARTS}
    path.write_text(TEST.format(setting=setting, kind=failure.kind, seed=seed, runs=len(feeds), **fields))
    return path
