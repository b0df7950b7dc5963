"""TVM's tools: the three tuners, the debug executor, tvmc, local RPC, downloads, NNVM, and scripts with no edit."""

import os
import subprocess
import sys
import warnings

import numpy as np
import onnx
import pytest

import tenon
from relay_support import assert_all_close
from support import make_model, node, random, refusal
from tenon import tvm
from tenon.tvm import auto_scheduler, autotvm, meta_schedule, nnvm, relay
from tenon.tvm.contrib import cc, download, graph_executor
from tenon.tvm.contrib.debugger import debug_executor
from tenon.tvm.driver.tvmc.__main__ import main as tvmc

X, W = random(16, 32), random(32, 48, seed=1)
Y = np.maximum(X @ W, 0)
MODEL = make_model(
    [node("MatMul", ["x", "w"], ["m"], name="dense"), node("Relu", ["m"], ["y"])], {"x": X}, ["y"], {"w": W}
)


@pytest.fixture
def mod():
    return relay.frontend.from_onnx(MODEL)[0]


def check(module):
    module = module if isinstance(module, graph_executor.GraphModule) else module["default"](tvm.cpu())
    module.run(x=X)
    assert_all_close([module.get_output(0).numpy()], [Y], 1e-4)


def test_autotvm_keeps_to_its_trials_and_its_log_is_followed(mod, tmp_path, monkeypatch):
    log, best = tmp_path / "all.log", tmp_path / "best.log"
    (task,) = autotvm.task.extract_from_program(mod["main"], target="llvm", params={})
    options = autotvm.measure_option(autotvm.LocalBuilder(), autotvm.LocalRunner(number=1))
    autotvm.tuner.XGBTuner(task).tune(2, options, callbacks=[autotvm.callback.log_to_file(log)])
    trials = list(autotvm.record.load_from_file(log))
    assert len(trials) == 2 and all(result.costs[0] > 0 for _, result in trials)
    autotvm.record.pick_best(log, best)
    followed, compile_to_file = [], tenon.compile_to_file

    def spy(*arguments, tuning, **given):
        with open(tuning) as records:
            followed.append(records.read())
        compile_to_file(*arguments, tuning=tuning, **given)

    monkeypatch.setattr(tenon._api, "compile_to_file", spy)
    with autotvm.apply_history_best(best), warnings.catch_warnings():
        warnings.simplefilter("error")
        check(lib := relay.build(mod, "llvm"))
        lib.export_library(tmp_path / "model.so")
    assert followed == [trials[-1][0].config] * 2


def test_the_other_tuners(mod, tmp_path):
    tasks, weights = auto_scheduler.extract_tasks(mod["main"], {}, "llvm")
    callbacks = [auto_scheduler.RecordToFile(tmp_path / "log.json")]
    auto_scheduler.TaskScheduler(tasks, weights).tune(auto_scheduler.TuningOptions(1, measure_callbacks=callbacks))
    assert len(list(auto_scheduler.load_records(tmp_path / "log.json"))) == 1
    meta_schedule.relay_integration.tune_relay(mod, {}, "llvm", tmp_path / "work", 1)
    database = meta_schedule.database.JSONDatabase(work_dir=tmp_path / "work")
    assert len(database) == 1
    check(meta_schedule.relay_integration.compile_relay(database, mod, "llvm", {}))


def test_a_log_from_tvm_is_ignored_with_one_warning(mod, tmp_path):
    (tmp_path / "tvm.log").write_text('{"input": ["llvm", "dense_pack.x86", [], {}], "version": 0.2}\n' * 3)
    with pytest.warns(tenon.TenonWarning, match="3 lines") as caught, autotvm.apply_history_best(tmp_path / "tvm.log"):
        check(relay.build(mod, "llvm"))
    assert len(caught) == 1
    assert refusal(autotvm.apply_history_best, tmp_path / "absent.log").code == "unreadable-file"


def test_the_debug_executor(mod, capsys):
    lib = relay.build(mod, "llvm")
    check(module := debug_executor.create(lib.get_graph_json(), lib.get_lib(), tvm.cpu()))
    assert "dense" in capsys.readouterr().out
    assert module.profile().calls[0]["Duration (us)"] > 0
    assert_all_close([module.debug_get_output("dense").numpy()], [X @ W], 1e-4)


def test_plain_llvm_is_native_here_and_portable_once_exported(mod, tmp_path, monkeypatch):
    targets, compile_to_file = [], tenon.compile_to_file
    monkeypatch.setattr(
        tenon._api, "compile_to_file", lambda *a, **k: targets.append(k["target"]) or compile_to_file(*a, **k)
    )
    relay.build(mod, "llvm").export_library(tmp_path / "model.so", cc.create_shared)
    assert targets == ["native", "llvm -mcpu=all,native"]
    session = tvm.rpc.LocalSession()
    session.upload(tmp_path / "model.so")
    check(session.load_module("model.so")["default"](session.cpu()))


def test_tvmc(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    onnx.save(MODEL, "model.onnx")
    np.savez("in.npz", x=X)
    assert tvmc(["tune", "model.onnx", "--target", "native", "-o", "log.json", "--trials", "1"]) == 0
    assert tvmc(["compile", "model.onnx", "--target", "native", "--tuning-records", "log.json"]) == 0
    assert tvmc(["run", "module.tar", "-i", "in.npz", "-o", "out.npz", "--print-time"]) == 0
    assert_all_close([np.load("out.npz")["output_0"]], [Y], 1e-4)
    assert tvmc(["compile", "model.onnx", "--target", "llvm", "--input-shapes", "x:[16, 5]"]) == 1
    printed = capsys.readouterr()
    assert "mean (ms)" in printed.out and "shape-mismatch" in printed.err


def test_nnvm():
    symbol, params = nnvm.frontend.from_onnx(MODEL)
    with nnvm.compiler.build_config(opt_level=3):
        graph, lib, params = nnvm.compiler.build(symbol, "llvm", {"x": X.shape}, params=params)
    check(graph_executor.create(graph.json(), lib, tvm.cpu()))


def test_downloads(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "TEST_DATA_ROOT_PATH", tmp_path / "data")
    (source := tmp_path / "labels.txt").write_text("cat")
    path = download.download_testdata(source.as_uri(), "labels.txt", module="text")
    source.unlink()
    assert download.download_testdata(source.as_uri(), "labels.txt", module="text") == path
    assert (tmp_path / "data/text/labels.txt").read_text() == "cat"
    assert refusal(download.download, source.as_uri(), tmp_path / "other").code == "unreadable-file"


def test_a_script_runs_with_no_edit(tmp_path):
    (tmp_path / "script.py").write_text(
        "import sys, tvm.relay.testing, nnvm.compiler\n"
        "from tvm._ffi.base import TVMError\n"
        "from tvm.ir.transform import Sequential\n"
        "from tvm.runtime.ndarray import NDArray\n"
        "from tvm.relay.op.nn import relu\n"
        "y = tvm.relay.testing.run_infer_type(relu(tvm.relay.const(1)))\n"
        "print(sys.argv[1:], tvm.target.arm_cpu(), y.checked_type)"
    )
    words = [sys.executable, "-m", "tenon.tvm", tmp_path / "script.py", "-x"]
    printed = subprocess.run(
        words, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    )
    assert (printed.stdout, printed.stderr) == ("['-x'] llvm -mtriple=aarch64-linux-gnu int32\n", "")
