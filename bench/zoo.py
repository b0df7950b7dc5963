"""Write the benchmark models as ONNX files: real architectures, seeded weights.

usage: zoo.py OUTDIR [NAME...]
Needs torch, torchvision and onnx, and for some models transformers.
"""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision.models as tv
from torch import Tensor, nn

Maker = Callable[[], tuple[nn.Module, Tensor]]


class FaceBlock(nn.Module):
    """InsightFace's pre-activation block: one shared PReLU slope, squeeze-and-excitation."""

    def __init__(self, cin: int, cout: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.BatchNorm2d(cin),
            nn.Conv2d(cin, cin, 3, 1, 1, bias=False),
            nn.BatchNorm2d(cin),
            nn.PReLU(),
            nn.Conv2d(cin, cout, 3, stride, 1, bias=False),
            nn.BatchNorm2d(cout),
        )
        self.gate = nn.Sequential(nn.Linear(cout, cout // 16), nn.PReLU(), nn.Linear(cout // 16, cout), nn.Sigmoid())
        self.skip = (
            nn.Identity()
            if stride == 1 and cin == cout
            else nn.Sequential(nn.Conv2d(cin, cout, 1, stride, bias=False), nn.BatchNorm2d(cout))
        )
        self.act = nn.PReLU()

    def forward(self, x: Tensor) -> Tensor:
        y = self.body(x)
        return self.act(y * self.gate(y.mean((2, 3)))[:, :, None, None] + self.skip(x))


def face101() -> nn.Module:
    layers, cin = [nn.Conv2d(3, 64, 3, bias=False), nn.BatchNorm2d(64), nn.PReLU(), nn.MaxPool2d(2, 2)], 64
    for cout, count, stride in ((64, 3, 1), (128, 4, 2), (256, 23, 2), (512, 3, 2)):
        for i in range(count):
            layers.append(FaceBlock(cin, cout, stride if i == 0 else 1))
            cin = cout
    return nn.Sequential(*layers, nn.BatchNorm2d(512), nn.Flatten(), nn.Linear(512 * 49, 512))


class PNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.base = nn.Sequential(
            nn.Conv2d(3, 10, 3),
            nn.PReLU(10),
            nn.MaxPool2d(2, ceil_mode=True),
            nn.Conv2d(10, 16, 3),
            nn.PReLU(16),
            nn.Conv2d(16, 32, 3),
            nn.PReLU(32),
        )
        self.cls, self.box = nn.Conv2d(32, 2, 1), nn.Conv2d(32, 4, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.base(x)
        return self.cls(x).softmax(1), self.box(x)


class First(nn.Module):
    """The first output of a model that returns a dict."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        return next(iter(self.model(x).values()))


class Masked(First):
    """A text encoder that masks padding, which is token 0."""

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x, attention_mask=x != 0).last_hidden_state


def image(size: int = 224) -> Tensor:
    return torch.randn(1, 3, size, size)


def tokens(n: int = 128) -> Tensor:
    return nn.functional.pad(torch.randint(1, 1000, (1, n - 10)), (0, 10))


def bert(**config: Any) -> nn.Module:
    from transformers import BertConfig, BertModel

    return Masked(BertModel(BertConfig(attn_implementation="eager", **config), add_pooling_layer=False))


def vit() -> nn.Module:
    from transformers import ViTConfig, ViTModel

    return First(ViTModel(ViTConfig(attn_implementation="eager"), add_pooling_layer=False))


MODELS: dict[str, Maker] = {
    "resnet18": lambda: (tv.resnet18(), image()),
    "resnet50": lambda: (tv.resnet50(), image()),
    "mobilenet_v2": lambda: (tv.mobilenet_v2(), image()),
    "efficientnet_b0": lambda: (tv.efficientnet_b0(), image()),
    "face101": lambda: (face101(), image(112)),
    "pnet": lambda: (PNet(), image()),
    "minilm": lambda: (bert(hidden_size=384, num_hidden_layers=6, intermediate_size=1536), tokens()),
    "bert_base": lambda: (bert(), tokens()),
    "vit_b16": lambda: (vit(), image()),
}


def build(make: Maker) -> tuple[nn.Module, Tensor]:
    """The model in eval mode, with no bias or gain left at 0 or 1, and batch norms calibrated to a real scale."""
    torch.manual_seed(0)
    model, x = make()
    norms = [m for m in model.modules() if isinstance(m, nn.BatchNorm2d)]
    with torch.no_grad():
        for p in model.parameters():
            if (p == p.flatten()[0]).all():
                p += 0.05 * torch.randn_like(p)
        for m in norms:
            m.momentum = None
            m.weight.uniform_(0.4, 0.8)
            m.bias.normal_(0, 0.2)
        if norms:
            model.train()(torch.randn(4, *x.shape[1:]))
    return model.eval(), x


def export(model: nn.Module, x: Tensor, path: Path) -> None:
    """NAME.dynamic.onnx takes any batch and any number of tokens.

    It is written under another name first, so that an interrupted export is not taken for a finished one.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    axes = {"x": [0, 1] if x.dim() == 2 else [0]} if path.stem.endswith(".dynamic") else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(model, (x,), partial, input_names=["x"], dynamic_axes=axes, opset_version=17, dynamo=False)
    partial.replace(path)


def main(models: dict[str, Maker]) -> None:
    for name in sys.argv[2:] or models:
        path = Path(sys.argv[1]) / f"{name}.onnx"
        if not path.exists():
            export(*build(models[name.removesuffix(".dynamic")]), path)
            print(f"exported {path}", file=sys.stderr)


if __name__ == "__main__":
    main(MODELS)
