"""Passes and patterns change the module as they say, and keep its results."""

import numpy as np
import pytest

from relay_support import assert_all_close, module_of, operators, run, variables
from support import random, refusal
from tenon import tvm
from tenon.tvm import relay
from tenon.tvm.relay import dataflow_pattern as patterns
from tenon.tvm.relay import nn, transform

X, KERNEL, VECTOR = random(2, 4, 5, 5), random(4, 4, 3, 3, seed=1) / 6, np.abs(random(4, seed=2)) + 1
W, V = relay.const(KERNEL), relay.const(VECTOR)
(x,) = variables(X)


def applied(the_pass, body, tolerance=1e-5):
    before = module_of(body, [x])
    after = the_pass(before)
    assert_all_close(run(after, X), run(before, X), tolerance)
    return after


def block(y):
    y = nn.batch_norm(nn.bias_add(nn.conv2d(y, W, padding=1), V), V, V, V, V)[0]
    return nn.relu(y) + y * relay.const(VECTOR[:, None, None])


def test_folding():
    size = relay.cast(relay.take(relay.shape_of(x), relay.const(1)), "float32")
    name = relay.var("name")
    weights = relay.Let(name, relay.exp(V), nn.conv2d(W, W * size) + relay.sum(name))
    mod = applied(
        transform.FoldConstant(), relay.If(size > relay.const(0.0), x + relay.sum(weights), relay.zeros_like(x))
    )
    assert operators(mod) == {"add": 1}


def test_simplifying_inference():
    y = nn.group_norm(nn.instance_norm(nn.layer_norm(nn.dropout(block(x)), V, V, axis=1), V, V), V, V, 2, center=False)
    assert not [
        name for name in operators(applied(transform.SimplifyInference(), y, 1e-4)) if "norm" in name or "drop" in name
    ]


def test_simplifying_expressions():
    y = relay.transpose(relay.transpose(x, (0, 2, 3, 1)), (0, 3, 1, 2)) * relay.const(1.0)
    y = relay.reshape(relay.reshape(relay.cast(y, "float32"), (8, 25)), (-1,)) + relay.zeros((2, 1), "float32")
    assert operators(applied(transform.SimplifyExpr(), y)) == {"reshape": 1, "add": 1, "zeros": 1}


def test_common_subexpressions():
    y = relay.sum(x + relay.const(1.0), 1) * relay.sum(x + relay.const(1.0), 1) + relay.sum(x + relay.const(2.0), 1)
    assert operators(applied(transform.EliminateCommonSubexpr(), y)) == {"add": 3, "sum": 2, "multiply": 1}


def test_dead_code_and_normal_forms():
    dead, feeds_dead, live = map(relay.var, "abc")
    y = relay.Let(feeds_dead, relay.exp(x), relay.Let(dead, relay.log(feeds_dead), relay.Let(live, -x, live * live)))
    mod = applied(transform.DeadCodeElimination(), y)
    assert operators(mod) == {"negative": 1, "multiply": 1} and str(mod).count("let ") == 1
    assert "let " not in str(applied(transform.ToGraphNormalForm(), y))
    assert str(applied(transform.ToANormalForm(), -(x * x))).count("let ") == 2


def test_a_layout_is_carried_between_layers():
    y = nn.max_pool2d(nn.pad(relay.concatenate([block(block(x)), x], 1), ((0, 0), (0, 0), (1, 0), (0, 0))), 2)
    passes = [
        transform.ConvertLayout({"nn.conv2d": ["NHWC", "default"]}),
        transform.FoldConstant(),
        transform.EliminateCommonSubexpr(),
    ]
    mod = applied(tvm.transform.Sequential(passes), y, 1e-4)
    assert str(mod).count('data_layout="NHWC", kernel_layout="HWIO"') == 2 and operators(mod)["layout_transform"] == 2


def test_mixed_precision():
    mod = applied(transform.ToMixedPrecision(), nn.softmax(block(x)), 2e-2)
    softmax = mod["main"].body
    assert softmax.checked_type.dtype == "float32" and softmax.args[0].args[0].checked_type.dtype == "float16"
    assert transform.ToMixedPrecision()(module_of(block(x)))["main"].ret_type.dtype == "float16"


def test_dynamic_forms_become_static():
    first = relay.reshape(x, relay.shape_of(relay.transpose(x)))
    mod = applied(
        transform.DynamicToStatic(),
        relay.topk(relay.zeros(relay.shape_of(first), "float32") + first, relay.const(1) * relay.const(2))[0],
    )
    assert not any(name.startswith("dyn.") for name in operators(mod)) and mod["main"].ret_type.shape == (5, 5, 4, 2)


