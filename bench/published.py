"""Write published models as ONNX files with symbolic sizes, through either of PyTorch's exporters.

usage: published.py OUTDIR NAME.EXPORTER...     such as distilgpt2.dynamo or detr.torchscript
Needs torch, torchvision, transformers, timm, onnx and onnxscript.
"""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
import torchvision.models.detection as detection
import transformers as hf
from torch import Tensor, nn


@dataclass
class Export:
    module: nn.Module
    inputs: dict[str, tuple[Tensor, dict[int, str]]]  # an example, and the names of the axes that vary
    outputs: list[str]


class Applied(nn.Module):
    """`function(model, *inputs)`, which gives plain tensors."""

    def __init__(self, model: nn.Module, function: Callable[..., Tensor | tuple[Tensor, ...]]) -> None:
        super().__init__()
        self.model, self.function = model, function

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        return self.function(self.model, *inputs)


def tokens(length: int, name: str) -> tuple[Tensor, dict[int, str]]:
    return torch.randint(1, 1000, (2, length)), {0: "batch", 1: name}


def mask(length: int, name: str) -> tuple[Tensor, dict[int, str]]:
    return torch.ones(2, length, dtype=torch.int64), {0: "batch", 1: name}


def distilgpt2() -> Export:
    def step(model: nn.Module, ids: Tensor, seen: Tensor, positions: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache = hf.DynamicCache(zip(past[::2], past[1::2], strict=True))
        result = model(ids, attention_mask=seen, position_ids=positions, past_key_values=cache, use_cache=True)
        return result.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    model = hf.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    parts = [f"{layer}.{kind}" for layer in range(model.config.n_layer) for kind in ("key", "value")]
    inputs = {"input_ids": tokens(3, "length"), "attention_mask": mask(8, "total"), "position_ids": tokens(3, "length")}
    inputs |= {f"past.{part}": (torch.randn(2, 12, 5, 64), {0: "batch", 2: "past"}) for part in parts}
    return Export(Applied(model, step), inputs, ["logits", *(f"present.{part}" for part in parts)])


def resnet() -> Export:
    model = hf.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return Export(
        Applied(model, lambda model, x: model(x).logits), {"x": (torch.randn(1, 3, 224, 224), {})}, ["logits"]
    )


def whisper_encoder() -> Export:
    encoder = hf.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    module = Applied(encoder, lambda model, features: model(features).last_hidden_state)
    return Export(module, {"features": (torch.randn(2, 80, 3000), {0: "batch"})}, ["encoded"])


def whisper_decoder() -> Export:
    def decode(model: nn.Module, ids: Tensor, encoded: Tensor) -> Tensor:
        # With no mask the model looks for packed sequences, by an operator that the TorchScript exporter lacks.
        inputs = {"decoder_input_ids": ids, "decoder_attention_mask": torch.ones_like(ids)}
        logits: Tensor = model(**inputs, encoder_outputs=(encoded,), use_cache=False).logits
        return logits

    model = hf.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    inputs = {"input_ids": tokens(5, "length"), "encoded": (torch.randn(2, 30, 384), {0: "batch", 1: "frames"})}
    return Export(Applied(model, decode), inputs, ["logits"])


def t5() -> Export:
    def translate(model: nn.Module, ids: Tensor, seen: Tensor, targets: Tensor) -> Tensor:
        logits: Tensor = model(ids, attention_mask=seen, decoder_input_ids=targets, use_cache=False).logits
        return logits

    model = hf.T5ForConditionalGeneration.from_pretrained("google-t5/t5-small")
    inputs = {"input_ids": tokens(7, "source"), "attention_mask": mask(7, "source"), "target_ids": tokens(5, "target")}
    return Export(Applied(model, translate), inputs, ["logits"])


def detr() -> Export:
    def detect(model: nn.Module, pixels: Tensor) -> tuple[Tensor, ...]:
        result = model(pixels)
        return result.logits, result.pred_boxes

    model = hf.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    inputs = {"pixels": (torch.randn(2, 3, 128, 160), {0: "batch", 2: "height", 3: "width"})}
    return Export(Applied(model, detect), inputs, ["logits", "boxes"])


def faster_rcnn() -> Export:
    def detect(model: nn.Module, image: Tensor) -> tuple[Tensor, ...]:
        found = model([image])[0]
        return found["boxes"], found["labels"], found["scores"]

    model = detection.fasterrcnn_mobilenet_v3_large_320_fpn(weights_backbone=None, num_classes=5)
    # Untrained, the features fade to nothing and every box ties, unless the batch norms see a real scale.
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
    with torch.no_grad():
        model.backbone.train()(torch.rand(2, 3, 320, 320) * 4 - 2)
    inputs = {"image": (torch.rand(3, 240, 300), {1: "height", 2: "width"})}
    return Export(Applied(model, detect), inputs, ["boxes", "labels", "scores"])


MODELS = {make.__name__: make for make in (distilgpt2, resnet, whisper_encoder, whisper_decoder, t5, detr, faster_rcnn)}


def write(export: Export, exporter: str, path: Path) -> None:
    """Writes under another name first, so that an interrupted export is not taken for a finished one."""
    examples = tuple(example for example, _ in export.inputs.values())
    axes = {name: varying for name, (_, varying) in export.inputs.items()}
    if exporter == "dynamo":
        options = {"dynamo": True, "dynamic_shapes": (tuple(axes.values()),), "external_data": False, "verbose": False}
    else:
        options = {"dynamo": False, "dynamic_axes": axes, "opset_version": 17}
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial.onnx")
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            export.module.eval(), examples, partial, input_names=list(axes), output_names=export.outputs, **options
        )
    partial.replace(path)


def main() -> None:
    for name in sys.argv[2:]:
        model, exporter = name.split(".")
        torch.manual_seed(0)
        write(MODELS[model](), exporter, Path(sys.argv[1]) / f"{name}.onnx")


if __name__ == "__main__":
    main()
