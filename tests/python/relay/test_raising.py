"""An imported model as a Relay function: printed, parsed, cut and extended."""

import pickle

import ml_dtypes
import numpy as np
import pytest

import tenon
from fuzz.checks import grow
from fuzz.graphs import merge
from relay_support import assert_all_close, module_of, operators, run
from support import make_model, node, random, reference, refusal
from tenon import tvm
from tenon.tvm import relay

X = random(1, 3, 8, 8)


def network(seed=0, batch=1):
    shapes = {"w": (4, 3, 3, 3), "b": (4,), "slope": (4, 1, 1), "fc.weight": (5, 36), "fc.bias": (5,)}
    weights = {name: random(*shape, seed=seed + index) for index, (name, shape) in enumerate(shapes.items())}
    weights |= {name: np.abs(random(4, seed=seed + 9)) + 1 for name in ("gamma", "beta", "mean", "variance")}
    nodes = [
        node("Conv", ["x", "w", "b"], ["c"]),
        node("BatchNormalization", ["c", "gamma", "beta", "mean", "variance"], ["n"]),
        node("PRelu", ["n", "slope"], ["p"]),
        node("MaxPool", ["p"], ["m"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Reshape", ["m", "shape"], ["f"]),
        node("Gemm", ["f", "fc.weight", "fc.bias"], ["y"], transB=1),
    ]
    return make_model(nodes, {"x": (np.float32, [batch, 3, 8, 8])}, ["y"], weights | {"shape": np.int64([-1, 36])})


def imported(seed=0):
    return *relay.frontend.from_onnx(network(seed), freeze_params=False), reference(network(seed), {"x": X})["y"]


def test_layers_keep_their_names_and_weights():
    mod, params, _ = imported()
    layers = {"nn.conv2d", "nn.bias_add", "nn.batch_norm", "nn.prelu", "nn.max_pool2d", "reshape", "nn.dense", "add"}
    assert operators(mod).keys() == layers
    assert [each.name_hint for each in mod["main"].params] == ["x", *(name for name in params if name != "shape")]
    assert [each.name_hint for each in relay.frontend.from_onnx(network())[0]["main"].params] == ["x"]


def test_the_text_gives_the_same_kernels():
    mod, _ = relay.frontend.from_onnx(network())

    def kernels(model):
        return [line.split(" @ ")[0] for line in tenon.ir(model).splitlines() if " conv(" in line or " matmul(" in line]

    assert [line.split(": ")[1][:20] for line in kernels(mod.astext().encode())] == [
        line.split(": ")[1][:20] for line in kernels(mod.source)
    ]


def test_an_edited_model_keeps_its_weights_and_takes_others():
    (mod, _, first), (_, params, second) = imported(), imported(20)
    edited = module_of(-mod["main"].body, mod["main"].params)
    for same in (edited, pickle.loads(pickle.dumps(edited))):
        assert_all_close(run(same, X), [-first], 1e-4)
    assert_all_close(run(edited, X, **params), [-second], 1e-4)
    assert_all_close([tenon.compile(edited.source, opt_level=0)(X)], [-first], 1e-4)
    assert "did you mean 'gamma'" in refusal(relay.build, edited, params={"gama": params["gamma"]}).help
    assert refusal(relay.build, edited, params={"shape": np.int64([36, -1])}).code == "cannot-replace"


def test_a_model_is_cut():
    mod, params, _ = imported()
    convolution = relay.analysis.extract_intermdeiate_expr(mod, 1)
    model = make_model(
        [node("Conv", ["x", "w", "b"], ["y"])], {"x": X}, ["y"], {name: params[name].numpy() for name in "wb"}
    )
    assert_all_close(run(convolution, X, **params), reference(model, {"x": X}).values())


def test_a_dynamic_batch_stays_dynamic():
    model, x = network(batch="batch"), random(3, 3, 8, 8)
    mod = relay.fromtext(relay.frontend.from_onnx(model)[0].astext())
    assert mod["main"].params[0].checked_type.shape[0].name == "batch"
    assert_all_close(run(mod, x), reference(model, {"x": x}).values(), 1e-4)


@pytest.mark.parametrize("middle", ["Round", "NonZero"])
def test_what_relay_has_no_name_for_is_an_opaque_call(middle):
    x = np.float32([[0.5, -1, 2.5], [1.5, 0, -3]])
    nodes = [node("Relu", ["x"], ["r"]), node(middle, ["r"], ["m"], name='"$'), node("Neg", ["m"], ["y"])]
    model = make_model(nodes, {"x": (np.float32, ["rows", 3])}, ["y"])
    mod = relay.fromtext(relay.frontend.from_onnx(model)[0].astext())
    assert {"tenon.ir", "nn.relu"} <= operators(mod).keys()
    assert_all_close(run(mod, x), reference(model, {"x": x}).values())


def test_a_model_with_no_form_in_relay_prints_as_ir_and_builds():
    text = b"tenon-ir 2\ninput %x: float32[1]\ninput %s: float32[1]\n%y = add(%x, %s)\noutput y = %y\nstate %s = %y\n"
    mod = relay.transform.FoldConstant()(tvm.IRModule(tenon.convert(text)))
    assert str(mod).startswith("tenon-ir") and [each.name_hint for each in mod["main"].params] == ["x"]
    assert "keeps state" in refusal(lambda: mod["main"].body).message
    assert_all_close(run(mod, np.float32([2])), [np.float32([2])])


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float8_e4m3fn])
def test_weights_of_types_that_tvm_lacks_survive_the_text(dtype):
    weights = {"w": np.arange(15).reshape(3, 5).astype(np.float32).clip(0, 7).astype(dtype), "scale": np.float32(0.5)}
    nodes = [node("DequantizeLinear", ["w", "scale"], ["real"]), node("MatMul", ["x", "real"], ["y"])]
    model, x = make_model(nodes, {"x": (np.float32, [2, 3])}, ["y"], weights, opset=21), random(2, 3)
    mod = relay.fromtext(relay.frontend.from_onnx(model)[0].astext())
    assert_all_close(run(mod, x), [x @ (np.float32(weights["w"]) / 2)])


@pytest.mark.parametrize("seed", [4, 32, 167, 271, 368, 391, *range(600, 612)])
def test_a_random_model_prints_and_parses_to_itself(seed):
    model, _ = merge(grow([seed]))
    mod, _ = relay.frontend.from_onnx(model, freeze_params=seed % 2)
    again = relay.fromtext(mod.astext())
    tvm.ir.assert_structural_equal(again, mod)
    expected, found = tenon.check(model).outputs, tenon.check(again.astext().encode()).outputs
    assert [(port.dtype, len(port.shape)) for port in found] == [(port.dtype, len(port.shape)) for port in expected]
