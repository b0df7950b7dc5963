"""Times the zoo in Tenon, ONNX Runtime, OpenVINO and other engines, interleaved, and compares their answers."""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from common import ZOO, argument_parser, describe, exported, machine, positive, table_head, table_row
from engines import ENGINES, MOBILE_ENGINES, PYTORCH_ENGINES, Feeds, Runner, Settings, hold_openvino_to_avx2
from workload import count_flops, example_feeds

OPENERS: dict[str, Callable[[Path, Settings], Runner]] = {**ENGINES, **MOBILE_ENGINES, **PYTORCH_ENGINES}
ORACLE = "onnxruntime"
TOLERANCE = 1e-4
WARM_UP_SECONDS = 0.05
TURN_SECONDS = 0.2
RUNS_PER_TURN = 2
IDLE_PROBE_SECONDS = 0.02
IDLE_PATIENCE_SECONDS = 2
NOISY_MEDIAN_OVER_BEST = 1.3


@dataclass
class Result:
    """One model at one thread count. The dicts are by engine."""

    model: str
    threads: int
    gflop: float
    median_ms: dict[str, float]
    best_ms: dict[str, float]
    error: dict[str, float]
    speedup: dict[str, float]  # that engine's time over Tenon's


def wait_until_idle() -> None:
    """Waits for the last engine's threads to stop spinning, so that they take no core from the next one."""
    deadline = time.perf_counter() + IDLE_PATIENCE_SECONDS
    while time.perf_counter() < deadline:
        before = time.process_time()
        time.sleep(IDLE_PROBE_SECONDS)
        if time.process_time() - before < 0.05 * IDLE_PROBE_SECONDS:
            return
    print("warning: an engine's threads are still busy, which slows the next one", file=sys.stderr)


def time_runs(run: Runner, feeds: Feeds, seconds: float, runs: int) -> list[float]:
    """The time of each run, for at least this long and this many."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < runs or time.perf_counter() < deadline:
        start = time.perf_counter()
        run(feeds)
        times.append(time.perf_counter() - start)
    return times


def interleave(runners: dict[str, Runner], feeds: Feeds, rounds: int) -> dict[str, list[float]]:
    """The time of every run by each runner. They take turns, and the order rotates."""
    names = list(runners)
    times: dict[str, list[float]] = {name: [] for name in names}
    for round_number in range(rounds):
        first = round_number % len(names)
        for name in (*names[first:], *names[:first]):
            wait_until_idle()
            time_runs(runners[name], feeds, WARM_UP_SECONDS, 1)
            times[name] += time_runs(runners[name], feeds, TURN_SECONDS, RUNS_PER_TURN)
    return times


def relative_error(actual: Sequence[NDArray[Any]], expected: Sequence[NDArray[Any]]) -> float:
    """The largest relative L2 error of any output. A wrong shape or a NaN is infinitely wrong."""
    if [output.shape for output in actual] != [output.shape for output in expected]:
        return float("inf")
    pairs = zip(actual, expected, strict=True)
    errors = [np.linalg.norm(a.astype(np.float64) - b) / np.linalg.norm(b.astype(np.float64)) for a, b in pairs]
    return float(np.max(errors)) if np.isfinite(errors).all() else float("inf")


def measure(path: Path, feeds: Feeds, flops: int, engines: Sequence[str], settings: Settings, rounds: int) -> Result:
    runners = {name: OPENERS[name](path, settings) for name in dict.fromkeys([*engines, ORACLE])}
    times = interleave({name: runners[name] for name in engines}, feeds, rounds)

    # Checked last, so that state left over from one run to the next would show.
    expected = runners[ORACLE](feeds)
    error = {name: relative_error(runners[name](feeds), expected) for name in engines if name != ORACLE}
    median = {name: 1e3 * statistics.median(times[name]) for name in engines}
    best = {name: 1e3 * min(times[name]) for name in engines}
    speedup = {name: median[name] / median["tenon"] for name in peers(engines)}
    return Result(path.stem, settings.threads, flops / 1e9, median, best, error, speedup)


def peers(engines: Sequence[str]) -> list[str]:
    """The engines that Tenon is compared with."""
    return [name for name in engines if name != "tenon"] if "tenon" in engines else []


def geometric_means(results: Sequence[Result]) -> dict[int, dict[str, float]]:
    """Tenon's speedup by thread count and peer."""
    return {
        threads: {
            name: statistics.geometric_mean(result.speedup[name] for result in results if result.threads == threads)
            for name in results[0].speedup
        }
        for threads in dict.fromkeys(result.threads for result in results)
    }


