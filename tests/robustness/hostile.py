"""Models that ask too much: of memory, of integers, of the stack or of time. Each function gives a file's bytes."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from onnx_cases import ints
from support import make_model, node

HUGE = 1 << 40
SIDE = 1 << 20
LARGEST = (1 << 63) - 1
VECTOR = (np.float32, [4])
IMAGE = (np.float32, [1, 1, 4, 4])
ONE = np.float32([1])


def model(nodes, inputs=None, weights=None, opset=21):
    return make_model(nodes, inputs or {}, ["y"], weights, opset)


def layer(op, *operands, opset=21, **attributes):
    """One node. An operand is a constant, (dtype, shape) for an input, or None."""
    names = ["" if operand is None else f"a{i}" for i, operand in enumerate(operands)]
    given = {name: operand for name, operand in zip(names, operands, strict=True) if name}
    inputs = {name: operand for name, operand in given.items() if isinstance(operand, tuple)}
    weights = {name: operand for name, operand in given.items() if name not in inputs}
    return model([node(op, names, ["y"], **attributes)], inputs, weights, opset)


def filled(shape, op, *operands, inputs=None, **attributes):
    """An operator on c, a constant of ones."""
    fill = node("ConstantOfShape", ["shape"], ["c"], value=numpy_helper.from_array(ONE))
    return model([fill, node(op, operands, ["y"], **attributes)], inputs, {"shape": ints(*shape)})


def stored(dims, **fields):
    result = model([node("Identity", ["w"], ["y"])])
    result.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=dims, **fields)
    return result


def sparse(dims):
    result = model([node("Identity", ["w"], ["y"])])
    values, indices = numpy_helper.from_array(ONE, "w"), numpy_helper.from_array(ints(0))
    result.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, dims))
    return result


def chain(count, link, first=(), inputs=None, weights=None):
    """`link(source, result, index)` gives the nodes between v0, v1 and so on."""
    nodes = [*first, *(each for i in range(count) for each in link(f"v{i}", f"v{i + 1}", i))]
    return model([*nodes, node("Identity", [f"v{count}"], ["y"])], inputs, weights)


def repeated_concat(copies, count):
    return chain(count, lambda a, b, _: [node("Concat", [a] * copies, [b], axis=0)], weights={"v0": ONE.repeat(1024)})


def on_sizes(count, link):
    """Arithmetic on the symbolic sizes v0 and other, which the compiler follows."""
    first = [node("Shape", ["x"], ["v0"], end=1), node("Shape", ["x"], ["other"], start=1)]
    return chain(count, link, first, {"x": (np.float32, ["n", "m"])}, {"three": ints(3), "seven": ints(7)})


def field(number, payload):
    """Protobuf's own writer refuses deep nests, so these are put together as bytes."""
    header, size = [number << 3 | 2], len(payload)
    while size > 127:
        header.append(size & 127 | 128)
        size >>= 7
    return bytes([*header, size]) + payload


def graph_bytes(nodes, inputs, outputs):
    declared = [[helper.make_empty_tensor_value_info(name) for name in names] for names in (inputs, outputs)]
    return helper.make_graph(nodes, "g", *declared).SerializeToString()


def holding(outer, attribute, graph):
    """The bytes that add the node `outer` to a graph."""
    return field(1, outer.SerializeToString() + field(5, field(1, attribute.encode()) + field(6, graph)))


def around(nodes, inputs):
    outer = model([], inputs)
    graph = outer.graph.SerializeToString()
    outer.ClearField("graph")
    return outer.SerializeToString() + field(7, nodes + graph)


def nested_branches(depth, innermost="Neg", result="y"):
    nodes = field(1, node(innermost, ["x"], ["r0"], domain="" if innermost == "Neg" else "f").SerializeToString())
    for level in range(depth):
        other = helper.make_graph([node("Abs", ["x"], [f"e{level}"])], "g", [], [])
        other.output.add(name=f"e{level}")
        outer = node("If", ["flag"], [result if level == depth - 1 else f"r{level + 1}"], else_branch=other)
        nodes = holding(outer, "then_branch", nodes + graph_bytes([], [], [f"r{level}"]))
    return nodes


def branches(depth):
    return around(nested_branches(depth), {"x": VECTOR, "flag": (np.bool_, [])})


