"""No call writes over what it reads, and no model depends on a file or keeps all that it has compiled."""

import gc
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from support import assert_close, make_model, node, random, refusal
from tenon import tvm
from tenon._tools.batches import Layout
from tenon.tvm.contrib import graph_executor

W, X = random(64, 8), random(2, 64)


def dense(shape=("n", 64)):
    return make_model([node("MatMul", ["x", "w"], ["y"])], {"x": (np.float32, shape)}, ["y"], {"w": W})


def save(model, folder):
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="m.onnx.data")
    return folder / "m.onnx", folder / "m.onnx.data"


def test_no_call_writes_over_the_source(tmp_path):
    paths = save(dense(), tmp_path)
    before = [path.read_bytes() for path in paths]
    library = tvm.relay.build(tvm.IRModule(tenon.convert(paths[0])), "llvm")
    writers = [
        tenon.compile(paths[0], opt_level=0).with_threads(1).save,
        lambda path: tenon.compile_to_file(paths[0], path),
        lambda path: tenon.explain(tenon.convert(paths[0]), path),
        lambda path: tenon.quantize(paths[0], path, mode="weights8"),
        lambda path: tenon.tune(paths[0], path, inputs={"x": X}),
        library.export_library,
    ]
    (tmp_path / "link").hardlink_to(paths[1])
    for write in writers:
        for path in [*paths, tmp_path / "link"]:
            assert refusal(write, path).code == "output-is-input"
    assert [path.read_bytes() for path in paths] == before

    for write in (writers[0], writers[2], writers[5]):
        (tmp_path / "out").touch(0o600)
        write(tmp_path / "out")
        assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600


def test_a_source_is_followed_when_it_moves_and_forgotten_when_it_goes(tmp_path):
    onnx.save(dense(), tmp_path / "m.onnx")
    model = tenon.compile(tmp_path / "m.onnx", opt_level=0)
    (tmp_path / "m.onnx").rename(tmp_path / "moved")
    assert refusal(model.save, tmp_path / "moved").code == "output-is-input"
    (tmp_path / "moved").unlink()
    (tmp_path / "m.so").touch()  # which may get the same inode
    model.save(tmp_path / "m.so")
    tenon.load(tmp_path / "m.so").save(tmp_path / "m.so")
    assert_close(tenon.load(tmp_path / "m.so")(X), X @ W)


@pytest.mark.filterwarnings("ignore::tenon.TenonWarning")
@pytest.mark.parametrize("damage", [lambda size: b"", bytes], ids=["truncated", "zeroed"])
def test_a_model_that_waits_for_its_shapes_needs_its_files_no_longer(tmp_path, damage):
    paths = save(dense(None), tmp_path)
    (tmp_path / "records").write_text("tenon-tuning 0\n")
    model = tenon.compile(paths[0], opt_level=0, tuning=tmp_path / "records")
    for path in paths:
        path.write_bytes(damage(path.stat().st_size))
    assert_close(pickle.loads(pickle.dumps(model))(X), X @ W)
    (tmp_path / "records").unlink()
    assert_close(model(X), X @ W)


def test_a_model_that_waits_keeps_the_weights_that_it_was_given():
    model = tenon.compile(dense(None), params={"w": -W}, opt_level=0)
    gc.collect()
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert_close(each(X), X @ -W)


def loaded_models():
    gc.collect()
    return sum("tenon-model" in os.path.realpath(path) for path in Path("/proc/self/fd").iterdir())


def test_an_axis_that_varies_is_compiled_once():
    before = loaded_models()
    model = tenon.compile(dense(None), opt_level=0)
    for rows in [*range(2, 20), 1, 0]:
        assert_close(model(x := random(rows, 64)), x @ W)
    assert loaded_models() - before == 4  # for 2 rows, any number, 1 and 0
    assert refusal(model, random(3, 63)).code == "shape-mismatch"


def test_sizes_that_decide_structure_stay_exact_and_few_models_are_kept():
    before = loaded_models()
    model = tenon.compile(make_model([node("Squeeze", ["x"], ["y"])], {"x": (np.float32, None)}, ["y"]), opt_level=0)
    for shape in [(2, 1), (3, 1), (3, 2), (1, 2), *((1,) * rank for rank in range(8)), (2, 1)]:
        np.testing.assert_array_equal(model(x := random(*shape)), np.squeeze(x), strict=True)
    assert loaded_models() - before == 8


def test_a_mask_is_never_dropped(tmp_path):
    model = tenon.compile(dense(), opt_level=0)
    masked = np.ma.masked_greater(X, 0)
    rows = np.fromiter(masked, object)
    executor = graph_executor.GraphModule(model)
    for action in (
        lambda: model(masked),
        lambda: model(list(masked)),
        lambda: model.session({}).run({"x": masked}),
        lambda: tenon.check(dense(), constants={"x": masked}),
        lambda: tenon.quantize(dense(), tmp_path / "q.onnx", [masked]),
        lambda: tenon.compare(dense(), {"x": masked}),
        lambda: Layout(model, None, None, None).run(model, {"x": masked}),
        lambda: Layout(model, None, None, None).run(model, {"x": rows}),
        lambda: tvm.nd.array(masked),
        lambda: tvm.nd.array(X).copyfrom(masked),
        lambda: executor.set_input("x", masked),
        lambda: executor.set_input_zero_copy("x", masked),
    ):
        assert "masked elements" in refusal(action).message
    assert_close(model(masked.filled(0)), np.minimum(X, 0) @ W)
    assert_close(model(np.ma.masked_invalid(X)), X @ W)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interrupted_python_leaves_no_folder(tmp_path, python_command, name):
    """The C compiler sends the signal."""
    onnx.save(dense(), tmp_path / "m.onnx")
    (tmp_path / "tmp").mkdir()
    (tmp_path / "cc").write_text(f"#!/bin/sh\nkill -s {name[3:]} $PPID\nexit 1\n")
    (tmp_path / "cc").chmod(0o700)
    program = "import signal, tenon; signal.signal(2, signal.default_int_handler); tenon.compile('m.onnx', cc='./cc')"
    environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    done = subprocess.run([*python_command, "-c", program], cwd=tmp_path, env=environment, check=False)
    assert done.returncode < 0
    assert not any((tmp_path / "tmp").iterdir())
