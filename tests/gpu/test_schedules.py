"""The GPU's schedules give ONNX Runtime's answers, in both dialects, with no race and no access out of range."""

import pytest

from gpu.suites import (
    TILES,
    attention,
    attention_by_rows,
    gemm_forms,
    maps,
    ordered,
    quantized_weights,
    reductions,
    sized_at_launch,
    tile_edges,
)

pytestmark = pytest.mark.gpu
SUITES = [reductions, maps, gemm_forms, attention, attention_by_rows, sized_at_launch, quantized_weights, ordered]
DEEPEST_STEP = 32


def slow_if(names):
    return [pytest.param(make, marks=[pytest.mark.slow] * (make.__name__ in names)) for make in SUITES]


@pytest.mark.parametrize("make", slow_if(["attention", "attention_by_rows"]))
def test_opencl(opencl, make):
    opencl.check(make())


def test_one_attention_on_opencl(opencl):
    """PoCL takes long over a kernel with many barriers."""
    opencl.check(attention(sizes=[(1, 17, 520, 8)]))


@pytest.mark.parametrize("make", slow_if(["sized_at_launch"]))
def test_cuda(cuda, make):
    cuda.check(make())


def test_each_tile(cuda):
    cuda.check(tile_edges(TILES, DEEPEST_STEP, edges=[1]))


@pytest.mark.parametrize("make", [*SUITES[:2], *(pytest.param(make, marks=pytest.mark.slow) for make in SUITES[2:])])
def test_no_races(oclgrind, make):
    oclgrind.check(make())


def test_no_races_in_one_tile(oclgrind):
    oclgrind.check(tile_edges([(16, 64)], DEEPEST_STEP, edges=[1]))


@pytest.mark.slow
@pytest.mark.parametrize("make", SUITES)
def test_plain_meanings(gpu, make):
    suite = make()
    suite.choices.clear()
    gpu.check(suite, level=0)


@pytest.mark.slow
@pytest.mark.parametrize("tile", TILES)
def test_every_edge(gpu, tile):
    gpu.check(tile_edges([tile], DEEPEST_STEP))


@pytest.mark.slow
@pytest.mark.parametrize("tile", TILES)
def test_no_races_at_any_edge(oclgrind, tile):
    oclgrind.check(tile_edges([tile], DEEPEST_STEP))


@pytest.mark.slow
def test_no_races_at_the_edges_of_rows(oclgrind):
    oclgrind.check(reductions([edge + step for edge in (32, 128, 256, 1024) for step in (-1, 0, 1, 4)]))
    oclgrind.check(attention(sizes=[(1, 16 + step, 64 + step, 16 + step) for step in (-1, 0, 1, 4)]))
