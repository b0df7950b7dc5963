"""Finds, without Tenon's help, what a benchmark must know of an ONNX file: inputs, arithmetic and weights."""

import json
import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from engines import Feeds, onnxruntime

PADDING_TOKENS = 10


def _example(tensor_type: Any) -> NDArray[Any]:
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor_type.elem_type)
    shape = [dim.dim_value for dim in tensor_type.shape.dim]
    generator = np.random.default_rng(0)
    if dtype.kind == "f":
        return generator.standard_normal(shape).astype(dtype)
    tokens = generator.integers(1, 1000, shape).astype(dtype)
    tokens[..., -PADDING_TOKENS:] = 0
    return tokens


def example_feeds(path: Path) -> Feeds:
    """Inputs like those the models were calibrated on: a normalised image, or tokens that end in padding."""
    return {value.name: _example(value.type.tensor_type) for value in onnx.load(path).graph.input}


def weight_bytes(path: Path) -> int:
    return sum(onnx.numpy_helper.to_array(tensor).nbytes for tensor in onnx.load(path).graph.initializer)


def _node_flops(node: dict[str, Any]) -> int:
    if node.get("op_name") not in ("Conv", "MatMul", "Gemm"):
        return 0
    left, right, *_ = (shape for tensor in node["input_type_shape"] for shape in tensor.values())
    (result,) = node["output_type_shape"][0].values()
    if node["op_name"] == "Conv":
        terms = math.prod(right[1:])
    elif node["op_name"] == "MatMul":
        terms = left[-1]
    else:
        terms = math.prod(right) // result[-1]
    return 2 * terms * math.prod(result)


def count_flops(path: Path, feeds: Feeds) -> int:
    """Two for each multiply-add that the convolutions and matrix products take by the direct algorithm.

    The shapes come from ONNX Runtime's profile of the graph as written. ONNX's own inference gives up on transformers.
    """
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.enable_profiling = True
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = f"{folder}/profile"
        session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        session.run(None, feeds)
        events = json.loads(Path(session.end_profiling()).read_text())
    return sum(_node_flops(event["args"]) for event in events)
