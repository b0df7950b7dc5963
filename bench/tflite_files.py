"""TFLite files against LiteRT, whose default delegate is XNNPACK."""

import argparse
import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import tenon
from common import describe, machine, positive, table_head, table_row
from engines import Runner, runner_of
from speed import interleave, relative_error


def litert_runner(interpreter: Any) -> Runner:
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()

    def run(feeds: Any) -> list[Any]:
        for port in inputs:
            interpreter.set_tensor(port["index"], feeds[port["name"]])
        interpreter.invoke()
        return [interpreter.get_tensor(port["index"]) for port in outputs]

    return run


def noise(port: Any) -> Any:
    random, dtype = np.random.default_rng(0), np.dtype(port["dtype"])
    if dtype.kind == "f":
        return random.random(port["shape"]).astype(dtype)
    return random.integers(0, 256 if dtype.itemsize == 1 else 2, port["shape"]).astype(dtype)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2])
    parser.add_argument("--rounds", type=positive, default=5)
    arguments = parser.parse_args()
    print(describe(machine(["tenon", "ai-edge-litert"])))
    header = ("model", "threads", "tenon us", "LiteRT us", "ratio", "  error")
    print(table_head(header))
    for threads in arguments.threads:
        ratios = []
        for path in arguments.files:
            interpreter = Interpreter(str(path), num_threads=threads)
            interpreter.allocate_tensors()
            feeds = {port["name"]: noise(port) for port in interpreter.get_input_details()}
            model = tenon.compile(path, shapes={name: array.shape for name, array in feeds.items()}, threads=threads)
            runners = {"tenon": runner_of(model), "litert": litert_runner(interpreter)}
            error = relative_error(*(run(feeds) for run in runners.values()))
            ours, theirs = map(statistics.median, interleave(runners, feeds, arguments.rounds).values())
            ratios.append(theirs / ours)
            cells = [f"{ours * 1e6:.1f}", f"{theirs * 1e6:.1f}", f"{ratios[-1]:.2f}", f"{error:.1e}"]
            print(table_row([path.stem, str(threads), *cells], header), flush=True)
        print(
            table_row(["geometric mean", str(threads), "", "", f"{statistics.geometric_mean(ratios):.2f}", ""], header)
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
