"""Times a function as TVM's time_evaluator does."""

import statistics
import time
from collections.abc import Callable, Sequence


class BenchmarkResult:
    """`results` has the mean seconds of a call in each repeat."""

    def __init__(self, results: Sequence[float]) -> None:
        self.results = tuple(results)
        self.mean = statistics.fmean(results)
        self.median = statistics.median(results)
        self.min = min(results)
        self.max = max(results)
        self.std = statistics.pstdev(results)

    def __repr__(self) -> str:
        names = "min", "mean", "median", "max", "std", "results"
        return f"BenchmarkResult({', '.join(f'{name}={getattr(self, name)}' for name in names)})"

    def __str__(self) -> str:
        names = "mean", "median", "max", "min", "std"
        heading = "".join(f"{name + ' (ms)':>13}" for name in names)
        return f"Execution time summary:\n{heading}\n" + "".join(f"{getattr(self, name) * 1e3:13.4f}" for name in names)


def measure(
    action: Callable[[], object], number: int, repeat: int, least_ms: float, rest_ms: float, repeats_to_rest: int
) -> BenchmarkResult:
    """The first call is not timed. A repeat has `number` calls, and more until it has lasted `least_ms`."""
    if min(number, repeat, repeats_to_rest) < 1:
        raise ValueError("number, repeat and repeats_to_cooldown must be at least 1")
    action()
    results: list[float] = []
    while len(results) < repeat:
        calls, elapsed, start = 0, 0.0, time.perf_counter()
        while calls < number or elapsed * 1e3 < least_ms:
            action()
            calls, elapsed = calls + 1, time.perf_counter() - start
        results.append(elapsed / calls)
        if rest_ms and len(results) % repeats_to_rest == 0:
            time.sleep(rest_ms / 1e3)
    return BenchmarkResult(results)
