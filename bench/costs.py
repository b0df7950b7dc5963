"""Fits the coefficients of the cost model to this CPU, and prints them as a row for src/target/costs.c."""

import argparse
import itertools
import json
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

import tenon
from common import describe, machine, positive
from engines import Feeds, Runner, runner_of
from speed import time_runs

Floats = NDArray[np.float64]
REPEATS = 16  # of a layer in its model, so that calling the model counts for little
ROWS, COLUMNS = 420, 192
DEPTHS = (24, COLUMNS)
LEAST_SUMS = 5  # smaller tiles overlap each other, and are never the best for many rows
CHANNELS, SIDE = (16, 32, 64), 24


def chain(
    op: str, shape: Sequence[int], weights: Sequence[Sequence[int]], repeats: int
) -> tuple[onnx.ModelProto, Feeds]:
    """Layers in a row, which use the same weights again and again."""
    random = np.random.default_rng(0)
    arrays = [
        random.standard_normal(each, np.float32) / np.float32(np.prod(each) / each[int(op == "MatMul")]) ** 0.5
        for each in weights
    ]
    window = {"pads": [1] * 4} if op == "Conv" else {}
    steps = range(repeats * len(weights))
    nodes = [helper.make_node(op, [f"v{i}", f"w{i % len(weights)}"], [f"v{i + 1}"], **window) for i in steps]
    ends = [helper.make_tensor_value_info("v0", 1, shape)], [helper.make_empty_tensor_value_info(f"v{len(nodes)}")]
    constants = [numpy_helper.from_array(array, f"w{i}") for i, array in enumerate(arrays)]
    graph = helper.make_graph(nodes, "chain", *ends, constants)
    return helper.make_model(graph), {"v0": random.standard_normal(shape, np.float32)}


class Probes:
    """Models whose layers all have an imposed schedule. They are timed in turns, and each keeps its best time."""

    def __init__(self, folder: Path) -> None:
        self.records = folder / "records"
        self.models: list[tuple[Runner, Feeds]] = []

    def survey(self, source: onnx.ModelProto) -> str:
        self.records.unlink(missing_ok=True)
        tenon.tune(source, self.records, budget=0, threads=1)
        return self.records.read_text()

    def add(self, source: onnx.ModelProto, feeds: Feeds, survey: str, schedule: str) -> bool:
        """False if the layers cannot have that schedule."""
        self.records.write_text(re.sub(r"(?m)^([0-9a-f]{16}) .*", rf"\1 {schedule}", survey))
        with warnings.catch_warnings(record=True) as refusals:
            warnings.simplefilter("always", tenon.TenonWarning)
            model = tenon.compile(source, tuning=self.records, threads=1)
        self.models += [(runner_of(model), feeds)] * (not refusals)
        return not refusals

    def measure(self, rounds: int) -> Floats:
        turns = [[min(time_runs(run, feeds, 0, 2)) for run, feeds in self.models] for _ in range(rounds)]
        self.models = []
        return np.asarray(np.min(turns, axis=0))


def tile_cycles(costs: Sequence[float], rows: Floats, vectors: Floats, steps: Floats) -> Floats:
    """As in src/schedule/cpu/gemm/tile.c."""
    latency, vector, per_row, per_vector, tile = costs
    least = np.maximum(np.maximum(rows * vectors, rows + vectors) / 2, np.maximum(latency, vector * vectors))
    return np.asarray(steps * (least + per_row * rows + per_vector * vectors) + rows * vectors + tile)


def measure_cycle(probes: Probes, lanes: int) -> float:
    """The seconds in which the core does two vector FMAs."""
    path = probes.records.with_name("model.onnx")
    onnx.save(chain("MatMul", (1, 16), [(16, 16)], 1)[0], path)
    words = ["tenon", "bench", str(path), "--profile", "--json", "--threads=1", "--runs=1"]
    return float(
        4 * lanes / json.loads(subprocess.run(words, capture_output=True, check=True).stdout)["limits"]["flops"]
    )


