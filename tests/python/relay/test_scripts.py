"""tenon.tvm: Relay's calls in all their spellings, on an ONNX model. The founding scripts are in frontends/."""

import json
import struct
import subprocess
import tarfile

import numpy as np
import pytest

import tenon
from support import assert_close, make_model, node, random, reference, refusal
from tenon import tvm
from tenon.tvm import relay
from tenon.tvm.contrib import graph_executor, graph_runtime, utils

X, BIAS = random(2, 3), random(4)
FEED = {"x": X, "bias": BIAS}
MODEL = make_model(
    [
        node("MatMul", ["x", "w"], ["product"], name="dense"),
        node("Add", ["product", "bias"], ["sum"]),
        node("Relu", ["sum"], ["y"]),
    ],
    {"x": (np.float32, ["batch", 3]), "bias": BIAS},
    ["y", "sum"],
    {"w": random(3, 4)},
)
Y, SUM = reference(MODEL, FEED).values()


@pytest.fixture(scope="module")
def mod():
    return relay.frontend.from_onnx(MODEL, {"x": (2, 3)})[0]


@pytest.fixture(scope="module")
def lib(mod):
    with tvm.transform.PassContext(opt_level=3):
        return relay.build(mod, target=tvm.target.Target("llvm", host="llvm"), params={})


@pytest.fixture
def module(lib):
    return graph_executor.GraphModule(lib["default"](tvm.device("llvm", 0)))


def check_runs(module, **inputs):
    module.run(**(inputs or FEED))
    assert_close(module.get_output(0).numpy(), Y)
    assert_close(module.get_output(1, tvm.nd.empty((2, 4))).asnumpy(), SUM)


def test_the_module_prints_and_lists_its_types(mod):
    assert "def @main(%x: Tensor[(2, 3), float32]" in str(mod) and "nn.matmul(%x, " in str(mod["main"])
    function = relay.transform.InferType()(mod)["main"]
    assert [(each.name_hint, each.type_annotation.shape) for each in function.params] == [("x", (2, 3)), ("bias", (4,))]
    assert [each.shape for each in function.ret_type.fields] == [(2, 4), (2, 4)]
    assert_close(tenon.compile(mod.astext().encode(), target="llvm")(X, BIAS)[0], Y)


def test_a_wrong_model_is_refused_on_import():
    assert refusal(relay.frontend.from_onnx, MODEL, {"x": (2, 5)}).layer == "dense"
    assert refusal(relay.frontend.from_onnx, MODEL, {"input": (2, 3)}).code == "unknown-input"
    assert refusal(relay.frontend.from_onnx, MODEL, dtype={"x": "int8"}).code == "type-mismatch"


def test_inputs_are_copied_unless_asked_otherwise(module):
    x, out = X.astype(np.float64), tvm.nd.empty((2, 4))
    module.set_input("x", x)
    module.set_input(1, tvm.nd.array(BIAS, tvm.cpu()))
    x[:] = 0
    check_runs(module, bias=BIAS)

    shared = tvm.nd.empty((2, 3))
    module.set_input_zero_copy("x", shared)
    module.set_output_zero_copy("sum", out)
    shared.copyfrom(X)
    check_runs(module, bias=BIAS)
    assert_close(out.numpy(), SUM)

    module.get_input("bias").copyfrom(np.zeros(4))
    module["run"]()
    assert_close(out.numpy(), SUM - BIAS)


def test_handles_fetched_once_follow_every_run(module):
    x, total = module.get_input("x"), module.get_output("sum")
    module.run(x=X * 0, bias=BIAS)
    x_view, total_view, copy = np.from_dlpack(x), np.from_dlpack(total), total.numpy()
    module.run(x=X)
    for array, expected in ((x.numpy(), X), (x_view, X), (total.numpy(), SUM), (total_view, SUM), (copy, [BIAS] * 2)):
        assert_close(array, np.array(expected))
    x.copyfrom(X * 0)
    module.run()
    assert_close(total_view, copy)

    own = X.copy()
    module.set_input_zero_copy("x", own)
    assert_close(x.numpy(), X)
    module.set_input("x", X * 2)
    assert np.array_equal(own, X)


def test_a_handle_follows_a_change_of_shape_and_the_virtual_machine_gives_new_arrays():
    lib = relay.build(relay.frontend.from_onnx(MODEL)[0], "llvm")
    module = graph_executor.GraphModule(lib["default"](tvm.cpu()))
    total = module.get_output("sum")
    for rows in (2, 1, 1, 2):
        module.run(x=X[:rows], bias=BIAS)
        assert_close(total.numpy(), SUM[:rows])
    machine = tvm.runtime.vm.VirtualMachine(lib.lib, tvm.cpu())
    first, second = machine.run(X, BIAS)[1], machine.run(X, BIAS * 0)[1]
    assert_close(first.numpy(), SUM)
    assert_close(second.numpy(), SUM - BIAS)


