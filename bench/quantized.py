"""Times quantized models against ONNX Runtime, OpenVINO and their float forms, and compares the two quantizers."""

import argparse
import importlib
import logging
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnx

import tenon
from common import MODELS_DIR, ZOO, describe, exported, machine, positive, table_head, table_row
from engines import ENGINES, Feeds, Runner, Settings, onnxruntime
from serving import tokens
from speed import interleave, relative_error
from workload import example_feeds

quantization = importlib.import_module("onnxruntime.quantization")
SPEED = ("model", "threads", "tenon ms", "onnxruntime ms", "openvino ms", "vs the faster")
SPEED_MODELS = {
    "resnet50": "static",
    "mobilenet_v2": "static",
    "minilm": "dynamic",
    "distilgpt2.torchscript": "weights4",
}
TRANSFORMERS = ("minilm", "bert_base", "vit_b16")
TOOLS = ("onnxruntime", "tenon")
FORMS = tuple(f"{tool} {mode}" for mode in ("static", "dynamic") for tool in TOOLS)
KINDS = ("speed", "zoo", "accuracy")
ACCURACY = ("model", "mode", "tenon's error", "onnxruntime's error")
CALIBRATION_IMAGES = ("astronaut.png", "brick.png", "camera.png", "ihc.png", "motorcycle_left.png", "retina.jpg")
JUDGING_IMAGES = ("chelsea.png", "coffee.png", "rocket.jpg", "coins.png", "hubble_deep_field.jpg", "page.png")


class Reader:
    """Calibration data, as ONNX Runtime's quantizer takes it."""

    def __init__(self, samples: list[Feeds]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Feeds | None:
        return next(self.samples, None)


def quantize_by_peer(source: Path, path: Path, samples: list[Feeds] | None) -> Path:
    """Dynamically if there are no samples; else to QDQ, with weights by channel and unsigned activations.

    Weights have 7 bits where the CPU lacks VNNI, since the peers' sums would otherwise saturate.
    """
    reduces = "vnni" not in Path("/proc/cpuinfo").read_text()
    if samples is None:
        quantization.quantize_dynamic(source, path, reduce_range=reduces)
    else:
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            source, path, Reader(samples), per_channel=True, activation_type=unsigned, reduce_range=reduces
        )
    return path


def four_bit_decoder(source: Path, path: Path) -> Path:
    """ONNX Runtime's 4-bit quantizer takes only MatMul, so each Gemm is first split."""
    model, nodes = onnx.load(source), []
    for node in model.graph.node:
        if node.op_type == "Gemm":
            product = f"{node.output[0]}/product"
            nodes.append(onnx.helper.make_node("MatMul", node.input[:2], [product], product))
            nodes.append(onnx.helper.make_node("Add", [product, node.input[2]], node.output, node.name))
        else:
            nodes.append(node)
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    nbits = importlib.import_module("onnxruntime.quantization.matmul_nbits_quantizer")
    quantizer = nbits.MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, path)
    return path


def quantized(source: Path, folder: Path, tool: str, mode: str) -> Path:
    """The model as `tool` quantizes it, calibrated on its example inputs. A file that is in `folder` is used again."""
    path = folder / f"{source.stem}.{tool}.{mode}.onnx"
    if path.exists():
        return path
    partial, samples = path.with_suffix(".partial.onnx"), [example_feeds(source)] if mode == "static" else None
    if tool == "tenon":
        tenon.quantize(source, partial, samples or (), mode=mode, max_error=np.inf)
    elif mode == "weights4":
        four_bit_decoder(source, partial)
    else:
        quantize_by_peer(source, partial, samples)
    return partial.replace(path)


def median_ms(runners: dict[str, Runner], feeds: Feeds, rounds: int) -> dict[str, float]:
    return {name: 1e3 * statistics.median(times) for name, times in interleave(runners, feeds, rounds).items()}


def speed_rows(models: Path, folder: Path, rounds: int) -> Iterator[list[str]]:
    for name, mode in SPEED_MODELS.items():
        source, engines = exported(name, models), dict(ENGINES)
        path = quantized(source, folder, "onnxruntime", mode)
        feeds = next(tokens(models)).feeds if mode == "weights4" else example_feeds(source)
        if mode == "weights4":
            del engines["openvino"]
        for threads in (1, 2):
            ms = median_ms(
                {engine: opener(path, Settings(threads)) for engine, opener in engines.items()}, feeds, rounds
            )
            ratio = min(ms[engine] for engine in engines if engine != "tenon") / ms["tenon"]
            times = [f"{ms[engine]:.2f}" if engine in ms else "" for engine in ENGINES]
            yield [name.split(".")[0], str(threads), *times, f"{ratio:.2f}x"]


