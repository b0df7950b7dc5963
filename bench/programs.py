"""Writes the benchmark models as .pt2 archives, each with an ONNX twin and with PyTorch's own answers.

usage: programs.py OUTDIR [NAME...]
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import torch
import torchvision.models as tv
from torch import Tensor, nn

import families
import zoo

DYNAMIC_BERT = "bert_dynamic"
# The first is exported, and all are run.
DYNAMIC_SIZES = ((2, 64), (1, 128), (3, 17), (1, 2))

MODELS: dict[str, zoo.Maker] = {
    **zoo.MODELS,
    DYNAMIC_BERT: zoo.MODELS["bert_base"],
    **families.MODELS,
    "swin_v2_t": lambda: (tv.swin_v2_t(), zoo.image(256)),
    "vit_b_32": lambda: (tv.vit_b_32(), zoo.image()),
    "wide_resnet50_2": lambda: (tv.wide_resnet50_2(), zoo.image()),
}


def padded_tokens(batch: int, length: int) -> Tensor:
    """Each row is shorter than the one before."""
    kept = torch.arange(length) < length - 3 * torch.arange(batch)[:, None]
    return torch.randint(1, 1000, (batch, length)) * kept


def write_answers(model: nn.Module, inputs: list[Tensor], path: Path) -> None:
    """Case N has the members `N.x`, and `N.0`, `N.1` and so on for the outputs."""
    arrays = {}
    for case, x in enumerate(inputs):
        with torch.no_grad():
            outputs = model(x)
        arrays[f"{case}.x"] = x.numpy()
        for index, output in enumerate(outputs if isinstance(outputs, tuple) else [outputs]):
            arrays[f"{case}.{index}"] = output.numpy()
    np.savez(path, **arrays)


def write_twin(model: nn.Module, x: Tensor, path: Path, dynamic: bool) -> None:
    partial = path.with_suffix(".twin")
    axes = {"x": {0: "batch", 1: "length"}} if dynamic else None
    torch.onnx.export(model, (x,), partial, input_names=["x"], dynamic_axes=axes, opset_version=17, dynamo=False)
    partial.replace(path)


def write(name: str, path: Path) -> None:
    """The archive comes last and whole, so the other files are there if it is."""
    model, x = zoo.build(MODELS[name])
    dynamic = name == DYNAMIC_BERT
    inputs = [padded_tokens(*size) for size in DYNAMIC_SIZES] if dynamic else [x]
    write_answers(model, inputs, path.with_suffix(".answers.npz"))
    if not path.with_suffix(".onnx").exists():
        write_twin(model, inputs[0], path.with_suffix(".onnx"), dynamic)
    axes = ({0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=512)},) if dynamic else None
    partial = path.with_suffix(".partial.pt2")
    torch.export.save(torch.export.export(model, (inputs[0],), dynamic_shapes=axes), partial)
    partial.replace(path)


def main() -> None:
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or MODELS:
        path = folder / f"{name}.pt2"
        if not path.exists():
            write(name, path)
            print(f"exported {path}", file=sys.stderr)


if __name__ == "__main__":
    main()