def test_the_executor_describes_its_inputs(module):
    assert (module.get_num_inputs(), module.get_num_outputs()) == (2, 2)
    assert (module.get_input_index("bias"), module.get_input_index("w")) == (1, -1)
    assert module.get_input_info() == ({"x": (2, 3), "bias": (4,)}, {"x": "float32", "bias": "float32"})


def test_mistakes_with_the_executor(module, lib):
    assert "run first" in refusal(module.get_output(0).numpy).help
    assert "['x', 'bias']" in refusal(module.set_input, "input", X).help
    assert refusal(module.get_output, 2).code == "unknown-output"
    module.run(x=X)
    assert "'bias' was not given" in refusal(module.get_output(0).numpy).message
    assert refusal(module.run, x=X.T).code == "shape-mismatch"
    assert "build by TVM" in refusal(module.load_params, relay.save_param_dict({"p0": X})).help
    assert "tvm.cpu()" in refusal(lib["default"], tvm.cuda(1)).help


def test_timing_needs_no_inputs(module):
    result = module.benchmark(tvm.cpu(), repeat=3, number=2, min_repeat_ms=1)
    assert len(result.results) == 3 and 0 < result.min <= result.median <= result.max
    assert (result.mean, result.std) == pytest.approx((np.mean(result.results), np.std(result.results)))
    assert "mean (ms)" in str(result)
    assert len(module.module.time_evaluator("run", tvm.cpu(), number=1, repeat=2)().results) == 2


@pytest.mark.parametrize("name", ["deploy.so", "deploy.tar"])
def test_the_triple_is_exported_and_loaded(lib, name):
    graph, library, params = lib
    folder = utils.tempdir()
    library.export_library(folder.relpath(name))
    loaded = tvm.runtime.load_module(folder / name)
    lib.export_library(folder / name)
    assert folder.listdir() == [name]
    folder.remove()
    module = graph_runtime.create(graph, loaded, ctx=tvm.context("cpu"))
    module.load_params(relay.save_param_dict(params))
    check_runs(module)
    check_runs(graph_executor.GraphModule(loaded["default"](tvm.cpu())))


def test_an_exported_library_is_an_ordinary_artifact(lib, tmp_path):
    lib.export_library(tmp_path / "model.so", cc="g++")
    check_runs(graph_executor.GraphModule(tenon.load(tmp_path / "model.so")))
    assert refusal(lib.export_library, tmp_path / "absent" / "model.so").code == "unwritable-file"


def test_the_graph_has_tvms_layout_and_is_checked(lib):
    graph = json.loads(lib.get_graph_json())
    entries = [graph["node_row_ptr"][node] + output for node, output, _ in graph["heads"]]
    assert [graph["attrs"]["shape"][1][entry] for entry in entries] == [[2, 4], [2, 4]]
    assert [graph["nodes"][index]["name"] for index in graph["arg_nodes"]] == ["x", "bias"]

    def refuse(text):
        return refusal(graph_executor.create, text, lib.get_lib(), tvm.cpu())

    assert "not its path" in refuse("deploy.json").help
    assert "built by TVM" in refuse(json.dumps({**graph, "metadata": {}})).message
    assert refuse(json.dumps({**graph, "metadata": {"tenon": 2}})).code == "newer-artifact"
    assert "not that of the library" in refuse(lib.get_graph_json().replace('"x"', '"z"')).message


def test_libraries_that_tvm_built_are_refused(tmp_path):
    (tmp_path / "tvm.c").write_text("int __tvm_main__;")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", tmp_path / "mod.so", tmp_path / "tvm.c"], check=True)
    with tarfile.open(tmp_path / "module.tar", "w") as archive:
        archive.add(tmp_path / "mod.so", "mod.so")
    for name in ("mod.so", "module.tar"):
        assert "build it again" in refusal(tvm.runtime.load_module, tmp_path / name).help


def test_params_fix_inputs(mod):
    params = {"bias": tvm.nd.array(BIAS)}
    with relay.build_config(opt_level=4), tvm.target.create("llvm"):
        graph, lib, _ = relay.build_module.build(mod["main"], None, None, params)
        function = relay.create_executor("graph", mod, tvm.cpu(0), "llvm", params).evaluate()
    module = graph_runtime.create(graph, lib, tvm.cpu())
    assert module.get_num_inputs() == 1
    check_runs(module, x=X, **params)
    assert_close(function(tvm.nd.array(X), **params)[1].numpy(), SUM)
    module.run(bias=BIAS + 1)
    assert_close(module.get_output("sum").numpy(), SUM + 1)


