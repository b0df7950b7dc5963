"""MXNet's live objects, as stand-ins with the same methods. The slow tests use the real ones."""

import sys
from types import SimpleNamespace

import numpy as np

import tenon
from mxnet_cases import detector
from mxnet_files import Graph
from support import assert_close, random, refusal


class NDArray:
    def __init__(self, array):
        self.asnumpy = lambda: array


def test_a_checkpoint_in_memory():
    net = detector()
    arguments, auxiliaries = (
        {name[4:]: NDArray(array) for name, array in net.arrays.items() if name.startswith(kind)}
        for kind in ("arg:", "aux:")
    )
    assert_close(tenon.compile((net, arguments, auxiliaries))(NDArray(net.feeds["data"])), net.expected[0][1])
    assert refusal(tenon.compile, (net, arguments, None)).code == "params-mismatch"
    assert refusal(tenon.compile, net).code == "missing-params"


def test_arrays_in_any_order_of_bytes_and_axes():
    net, options = detector(), {"after": "import", "weights": True, "shapes": {"data": (1, 3, 9, 9)}}
    odd = {name: np.asfortranarray(array.astype(">f4")) for name, array in net.arrays.items()}
    assert tenon.ir(net, params=odd, **options) == tenon.ir((net, net.arrays), **options)


class Difference:
    """A block that reads its second argument first."""

    def __init__(self, monkeypatch):
        self.graph = Graph()
        symbols = SimpleNamespace(var=lambda name: name, Group=self.group)
        monkeypatch.setitem(sys.modules, "mxnet", SimpleNamespace(sym=symbols))

    def __call__(self, first, second):
        self.graph = graph = Graph()
        scaled = graph.add("broadcast_mul", graph.variable(second), graph.variable("scale"))
        return [SimpleNamespace(value=graph.add("broadcast_sub", scaled, graph.variable(first)))]

    def group(self, heads):
        self.graph.heads = [head.value for head in heads]
        return self.graph

    def collect_params(self):
        return {"scale": SimpleNamespace(name="scale", list_data=lambda: [NDArray(np.int32([3]))])}


def test_a_block_keeps_the_order_of_its_arguments(monkeypatch):
    block, a, b = Difference(monkeypatch), np.int32([[1], [2]]), np.int32([4, 5, 6])
    model = tenon.compile(block, example_inputs=(NDArray(a), b), opt_level=0)
    assert [port.name for port in model.inputs] == ["data0", "data1"]
    assert_close(model(a, b), 3 * b - a)
    ports = tenon.declared_inputs(block, shapes={"z": (2, 1), "y": ("n",)})
    assert [(port.name, port.shape) for port in ports] == [("z", (2, 1)), ("y", ("n",))]


def test_an_exported_block_does_too():
    graph = Graph()
    graph.heads.append(graph.add("elemwise_sub", graph.variable("data1"), graph.variable("data0")))
    assert [port.name for port in tenon.declared_inputs(graph.tojson().encode())] == ["data0", "data1"]


def test_a_block_that_cannot_be_traced(monkeypatch):
    error = refusal(tenon.compile, Difference(monkeypatch), example_inputs=random(2))
    assert error.code == "export-failed"
    assert "`shapes`" in error.help
