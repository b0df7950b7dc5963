"""Writes a small .pt2 archive without PyTorch."""

import io
import json
import zipfile

import numpy as np

from support import random

FLOAT32 = 7
TRACE = 'File "/home/ada/net.py", line 12, in forward\n    y = self.fc(x)\n  File "/env/site-packages/torch/nn/modules/linear.py", line 134, in forward\n    return F.linear(input)'  # noqa: E501
STORAGE = random(40)
BATCH = {"as_expr": {"expr_str": "Symbol('s7', positive=True, integer=True)", "hint": {"as_int": 2}}}


def described(sizes, strides=(), offset=0):
    numbers = lambda values: [value if isinstance(value, dict) else {"as_int": value} for value in values]  # noqa: E731
    return {
        "dtype": FLOAT32,
        "sizes": numbers(sizes),
        "strides": numbers(strides),
        "storage_offset": {"as_int": offset},
    }


def tensor(name):
    return {"as_tensor": {"name": name}}


def node(target, name, **arguments):
    return {
        "target": f"torch.ops.{target}",
        "name": name,
        "inputs": [{"name": key, "arg": value, "kind": 1} for key, value in arguments.items()],
        "outputs": [tensor(name)],
        "metadata": {"stack_trace": TRACE, "nn_module_stack": "L__self__,,Net;L__self__fc,fc,torch.nn.Linear"},
    }


def members():
    """relu_(x @ weight.T + bias). The weight is stored transposed, and the bias with gaps, in one storage."""
    nodes = [
        node("aten.linear.default", "linear", input=tensor("x"), weight=tensor("w"), bias=tensor("b")),
        node("aten.relu_.default", "relu_", self=tensor("linear")),
    ]
    values = {"x": described([BATCH, 4]), "linear": described([BATCH, 3]), "relu_": described([BATCH, 3])}
    inputs = [{"parameter": {"arg": {"name": name[0]}, "parameter_name": f"fc.{name}"}} for name in ("weight", "bias")]
    signature = {
        "input_specs": [*inputs, {"user_input": {"arg": tensor("x")}}],
        "output_specs": [{"user_output": {"arg": tensor("linear")}}],
    }
    views = {"fc.weight": described([3, 4], [1, 3], 2), "fc.bias": described([3], [5], 20)}
    index = {name: {"path_name": "weight_0", "use_pickle": False, "tensor_meta": view} for name, view in views.items()}
    return {
        "data/weights/weight_0": STORAGE.tobytes(),
        "data/weights/model_weights_config.json": {"config": index},
        "data/constants/model_constants_config.json": {"config": {}},
        "models/model.json": {
            "graph_module": {"graph": {"nodes": nodes, "tensor_values": values}, "signature": signature},
            "range_constraints": {"s7": {"min_val": 0, "max_val": 8}},
            "guards_code": ["(L['x'].size()[0] % 4) != 0", "L['x'].stride()[0] == 9"],
            "schema_version": {"major": 8, "minor": 20},
            "torch_version": "2.13.0",
        },
        "archive_format": b"pt2",
    }


def packed(contents, folder="net", compression=zipfile.ZIP_STORED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", compression) as writer:
        for name, data in contents.items():
            writer.writestr(f"{folder}/{name}", data if isinstance(data, bytes) else json.dumps(data))
    return archive.getvalue()


def nodes_of(contents):
    return contents["models/model.json"]["graph_module"]["graph"]["nodes"]


def weight_of(contents):
    return contents["data/weights/model_weights_config.json"]["config"]["fc.weight"]


def expected(x):
    return np.maximum(x @ STORAGE[2:14].reshape(4, 3) + STORAGE[20:35:5], 0)
