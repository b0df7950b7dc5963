"""Measures how the time and memory of compiling grow with the number of nodes, on long chains."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from common import describe, machine, positive, table_head, table_row

WIDTH = 16
HEADER = ("chain", "nodes", "compile s", "CPU s", "peak MB", "CPU / first", "memory / first")

# Each gives the operator of node `index`, and the shape of its constant operand if it has one.
CHAINS: dict[str, Callable[[int], tuple[str, tuple[int, ...] | None]]] = {
    "element-wise": lambda index: (("Mul", (WIDTH,)), ("Add", (WIDTH,)), ("Tanh", None))[index % 3],
    "alternating": lambda index: (("MatMul", (WIDTH, WIDTH)), ("Softmax", None))[index % 2],
}


def chain(kind: str, count: int) -> onnx.ModelProto:
    """`count` nodes from "v0" to "y", each with weights of its own."""
    random = np.random.default_rng(0)
    nodes, weights = [], []
    for index in range(count):
        op, shape = CHAINS[kind](index)
        inputs = [f"v{index}"]
        if shape:
            inputs.append(f"w{index}")
            weights.append(numpy_helper.from_array(random.standard_normal(shape, np.float32), inputs[1]))
        nodes.append(helper.make_node(op, inputs, [f"v{index + 1}" if index + 1 < count else "y"]))
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", WIDTH])] for name in ("v0", "y")]
    graph = helper.make_graph(nodes, kind, *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def save_chain(kind: str, count: int, path: Path) -> None:
    onnx.save(chain(kind, count), path)


def measure(kind: str, count: int) -> tuple[float, float, int]:
    """With a cold cache: seconds, CPU seconds with the C compiler's, and the peak bytes of the largest process."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "chain.onnx"
        # A child's peak starts from its parent's, so this process has to stay small.
        with ProcessPoolExecutor(1) as other_process:
            other_process.submit(save_chain, kind, count, source).result()
        command = ["tenon", "compile", str(source), "-o", f"{folder}/chain.so"]
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawnp("tenon", command, {**os.environ, "TENON_CACHE_DIR": folder}), 0)
        elapsed = time.perf_counter() - start
    if status:
        raise SystemExit(f"the {kind} chain of {count} nodes did not compile")
    return elapsed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", nargs="+", type=positive, default=[10_000, 100_000], help="default: %(default)s")
    options = parser.parse_args()
    print(describe(machine(["tenon"])), table_head(HEADER), sep="\n", flush=True)
    for kind in CHAINS:
        results = []
        for count in options.nodes:
            results.append(measure(kind, count))
            (_, first_cpu, first_peak), (seconds, cpu, peak) = results[0], results[-1]
            cells = [f"{value:.1f}" for value in (seconds, cpu, peak / 1e6, cpu / first_cpu, peak / first_peak)]
            print(table_row([kind, str(count), *cells], HEADER), flush=True)


if __name__ == "__main__":
    main()
