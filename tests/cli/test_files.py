"""The command writes over nothing that it reads, loads no code unasked, and leaves nothing behind."""

import os
import shutil
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest

from support import make_model, node, random

OPERATOR = """#include <tenon/operator.h>
const char *Same(const tenon_call *call) { return 0; }
"""
COMPILING = ["m.onnx", "--const", "b=b.npy", "--operator", "my.Same(T[n]) -> T[n]=op.c", "-O0"]
READ_BY_ALL = ["m.onnx", "m.onnx.data", "b.npy", "op.c"]


@pytest.fixture
def files(cli):
    """The contents of every file in the folder, by name."""
    nodes = [node("MatMul", ["x", "w"], ["t"]), node("Add", ["t", "b"], ["y"])]
    model = make_model(nodes, {"x": (np.float32, [1, 64]), "b": (np.float32, [8])}, ["y"], {"w": random(64, 8)})
    onnx.save(model, cli.folder / "m.onnx", save_as_external_data=True, location="m.onnx.data")
    cli.array(random(1, 64))
    cli.array(random(8), "b.npy")
    (cli.folder / "op.c").write_text(OPERATOR)
    (cli.folder / "labels.txt").write_text("a\n" * 8)
    (cli.folder / "records").write_text("tenon-tuning 0\n")
    return {path.name: path.read_bytes() for path in cli.folder.iterdir()}


@pytest.mark.parametrize(
    ("command", "own"),
    [
        (["compile", "--tuning", "records"], ["records"]),
        (["run", "-i", "x.npy", "--labels", "labels.txt"], ["x.npy", "labels.txt"]),
        (["explain", "--profile", "-i", "x.npy"], ["x.npy"]),
        (["tune", "-i", "x.npy"], ["x.npy"]),
        (["quantize", "--data", "x.npy"], ["x.npy"]),
    ],
    ids=lambda words: words[0],
)
def test_no_output_replaces_a_file_that_was_read(cli, files, command, own):
    (cli.folder / "soft").symlink_to("m.onnx.data")
    (cli.folder / "hard").hardlink_to(cli.folder / "b.npy")
    names = ["m.onnx.data", *own] if command[0] == "explain" else [*READ_BY_ALL, *own, "soft", "hard"]
    for name in names:
        assert "output-is-input" in cli.call(*command, *COMPILING, "-o", name, status=1).stderr, name
    assert {name: (cli.folder / name).read_bytes() for name in files} == files


@pytest.mark.parametrize("options", [["--keep-c", "out", "-o", "m.so"], ["--emit", "c", "-o", "out"]])
def test_no_file_in_an_output_folder_replaces_one_that_was_read(cli, files, options):
    cli("compile", *COMPILING, *options)
    for written in [path for path in (cli.folder / "out").iterdir() if path.is_file()]:
        for name in READ_BY_ALL:
            written.unlink()
            written.symlink_to(cli.folder / name)
            assert "output-is-input" in cli.refuses("compile", *COMPILING, *options)
        written.unlink()
    assert {name: (cli.folder / name).read_bytes() for name in files} == files


def test_the_page_of_a_refused_model_spares_its_weights(cli, files):
    cli.refuses("explain", "m.onnx", "--shape", "x=1x3", "-o", "m.onnx.data")
    assert (cli.folder / "m.onnx.data").read_bytes() == files["m.onnx.data"]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["compile"], "m.so"),
        (["run", "-i", "x.npy"], "y.npy"),
        (["run", "-i", "x.npy"], "y.npz"),
        (["explain"], "page.html"),
        (["quantize", "--mode", "weights8"], "q.onnx"),
    ],
)
@pytest.mark.usefixtures("files")
def test_a_replaced_file_keeps_its_permissions(cli, command, name):
    (cli.folder / name).symlink_to("target")
    for mode in (0o600, 0o764):
        (cli.folder / "target").write_bytes(b"")
        (cli.folder / "target").chmod(mode)
        cli(*command, *COMPILING, "-o", name, umask=0o022)
        status = (cli.folder / "target").stat()
        assert (status.st_mode & 0o777, status.st_size > 0) == (mode, True)


