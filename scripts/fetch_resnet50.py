"""Downloads the trained microsoft/resnet-50 and writes it as ONNX, with its class names and a photo to try it on.

usage: fetch_resnet50.py OUTDIR

The graph is written straight from the weights, which spares the demo an installation of PyTorch.
"""

import json
import shutil
import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

REPOSITORY = "microsoft/resnet-50"


class Network:
    """Collects the nodes of a ResNet. Layers and their results are named as the checkpoint names its modules."""

    def __init__(self, weights: dict[str, Any]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []

    def add(self, op: str, name: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def normalized_convolution(self, name: str, x: str, stride: int = 1) -> str:
        kernel = f"{name}.convolution.weight"
        padding = self.weights[kernel].shape[-1] // 2
        x = self.add("Conv", f"{name}.convolution", x, kernel, strides=[stride] * 2, pads=[padding] * 4)
        statistics = [f"{name}.normalization.{part}" for part in ("weight", "bias", "running_mean", "running_var")]
        return self.add("BatchNormalization", f"{name}.normalization", x, *statistics)

    def activated_convolution(self, name: str, x: str, stride: int = 1) -> str:
        return self.add("Relu", f"{name}.activation", self.normalized_convolution(name, x, stride))

    def bottleneck(self, name: str, x: str, stride: int) -> str:
        y = self.activated_convolution(f"{name}.layer.0", x)
        y = self.activated_convolution(f"{name}.layer.1", y, stride)
        y = self.normalized_convolution(f"{name}.layer.2", y)
        if f"{name}.shortcut.convolution.weight" in self.weights:
            x = self.normalized_convolution(f"{name}.shortcut", x, stride)
        return self.add("Relu", f"{name}.activation", self.add("Add", f"{name}.sum", x, y))


def resnet(weights: dict[str, Any], depths: list[int]) -> onnx.ModelProto:
    network = Network(weights)
    x = network.activated_convolution("resnet.embedder.embedder", "image", stride=2)
    x = network.add("MaxPool", "resnet.embedder.pooler", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(depths):
        for layer in range(depth):
            stride = 2 if stage > 0 and layer == 0 else 1
            x = network.bottleneck(f"resnet.encoder.stages.{stage}.layers.{layer}", x, stride)
    x = network.add("Flatten", "classifier.0", network.add("GlobalAveragePool", "resnet.pooler", x))
    network.add("Gemm", "logits", x, "classifier.1.weight", "classifier.1.bias", transB=1)

    used = sorted({name for node in network.nodes for name in node.input if name in weights})
    graph = helper.make_graph(
        network.nodes,
        "resnet",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 224, 224])],
        [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [1, len(weights["classifier.1.bias"])])],
        [numpy_helper.from_array(weights[name], name) for name in used],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def main(folder: Path) -> None:
    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text())
    weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    folder.mkdir(parents=True, exist_ok=True)
    labels = config["id2label"]
    (folder / "labels.txt").write_text("".join(labels[str(index)] + "\n" for index in range(len(labels))))
    shutil.copyfile(str(files("skimage") / "data" / "chelsea.png"), folder / "cat.png")
    # The model comes last and whole, so its presence says that the folder is complete.
    (folder / "partial").write_bytes(resnet(weights, config["depths"]).SerializeToString())
    (folder / "partial").replace(folder / "resnet50.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
