"""Times whole models on a GPU in Tenon, and in whichever of PyTorch and ONNX Runtime have CUDA, and checks the answers.

Each run takes its input from the host and leaves its outputs there.
"""

import importlib.util
import json
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import tenon
from common import ZOO, argument_parser, exported, table_head, table_row
from engines import Feeds, Runner, Settings, onnxruntime, open_onnxruntime
from speed import interleave, relative_error
from workload import example_feeds

TOLERANCES = {"float32": 1e-4, "tf32": 1e-2, "float16": 3e-2, "bfloat16": 2e-1}


def captured(module: Any) -> Any:
    """Replays the module as a CUDA graph, which it captures at the first call."""
    import torch

    graph = torch.cuda.CUDAGraph()
    kept: list[Any] = []

    def forward(*inputs: Any) -> Any:
        if not kept:
            module(*inputs)  # so that cuDNN has chosen its algorithms
            with torch.cuda.graph(graph):
                kept.extend([inputs, module(*inputs)])
        for held, given in zip(kept[0], inputs, strict=True):
            held.copy_(given)
        graph.replay()
        return kept[1]

    return forward


def open_pytorch(name: str, precision: str, wrap: Callable[[Any], Any]) -> Runner:
    import torch

    from pytorch import build

    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    dtype = getattr(torch, "float32" if precision == "tf32" else precision)
    module = wrap(build(name).to("cuda", dtype))

    def run(feeds: Feeds) -> list[Any]:
        inputs = [torch.from_numpy(value).cuda() for value in feeds.values()]
        with torch.no_grad():
            outputs = module(*(x.to(dtype) if x.is_floating_point() else x for x in inputs))
        return [output.float().cpu().numpy() for output in (outputs if isinstance(outputs, tuple) else (outputs,))]

    return run


def open_peers(path: Path, precision: str) -> dict[str, Runner]:
    peers = {}
    if importlib.util.find_spec("torch") and importlib.import_module("torch").cuda.is_available():
        compiled = importlib.import_module("torch").compile
        wrappers = {
            "eager": lambda module: module,
            "torch.compile": compiled,
            "CUDA graph": captured,
            "compiled graph": partial(compiled, mode="reduce-overhead"),
        }
        peers = {name: open_pytorch(path.stem, precision, wrap) for name, wrap in wrappers.items()}
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers() and precision in ("float32", "tf32"):
        providers = [("CUDAExecutionProvider", {"use_tf32": int(precision == "tf32")})]
        session = onnxruntime.InferenceSession(str(path), providers=providers)
        peers["onnxruntime"] = lambda feeds: session.run(None, feeds)
    return peers


def measure(path: Path, target: str, precision: str, rounds: int) -> dict[str, Any]:
    feeds = example_feeds(path)
    model = tenon.compile(path, target=target, precision=precision, device=0)
    runners: dict[str, Runner] = {"tenon": lambda feeds: list(model.run(feeds).values()), **open_peers(path, precision)}
    times = interleave(runners, feeds, rounds)
    return {
        "model": path.stem,
        "device": model.device_name,
        "median_ms": {name: 1e3 * statistics.median(times[name]) for name in runners},
        "error": relative_error(runners["tenon"](feeds), open_onnxruntime(path, Settings(threads=0))(feeds)),
    }


def main() -> int:
    parser = argument_parser(__doc__, ZOO, 5)
    parser.add_argument("--target", default="cuda", help="default: %(default)s")
    parser.add_argument("--precision", choices=TOLERANCES, default="float32")
    options = parser.parse_args()
    paths = [exported(name, options.models_dir) for name in options.models]
    results = [measure(path, options.target, options.precision, options.rounds) for path in paths]
    if options.json:
        print(json.dumps(results, indent=2))
    else:
        header = ["model", *(f"{name}, ms" for name in results[0]["median_ms"]), "error"]
        print(f"{results[0]['device']}, {options.precision}\n\n{table_head(header)}")
        for result in results:
            times = (f"{ms:.3f}" for ms in result["median_ms"].values())
            print(table_row([result["model"], *times, f"{result['error']:.1e}"], header))
    return int(not all(result["error"] <= TOLERANCES[options.precision] for result in results))


if __name__ == "__main__":
    sys.exit(main())