def fit_tiles(probes: Probes, lanes: int, cycle: float, rounds: int) -> tuple[list[float], float]:
    """The first five coefficients, and the root mean square of the relative error."""
    cases = []
    for depth in DEPTHS:
        source, feeds = chain("MatMul", (ROWS, depth), [(depth, COLUMNS), (COLUMNS, depth)], REPEATS // 2)
        survey = probes.survey(source)
        for rows, vectors in itertools.product((1, 2, 3, 4, 5, 6, 7, 10, 12, 14), (1, 2, 3, 4, 6)):
            if rows * vectors >= LEAST_SUMS and probes.add(source, feeds, survey, f"direct {rows}x{vectors}"):
                cases.append((rows, vectors, depth))
    seconds = probes.measure(rounds) / (REPEATS // 2)
    heights, widths, depths = np.array(cases, np.float64).T

    def predict(costs: Sequence[float]) -> Floats:
        there = np.ceil(COLUMNS / lanes / widths) * tile_cycles(costs, heights, widths, depths)
        back = np.ceil(depths / lanes / widths) * tile_cycles(costs, heights, widths, 0 * depths + COLUMNS)
        return np.asarray(ROWS / heights * (there + back))

    def error(costs: Sequence[float]) -> float:
        return float(np.sqrt(np.mean(np.log(seconds / cycle / predict(costs)) ** 2)))

    penalties = np.arange(0, 0.21, 0.02)
    grid = itertools.product(np.arange(2, 6.1, 0.5), np.arange(0.5, 3.1, 0.25), penalties, penalties, range(0, 61, 10))
    best = min(grid, key=error)
    return [float(cost) for cost in best], error(best)


def fit_transform(probes: Probes, lanes: int, costs: Sequence[float], cycle: float, rounds: int) -> float:
    """From what small Winograd layers take beyond their tiles."""
    for channels in CHANNELS:
        source, feeds = chain("Conv", (1, channels, SIDE, SIDE), [(channels, channels, 3, 3)], REPEATS)
        probes.add(source, feeds, probes.survey(source), f"winograd-4 6x{min(2, 16 // lanes)}")
    channel_counts, points = np.array(CHANNELS, np.float64), 36 * (SIDE // 4) ** 2
    vectors = 0 * channel_counts + min(2, 16 // lanes)
    tiles = points / 6 * channel_counts / lanes / vectors * tile_cycles(costs, 0 * vectors + 6, vectors, channel_counts)
    rest = probes.measure(rounds) / REPEATS / cycle - tiles
    return float(np.median(rest / (points * 2 * channel_counts / lanes)))


def fit_streaming(probes: Probes, cycle: float, rounds: int) -> list[float]:
    """One row by weights that fit in no cache, and by some that fit only in the shared one."""
    sides = (8192, 1024)
    for side in sides:
        source, feeds = chain("MatMul", (1, side), [(side, side)], 4)
        probes.add(source, feeds, probes.survey(source), "direct 1x4")
    return [4 * 4 * side**2 / seconds * cycle for side, seconds in zip(sides, probes.measure(rounds), strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=positive, default=15, help="default: %(default)s")
    rounds = parser.parse_args().rounds
    print(describe(machine(["tenon"])), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        probes = Probes(Path(folder))
        survey = probes.survey(chain("MatMul", (1, 16), [(16, 16)], 1)[0])
        lanes = 16 if "target avx512" in survey else 8 if "target avx2" in survey else 4
        cycle = min(measure_cycle(probes, lanes) for _ in range(rounds))
        costs, error = fit_tiles(probes, lanes, cycle, rounds)
        costs += [fit_transform(probes, lanes, costs, cycle, rounds), *fit_streaming(probes, cycle, rounds)]
    print(f"a cycle is {1e9 * cycle:.3f} ns, and the tiles' times fit within {error:.1%}")
    print(f"{{{', '.join(f'{cost:.3g}' for cost in costs)}}},")
    return 0


if __name__ == "__main__":
    sys.exit(main())
