"""Relay's expressions: their types, text, equality, walks and storage."""

import copy
import pickle

import numpy as np
import pytest

from relay_support import assert_all_close, module_of, operators, run, variables
from support import random, refusal
from tenon import tvm
from tenon.tvm import relay, te
from tenon.tvm.contrib import graph_executor
from tenon.tvm.relay.testing import run_infer_type

X, W = random(2, 3), random(4, 3, seed=1)


def chain(length):
    y = x = relay.var("x", shape=(2,))
    for _ in range(length):
        y = y + x
    return relay.Function([x], y)


def test_weights_take_their_types_from_their_layers():
    n = te.size_var("n")
    y = relay.nn.conv2d(relay.var("x", shape=(n, 3, 8, 8)), relay.var("w"), channels=4, kernel_size=3)
    typed = run_infer_type(relay.concatenate([y, y]))
    assert typed.checked_type == relay.TensorType((n + n, 4, 6, 6)) != relay.TensorType((n, 4, 6, 6))
    assert typed.args[0][0].args[1].checked_type.concrete_shape == (4, 3, 3, 3)
    assert run_infer_type(relay.argwhere(relay.var("x", shape=(5,)))).checked_type.shape[0].__class__ is relay.Any
    with pytest.raises(ValueError, match="InferType"):
        _ = y.checked_type


def test_the_text():
    x = relay.var("0.x", shape=(2, 3))
    y = relay.nn.softmax(x * relay.const(0.5), axis=0)
    assert str(relay.Function([x], relay.Tuple([y, y + relay.const(X)]))) == (
        'fn (%"0.x": Tensor[(2, 3), float32]) {\n'
        '  %0 = multiply(%"0.x", 0.5f);\n'
        "  %1 = nn.softmax(%0, axis=0);\n"
        "  %2 = add(%1, meta[relay.Constant][0]);\n"
        "  (%1, %2)\n"
        "}"
    )


def test_text_from_a_model_stays_text():
    name = 'x") { /* \\ \n'
    x = relay.var(name, shape=(2, 3))
    span = relay.Span(relay.SourceName("*/ + %x /*"))
    mod = relay.fromtext(module_of(relay.Call(relay.op.get("negative"), [x], span=span)).astext())
    assert mod["main"].params[0].name_hint == name and operators(mod) == {"negative": 1}


def test_what_branches_share_is_computed_once_before_them():
    (x,), flag, builder = variables(X), relay.var("flag", "bool"), relay.ScopeBuilder()
    shared = relay.exp(x)
    with builder.if_scope(flag):
        builder.ret(builder.let("doubled", shared + shared))
    with builder.else_scope():
        builder.ret(-shared)
    mod = module_of(builder.get(), [x, flag])
    assert str(mod).index("exp(") < str(mod).index("if (")
    assert_all_close(run(mod, X, True) + run(mod, X, False), [2 * np.exp(X), -np.exp(X)])


def test_a_while_loop_and_nested_tuples():
    count, total = relay.var("count", "int32"), relay.var("total", shape=(2, 3))
    loop = relay.loops.while_loop(
        lambda i, _: i < relay.const(3), [count, total], lambda i, t: (i + relay.const(1), t * t)
    )
    (x,) = variables(X)
    last, (same,) = relay.create_executor().evaluate(
        relay.Function([x], relay.Tuple([loop(relay.const(0), x), relay.Tuple([x])]))
    )(X)
    assert_all_close([last[0].numpy(), last[1].numpy(), same.numpy()], [np.int32(3), X**8, X])


def test_structural_equality():
    x, y = relay.var("x", shape=(2,)), relay.var("y", shape=(2,))
    assert tvm.ir.structural_equal(relay.Function([x], -x), relay.Function([y], -y))
    assert tvm.ir.structural_hash(relay.Function([x], -x)) == tvm.ir.structural_hash(relay.Function([y], -y))
    assert not tvm.ir.structural_equal(-x, -y) and tvm.ir.structural_equal(-x, -y, map_free_vars=True)
    shared = -x
    for other in (-x + -x, shared - shared, relay.sum(x, 0), relay.const([1, 2]) + x):
        assert not tvm.ir.structural_equal(shared + shared, other)
    assert not tvm.ir.structural_equal(relay.const([1, 2]), relay.const([1, 3]))
    assert not tvm.ir.structural_equal(relay.sum(x, 0), relay.sum(x, 0, keepdims=True))


