"""The same mistake in an attribute has the same code and wording in ONNX, PyTorch and MXNet."""

import numpy as np
import pytest

import pt2_files
import tenon
from mxnet_files import Graph
from support import make_model, node, refusal

SHAPE = (1, 2, 6, 6)


def in_onnx(op, attributes):
    return refusal(tenon.check, make_model([node(op, ["x"], ["y"], **attributes)], {"x": np.ones(SHAPE, "f4")}, ["y"]))


def in_mxnet(op, attributes):
    graph = Graph()
    graph.heads = [graph.add(op, graph.variable("data"), **attributes)]
    return refusal(tenon.check, graph.tojson().encode(), shapes={"data": SHAPE})


def in_pytorch(op, attributes):
    tags = {int: "as_int", str: "as_string", list: "as_ints"}
    arguments = {name: {tags[type(value)]: value} for name, value in attributes.items()}
    contents = pt2_files.members()
    pt2_files.nodes_of(contents)[1:] = [
        pt2_files.node(
            "aten.reshape.default", "image", self=pt2_files.tensor("linear"), shape={"as_ints": [1, 1, -1, 1]}
        ),
        pt2_files.node(f"aten.{op}.default", "relu_", self=pt2_files.tensor("image"), **arguments),
    ]
    return refusal(tenon.check, pt2_files.packed(contents))


# The code, the message with {} for the attribute's name, and an operator with its attributes in each of the three
# formats. The last attribute is the wrong one, and None leaves it out.
MISTAKES = [
    (
        "invalid-axis",
        "axis 4 is out of range for a tensor of rank 4",
        [("Softmax", {"axis": 4}), ("softmax", {"dim": 4}), ("softmax", {"axis": 4})],
    ),
    (
        "invalid-axis",
        "'{}' names axis 3 twice",
        [("ReduceMax", {"axes": [3, -1]}), ("amax", {"dim": [3, -1]}), ("max", {"axis": (3, -1)})],
    ),
    (
        "invalid-attribute",
        "the attribute '{}' must be an integer, not ",
        [("Softmax", {"axis": "last"}), ("softmax", {"dim": "last"}), ("softmax", {"axis": "last"})],
    ),
    (
        "invalid-attribute",
        "the attribute '{}' is missing",
        [("MaxPool", {"kernel_shape": None}), ("max_pool2d", {"kernel_size": None}), ("LRN", {"nsize": None})],
    ),
    (
        "invalid-attribute",
        "'{}' must be at least 1, not 0",
        [
            ("MaxPool", {"kernel_shape": [1, 1], "strides": [0, 1]}),
            ("max_pool2d", {"kernel_size": [1, 1], "stride": [0, 1]}),
            ("Pooling", {"kernel": (1, 1), "stride": (0, 1)}),
        ],
    ),
    (
        "rank-mismatch",
        "'{}' has 3 entries, but needs 2",
        [
            ("MaxPool", {"kernel_shape": [1, 1], "strides": [1, 1, 1]}),
            ("max_pool2d", {"kernel_size": [1, 1], "stride": [1, 1, 1]}),
            ("Pooling", {"kernel": (1, 1), "stride": (1, 1, 1)}),
        ],
    ),
    (
        "invalid-attribute",
        "the attribute '{}' is 'odd', but must be one of ",
        [
            ("MaxPool", {"kernel_shape": [1, 1], "auto_pad": "odd"}),
            ("gelu", {"approximate": "odd"}),
            ("Pooling", {"kernel": (1, 1), "pool_type": "odd"}),
        ],
    ),
    (
        "unsupported-attribute",
        "the attribute '{}' is not supported",
        [("Softmax", {"extra": 1}), ("relu", {"extra": 1}), ("softmax", {"extra": 1})],
    ),
]


@pytest.mark.parametrize(("code", "words", "nodes"), MISTAKES, ids=[row[1] for row in MISTAKES])
def test_one_mistake_has_one_error(code, words, nodes):
    for refused, (op, attributes) in zip([in_onnx, in_pytorch, in_mxnet], nodes, strict=True):
        error = refused(op, {name: value for name, value in attributes.items() if value is not None})
        assert error.code == code and words.format(list(attributes)[-1]) in error.message, refused.__name__