def header(engines: Sequence[str]) -> list[str]:
    times = [f"{name} ms" for name in engines]
    speedups = [f"vs {name}" for name in peers(engines)]
    return ["model", "threads", *times, *speedups, f"{engines[0]} GFLOP/s", "error"]


def cells(result: Result, engines: Sequence[str]) -> list[str]:
    times = [f"{result.median_ms[name]:.2f}" for name in engines]
    speedups = [f"{speedup:.2f}x" for speedup in result.speedup.values()]
    rate = 1e3 * result.gflop / result.median_ms[engines[0]]
    error = f"{result.error[engines[0]]:.1e}" if engines[0] in result.error else ""
    return [result.model, str(result.threads), *times, *speedups, f"{rate:.0f}", error]


def print_means(results: Sequence[Result], engines: Sequence[str]) -> None:
    for threads, means in geometric_means(results).items():
        speedups = [f"{mean:.2f}x" for mean in means.values()]
        print(table_row(["geometric mean", str(threads), *[""] * len(engines), *speedups, "", ""], header(engines)))


def report_noise(results: Sequence[Result]) -> None:
    """Other work on the machine interrupts long runs more often than short ones, and so skews the ratios."""
    for result in results:
        for name, median in result.median_ms.items():
            if median > NOISY_MEDIAN_OVER_BEST * result.best_ms[name]:
                where = f"{name} on {result.model} at {result.threads} threads"
                print(f"noisy: {where}: median {median:.2f} ms, best {result.best_ms[name]:.2f} ms", file=sys.stderr)


def report_wrong_answers(results: Sequence[Result]) -> bool:
    """Names every engine that disagrees with the oracle, and says whether Tenon is one of them."""
    wrong = [(result, name) for result in results for name, error in result.error.items() if error > TOLERANCE]
    for result, name in wrong:
        where = f"{result.model} at {result.threads} threads"
        print(f"{name} differs from {ORACLE} by {result.error[name]:.1e} on {where}", file=sys.stderr)
    return any(name == "tenon" for _, name in wrong)


def parse_options() -> argparse.Namespace:
    parser = argument_parser(__doc__, ZOO, default_rounds=5)
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    parser.add_argument(
        "--engines", nargs="+", choices=OPENERS, default=list(ENGINES), help="default: " + " ".join(ENGINES)
    )
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="float32", help="of Tenon and OpenVINO")
    parser.add_argument("--target", default="native", help="Tenon's; default: %(default)s")
    parser.add_argument("--opt-level", type=int, choices=range(4), default=3, help="Tenon's; default: %(default)s")
    parser.add_argument("--cc", metavar="PROGRAM", help="Tenon's C compiler")
    parser.add_argument("--openvino-avx2", action="store_true", help="hold OpenVINO to AVX2")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    if options.cc:
        os.environ["TENON_CC"] = options.cc
    if options.openvino_avx2:
        hold_openvino_to_avx2()
    engines = [name for name in OPENERS if name in options.engines]
    paths = [exported(name, options.models_dir) for name in options.models]

    chosen = {name: getattr(options, name) for name in ("precision", "target", "opt_level", "cc", "openvino_avx2")}
    facts = {**machine(name.partition(".")[0] for name in engines), "settings": chosen}
    table = sys.stderr if options.json else sys.stdout
    print(describe(facts), table_head(header(engines)), sep="\n", file=table, flush=True)
    results = []
    for path in paths:
        feeds = example_feeds(path)
        flops = count_flops(path, feeds)
        for threads in options.threads:
            settings = Settings(threads, options.precision, options.target, options.opt_level)
            results.append(measure(path, feeds, flops, engines, settings, options.rounds))
            print(table_row(cells(results[-1], engines), header(engines)), file=table, flush=True)

    if options.json:
        rows = [asdict(result) for result in results]
        print(json.dumps({**facts, "results": rows, "geometric_mean_speedup": geometric_means(results)}, indent=2))
    elif peers(engines):
        print_means(results, engines)
    report_noise(results)
    return int(report_wrong_answers(results) and options.precision == "float32")


if __name__ == "__main__":
    sys.exit(main())
