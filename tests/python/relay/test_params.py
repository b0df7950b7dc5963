"""tenon.tvm: parameters that a script edits, swaps, saves and loads are the ones that run."""

import numpy as np
import onnx
import pytest

import tenon
from support import assert_close, make_model, node, random, refusal
from tenon import tvm
from tenon.tvm import relay
from tenon.tvm.contrib import graph_executor

X = random(2, 3)
FIRST = {"kernel": random(3, 4, seed=1), "bias": random(4, seed=2)}
SECOND = {"kernel": random(3, 4, seed=3), "bias": random(4, seed=4)}


def dense_layer(weights):
    return make_model([node("Gemm", ["x", "kernel", "bias"], ["y"])], {"x": X}, ["y"], weights)


def imported(weights=FIRST):
    return relay.frontend.from_onnx(dense_layer(weights), freeze_params=False)


def executor(lib):
    return graph_executor.GraphModule(lib["default"](tvm.cpu()))


def check(output, weights):
    assert_close(output.numpy(), X @ weights["kernel"] + weights["bias"])


def check_run(module, weights, **params):
    module.run(x=X, **params)
    check(module.get_output(0), weights)


@pytest.fixture(scope="module")
def lib():
    mod, params = imported()
    return relay.build(mod, "llvm", params=params)


@pytest.fixture
def builds(monkeypatch):
    """Has an entry for each time that an executor compiles."""
    seen, compile = [], tenon.compile
    monkeypatch.setattr(tenon._api, "compile", lambda *model, **options: seen.append(1) or compile(*model, **options))
    return seen


def test_an_edit_counts_once_it_is_passed_on():
    mod, params = imported()
    assert {name: array.numpy().tolist() for name, array in params.items()} == {n: w.tolist() for n, w in FIRST.items()}
    params["kernel"].copyfrom(SECOND["kernel"])
    check_run(executor(relay.build(mod, "llvm")), FIRST)
    edited = relay.build(mod, "llvm", params=params)
    params["kernel"].copyfrom(np.zeros((3, 4)))
    check_run(executor(edited), FIRST | {"kernel": SECOND["kernel"]})
    check_run(executor(edited), SECOND, bias=SECOND["bias"])


def test_every_way_to_build_takes_parameters():
    mod, params = imported()[0], imported(SECOND)[1]
    check(relay.create_executor("graph", mod, params=params).evaluate()(X), SECOND)
    check(tvm.runtime.vm.VirtualMachine(relay.vm.compile(mod, "llvm", params=params), tvm.cpu()).run(X), SECOND)
    check_run(executor(relay.build(relay.optimize(mod, "llvm", params)[0], "llvm")), SECOND)

    unbound = mod["main"]
    mod["main"] = relay.build_module.bind_params_by_name(mod["main"], params)
    check_run(executor(relay.build(mod, "llvm")), SECOND)
    check_run(executor(relay.build(mod, "llvm", params=params)), SECOND)
    assert refusal(relay.build, mod, "llvm", params=FIRST).code == "cannot-replace"
    check_run(executor(relay.build(unbound, "llvm", params=FIRST)), FIRST)


def test_frozen_weights_come_from_the_build(lib):
    mod, params = relay.frontend.from_onnx(dense_layer(SECOND))
    assert params == {}
    with pytest.raises(KeyError, match="freeze_params=False"):
        params["kernel"]
    module = executor(lib)
    module.load_params(relay.save_param_dict(relay.build(mod, "llvm", params=params).get_params()))
    check_run(module, SECOND)


def test_only_different_values_build_again_and_only_for_one_executor(lib, builds):
    module, neighbour = executor(lib), executor(lib)
    output = module.get_output(0)
    module.load_params(relay.save_param_dict(lib.get_params()))
    module.load_params(relay.save_param_dict({}))
    check_run(module, FIRST, bias=FIRST["bias"].astype(np.float64))
    assert not builds

    module.set_input("kernel", SECOND["kernel"])
    module.set_input(bias=SECOND["bias"])
    check_run(module, SECOND)
    check_run(module, SECOND, **SECOND)
    check(output, SECOND)
    check_run(neighbour, FIRST)
    check_run(module, FIRST, **FIRST)
    assert len(builds) == 1