def test_the_virtual_machine_takes_any_batch():
    mod, params = relay.frontend.from_onnx(MODEL, {"x": (relay.Any(), 3)})
    executable = tvm.runtime.vm.Executable.load_exec(*relay.vm.compile(mod, "llvm", params=params).save())
    machine = tvm.runtime.vm.VirtualMachine(executable, tvm.cpu())
    assert_close(machine.run(X, BIAS)[0].numpy(), Y)
    assert_close(machine.invoke("main", x=X[:1], bias=BIAS)[1].numpy(), SUM[:1])
    assert len(machine.benchmark(tvm.cpu(), X, BIAS, repeat=2).results) == 2


def test_the_pass_context_reaches_the_compiler(mod):
    def fuses(**options):
        with tvm.transform.PassContext(**options):
            return "fused" in str(relay.optimize(mod, "llvm")[0])

    assert fuses() and not fuses(opt_level=0)
    assert not fuses(disabled_pass=["FuseOps"]) and not fuses(disabled_pass={"fuse"})
    with pytest.warns(tenon.TenonWarning, match="'FastMath', 'tir.disable_vectorize' has no effect"):
        assert fuses(disabled_pass=["FastMath"], config={"tir.disable_vectorize": True})


def test_targets_and_devices_reach_the_compiler_and_the_loader(mod, monkeypatch):
    seen = []
    compile_to_file, load = tenon.compile_to_file, tenon.load

    def compile_for_the_cpu(*arguments, target, **options):
        seen.append(target)
        compile_to_file(*arguments, target="llvm", **options)

    monkeypatch.setattr(tenon._api, "compile_to_file", compile_for_the_cpu)
    monkeypatch.setattr(tenon._api, "load", lambda path, **options: seen.append(options) or load(path))
    monkeypatch.setenv("TVM_NUM_THREADS", "1")
    with pytest.warns(tenon.TenonWarning, match="-libs=cudnn"):
        relay.build(mod, tvm.target.cuda(arch="sm_90", options="-libs=cudnn"))["default"](tvm.gpu(1))
    relay.build(mod, {"kind": "llvm", "mcpu": "skylake"})["default"](tvm.cpu(0))
    assert seen == ["cuda -arch=sm_90", {"device": 1, "threads": 1}, "llvm -mcpu=skylake", {"threads": 1}]


def test_parameter_files_have_tvms_layout(tmp_path):
    by_hand = struct.pack("<4Q1sQ", 0xF7E58D4F05049CB7, 0, 1, 1, b"w", 1)
    by_hand += struct.pack("<QQiiiBBHqq2h", 0xDD5E40F096B4A13F, 0, 1, 0, 1, 0, 16, 1, 2, 4, 7, -1)
    assert relay.save_param_dict({"w": np.int16([7, -1])}) == by_hand
    for size in range(len(by_hand)):
        assert refusal(relay.load_param_dict, by_hand[:size]).code == "truncated-file"
    assert refusal(relay.load_param_dict, by_hand[:-12] + bytes(12)).code == "bad-array"
    assert "MXNet" in refusal(relay.load_param_dict, struct.pack("<2Q", 0x112, 0)).message

    arrays = {"größe": X.T, "flag": np.array(True), "none": np.zeros((0, 2), np.uint8), "half": X.astype(np.float16)}
    tvm.runtime.save_param_dict_to_file(arrays, tmp_path / "model.params")
    loaded = tvm.runtime.load_param_dict_from_file(tmp_path / "model.params")
    assert list(loaded) == list(arrays)
    for name, array in arrays.items():
        assert_close(np.from_dlpack(loaded[name]), array, tolerance=0)


def test_what_is_not_offered_can_be_imported_and_names_tenons_way(lib):
    import tenon.tvm.relay.op.contrib
    from tenon.tvm.script import tir

    ways = {
        "te.compute": [tir.prim_func, tvm.tir.PrimFunc, tvm.topi.nn.conv2d],
        "while_loop": [relay.RefCreate, relay.prelude.Prelude],
        "inference": [relay.transform.gradient],
        "all the code itself": [tenon.tvm.relay.op.contrib.dnnl.partition_for_dnnl],
        "copy the library": [tvm.rpc.connect],
        "tenon.compile": [tvm.relax.build],
        "from_onnx": [relay.frontend.from_paddle],
        "docs/reference/relay.md": [lambda: tvm.anything, lambda: __import__("tenon.tvm.contrib.anything")],
        "--keep-c": [lambda: lib.lib.get_source],
        '"opencl"': [lambda: tvm.device("metal"), tvm.vulkan],
    }
    for way, calls in ways.items():
        for call in calls:
            error = refusal(call)
            assert error.code == "not-offered" and way in error.help
    assert not hasattr(tvm, "anything")
