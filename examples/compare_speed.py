"""Times a model in Tenon and in ONNX Runtime, on the same random inputs and threads, and compares their answers.

    pip install onnxruntime
    python examples/compare_speed.py resnet50.onnx

Inputs must be floats. A dynamic axis gets the size 1.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable

import numpy as np

import tenon

ROUNDS = 3


def time_runs(run: Callable[[], object], seconds: float) -> list[float]:
    """The milliseconds that each run takes, for about this long."""
    time.sleep(0.2)  # lets the other engine's threads stop spinning
    run()
    times: list[float] = []
    while len(times) < 5 or sum(times) < 1000 * seconds:
        start = time.perf_counter()
        run()
        times.append(1000 * (time.perf_counter() - start))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description="Times a model in Tenon and in ONNX Runtime.")
    parser.add_argument("model", help="an ONNX file")
    parser.add_argument("--compiled", help="what `tenon compile` made of it; by default it is compiled now")
    parser.add_argument("--threads", type=int, help="by default, every usable core")
    parser.add_argument("--seconds", type=float, default=1.5, help="for each engine")
    arguments = parser.parse_args()

    if arguments.compiled:
        model = tenon.load(arguments.compiled, threads=arguments.threads)
    else:
        model = tenon.compile(arguments.model, threads=arguments.threads)

    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = model.threads
    session = onnxruntime.InferenceSession(arguments.model, options, providers=["CPUExecutionProvider"])

    feeds = {}
    for port in session.get_inputs():
        dtype = next(each.dtype for each in model.inputs if each.name == port.name)
        shape = [size if isinstance(size, int) else 1 for size in port.shape]
        feeds[port.name] = np.random.default_rng(0).random(shape).astype(dtype)

    engines: dict[str, Callable[[], object]] = {
        "Tenon": lambda: model.run(feeds),
        "ONNX Runtime": lambda: session.run(None, feeds),
    }
    times: dict[str, list[float]] = {name: [] for name in engines}
    for _ in range(ROUNDS):  # taking turns spreads other load on the machine over both
        for name, run in engines.items():
            times[name] += time_runs(run, arguments.seconds / ROUNDS)

    medians = {name: statistics.median(each) for name, each in times.items()}
    pairs = zip(model.run(feeds).values(), session.run(None, feeds), strict=True)
    difference = max(float(np.abs(ours - theirs).max()) for ours, theirs in pairs)
    print(f"median time of a run; threads: {model.threads}")
    for name, median in medians.items():
        print(f"  {name:12} {median:8.2f} ms")
    print(f"Tenon runs at {medians['ONNX Runtime'] / medians['Tenon']:.2f} times ONNX Runtime's speed")
    print(f"the outputs differ by at most {difference:.1e}")


if __name__ == "__main__":
    main()