def test_a_loaded_library_takes_its_own_parameters_and_refuses_others(lib, tmp_path):
    lib.export_library(tmp_path / "model.tar")
    module = executor(tvm.runtime.load_module(tmp_path / "model.tar"))
    module.load_params(relay.save_param_dict(imported()[1]))
    error = refusal(module.load_params, relay.save_param_dict(SECOND))
    assert error.code == "cannot-replace" and "relay.build" in error.help
    assert refusal(module.set_input, other=X).code == "unknown-input"
    check_run(module, FIRST)

    relay.build(imported()[0], "llvm", params=SECOND).export_library(tmp_path / "model.so")
    check_run(executor(tvm.runtime.load_module(tmp_path / "model.so")), SECOND, **SECOND)
    plain = graph_executor.GraphModule(tenon.compile(dense_layer(FIRST), target="llvm"))
    assert "records no parameters" in refusal(plain.set_input, **FIRST).help


def test_borrowed_and_shared_parameters_follow_their_owner(lib):
    module, follower, bias = executor(lib), executor(lib), tvm.nd.array(FIRST["bias"])
    follower.share_params(module, relay.save_param_dict(FIRST))
    module.set_input_zero_copy("bias", bias)
    bias.copyfrom(SECOND["bias"])
    for each in (module, follower):
        check_run(each, FIRST | {"bias": SECOND["bias"]})
    assert refusal(follower.share_params, module, relay.save_param_dict({"bias": bias})).code == "not-offered"


def test_a_function_takes_parameters_for_one_call(builds):
    function = relay.create_executor("vm", imported()[0]).evaluate()
    for given, weights in ((SECOND, SECOND), ({}, FIRST), (SECOND, SECOND), (FIRST, FIRST)):
        check(function(X, **given), weights)
    assert len(builds) == 2


@pytest.mark.parametrize(
    ("wrong", "code", "words"),
    [
        ({"kernal": X}, "unknown-input", "did you mean 'kernel'?"),
        ({"kernel": random(4, 3)}, "shape-mismatch", "has the shape (3, 4)"),
        ({"kernel": np.ones((3, 4), np.int8)}, "type-mismatch", "convert it to float32"),
    ],
)
def test_wrong_parameters_change_nothing(lib, wrong, code, words):
    module, params = executor(lib), {"bias": SECOND["bias"], **wrong}
    for error in (refusal(module.set_input, **params), refusal(relay.build, imported()[0], "llvm", params=params)):
        assert error.code == code and words in str(error)
    check_run(module, FIRST)


def test_weights_that_a_parameter_file_cannot_hold_go_as_bytes():
    int4 = pytest.importorskip("ml_dtypes").int4

    def built(values):
        nodes, weights = [node("DequantizeLinear", ["w", "x"], ["y"])], {"w": np.array(values, int4)}
        return relay.build(relay.frontend.from_onnx(make_model(nodes, {"x": np.float32(2)}, ["y"], weights, 21))[0])

    module = executor(built([-8, 7, 1]))
    module.load_params(relay.save_param_dict(built([3, -2, 5]).get_params()))
    module.run(x=np.float32(2))
    assert module.get_output(0).numpy().tolist() == [6, -4, 10]


def test_a_file_that_has_been_replaced_is_not_built_from(tmp_path):
    onnx.save(dense_layer(FIRST), tmp_path / "model.onnx")
    module = executor(relay.build(relay.frontend.from_onnx(tmp_path / "model.onnx")[0], "llvm"))
    onnx.save(dense_layer(SECOND), tmp_path / "model.onnx")
    check_run(module, FIRST)
    assert refusal(module.run, bias=SECOND["bias"]).code == "params-mismatch"