def test_code_is_loaded_only_from_a_library_and_never_to_check_it(cli, dense):
    """The library makes a file as it is loaded."""
    operator = OPERATOR + '#include <stdio.h>\n__attribute__((constructor)) static void f(void) { fopen("ran", "w"); }'
    (cli.folder / "op.c").write_text(operator)
    model = cli.model(make_model([node("Relu", ["x"], ["y"])], {"x": (np.float32, [1])}, ["y"]))
    cli("compile", model, "--operator", "Relu(T[n]) -> T[n]=op.c", "-o", "m.so", env={"TENON_CFLAGS": "-DSame=Relu"})
    for name in ("pytorch_model.bin", "m.so.onnx", "m.so1", "m"):
        shutil.copy(cli.folder / "m.so", cli.folder / name)
        for subcommand in ("check", "run", "bench"):
            assert "add --library" in cli.refuses(subcommand, name)
    shutil.copy(cli.folder / "m.so", cli.folder / "m.so.1.2")
    for words in (["m.so"], ["m.so.1.2"], ["pytorch_model.bin", "--library"]):
        assert "output y: float32[1]" in cli("check", *words)
    assert not (cli.folder / "ran").exists()
    cli("run", "pytorch_model.bin", "--library", "-i", cli.array(np.float32([1])))
    assert (cli.folder / "ran").exists()
    assert "not-an-artifact" in cli.refuses("check", cli.model(dense), "--library")


def test_a_changed_header_of_an_operator_is_seen(cli):
    model = cli.model(make_model([node("Relu", ["x"], ["y"])], {"x": (np.float32, [1])}, ["y"]))
    body = "*(float *)call->outputs[0].data = VALUE; return 0;"
    (cli.folder / "op.c").write_text(
        '#include "value.h"\n' + OPERATOR.replace("Same", "Relu").replace("return 0;", body)
    )
    for value in (1, 2):
        (cli.folder / "value.h").write_text(f"#define VALUE {value}\n")
        assert cli.run(model, "--operator", "Relu(T[n]) -> T[n]=op.c", "-i", cli.array(np.float32([0])))["y"] == value


def test_a_cache_that_others_can_write_is_not_used(cli, dense):
    settings = {"TENON_CACHE_DIR": str(cli.folder / "cache")}
    cli("compile", cli.model(dense), "-O0", "-o", "m.so", env=settings)
    (folder,) = (cli.folder / "cache").iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    entries = list(folder.glob("*/*"))
    for mode, is_used in [(0o777, False), (0o755, True)]:
        folder.chmod(mode)
        for entry in entries:
            os.utime(entry, (0, 0))
        cli("compile", "model.onnx", "-O0", "-o", "m.so", env=settings)
        assert any(entry.stat().st_mtime for entry in entries) == is_used
        assert ("another user" in cli("doctor", env=settings)) != is_used


@pytest.fixture
def stalled(cli, dense):
    """Starts a command whose C compiler waits, once it has been started, for the file `go`."""
    (cli.folder / "tmp").mkdir()
    (cli.folder / "cc").write_text("#!/bin/sh\ntouch started\nwhile [ ! -e go ]; do sleep 0.05; done\nexit 1\n")
    (cli.folder / "cc").chmod(0o700)
    words = [cli.program, "run", cli.model(dense), "-i", cli.array(random(1, 4)), "--cc", "./cc"]
    environment = os.environ | {"TMPDIR": str(cli.folder / "tmp")}

    def with_default_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen(words, cwd=cli.folder, env=environment, preexec_fn=with_default_signals) as process:
        try:
            while not (cli.folder / "started").exists():
                assert process.poll() is None
                time.sleep(0.01)
            assert any((cli.folder / "tmp").iterdir())
            yield process
        finally:
            (cli.folder / "go").touch()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_compile_leaves_no_folder(cli, stalled, number):
    stalled.send_signal(number)
    assert stalled.wait() == -number
    assert not any((cli.folder / "tmp").iterdir())


def test_the_next_compile_sweeps_up_after_a_killed_one_and_after_no_other(cli, stalled):
    def folders_after_compiling():
        cli("compile", "model.onnx", "-O0", "-o", "m.so", env={"TMPDIR": str(cli.folder / "tmp")})
        return set((cli.folder / "tmp").iterdir())

    users = cli.folder / "tmp/tenon-master"
    users.mkdir()
    before = set((cli.folder / "tmp").iterdir())
    assert folders_after_compiling() == before
    stalled.kill()
    stalled.wait()
    assert folders_after_compiling() == {users}
