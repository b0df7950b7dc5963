"""Measures how the time and memory of compiling grow with the number of nodes, on long chains."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import onnx
from common import describe, machine, positive, table_head, table_row
from compile_cost import compile_cold
from onnx import helper, numpy_helper

WIDTH = 16
HEADER = ("chain", "nodes", "compile s", "peak MB", "time / first", "memory / first")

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


def measure(kind: str, count: int) -> tuple[float, int]:
    """Seconds and peak bytes, the C compiler's included. Sampling memory takes time, so it has a run of its own."""
    with tempfile.TemporaryDirectory() as folder:
        source, artifact = Path(folder) / "chain.onnx", Path(folder) / "chain.so"
        onnx.save(chain(kind, count), source)
        _, peak = compile_cold(source, artifact, sample_memory=True)
        return compile_cold(source, artifact)[0], peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", nargs="+", type=positive, default=[10_000, 100_000], help="default: %(default)s")
    options = parser.parse_args()
    print(describe(machine(["tenon"])), table_head(HEADER), sep="\n", flush=True)
    for kind in CHAINS:
        results = []
        for count in options.nodes:
            results.append(measure(kind, count))
            (first_seconds, first_peak), (seconds, peak) = results[0], results[-1]
            cells = [
                f"{seconds:.2f}",
                f"{peak / 1e6:.0f}",
                f"{seconds / first_seconds:.1f}",
                f"{peak / first_peak:.1f}",
            ]
            print(table_row([kind, str(count), *cells], HEADER), flush=True)


if __name__ == "__main__":
    main()
