"""Writes TFLite files, and runs them on LiteRT's reference kernels."""

from dataclasses import dataclass, replace

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def table(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    assert fields.keys() <= vars(made).keys(), f"{kind} has {list(vars(made))}"
    vars(made).update(fields)
    return made


@dataclass(frozen=True, eq=False)
class Tensor:
    """`array` gives the type and the shape, and the elements of an input or a constant."""

    array: np.ndarray
    role: str = "input"
    scale: object = None
    zero: object = 0
    axis: int = 0
    name: str = ""
    signature: object = None
    sparsity: object = None
    stored: object = None  # in place of the elements
    kind: str = ""  # in place of the type


def constant(value, dtype=None, **more):
    array = np.asarray(value, dtype)
    is_plain = dtype is None and not isinstance(value, np.ndarray | np.generic) and array.dtype != bool
    return Tensor(array.astype(f"{array.dtype.kind}4") if is_plain else array, "constant", **more)


def variable(*shape):
    return Tensor(np.zeros(shape, np.float32), "variable")


def result(dtype=np.float32, scale=None, zero=0, shape=(), **more):
    return Tensor(np.zeros(shape, dtype), "result", scale, zero, **more)


class Subgraph:
    def __init__(self, file):
        self.file, self.numbers, self.feeds = file, {}, []
        self.index = len(file.model.subgraphs)
        self.body = table("SubGraph", tensors=[], operators=[], inputs=[], outputs=[])
        file.model.subgraphs.append(self.body)

    def number(self, tensor):
        if tensor is None:
            return -1
        if tensor not in self.numbers:
            self.numbers[tensor] = len(self.body.tensors)
            self.body.tensors.append(self._described(tensor))
            if tensor.role == "input":
                self.body.inputs.append(self.numbers[tensor])
                self.feeds.append(tensor.array)
        return self.numbers[tensor]

    def _described(self, tensor):
        buffers, array = self.file.model.buffers, tensor.array
        described = table(
            "Tensor",
            name=tensor.name or f"t{len(self.body.tensors)}",
            shape=list(array.shape),
            shapeSignature=tensor.signature,
            type=getattr(schema.TensorType, tensor.kind or array.dtype.name.upper()),
            isVariable=tensor.role == "variable",
            sparsity=tensor.sparsity,
        )
        if tensor.role == "constant":
            described.buffer = len(buffers)
            stored = array if tensor.stored is None else tensor.stored
            buffers.append(table("Buffer", data=np.frombuffer(stored.tobytes(), np.uint8)))
        if tensor.scale is not None:
            scale, zero = np.broadcast_arrays(np.float32(tensor.scale).reshape(-1), np.int64(tensor.zero))
            described.quantization = table(
                "QuantizationParameters", scale=scale.tolist(), zeroPoint=zero.tolist(), quantizedDimension=tensor.axis
            )
        return described

    def input(self, array, **more):
        self.number(tensor := Tensor(np.asarray(array), **more))
        return tensor

    def add(self, op, inputs, outputs=None, options=None):
        """An array among the inputs is an input of the subgraph. `options` is a table, or a custom operator's bytes."""
        outputs = result() if outputs is None else outputs
        outputs = [replace(each) for each in (outputs if isinstance(outputs, list) else [outputs])]
        inputs = [Tensor(np.asarray(each)) if isinstance(each, np.ndarray | np.generic) else each for each in inputs]
        number, codes = (
            getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM),
            self.file.model.operatorCodes,
        )
        operator = table(
            "Operator",
            opcodeIndex=len(codes),
            inputs=list(map(self.number, inputs)),
            outputs=list(map(self.number, outputs)),
        )
        version = 2 if op == "BROADCAST_TO" else 1  # the first that LiteRT has
        codes.append(table("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127), version=version))
        kind = type(options).__name__.removesuffix("T")
        if number == schema.BuiltinOperator.CUSTOM:
            codes[-1].customCode, operator.customOptions = op, list(options or b"")
        elif hasattr(schema.BuiltinOptions2, kind):
            operator.builtinOptions2Type, operator.builtinOptions2 = getattr(schema.BuiltinOptions2, kind), options
        elif options:
            operator.builtinOptionsType, operator.builtinOptions = getattr(schema.BuiltinOptions, kind), options
        self.body.operators.append(operator)
        return outputs[0] if len(outputs) == 1 else outputs

    def give(self, *tensors):
        self.body.outputs += map(self.number, tensors)
        return self


class File:
    def __init__(self):
        self.model = table(
            "Model", version=3, buffers=[table("Buffer")], operatorCodes=[], subgraphs=[], signatureDefs=[]
        )
        self.main = Subgraph(self)

    def __bytes__(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def options(kind, **fields):
    return table(f"{kind}Options", **fields)


def litert(file, resolver="BUILTIN_REF"):
    """A function from a list of inputs to the list of outputs. Variables last from one call to the next."""
    interpreter = Interpreter(model_content=bytes(file), experimental_op_resolver_type=OpResolverType[resolver])
    interpreter.allocate_tensors()

    def run(feeds):
        ports = interpreter.get_input_details()
        if any(tuple(port["shape"]) != feed.shape for port, feed in zip(ports, feeds, strict=True)):
            for port, feed in zip(ports, feeds, strict=True):
                interpreter.resize_tensor_input(port["index"], feed.shape)
            interpreter.allocate_tensors()
        for port, feed in zip(ports, feeds, strict=True):
            interpreter.set_tensor(port["index"], feed)
        interpreter.invoke()
        return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]

    return run