def loops(depth):
    """Each carries a vector that the innermost doubles in length, so each must find that its size changes."""
    nodes = field(1, node("Concat", ["s0", "s0"], ["r0"], axis=0).SerializeToString())
    for level in range(depth):
        last = level == depth - 1
        outer = node("Loop", ["trips", "", "x" if last else f"s{level + 1}"], ["y" if last else f"r{level + 1}"])
        ports = graph_bytes([], [f"i{level}", f"go{level}", f"s{level}"], [f"go{level}", f"r{level}"])
        nodes = holding(outer, "body", nodes + ports)
    return around(nodes, {"x": VECTOR, "trips": (np.int64, [])})


def functions(count, body):
    """f0 calls f1 and so on. `body(callee)` gives the nodes that make y from x."""
    inputs = {"x": VECTOR, "flag": (np.bool_, [])}
    result = model([node("f0", ["x", "flag"], ["y"], domain="f")], inputs)
    for i in range(count + 1):
        nodes = body(f"f{i + 1}") if i < count else [node("Neg", ["x"], ["y"])]
        result.functions.append(helper.make_function("f", f"f{i}", list(inputs), ["y"], nodes, result.opset_import))
    return result


def call(callee, source="x", result="y"):
    return node(callee, [source, "flag"], [result], domain="f")


def call_within_branches(callee, depth=25):
    inner = call(callee, result="r0")
    for level in range(depth):
        arms = [helper.make_graph([each], "g", [], []) for each in (inner, node("Abs", ["x"], [f"r{level}"]))]
        for arm in arms:
            arm.output.add(name=f"r{level}")
        inner = node(
            "If", ["flag"], ["y" if level == depth - 1 else f"r{level + 1}"], then_branch=arms[0], else_branch=arms[1]
        )
    return [inner]


def cycle_through_a_branch():
    arm = helper.make_graph([node("Neg", ["y"], ["r"])], "g", [], [helper.make_empty_tensor_value_info("r")])
    return model([node("If", ["flag"], ["y"], then_branch=arm, else_branch=arm)], {"flag": (np.bool_, [])})


def text(*lines):
    return "\n".join(["tenon-ir 2", "input %x: float32[n]", "input %flag: bool[]", *lines, "output y = %y\n"]).encode()


CONSTANTS = {
    "filled": lambda: filled([HUGE], "Identity", "c"),
    "filled and summed": lambda: filled([HUGE], "ReduceSum", "c"),
    "filled weights": lambda: filled([SIDE, SIDE], "MatMul", "x", "c", inputs={"x": (np.float32, [1, SIDE])}),
    "filled kernel": lambda: filled([SIDE, SIDE, 1, 1], "Conv", "x", "c", inputs={"x": (np.float32, [1, SIDE, 2, 2])}),
    "filled and searched": lambda: filled([HUGE], "NonZero", "c"),
    "stored without data": lambda: stored([HUGE]),
    "stored with four bytes": lambda: stored([HUGE], raw_data=bytes(4)),
    "sparse": lambda: sparse([HUGE]),
    "range": lambda: layer("Range", np.int64(0), np.int64(HUGE), np.int64(1)),
    "tile": lambda: layer("Tile", ONE, ints(HUGE)),
    "expand": lambda: layer("Expand", ONE, ints(SIDE, SIDE)),
    "pad": lambda: layer("Pad", ONE, ints(0, HUGE)),
    "one hot": lambda: layer("OneHot", ints(0), np.int64(HUGE), np.float32([0, 1])),
    "window": lambda: layer("HannWindow", np.int64(HUGE)),
    "mel": lambda: layer(
        "MelWeightMatrix", np.int64(SIDE), np.int64(SIDE), np.int64(8000), np.float32(0), np.float32(99)
    ),
    "resize": lambda: layer("Resize", ONE, None, None, ints(HUGE), mode="cubic"),
    "doubled": lambda: repeated_concat(2, 30),
    "joined": lambda: repeated_concat(64, 5),
    "in text": lambda: text(f"%y: float32[{HUGE}] = constant data=1"),
}

