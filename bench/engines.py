"""Opens a model in each engine behind one interface, with the given settings and otherwise its defaults."""

import importlib
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import onnx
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


def open_mnn(path: Path, settings: Settings) -> Runner:
    import MNN

    converted = path.with_suffix(".mnn")
    if not converted.exists():
        # Its mnnconvert command would install packages and post logs.
        words = ["mnnconvert", "-f", "ONNX", "--modelFile", str(path), "--MNNModel", str(converted)]
        script = "import sys, _tools; _tools.mnnconvert(sys.argv[1:])"
        subprocess.run([sys.executable, "-c", script, *words], check=True, capture_output=True)
    graph = onnx.load(path).graph
    config = {"backend": 0, "numThread": settings.threads, "precision": "high"}
    runtime = MNN.nn.create_runtime_manager((config,))
    names = ([value.name for value in values] for values in (graph.input, graph.output))
    module = MNN.nn.load_module_from_file(str(converted), *names, runtime_manager=runtime, shape_mutable=False)

    def run(feeds: Feeds) -> list[NDArray[Any]]:
        outputs = module.forward([MNN.expr.const(x, x.shape, MNN.expr.NCHW) for x in feeds.values()])
        return [MNN.expr.convert(y, MNN.expr.NCHW).read().copy() for y in outputs]

    return run


def open_litert(path: Path, settings: Settings) -> Runner:
    """It gets its inputs channels-last, and the time to make them so counts only once."""
    from ai_edge_litert.interpreter import Interpreter

    from tflite import converted

    interpreter = Interpreter(model_content=converted(path), num_threads=settings.threads)
    interpreter.allocate_tensors()
    (source,), results = interpreter.get_input_details(), interpreter.get_output_details()
    images: dict[int, NDArray[Any]] = {}

    def run(feeds: Feeds) -> list[NDArray[Any]]:
        (image,) = feeds.values()
        if id(image) not in images:
            images[id(image)] = image.transpose(0, 2, 3, 1).copy()
        interpreter.set_tensor(source["index"], images[id(image)])
        interpreter.invoke()
        outputs = [interpreter.get_tensor(result["index"]) for result in results]
        return [y.transpose(0, 3, 1, 2) if y.ndim == 4 else y for y in outputs]

    return run


def open_pytorch(path: Path, settings: Settings, is_compiled: bool) -> Runner:
    from pytorch import Module

    return Module(path.stem, settings.threads, is_compiled)


# Those that read any ONNX file, and those that know a model of the zoo by the name of its file.
ENGINES = {"tenon": open_tenon, "onnxruntime": open_onnxruntime, "openvino": open_openvino}
# These take only the zoo's convolutional models.
MOBILE_ENGINES = {"mnn": open_mnn, "litert": open_litert}
PYTORCH_ENGINES = {
    "torch": partial(open_pytorch, is_compiled=False),
    "torch.compile": partial(open_pytorch, is_compiled=True),
}
