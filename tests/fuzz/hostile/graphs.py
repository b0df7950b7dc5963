"""Seeded random graphs whose inputs and weights hold hostile values, and whose results have bounds for each element.

NumPy computes the bounds in float64. ONNX Runtime only does exact work: it computes with integers, and says where an
operator that moves elements puts each.
"""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import defs, helper, shape_inference

from fuzz.graphs import F32, REFUSALS, RUNS, Graph, Step, Tensor, UnfitError, require
from fuzz.hostile import elementwise, layers, reductions, values
from fuzz.hostile.bounds import given, joined

OPERATORS = elementwise.OPERATORS | reductions.OPERATORS | layers.OPERATORS
# The operators that only move elements, and the operands that those come from.
MOVERS = {
    **dict.fromkeys(("Identity", "Dropout", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"), (0,)),
    **dict.fromkeys(("Slice", "Split", "Expand", "Tile", "Trilu", "CenterCropPad", "ReverseSequence"), (0,)),
    **dict.fromkeys(("Gather", "GatherElements", "GatherND", "DepthToSpace", "SpaceToDepth", "Resize"), (0,)),
    **{"Pad": (0, 2), "ScatterND": (0, 2), "TensorScatter": (0, 1), "Concat": range(99)},
}
BLIND = ("Shape", "Size", "EyeLike")  # to their operand's values
QUANTIZERS = ("QuantizeLinear", "QLinearConv", "QLinearMatMul")
TAKE_INTEGERS = (*QUANTIZERS, "DequantizeLinear", "MatMulInteger", "ConvInteger", "Cast", "Where")
UNROUNDED = ("Cast", "Where", "Abs", "Neg", "Relu", "Clip", "Max", "Min", "MaxPool", "ReduceMax", "ReduceMin")
FLOAT16 = np.finfo(np.float16)


@dataclass(eq=False)
class Bounded(Tensor):
    """Its `values` are one right answer, which stands in for it when shrinking makes it an input."""

    bounds: list | None = None

    def limits(self, run):
        return self.bounds[run].low, self.bounds[run].high


def bounds_of(x, run):
    return x.bounds[run] if isinstance(x, Bounded) else given(x.values[run])


def is_certain(x):
    return not isinstance(x, Bounded) or all(np.array_equal(each.low, each.high) for each in x.bounds)


class HostileGraph(Graph):
    opsets = (19, 23, 13, 21, 29, 17, 24)
    lengths, max_nodes = (3, 10), 24
    output_share = 0.15

    def __init__(self, seed):
        super().__init__(seed)
        self.has_empty_axes, self.max_elements = self.chance(0.03), 5000
        self.dtype = np.dtype(self.pick(*[np.float32] * 17, np.float16, np.float16, np.float64))

    def array(self, shape, dtype, scale=1):
        require(np.prod(shape) <= self.max_elements)
        if dtype.kind == "f":
            return values.weights(self, shape, dtype, scale)
        if dtype.itemsize == 1 and dtype.kind != "b" and self.chance(0.5):
            return self.numbers.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
        return super().array(shape, dtype)

    def input(self, dims, dtype):
        if dtype.kind != "f":
            return super().input(dims, dtype)
        return self.given([values.data(self, shape, dtype) for shape in self.shapes(dims)])

    def shapes(self, dims):
        shapes = [[dim[run] for dim in dims] for run in range(RUNS)]
        require(all(np.prod(shape) <= self.max_elements for shape in shapes))
        return shapes

    def add(
        self, op, *operands, rounds=False, by_specification=False, results=1, fused=False, oracle=None, **attributes
    ):
        """A float16 result that is `fused` is never stored, so it has the range of float32. `oracle` gives the bounds
        of a node that is part of a larger layer."""
        operands = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in operands]
        present = [x for x in operands if x is not None]
        is_exact = all(x.dtype.kind != "f" and is_certain(x) for x in present)
        if op in BLIND or (is_exact and op not in ("MatMulInteger", "ConvInteger")):
            return super().add(op, *operands, by_specification=by_specification, results=results, **attributes)
        require(op in OPERATORS or op in MOVERS)
        require(op != "ScatterElements" or self.opset >= 18)  # for its reductions
        step = self.link(op, *operands, results=results, **attributes)
        dtypes = self._result_types(step)
        if op in MOVERS and (op != "Resize" or attributes["mode"] == "nearest"):
            runs = self._move(step, operands)
        else:
            require(op in TAKE_INTEGERS or present[0].dtype.kind in "fb")
            attributes |= {"dtype": dtypes[0]} if op in QUANTIZERS else {}
            runs = [self._compute(op, oracle or OPERATORS[op], operands, attributes, run) for run in range(RUNS)]
            require(len(runs[0]) == results)
            if dtypes[0] == np.float16 and op not in UNROUNDED:
                runs = [[_as_float16(each, fused) for each in run] for run in runs]
        step.results = list(map(self._bounded, step.results, dtypes, zip(*runs, strict=True)))
        return self._keep(step)

    def _result_types(self, step):
        """ONNX's own check says whether the node is valid."""
        node, types = step.nodes[0], {}
        for x in step.operands:
            shape = x.values[0].shape if x in self.constants else [None] * x.rank
            types[x.name] = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), shape)
        try:
            found = shape_inference.infer_node_outputs(defs.get_schema(node.op_type, self.opset), node, types)
        except (onnx.checker.ValidationError, shape_inference.InferenceError) as error:
            raise UnfitError from error
        return [helper.tensor_dtype_to_np_dtype(found[name].tensor_type.elem_type) for name in step.results]

    def _compute(self, op, oracle, operands, attributes, run):
        bounds = {x: bounds_of(x, run) for x in operands if x is not None}
        if op in elementwise.OPERATORS and "Quantize" not in op and "Dequantize" not in op:
            require(np.prod(_broadcast([each.shape for each in bounds.values()])) <= self.max_elements)
        else:
            require(all(each.low.size for each in bounds.values()) or op == "Resize")
        result = oracle(*map(bounds.get, operands), **attributes)
        return result if isinstance(result, tuple) else (result,)

    def _move(self, step, operands):
        """Runs the node on the elements' numbers. They start at 1, so that 0 is a zero that the node makes."""
        node = step.nodes[0]
        require(helper.get_node_attr_value(node, "reduction") == b"none" if node.op_type == "ScatterND" else True)
        sources = list(dict.fromkeys(x for i, x in enumerate(operands) if x and i in MOVERS[node.op_type]))
        others = [x for x in step.operands if x not in sources]
        require(all(map(is_certain, others)))
        numbered, counts = [], [1] * RUNS
        for x in sources:
            numbers = [np.arange(y.size, dtype=F32).reshape(y.shape) + n for y, n in zip(x.values, counts, strict=True)]
            numbered.append(Tensor(x.name, list(map(np.asarray, numbers))))
            counts = [count + y.size for y, count in zip(x.values, counts, strict=True)]
        runs, operands = [], numbered + others
        try:
            session = self._judge(Step(step.nodes, operands, step.results), by_specification=False)
            for run in range(RUNS):
                feeds = {x.name: x.values[run] for x in operands}
                parts = [given([0]), *(bounds_of(x, run).reshape(-1) for x in sources)]
                pool = joined(np.concatenate, parts)
                runs.append([pool[numbers.astype(int)] for numbers in session.run(None, feeds)])
        except REFUSALS as error:
            raise UnfitError from error
        return runs

    def _bounded(self, name, dtype, bounds):
        require(len(bounds[0].shape) <= 6 and all(each.low.size <= self.max_elements for each in bounds))
        return Bounded(name, [each.strict().middle.astype(dtype) for each in bounds], bounds=bounds)


def _broadcast(shapes):
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError as error:
        raise UnfitError from error


def _as_float16(x, fused):
    return x.rounded(float(FLOAT16.eps), float(FLOAT16.smallest_subnormal), np.float32 if fused else np.float16)
