"""Writes the zoo's convolutional models as TFLite files, with the fusions that TensorFlow's converter would make."""

from collections import Counter
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from onnx import helper, numpy_helper

ACTIVATIONS = {"Relu": schema.ActivationFunctionType.RELU, "Clip": schema.ActivationFunctionType.RELU6}


def filled(table: Any, **fields: Any) -> Any:
    for name, value in fields.items():
        setattr(table, name, value)
    return table


def last_channels(shape: list[int]) -> list[int]:
    return [shape[0], *shape[2:], shape[1]] if len(shape) == 4 else shape


class Writer:
    """Images are channels-last in the file, inputs and outputs included."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.graph = graph = onnx.shape_inference.infer_shapes(model).graph
        values = (*graph.input, *graph.value_info, *graph.output)
        self.shapes = {value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim] for value in values}
        self.weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        uses = Counter(name for node in graph.node for name in node.input)
        self.sole_user = {name: node for node in graph.node for name in node.input if uses[name] == 1}
        self.numbers: dict[str, int] = {}
        self.file = filled(schema.ModelT(), version=3, buffers=[schema.BufferT()], operatorCodes=[])
        self.body = filled(schema.SubGraphT(), tensors=[], operators=[])

    def tensor(self, shape: list[int], data: NDArray[Any] | None = None) -> int:
        kind = schema.TensorType.INT32 if data is not None and data.dtype == np.int32 else schema.TensorType.FLOAT32
        buffer = 0 if data is None else len(self.file.buffers)
        if data is not None:
            self.file.buffers.append(filled(schema.BufferT(), data=np.frombuffer(data.tobytes(), np.uint8)))
        self.body.tensors.append(filled(schema.TensorT(), shape=shape, type=kind, buffer=buffer))
        return len(self.body.tensors) - 1

    def add(self, op: str, operands: list[Any], shape: list[int], options: str = "", **fields: Any) -> int:
        """An operand is a tensor's number, or a constant."""
        code = getattr(schema.BuiltinOperator, op)
        self.file.operatorCodes.append(
            filled(schema.OperatorCodeT(), builtinCode=code, deprecatedBuiltinCode=code, version=1)
        )
        inputs = [each if isinstance(each, int) else self.tensor(list(each.shape), each) for each in operands]
        operator = filled(
            schema.OperatorT(), opcodeIndex=len(self.body.operators), inputs=inputs, outputs=[self.tensor(shape)]
        )
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = filled(getattr(schema, f"{options}OptionsT")(), **fields)
        self.body.operators.append(operator)
        return int(operator.outputs[0])

    def window(self, node: onnx.NodeProto, x: int, attributes: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        """TFLite's own padding is uneven with a stride, which then takes an operator. A pool only ever pads a ReLU."""
        (pad, *_), (stride, _) = attributes["pads"], attributes["strides"]
        fields = {"strideH": stride, "strideW": stride, "padding": schema.Padding.VALID}
        if (pad and stride == 1) or attributes.get("ceil_mode"):
            return x, fields | {"padding": schema.Padding.SAME}
        if pad:
            n, h, w, c = last_channels(self.shapes[node.input[0]])
            x = self.add(
                "PAD",
                [x, np.array([[0, 0], [pad, pad], [pad, pad], [0, 0]], np.int32)],
                [n, h + 2 * pad, w + 2 * pad, c],
            )
        return x, fields

    def translate(self, node: onnx.NodeProto, activation: int) -> int:
        op, shape = node.op_type, last_channels(self.shapes[node.output[0]])
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        x, *rest = (self.numbers.get(name, self.weights.get(name)) for name in node.input)
        constants: list[Any] = rest
        assert isinstance(x, int)
        if op == "Conv":
            x, fields = self.window(node, x, attributes)
            fields["fusedActivationFunction"] = activation
            filters, bias = constants[0], [*constants, np.zeros(shape[3], np.float32)][1]
            if attributes["group"] == 1:
                return self.add("CONV_2D", [x, filters.transpose(0, 2, 3, 1), bias], shape, "Conv2D", **fields)
            operands = [x, filters.transpose(1, 2, 3, 0), bias]
            return self.add("DEPTHWISE_CONV_2D", operands, shape, "DepthwiseConv2D", depthMultiplier=1, **fields)
        if op == "MaxPool":
            x, fields = self.window(node, x, attributes)
            side = attributes["kernel_shape"][0]
            return self.add("MAX_POOL_2D", [x], shape, "Pool2D", filterHeight=side, filterWidth=side, **fields)
        if op == "Gemm":
            return self.add(
                "FULLY_CONNECTED", [x, *constants], shape, "FullyConnected", fusedActivationFunction=activation
            )
        if op in ("Add", "Mul"):
            return self.add(op.upper(), [x, *constants], shape, op, fusedActivationFunction=activation)
        if op == "BatchNormalization":
            gain, bias, mean, variance = constants
            scale = gain / np.sqrt(variance + np.float32(attributes["epsilon"]))
            return self.add("ADD", [self.add("MUL", [x, scale], shape, "Mul"), bias - mean * scale], shape, "Add")
        if op in ("GlobalAveragePool", "ReduceMean"):
            return self.add("MEAN", [x, np.array([1, 2], np.int32)], shape, "Reducer", keepDims=len(shape) == 4)
        if op == "Flatten" and self.shapes[node.input[0]][2:] != [1, 1]:
            x = self.add("TRANSPOSE", [x, np.array([0, 3, 1, 2], np.int32)], self.shapes[node.input[0]])
        if op in ("Flatten", "Unsqueeze"):
            return self.add("RESHAPE", [x, np.array(shape, np.int32)], shape)
        if op == "PRelu":
            return self.add("PRELU", [x, constants[0].ravel()], shape)
        if op == "Softmax":
            return self.add("SOFTMAX", [x], shape, "Softmax", beta=1.0)
        return self.add({"Sigmoid": "LOGISTIC", "Relu": "RELU"}[op], [x], shape)

    def write(self) -> bytes:
        self.numbers = {value.name: self.tensor(last_channels(self.shapes[value.name])) for value in self.graph.input}
        for node in self.graph.node:
            if node.op_type == "Constant" or node.output[0] in self.numbers:
                continue
            user = self.sole_user.get(node.output[0])
            fuses = user is not None and user.op_type in ACTIVATIONS and node.op_type in ("Conv", "Add", "Gemm")
            last = user if user and fuses else node
            self.numbers[last.output[0]] = self.translate(node, ACTIVATIONS[last.op_type] if fuses else 0)
        self.body.inputs = [self.numbers[value.name] for value in self.graph.input]
        self.body.outputs = [self.numbers[value.name] for value in self.graph.output]
        self.file.subgraphs = [self.body]
        builder = flatbuffers.Builder(1 << 20)
        builder.Finish(self.file.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def converted(path: Path) -> bytes:
    return Writer(onnx.load(path)).write()
