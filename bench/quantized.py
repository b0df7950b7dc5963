"""Times quantized models against ONNX Runtime and OpenVINO, and compares Tenon's quantizer with ONNX Runtime's."""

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
from common import MODELS_DIR, describe, exported, machine, positive, table_head, table_row
from engines import ENGINES, Feeds, Settings, onnxruntime
from serving import tokens
from speed import interleave, relative_error
from workload import example_feeds

quantization = importlib.import_module("onnxruntime.quantization")
SPEED = ("model", "threads", "tenon ms", "as float ms", "onnxruntime ms", "openvino ms", "vs the faster")
ACCURACY = ("model", "mode", "tenon's error", "onnxruntime's error")
CALIBRATION_PICTURES = ("astronaut.png", "brick.png", "camera.png", "ihc.png", "motorcycle_left.png", "retina.jpg")
JUDGING_PICTURES = ("chelsea.png", "coffee.png", "rocket.jpg", "coins.png", "hubble_deep_field.jpg", "page.png")


class Reader:
    """Calibration data, as ONNX Runtime's quantizer takes it."""

    def __init__(self, samples: list[Feeds]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Feeds | None:
        return next(self.samples, None)


def quantize_by_peer(source: Path, path: Path, samples: list[Feeds] | None) -> Path:
    """Dynamically if there are no samples; else to QDQ, with weights by channel and unsigned activations."""
    if samples is None:
        quantization.quantize_dynamic(source, path)
    else:
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(source, path, Reader(samples), per_channel=True, activation_type=unsigned)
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


def speed_rows(models: Path, folder: Path, rounds: int) -> Iterator[list[str]]:
    for name in ("resnet50", "mobilenet_v2", "minilm", "distilgpt2.torchscript"):
        source, path, engines = exported(name, models), folder / f"{name}.onnx", dict(ENGINES)
        if name.startswith("distilgpt2"):
            feeds = next(tokens(models)).feeds
            four_bit_decoder(source, path)
            del engines["openvino"]
        else:
            feeds = example_feeds(source)
            quantize_by_peer(source, path, None if name == "minilm" else [feeds])
        for threads in (1, 2):
            runners = {engine: opener(path, Settings(threads)) for engine, opener in engines.items()}
            runners["float"] = ENGINES["tenon"](source, Settings(threads))
            ms = {
                engine: 1e3 * statistics.median(times) for engine, times in interleave(runners, feeds, rounds).items()
            }
            ratio = min(ms[engine] for engine in engines if engine != "tenon") / ms["tenon"]
            times = [f"{ms[key]:.2f}" if key in ms else "" for key in ("tenon", "float", "onnxruntime", "openvino")]
            yield [name.split(".")[0], str(threads), *times, f"{ratio:.2f}x"]


def pictures(names: tuple[str, ...], input_name: str) -> list[Feeds]:
    """Four crops of each of scikit-image's pictures, normalised for ImageNet."""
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
        ("resnet-50", resnet, pictures(CALIBRATION_PICTURES, input_name), pictures(JUDGING_PICTURES, input_name)),
        ("all-MiniLM-L6-v2", minilm, texts[0:48:2], texts[1:48:2]),
        ("all-MiniLM-L6-v2", minilm, None, texts[1:48:2]),
    ]
    for name, source, samples, judging in trials:
        mode = "static" if samples else "dynamic"
        tenon.quantize(source, folder / "ours.onnx", samples or (), mode=mode)
        theirs = quantize_by_peer(source, folder / "theirs.onnx", samples)
        opened = [("onnxruntime", source), ("tenon", folder / "ours.onnx"), ("onnxruntime", theirs)]
        runs = [ENGINES[engine](path, Settings(2)) for engine, path in opened]
        exact, *rounded = ([np.concatenate([run(feeds)[0].ravel() for feeds in judging])] for run in runs)
        yield [name, mode, *(f"{relative_error(outputs, exact):.3f}" for outputs in rounded)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=("speed", "accuracy"), default=["speed", "accuracy"])
    parser.add_argument("--models-dir", type=Path, default=MODELS_DIR, help="where exported models are kept")
    parser.add_argument("--rounds", type=positive, default=5, help="default: %(default)s")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    print(describe(machine(ENGINES)))
    with tempfile.TemporaryDirectory() as folder:
        tables = {
            "speed": (SPEED, speed_rows(options.models_dir, Path(folder), options.rounds)),
            "accuracy": (ACCURACY, accuracy_rows(options.models_dir, Path(folder))),
        }
        for header, rows in (tables[kind] for kind in options.kinds):
            print(table_head(header))
            for row in rows:
                print(table_row(row, header), flush=True)
            print()
    return 0


if __name__ == "__main__":
    sys.exit(main())
