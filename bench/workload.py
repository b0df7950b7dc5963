"""Reads from an ONNX file, without any engine's help, what a benchmark must know: inputs, arithmetic and weights."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray

from common import example_input

# Shape inference reads the values of small tensors only, and copies the whole model twice.
LARGEST_SHAPE_TENSOR = 1024


@dataclass
class Workload:
    feeds: dict[str, NDArray[Any]]
    flops: int
    weight_bytes: int


def _shape(value: onnx.ValueInfoProto) -> list[int]:
    return [dim.dim_value for dim in value.type.tensor_type.shape.dim]


def _flops(node: onnx.NodeProto, shapes: dict[str, list[int]]) -> int:
    """Two for each multiply-add of the direct algorithm. Other operators count for nothing."""
    if node.op_type == "Conv":
        terms = math.prod(shapes[node.input[1]][1:])
    elif node.op_type == "MatMul":
        terms = shapes[node.input[0]][-1]
    elif node.op_type == "Gemm":
        terms = math.prod(shapes[node.input[1]]) // shapes[node.output[0]][-1]
    else:
        return 0
    sizes = shapes[node.output[0]]
    if not sizes or not all(sizes) or not terms:
        raise ValueError(f"the sizes of {node.name} could not be inferred")
    return 2 * terms * math.prod(sizes)


def example_feeds(graph: onnx.GraphProto) -> dict[str, NDArray[Any]]:
    return {
        value.name: example_input(onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type), _shape(value))
        for value in graph.input
    }


def read_workload(path: Path) -> Workload:
    model = onnx.load(path)
    weight_bytes = 0
    for tensor in model.graph.initializer:
        weight_bytes += math.prod(tensor.dims) * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        if math.prod(tensor.dims) > LARGEST_SHAPE_TENSOR:
            tensor.ClearField("raw_data")
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {value.name: _shape(value) for value in (*graph.input, *graph.value_info, *graph.output)}
    shapes |= {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    return Workload(example_feeds(graph), sum(_flops(node, shapes) for node in graph.node), weight_bytes)
