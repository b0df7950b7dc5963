"""Times the zoo with dynamic axes against its static form, and finds from its tasks how it would use more cores."""

import json
import math
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tenon
from common import ZOO, argument_parser, describe, exported, machine, positive, table_head, table_row
from engines import runner_of
from speed import interleave, relative_error
from workload import example_feeds

CORES = 8
FIXED_IMAGE = ("face101", "vit_b16")  # their weights depend on its size
Shape = tuple[int | str, ...]


def forms(name: str, shape: tuple[int, ...]) -> Iterator[tuple[str, Shape]]:
    yield "static", shape
    yield "batch", ("batch", *shape[1:])
    if len(shape) == 2:
        yield "batch, length", ("batch", "length")
    elif name not in FIXED_IMAGE:
        yield "batch, image", ("batch", shape[1], "height", "width")


def profile(artifact: Path, shape: tuple[int, ...], threads: int, runs: int) -> list[dict[str, Any]]:
    options = [f"--shape={','.join(map(str, shape))}", f"--threads={threads}", f"--runs={runs}", "--warmup=1"]
    output = subprocess.run(
        ["tenon", "bench", artifact, "--profile", "--json", *options], capture_output=True, check=True
    )
    return list(json.loads(output.stdout)["steps"])


def room(model: tenon.Model, shape: tuple[int, ...]) -> float:
    """The speed-up on CORES cores if each step took its time on one, spread evenly over the tasks that it has there."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(artifact := Path(folder) / "model.so")
        times = [step["ms"] for step in profile(artifact, shape, 1, 3)]
        tasks = [max(step["tasks"], 1) for step in profile(artifact, shape, CORES, 1)]
    return float(
        sum(times) / sum(ms * math.ceil(count / CORES) / count for ms, count in zip(times, tasks, strict=True))
    )


def main() -> int:
    parser = argument_parser(__doc__, ZOO, default_rounds=5)
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    options = parser.parse_args()
    header = [
        "model",
        "dynamic axes ",
        *(f"over static, {count}" for count in options.threads),
        f"room on {CORES}",
        "error",
    ]
    print(describe(machine(["tenon"])), table_head(header), sep="\n", flush=True)
    for name in options.models:
        feeds = example_feeds(exported(name, options.models_dir))
        path, shape = exported(f"{name}.dynamic", options.models_dir), feeds["x"].shape
        ratios: dict[str, list[str]] = {}
        for threads in options.threads:
            models = {
                form: tenon.compile(path, shapes={"x": axes}, threads=threads) for form, axes in forms(name, shape)
            }
            runners = {form: runner_of(model) for form, model in models.items()}
            times = {form: statistics.median(seen) for form, seen in interleave(runners, feeds, options.rounds).items()}
            for form, seconds in times.items():
                ratios.setdefault(form, []).append(f"{seconds / times['static']:.2f}")
        for form, model in models.items():
            error = relative_error(runners[form](feeds), runners["static"](feeds))
            print(
                table_row([name, form, *ratios[form], f"{room(model, shape):.1f}", f"{error:.0e}"], header), flush=True
            )
    return 0


if __name__ == "__main__":
    sys.exit(main())
