"""A reflection pad that crops is followed by squeeze. The model is taken both as a trace and through ONNX."""

import onnx
import torch

from tenon import tvm
from tenon.tvm import relay


class CropThenSqueeze(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.pad = torch.nn.ReflectionPad2d((0, 0, -5, 3))

    def forward(self, x):
        return self.pad(x).squeeze(3)


torch.manual_seed(0)
model, x = CropThenSqueeze().eval(), torch.randn(13, 47, 44, 1)
expected = [model(x).numpy()] * 2

torch.onnx.export(model, (x,), "model.onnx", input_names=["input"], opset_version=14, dynamo=False)
imported = [
    relay.frontend.from_onnx(onnx.load("model.onnx"), {"input": x.shape}),
    relay.frontend.from_pytorch(torch.jit.trace(model, x), [("input", x.shape)]),
]
actual = []
for mod, params in imported:
    with tvm.transform.PassContext(opt_level=4):
        function = relay.build_module.create_executor("graph", mod, tvm.cpu(), "llvm", params).evaluate()
    actual.append(function(input=tvm.nd.array(x.numpy())).numpy())
