"""A ResNet whose every activation is a PReLU with one slope for all channels is traced and built."""

import torch
import torchvision

from tenon import tvm
from tenon.tvm import relay
from tenon.tvm.contrib import graph_executor

torch.manual_seed(0)
model = torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [1, 1, 1, 1], num_classes=10)
for block in list(model.modules()):
    if hasattr(block, "relu"):
        block.relu = torch.nn.PReLU(num_parameters=1, init=torch.rand(()).item())
model(torch.randn(4, 3, 64, 64))  # so that the batch norms have statistics
image = torch.randn(1, 3, 64, 64)
traced = torch.jit.trace(model.eval(), image)
expected = model(image).detach().numpy()

mod, params = relay.frontend.from_pytorch(traced, [("input0", image.shape)])
with tvm.transform.PassContext(opt_level=3):
    lib = relay.build(mod, target=tvm.target.Target("llvm", host="llvm"), params=params)

module = graph_executor.GraphModule(lib["default"](tvm.cpu(0)))
module.set_input("input0", tvm.nd.array(image.numpy()))
module.run()
actual = module.get_output(0).numpy()
