"""Opens a model in each engine behind one interface, with the given settings and otherwise its defaults."""

import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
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


@dataclass(frozen=True)
class Settings:
    threads: int
    precision: str = "float32"  # ONNX Runtime, the oracle, and PyTorch stay float32
    target: str = "native"  # the rest are Tenon's
    opt_level: int = 3


def hold_openvino_to_avx2() -> None:
    """It reads this once, so call it before OpenVINO is first opened."""
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"


def runner_of(model: tenon.Model) -> Runner:
    return lambda feeds: list(model.run(feeds).values())


def open_tenon(path: Path, settings: Settings) -> Runner:
    return runner_of(tenon.compile(path, **asdict(settings)))


def open_onnxruntime(path: Path, settings: Settings) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.threads
    session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return lambda feeds: session.run(None, feeds)


def open_openvino(path: Path, settings: Settings) -> Runner:
    import openvino

    # Left alone, it computes in bfloat16 wherever the CPU has it.
    config = {
        "INFERENCE_PRECISION_HINT": {"float32": "f32", "bfloat16": "bf16"}[settings.precision],
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": settings.threads,
    }
    request = openvino.Core().compile_model(str(path), "CPU", config).create_infer_request()
    return lambda feeds: list(request.infer(feeds, share_inputs=True, share_outputs=True).values())


def open_pytorch(path: Path, settings: Settings, is_compiled: bool) -> Runner:
    from pytorch import Module

    return Module(path.stem, settings.threads, is_compiled)


# Those that read any ONNX file, and those that know a model of the zoo by the name of its file.
ENGINES = {"tenon": open_tenon, "onnxruntime": open_onnxruntime, "openvino": open_openvino}
PYTORCH_ENGINES = {
    "torch": partial(open_pytorch, is_compiled=False),
    "torch.compile": partial(open_pytorch, is_compiled=True),
}
