"""Relay: networks built from expressions against the same ones from ONNX, the target "llvm", and long modules."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from common import describe, machine, positive, table_head, table_row
from engines import Runner
from speed import interleave, relative_error
from tenon import tvm
from tenon.tvm import relay

OPERATORS = {
    "nn.relu": "Relu",
    "add": "Add",
    "nn.bias_add": "Add",
    "nn.softmax": "Softmax",
    "nn.batch_flatten": "Flatten",
    "nn.global_avg_pool2d": "GlobalAveragePool",
}


def onnx_node(call: Any, inputs: list[str], output: str) -> Any:
    name, attrs = call.op.name, call.attrs or {}
    window = {
        new: list(map(int, attrs[old])) for old, new in (("strides", "strides"), ("padding", "pads")) if old in attrs
    }
    if name == "nn.conv2d":
        return onnx.helper.make_node("Conv", inputs, [output], group=int(attrs["groups"]), **window)
    if name == "nn.max_pool2d":
        return onnx.helper.make_node(
            "MaxPool", inputs, [output], kernel_shape=list(map(int, attrs["pool_size"])), **window
        )
    if name == "nn.batch_norm":
        return onnx.helper.make_node("BatchNormalization", inputs, [output], epsilon=float(attrs["epsilon"]))
    return onnx.helper.make_node(
        OPERATORS.get(name, "Gemm"), inputs, [output], **{"transB": 1} if name == "nn.dense" else {}
    )


def as_onnx(function: Any, params: Mapping[str, Any]) -> Any:
    """Of the layers that ResNet and MobileNet have."""
    names, nodes = {param: param.name_hint for param in function.params}, []

    def add(node: Any) -> None:
        if isinstance(node, relay.TupleGetItem):
            names[node] = names[node.tuple_value]
        elif isinstance(node, relay.Call):
            names[node] = f"value{len(names)}"
            nodes.append(onnx_node(node, [names[arg] for arg in node.args], names[node]))

    relay.analysis.post_order_visit(function.body, add)
    ports = [
        [onnx.helper.make_tensor_value_info(names[each], onnx.TensorProto.FLOAT, each.checked_type.concrete_shape)]
        for each in (function.params[0], function.body)
    ]
    weights = [onnx.numpy_helper.from_array(array.numpy(), name) for name, array in params.items()]
    return onnx.helper.make_model(
        onnx.helper.make_graph(nodes, "network", *ports, weights), opset_imports=[onnx.helper.make_opsetid("", 17)]
    )


def executor(library: Any, params: Mapping[str, Any] | None = None) -> Runner:
    module = library["default"](tvm.cpu())
    module.load_params(relay.save_param_dict(params or {}))

    def run(feeds: Any) -> list[Any]:
        module.run(**feeds)
        return [module.get_output(0).numpy()]

    return run


def report_networks(rounds: int) -> None:
    header = ("model", "ONNX, ms", "expressions", "load_params", "raised", "llvm", "llvm, exported")
    print(table_head(header))
    for name in ("resnet", "mobilenet"):
        mod, params = getattr(relay.testing, name).get_workload()
        model = as_onnx(mod["main"], params)
        imported = relay.frontend.from_onnx(model)[0]["main"]
        with tempfile.TemporaryDirectory() as folder:
            (portable := relay.build(mod, "llvm", params=params)).export_library(path := Path(folder) / "model.so")
            forms = [
                executor(relay.build(relay.frontend.from_onnx(model)[0], "native")),
                executor(relay.build(mod, "native", params=params)),
                executor(relay.build(mod, "native"), params),
                executor(relay.build(relay.Function(imported.params, imported.body), "native")),
                executor(portable),
                executor(tvm.runtime.load_module(path)),
            ]
        feeds = {"data": np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)}
        assert all(relative_error(run(feeds), forms[0](feeds)) < 1e-4 for run in forms)
        first, *others = map(
            statistics.median, interleave(dict(zip(header[1:], forms, strict=True)), feeds, rounds).values()
        )
        print(table_row([name, f"{first * 1e3:.2f}", *(f"{each / first:.2f}" for each in others)], header), flush=True)


def report_length() -> None:
    header = ("calls", "build, s", "type", "print", "parse")
    print(f"\n{table_head(header)}")
    for count in (2500, 5000, 10_000, 20_000):
        times = [time.perf_counter()]
        y = x = relay.var("x", shape=(1, 8))
        for _ in range(count):
            y = y + x
        result: Any = tvm.IRModule.from_expr(y)
        for step in (relay.transform.InferType(), tvm.IRModule.astext, relay.fromtext):
            times.append(time.perf_counter())
            result = step(result)
        print(table_row([str(count), *(f"{each:.2f}" for each in np.diff([*times, time.perf_counter()]))], header))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=positive, default=15)
    rounds = parser.parse_args().rounds
    print(describe(machine(["tenon"])))
    report_networks(rounds)
    report_length()
    return 0


if __name__ == "__main__":
    sys.exit(main())
