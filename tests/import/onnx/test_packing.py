"""The operators that opset 29 adds for packed codes and experts, against ONNX's reference."""

import numpy as np
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

import tenon
from support import make_model, node, random, refusal

NUMBERS = np.random.default_rng(0)


def check(nodes, feeds, constants=None):
    names = [each.output[0] for each in nodes]
    model = make_model(nodes, feeds, names, constants or {}, opset=29)
    actual = tenon.compile(model).run(feeds)
    for name, wanted in zip(names, ReferenceEvaluator(model).run(None, feeds), strict=True):
        assert actual[name].dtype == wanted.dtype
        np.testing.assert_allclose(actual[name], wanted, rtol=1e-6, atol=1e-6, err_msg=name)


def test_packing_and_unpacking():
    nodes = []
    for i, grouping in enumerate([{"bits": 3}, {"radix": 3, "group_size": 5}, {"radix": 3, "group_size": 39}]):
        word = TensorProto.UINT32 if i % 2 else TensorProto.UINT8
        nodes.append(node("Pack", ["codes"], [f"words_{i}"], axis=1, output_type=word, **grouping))
        nodes.append(node("Unpack", [f"words_{i}", "count"], [f"codes_{i}"], axis=1, **grouping))
    check(nodes, {"codes": NUMBERS.integers(0, 3, (2, 43, 3), np.uint8)}, {"count": np.array(43)})


def test_gguf_blocks():
    sizes = {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34}
    feeds = {name: NUMBERS.integers(0, 256, 40 * size, np.uint8) for name, size in sizes.items()}
    nodes = [node("DequantizePacked", [name], [f"{name}_y"], format=f"gguf:{name}", shape=[20, 64]) for name in sizes]
    with np.errstate(invalid="ignore"):
        check(nodes, feeds)
    other = node("DequantizePacked", ["q4_0"], ["y"], format="gguf:iq1_s", shape=[256])
    assert refusal(tenon.check, make_model([other], feeds, ["y"], opset=29)).code == "unsupported-attribute"


def test_grouped_matmul():
    nodes = [
        node("GroupedMatMul", ["x", "weights", "chosen", "bias"], ["plain"]),
        node("GroupedMatMul", ["x", "weights", "chosen"], ["transposed"], transB=1),
    ]
    feeds = {"x": random(5, 6), "chosen": NUMBERS.integers(0, 4, (5, 2))}
    check(nodes, feeds, {"weights": random(4, 6, 6), "bias": random(4, 6)})