def zoo_rows(models: Path, folder: Path, rounds: int, names: list[str]) -> Iterator[list[str]]:
    """Tenon's speed on each quantized form, over its speed on the float model."""
    for name in names:
        source = exported(name, models)
        modes = ("static", "dynamic") if name in TRANSFORMERS else ("static",)
        paths = {f"{tool} {mode}": quantized(source, folder, tool, mode) for mode in modes for tool in TOOLS}
        feeds = example_feeds(source)
        for threads in (1, 2):
            runners = {form: ENGINES["tenon"](path, Settings(threads)) for form, path in {"": source, **paths}.items()}
            ms = median_ms(runners, feeds, rounds)
            gains = [f"{ms[''] / ms[form]:.2f}x" if form in ms else "" for form in FORMS]
            yield [name, str(threads), f"{ms['']:.2f}", *gains]


def images(names: tuple[str, ...], input_name: str) -> list[Feeds]:
    """Four crops of each of scikit-image's images, normalised for ImageNet."""
    from PIL import Image

    folder = Path(importlib.import_module("skimage").data_dir)
    samples = []
    for name in names:
        pixels = np.asarray(Image.open(folder / name).convert("RGB").resize((288, 288))) / 255
        pixels = ((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(np.float32).transpose(2, 0, 1)
        samples += [{input_name: pixels[None, :, y : y + 224, x : x + 224].copy()} for y in (0, 64) for x in (0, 64)]
    return samples


def accuracy_rows(models: Path, folder: Path) -> Iterator[list[str]]:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    resnet = exported("resnet.torchscript", models)
    input_name = onnx.load(resnet).graph.input[0].name
    minilm = folder / "minilm.onnx"  # scales by channel need opset 13
    published = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    onnx.save(onnx.version_converter.convert_version(published, 13), minilm)
    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.no_padding()
    rows = [np.array([tokenizer.encode(text).ids]) for _, text in sorted(topics.items())]
    texts = [{"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids} for ids in rows]
    trials = [
        ("resnet-50", resnet, images(CALIBRATION_IMAGES, input_name), images(JUDGING_IMAGES, input_name)),
        ("all-MiniLM-L6-v2", minilm, texts[0:48:2], texts[1:48:2]),
        ("all-MiniLM-L6-v2", minilm, None, texts[1:48:2]),
    ]
    for name, source, samples, judging in trials:
        mode = "static" if samples else "dynamic"
        tenon.quantize(source, folder / "ours.onnx", samples or (), mode=mode, max_error=np.inf)
        theirs = quantize_by_peer(source, folder / "theirs.onnx", samples)
        opened = [("onnxruntime", source), ("tenon", folder / "ours.onnx"), ("onnxruntime", theirs)]
        runs = [ENGINES[engine](path, Settings(2)) for engine, path in opened]
        exact, *rounded = ([np.concatenate([run(feeds)[0].ravel() for feeds in judging])] for run in runs)
        yield [name, mode, *(f"{relative_error(outputs, exact):.3f}" for outputs in rounded)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--models", nargs="+", choices=ZOO, default=ZOO, metavar="NAME", help="for the zoo's table")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the quantized files there, and reuse them")
    parser.add_argument("--models-dir", type=Path, default=MODELS_DIR, help="where exported models are kept")
    parser.add_argument("--rounds", type=positive, default=5, help="default: %(default)s")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    print(describe(machine(ENGINES)))
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        tables = {
            "speed": (SPEED, speed_rows(options.models_dir, folder, options.rounds)),
            "zoo": (
                ("model", "threads", "float ms", *FORMS),
                zoo_rows(options.models_dir, folder, options.rounds, options.models),
            ),
            "accuracy": (ACCURACY, accuracy_rows(options.models_dir, folder)),
        }
        for header, rows in (tables[kind] for kind in options.kinds):
            print(table_head(header))
            for row in rows:
                print(table_row(row, header), flush=True)
            print()
    return 0


if __name__ == "__main__":
    sys.exit(main())