def test_a_long_chain_needs_no_recursion():
    class Subtract(relay.ExprMutator):
        def visit_call(self, call):
            return relay.subtract(*map(self.visit, call.args))

    mod = relay.transform.InferType()(module_of(chain(3000)))
    for again in (relay.fromtext(mod.astext()), pickle.loads(pickle.dumps(mod)), copy.deepcopy(mod)):
        tvm.ir.assert_structural_equal(again, mod)
    assert operators(Subtract().visit(mod["main"])) == {"subtract": 3000}


def test_analysis():
    x, w = variables(X, W)
    y = relay.nn.relu(relay.nn.dense(x, w))
    assert relay.analysis.free_vars(relay.Function([x], y)) == [w]
    assert relay.analysis.get_total_mac_number(y) == 24 and relay.analysis.count_layers(y, ["nn.dense"]) == 1
    assert operators(relay.analysis.extract_intermdeiate_expr(module_of(y), 0)) == {"nn.dense": 1}
    assert not relay.analysis.well_formed(relay.Function([x], relay.Let(x, w, x)))


def test_json_has_a_version():
    text = tvm.ir.save_json(module_of(relay.var("1", shape=(2, 3)) + relay.const(X)))
    assert tvm.ir.load_json(text)["main"].params[0].name_hint == "1"
    assert_all_close(run(tvm.ir.load_json(text), X), [X + X])
    assert refusal(tvm.ir.load_json, text.replace('"tenon": 1', '"tenon": 2')).code == "newer-artifact"
    assert "fromtext" in refusal(tvm.ir.load_json, '{"root": 1, "nodes": []}').help


def test_mistakes():
    x, w = variables(X, W)
    assert "line 3 is `%0 = add(%x0, %x1);`" in refusal(run_infer_type, x + w).message
    assert "%x1 is used outside" in refusal(relay.build, relay.Function([x], relay.nn.dense(x, w))).message
    assert "has the shape (4, 3)" in refusal(relay.build, relay.nn.dense(x, w), params={"x1": X}).message
    assert "a shape and a type" in refusal(run_infer_type, -relay.var("x")).help
    with pytest.raises(TypeError, match=r"relay\.const"):
        _ = x + 1
    with pytest.raises(ValueError, match="int64"):
        relay.const(2**40)


def test_weights_that_are_set_after_the_build_are_compiled_in_once_they_stay(monkeypatch):
    data, weights = random(2, 80), random(64, 80, seed=1)
    module = graph_executor.GraphModule(relay.build(relay.nn.dense(*variables(data, weights)))["default"](tvm.cpu()))
    builds, compile = [], tvm._running.replacing._api.compile
    monkeypatch.setattr(
        tvm._running.replacing._api, "compile", lambda *model, **given: builds.append(1) or compile(*model, **given)
    )

    def check(expected, count):
        module.run(x0=data)
        assert_all_close([module.get_output(0).numpy()], [data @ expected.T])
        assert len(builds) == count

    module.load_params(relay.save_param_dict({"x1": weights}))
    check(weights, 1)
    check(weights, 1)
    for scale in (2, 3):
        module.set_input("x1", weights * scale)
        check(weights * scale, 1)
    check(weights * 3, 2)
    module.get_input("x1").copyfrom(weights)
    check(weights, 2)


@pytest.mark.parametrize(
    ("name", "arguments", "shape", "weights"),
    [
        ("mlp", (1,), (1, 10), 109_386),
        ("resnet", (), (1, 1000), 11_699_892),
        ("mobilenet", (), (1, 1000), 4_253_864),
        ("vgg", (1, 10, (3, 32, 32)), (1, 10), 28_144_010),
        ("squeezenet", (), (1, 1000), 1_248_424),
        ("densenet", (), (4, 1000), 8_062_504),
        ("inception_v3", (), (1, 1000), 23_869_000),
        ("dqn", (1,), (1, 18), 1_693_362),
        ("dcgan", (1,), (1, 3, 64, 64), 12_658_176),
        ("lstm", (1, 4), (1, 4), 160),
    ],
)
def test_workloads_have_the_published_sizes(name, arguments, shape, weights):
    function = run_infer_type(getattr(relay.testing, name).get_net(*arguments))
    assert function.ret_type.shape == shape
    assert sum(np.prod(each.checked_type.shape) for each in function.params if each.name_hint != "data") == weights