def test_own_passes_levels_and_instruments():
    seen = []

    @transform.function_pass(opt_level=1, required=["InferType"])
    class Scale:
        def __init__(self, factor):
            self.factor = factor

        def transform_function(self, function, mod, context):
            return relay.Function(function.params, function.body * relay.const(self.factor, function.ret_type.dtype))

    @tvm.instrument.pass_instrument
    class Watch:
        def should_run(self, mod, info):
            return info.name != "SimplifyExpr"

        def run_after_pass(self, mod, info):
            seen.append(info.name)

    passes = [
        Scale(3),
        transform.SimplifyExpr(),
        transform.FoldConstant(),
        transform.CanonicalizeOps(),
        transform.DeadCodeElimination(),
    ]
    with tvm.transform.PassContext(2, disabled_pass=["FoldConstant"], instruments=[Watch()]):
        mod = tvm.transform.Sequential(passes)(module_of(x))
    assert seen == ["InferType", "Scale", "DeadCodeElimination", "sequential"] and passes[0].factor == 3
    assert_all_close(run(mod, X), [X * 3])


def test_patterns_match():
    convolution = patterns.is_op("nn.conv2d")(patterns.wildcard(), patterns.is_constant()).has_attr({"groups": 1})
    y = nn.conv2d(x, W)
    assert convolution.optional(patterns.is_op("nn.relu")).has_shape((2, 4, 3, 3)).match(nn.relu(y))
    assert not convolution.match(nn.conv2d(x, x)) and not convolution.has_dtype("int8").match(y)
    assert (convolution + patterns.is_var()).match(x + y) and not (convolution - patterns.is_var()).match(x - y)
    assert (convolution * convolution).match(y * y) and not (convolution * convolution).match(y * nn.conv2d(x, W))
    diamond = patterns.dominates(
        convolution, patterns.wildcard().has_attr({"TOpPattern": 0})(None), patterns.is_op("add")(None)
    )
    assert diamond.match(relay.tanh(nn.relu(y)) + -y) and not diamond.match(nn.softmax(y) + -y)


def test_patterns_partition_only_what_nothing_else_uses():
    pattern = patterns.is_op("nn.relu")(patterns.is_op("nn.conv2d")(patterns.wildcard(), patterns.is_constant()))
    y = nn.conv2d(x, W, padding=1)
    mod = applied(transform.MergeComposite([("fused", pattern)]), nn.relu(nn.conv2d(nn.relu(y) + y, W)))
    call = mod["main"].body
    assert (
        str(mod).count('Composite="fused"') == len(call.args) == 1
        and call.op.attrs["PartitionedFromPattern"] == "nn.conv2d_nn.relu_"
    )


def test_patterns_rewrite_until_nothing_changes():
    class Cancel(patterns.DFPatternCallback):
        inner = patterns.wildcard()
        pattern = patterns.is_op("negative")(patterns.is_op("negative")(inner))

        def callback(self, pre, post, node_map):
            return node_map[self.inner][0]

    class Grow(Cancel):
        def callback(self, pre, post, node_map):
            return relay.exp(post)

    y = x
    for _ in range(5):
        y = -y
    tvm.ir.assert_structural_equal(patterns.rewrite(Cancel(), y), -x)
    assert "rewrite_once" in refusal(patterns.rewrite, Grow(), relay.negative(-x)).help


@pytest.mark.parametrize("mode", ["global_scale", "kl_divergence"])
def test_quantizing(mode):
    data, kernel = random(1, 8, 6, 6), random(8, 8, 1, 1, seed=1) / 3
    image, weights = variables(data, kernel)
    mod = module_of(nn.conv2d(nn.relu(nn.conv2d(nn.conv2d(image, weights), weights)), weights))
    with relay.quantize.qconfig(calibrate_mode=mode, skip_conv_layers=[0, 2]):
        quantized = relay.quantize.quantize(mod, {"x1": kernel}, [{"x0": data}])
    assert operators(quantized)["qnn.quantize"] == 1 and operators(quantized)["nn.conv2d"] == 3
    assert_all_close(run(quantized, data), run(mod, data, kernel), 0.1)
    assert "int32[" in str(relay.optimize(quantized, "llvm")[0])
    assert refusal(relay.quantize.qconfig, nbit_weight=4).code == "not-offered"
