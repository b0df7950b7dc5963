"""Races random single layers and short chains against ONNX Runtime, and lists those on which Tenon does worst."""

import argparse
import itertools
import statistics
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from common import describe, machine, positive
from engines import Settings, onnxruntime, open_onnxruntime, open_tenon
from random_layers import FAMILIES, draw
from speed import relative_error, time_runs

LEAST_SECONDS = 1e-4  # below this, calling from Python counts for too much
TURN_SECONDS = 0.01


@dataclass
class Race:
    seed: int
    layer: str
    tenon_seconds: float
    ratio: float  # ONNX Runtime's time over Tenon's; 0 if Tenon's answer differs

    def __str__(self) -> str:
        return f"{self.ratio:5.2f} {1e3 * self.tenon_seconds:8.2f} ms  seed {self.seed:<5} {self.layer}"


def race(seed: int, path: Path, settings: Settings, rounds: int) -> Race | None:
    """None if ONNX Runtime refuses the layer, or if both engines are too quick to time."""
    layer = draw(seed)
    onnx.save(layer.model(), path)
    try:
        peer = open_onnxruntime(path, settings)
        expected = peer(layer.feeds)
    except Exception:  # its errors share no narrower class
        return None
    runners = [open_tenon(path, settings), peer]
    actual = runners[0](layer.feeds)
    is_right = all(map(np.array_equal, actual, expected)) or relative_error(actual, expected) <= layer.tolerance
    times: list[list[float]] = [[], []]
    for _, (run, seen) in itertools.product(range(rounds), zip(runners, times, strict=True)):
        seen += time_runs(run, layer.feeds, TURN_SECONDS, 2)[1:]
    ours, theirs = map(statistics.median, times)
    return Race(seed, str(layer), ours, is_right * theirs / ours) if max(ours, theirs) > LEAST_SECONDS else None


def summarize(name: str, races: list[Race]) -> None:
    ratios = [race.ratio for race in races]
    mean = statistics.geometric_mean(ratios) if all(ratios) else 0
    level = sum(ratio >= 0.9 for ratio in ratios) / len(ratios)
    print(f"{name:20}{len(ratios):7}{mean:16.2f}{level:16.1%}{min(ratios):8.2f}")


def main() -> int:
    names = [family.__name__ for family in FAMILIES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=positive, default=500, help="of layers to time; default: %(default)s")
    parser.add_argument("--first-seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--seeds", type=int, nargs="+", help="only these")
    parser.add_argument("--families", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--threads", type=positive, default=1, help="default: %(default)s")
    parser.add_argument("--target", default="native", help="Tenon's; default: %(default)s")
    parser.add_argument("--rounds", type=positive, default=3, help="default: %(default)s")
    parser.add_argument("--worst", type=positive, default=20, help="how many to list; default: %(default)s")
    options = parser.parse_args()
    onnxruntime.set_default_logger_severity(4)
    print(describe(machine(["tenon", "onnxruntime"])), flush=True)

    seeds: Iterable[int] = options.seeds or itertools.count(options.first_seed)
    settings = Settings(options.threads, target=options.target)
    with tempfile.TemporaryDirectory() as folder:
        chosen = (seed for seed in seeds if names[seed % len(names)] in options.families)
        results = (race(seed, Path(folder) / "layer.onnx", settings, options.rounds) for seed in chosen)
        races = list(itertools.islice(filter(None, results), options.count))

    print(*sorted(races, key=lambda race: race.ratio)[: options.worst], sep="\n")
    print(f"\n{'family':20}{'layers':>7}{'geometric mean':>16}{'at 0.9 or more':>16}{'lowest':>8}")
    for number, name in enumerate(names):
        if members := [race for race in races if race.seed % len(names) == number]:
            summarize(name, members)
    summarize("all", races)
    return int(not all(race.ratio for race in races))


if __name__ == "__main__":
    sys.exit(main())
