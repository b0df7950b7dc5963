"""A Keras CNN is taken through ONNX, exported as a library, a graph and parameters, and loaded again."""

from pathlib import Path

import keras
import numpy as np
import onnx

from tenon import tvm
from tenon.tvm import relay
from tenon.tvm.contrib import graph_runtime

keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        keras.Input((28, 28, 3), name="conv2d_input"),
        keras.layers.Conv2D(32, 3, activation="relu"),
        keras.layers.MaxPooling2D(),
        keras.layers.Conv2D(64, 3, activation="relu"),
        keras.layers.MaxPooling2D(),
        keras.layers.Flatten(),
        keras.layers.Dropout(0.5),
        keras.layers.Dense(10, activation="softmax"),
    ]
)
digit = np.random.default_rng(0).random((1, 28, 28, 3), np.float32)
expected = keras.ops.convert_to_numpy(model(digit))
model.export("digits.onnx", format="onnx", verbose=False)

onnx_model = onnx.load("digits.onnx")
mod, params = relay.frontend.from_onnx(onnx_model, {"conv2d_input": (1, 28, 28, 3)})
print(mod)
with relay.build_config(opt_level=3):
    graph, lib, params = relay.build(mod, "llvm", params=params)

lib.export_library("deploy_lib.so")
Path("deploy_graph.json").write_text(graph)
Path("deploy_param.params").write_bytes(relay.save_param_dict(params))

loaded_lib = tvm.runtime.load_module("deploy_lib.so")
module = graph_runtime.create(Path("deploy_graph.json").read_text(), loaded_lib, tvm.cpu(0))
module.load_params(bytearray(Path("deploy_param.params").read_bytes()))
module.run(conv2d_input=tvm.nd.array(digit))
actual = module.get_output(0).asnumpy()
