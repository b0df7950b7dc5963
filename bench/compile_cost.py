"""Measures what compiling costs: time with a cold cache, peak memory, and the time to load the result."""

import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import tenon
from common import argument_parser, describe, exported, machine, table_head, table_row
from engines import Settings, open_onnxruntime
from workload import example_feeds, weight_bytes

SAMPLE_SECONDS = 0.002
HEADER = (
    "model",
    "compile s",
    "onnxruntime open ms",
    "compile / open",
    "load ms",
    "load / open",
    "first run ms",
    "weights MB",
    "peak MB",
)


@dataclass
class Result:
    model: str
    compile_seconds: float
    onnxruntime_open_seconds: float
    load_seconds: float
    first_run_seconds: float
    weight_bytes: int
    peak_bytes: int


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    kept_until_timed = action()
    elapsed = time.perf_counter() - start
    del kept_until_timed
    return elapsed


def resident_bytes(session: int) -> int:
    """The resident memory of all processes in a session, mapped files included. Shared pages count in each."""
    pages = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            if int(fields[3]) == session:
                pages += int(fields[21])
    return pages * os.sysconf("SC_PAGE_SIZE")


def compile_cold(source: Path, artifact: Path, sample_memory: bool = False) -> tuple[float, int]:
    """The seconds that `tenon compile` takes with an empty cache, and its peak memory if that is sampled."""
    command = ["tenon", "compile", str(source), "-o", str(artifact)]
    peak = 0
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "TENON_CACHE_DIR": cache}
        start = time.perf_counter()
        process = Popen(command, env=environment, stdout=DEVNULL, stderr=PIPE, start_new_session=True)
        while sample_memory and process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(SAMPLE_SECONDS)
        message = process.communicate()[1]
        elapsed = time.perf_counter() - start
    if process.returncode:
        raise SystemExit(message.decode())
    return elapsed, peak


def measure(source: Path, rounds: int) -> Result:
    feeds = example_feeds(source)
    threads = len(os.sched_getaffinity(0))
    samples = []
    with tempfile.TemporaryDirectory() as folder:
        artifact = Path(folder) / "model.so"
        # Sampling takes time from the compiler, so it has a run of its own, which also warms the file cache.
        _, peak = compile_cold(source, artifact, sample_memory=True)
        open_onnxruntime(source, Settings(threads))
        for _ in range(rounds):
            compiling, _ = compile_cold(source, artifact)
            opening = seconds(lambda: open_onnxruntime(source, Settings(threads)))
            loading = seconds(lambda: tenon.load(artifact))
            first_run = seconds(partial(tenon.load(artifact).run, feeds))
            samples.append((compiling, opening, loading, first_run))
    compiling, opening, loading, first_run = map(statistics.median, zip(*samples, strict=True))
    return Result(source.stem, compiling, opening, loading, first_run, weight_bytes(source), peak)


def cells(result: Result) -> list[str]:
    opening = result.onnxruntime_open_seconds
    return [
        result.model,
        f"{result.compile_seconds:.2f}",
        f"{1e3 * opening:.0f}",
        f"{result.compile_seconds / opening:.1f}",
        f"{1e3 * result.load_seconds:.2f}",
        f"{result.load_seconds / opening:.4f}",
        f"{1e3 * result.first_run_seconds:.1f}",
        f"{result.weight_bytes / 1e6:.0f}",
        f"{result.peak_bytes / 1e6:.0f}",
    ]


def main() -> None:
    options = argument_parser(__doc__, ["resnet50", "bert_base"], default_rounds=3).parse_args()
    paths = [exported(name, options.models_dir) for name in options.models]
    facts = machine(["tenon", "onnxruntime"])
    if options.json:
        print(json.dumps({**facts, "results": [asdict(measure(path, options.rounds)) for path in paths]}, indent=2))
        return
    print(describe(facts), table_head(HEADER), sep="\n", flush=True)
    for path in paths:
        print(table_row(cells(measure(path, options.rounds)), HEADER), flush=True)


if __name__ == "__main__":
    main()
