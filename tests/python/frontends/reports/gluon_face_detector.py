"""MTCNN's first network, whose first layer has 10 channels, is built from Gluon for AVX2 and unpacked as a triple."""

import mxnet as mx
import numpy as np
from mxnet.gluon import nn

from tenon import tvm
from tenon.tvm import relay
from tenon.tvm.contrib import graph_runtime


class PNet(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        with self.name_scope():
            self.features = nn.HybridSequential()
            self.features.add(nn.Conv2D(10, 3), nn.PReLU(in_channels=10), nn.MaxPool2D(2, 2, ceil_mode=True))
            self.features.add(nn.Conv2D(16, 3), nn.PReLU(in_channels=16), nn.Conv2D(32, 3), nn.PReLU(in_channels=32))
            self.face = nn.Conv2D(2, 1)
            self.box = nn.Conv2D(4, 1)

    def hybrid_forward(self, F, x):
        x = self.features(x)
        return F.softmax(self.face(x), axis=1), self.box(x)


mx.random.seed(0)
net = PNet()
net.initialize(mx.init.Xavier(magnitude=6))
image = np.random.default_rng(0).standard_normal((1, 3, 45, 37), np.float32)
net(mx.nd.array(image))
for parameter in net.collect_params(".*(alpha|bias)").values():
    parameter.set_data(mx.nd.random.uniform(-0.5, 0.5, parameter.shape))
expected = [output.asnumpy() for output in net(mx.nd.array(image))]

func, params = relay.frontend.from_mxnet(net, {"data": image.shape})
with relay.build_config(opt_level=3):
    graph, lib, params = relay.build(func, "llvm -mcpu=core-avx2", params=params)

ctx = tvm.cpu(0)
module = graph_runtime.create(graph, lib, ctx)
module.set_input("data", tvm.nd.array(image))
module.set_input(**params)
module.run()
actual = [module.get_output(index).asnumpy() for index in range(module.get_num_outputs())]
print(f"{module.module.time_evaluator('run', ctx, number=10)().mean * 1e3:.2f} ms")