SIZES = {
    "input": lambda: layer("Relu", (np.float32, [LARGEST, LARGEST])),
    "stored": lambda: stored([1 << 32, 1 << 32]),
    "empty but vast": lambda: stored([0, LARGEST, LARGEST]),
    "rank": lambda: layer("Reshape", (np.float32, [1]), np.ones(100_000, np.int64)),
    "reshape": lambda: layer("Reshape", VECTOR, ints(1 << 32, 1 << 32, -1)),
    "tile": lambda: layer("Tile", VECTOR, ints(LARGEST)),
    "pad": lambda: layer("Pad", VECTOR, ints(LARGEST, LARGEST)),
    "negative pad": lambda: layer("Pad", VECTOR, ints(-LARGEST - 1, LARGEST), mode="reflect"),
    "slice": lambda: layer("Slice", VECTOR, ints(LARGEST), ints(-LARGEST - 1), ints(0), ints(-LARGEST - 1)),
    "dilation": lambda: layer("Conv", IMAGE, np.ones((1, 1, 3, 3), np.float32), dilations=[LARGEST] * 2),
    "padding": lambda: layer("Conv", IMAGE, np.ones((1, 1, 3, 3), np.float32), pads=[1 << 62] * 4),
    "stride": lambda: layer("ConvTranspose", IMAGE, np.ones((1, 1, 3, 3), np.float32), strides=[SIDE] * 2),
    "kernel": lambda: layer("AveragePool", IMAGE, kernel_shape=[SIDE] * 2, pads=[SIDE // 2] * 4),
    "scale": lambda: layer("Resize", IMAGE, None, np.float32([1, 1, 1e30, np.inf])),
    "block": lambda: layer("DepthToSpace", IMAGE, blocksize=1 << 32),
    "range": lambda: layer("Range", np.int64(-LARGEST - 1), np.int64(LARGEST), np.int64(1)),
    "parts": lambda: layer("SplitToSequence", (np.float32, [1 << 30])),
    "product": lambda: on_sizes(
        200, lambda a, b, _: [node("Add", [a, "other"], [b + "+"]), node("Mul", [a, b + "+"], [b])]
    ),
    "in text": lambda: text(f"%y: float32[{LARGEST} * {LARGEST} * n] = broadcast(%x)"),
}

CYCLES = {
    "one node": lambda: model([node("Neg", ["y"], ["y"])]),
    "a long ring": lambda: chain(20_000, lambda a, b, _: [node("Neg", [a], [b])], [node("Neg", ["y"], ["v0"])]),
    "through a branch": cycle_through_a_branch,
    "of functions": lambda: functions(3, lambda callee: [call("f0" if callee == "f3" else callee)]),
    "in text": lambda: text("%y = neg(%y)"),
}

NESTS = {
    "branches": lambda: branches(2000),
    "loops that each double the work": lambda: loops(60),
    "functions": lambda: functions(2000, lambda callee: [call(callee)]),
    "functions that double": lambda: functions(60, lambda callee: [call(callee, "x", "half"), call(callee, "half")]),
    "branches within functions": lambda: functions(120, call_within_branches),
    "sizes": lambda: on_sizes(
        5000, lambda a, b, i: [node(("Mod", "Add", "Div")[i % 3], [a, ("other", "other", "three")[i % 3]], [b])]
    ),
    "pattern": lambda: layer("RegexFullMatch", (object, [1]), pattern="(" * 100_000),
    "repeats in a pattern": lambda: layer("RegexFullMatch", (object, [1]), pattern="(" * 9 + "a" + "){999}" * 9),
    "empty repeats in a pattern": lambda: layer("RegexFullMatch", (object, [1]), pattern="(" * 9 + "){999}" * 9),
    "brackets in text": lambda: text("%y: float32[" + "(" * 100_000 + "] = neg(%x)"),
    "signs in text": lambda: text("%y: float32[" + "-" * 100_000 + "n] = neg(%x)"),
    "regions in text": lambda: text(*["%y = if(%flag) {"] * 100_000),
}

HOSTILE = {
    f"{group}: {name}": make
    for group, makers in {"constant": CONSTANTS, "size": SIZES, "cycle": CYCLES, "nest": NESTS}.items()
    for name, make in makers.items()
}


def as_bytes(made):
    return made if isinstance(made, bytes) else made.SerializeToString()
