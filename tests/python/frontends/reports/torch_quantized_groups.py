"""A grouped convolution, quantized with a scale for each of its output channels, is traced and built."""

import torch
from torch.ao import quantization

from tenon import tvm
from tenon.tvm import relay
from tenon.tvm.contrib import graph_executor

torch.manual_seed(0)
model = quantization.QuantWrapper(torch.nn.Conv2d(8, 40, 3, groups=2)).eval()
model.qconfig = quantization.get_default_qconfig("fbgemm")
x = torch.randn(1, 8, 6, 10)
quantization.prepare(model, inplace=True)
model(x)
quantization.convert(model, inplace=True)
traced = torch.jit.trace(model, x)
expected, step = model(x).numpy(), model.module.scale

mod, params = relay.frontend.from_pytorch(traced, [("input", (x.shape, "float32"))])
with tvm.transform.PassContext(opt_level=3):
    lib = relay.build(mod, target="llvm", params=params)

module = graph_executor.GraphModule(lib["default"](tvm.device("llvm", 0)))
module.run(input=x.numpy())
actual = module.get_output(0).numpy()
