"""Times what deployments meet beyond one image: batches, token generation, and folders of test data."""

import argparse
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

import tenon
from common import MODELS_DIR, describe, exported, machine, positive, table_head, table_row
from engines import Feeds, Runner, onnxruntime
from speed import interleave, relative_error

BATCH = 16
PAST_TOKENS = 64
HEADER = ("workload", "threads", "tenon ms", "onnxruntime ms", "ratio", "error")


@dataclass
class Workload:
    name: str
    model: onnx.ModelProto
    feeds: Feeds


def batches(models: Path) -> Iterator[Workload]:
    model = onnx.load(exported("resnet50", models))
    for value in (model.graph.input[0], model.graph.output[0]):
        value.type.tensor_type.shape.dim[0].dim_value = BATCH
    images = np.random.default_rng(0).standard_normal((BATCH, 3, 224, 224), dtype=np.float32)
    yield Workload(f"resnet50 batch {BATCH}", model, {"x": images})


def tokens(models: Path) -> Iterator[Workload]:
    """One step of generation, with the key-value cache passing through the caller in both engines."""
    model = onnx.load(exported("distilgpt2.torchscript", models))
    generator = np.random.default_rng(0)
    feeds: Feeds = {
        value.name: generator.standard_normal((1, 12, PAST_TOKENS, 64), dtype=np.float32) for value in model.graph.input
    }
    feeds["input_ids"], feeds["position_ids"] = np.array([[464]]), np.array([[PAST_TOKENS]])
    feeds["attention_mask"] = np.ones((1, PAST_TOKENS + 1), np.int64)
    yield Workload("distilgpt2 token", model, feeds)


def case(folder: Path) -> Workload:
    model = onnx.load(folder / "model.onnx")
    weights = {tensor.name for tensor in model.graph.initializer}
    names = [value.name for value in model.graph.input if value.name not in weights]
    files = [folder / "test_data_set_0" / f"input_{number}.pb" for number in range(len(names))]
    arrays = [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
    return Workload(folder.name, model, dict(zip(names, arrays, strict=True)))


def open_runners(workload: Workload, threads: int) -> dict[str, Runner]:
    source = workload.model.SerializeToString()
    general = tenon.compile(source, threads=threads)
    runners: dict[str, Runner] = {"tenon": lambda feeds: list(general.run(feeds).values())}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    return runners | {"onnxruntime": lambda feeds: session.run(None, feeds)}


def measure(workload: Workload, threads: int, rounds: int) -> list[str]:
    runners = open_runners(workload, threads)
    ours, theirs = (1e3 * statistics.median(times) for times in interleave(runners, workload.feeds, rounds).values())
    error = relative_error(*(run(workload.feeds) for run in runners.values()))
    figures = [f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.2f}x", f"{error:.1e}"]
    return [workload.name, str(threads), *figures]


def main() -> int:
    kinds = {"batches": batches, "tokens": tokens}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="*", choices=kinds, default=list(kinds))
    parser.add_argument("--cases", nargs="+", type=Path, default=[], help="folders in the ONNX backend-test layout")
    parser.add_argument("--models-dir", type=Path, default=MODELS_DIR, help="where exported models are kept")
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    parser.add_argument("--rounds", type=positive, default=5, help="default: %(default)s")
    options = parser.parse_args()
    print(describe(machine(["tenon", "onnxruntime"])), table_head(HEADER), sep="\n", flush=True)
    for workloads in (map(case, options.cases), *(kinds[kind](options.models_dir) for kind in options.kinds)):
        for workload in workloads:
            for threads in options.threads:
                print(table_row(measure(workload, threads, options.rounds), HEADER), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
