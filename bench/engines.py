"""Opens a model in each engine behind one interface: float32, a given number of threads, and otherwise its defaults."""

import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

import tenon

Feeds = dict[str, NDArray[Any]]
Runner = Callable[[Feeds], list[NDArray[Any]]]

# Neither peer may report usage over the network. OpenVINO does so from its converter, which is not needed here.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
onnxruntime = importlib.import_module("onnxruntime")


def open_tenon(path: Path, threads: int) -> Runner:
    model = tenon.compile(path, threads=threads)
    return lambda feeds: list(model.run(feeds).values())


def open_onnxruntime(path: Path, threads: int) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return lambda feeds: session.run(None, feeds)


def open_openvino(path: Path, threads: int) -> Runner:
    import openvino

    # Left alone, it computes in bfloat16 wherever the CPU has it.
    config = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    request = openvino.Core().compile_model(str(path), "CPU", config).create_infer_request()
    return lambda feeds: list(request.infer(feeds, share_inputs=True, share_outputs=True).values())


ENGINES = {"tenon": open_tenon, "onnxruntime": open_onnxruntime, "openvino": open_openvino}
