"""Windows, under Wine, and macOS, whose code is built and linked but cannot be run here."""

import os
import subprocess

import numpy as np
import onnx
import pytest

import tenon
from artifact import harness, samples
from artifact.harness import call
from support import assert_close, random, reference, refusal
from systems import cross

pytestmark = pytest.mark.systems
WINDOWS = "llvm -mtriple=x86_64-windows-gnu -mcpu=all"


@pytest.mark.parametrize(
    ("triple", "system"),
    [
        ("x86_64-windows-gnu", "Windows"),
        ("aarch64-pc-windows-msvc", "Windows"),
        pytest.param("arm64-apple-darwin", "macOS", marks=pytest.mark.sample),
        ("x86_64-apple-macos", "macOS"),
    ],
)
def test_an_artifact_for_another_system_is_refused_with_both_named(triple, system, tmp_path):
    path = tmp_path / "model.so"
    tenon.compile_to_file(samples.founding().model(), path, target=f"llvm -mtriple={triple}")
    error = refusal(tenon.load, path)
    assert error.code == "unsupported-system"
    assert f"compiled for {system}, and this is Linux" in error.message
    assert refusal(tenon.check, path).code == "not-a-source-model"
    whole = path.read_bytes()
    for damaged in whole[:20], whole[:-1], whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]:
        path.write_bytes(damaged)
        assert refusal(tenon.load, path).code == "damaged-artifact"


def test_emitted_c_builds_for_each_system_and_runs_on_windows(zig, wine, tmp_path):
    cases, folder = samples.founding(), tmp_path / "model"
    tenon.emit_c(cases.model(), folder, target="llvm")
    sources = ["-DLINKED_MODELS=X(model)", "-I", folder, harness.RUNNER, *harness.sources_in(folder)]
    for triple in "aarch64-macos", "aarch64-linux-musl":
        cross.build_program(zig, triple, tmp_path / triple, *sources)
    runner = cross.build_program(zig, "x86_64-windows-gnu", tmp_path / "runner.exe", *sources)
    harness.check([*wine, runner], "model", cases.model(), cases.feeds())


@pytest.mark.parametrize("architecture", ["aarch64", "x86_64"])
def test_everything_builds_for_macos(architecture):
    folder = cross.build(f"{architecture}-macos.11.0", "-DCMAKE_BUILD_TYPE=None")
    for name in "tenon", "libtenon.dylib", "libtenon_runtime.dylib", "libtenon_command.dylib":
        assert (folder / name).read_bytes()[:4] == b"\xcf\xfa\xed\xfe"
    described = call("llvm-objdump", "--macho", "--private-header", "--dylibs-used", folder / "libtenon_command.dylib")
    assert " DYLIB " in described
    assert "@loader_path/libtenon.0.dylib" in described


def test_the_runtime_runs_on_two_threads_on_windows(zig, wine, tmp_path):
    runner = cross.windows_runner(zig)
    for cases in samples.founding(), samples.static():
        tenon.compile_to_file(cases.model(), tmp_path / "model.so", target=WINDOWS)
        harness.check([*wine, runner], tmp_path / "model.so", cases.model(), cases.feeds(), threads=2)


def test_the_command_checks_compiles_and_runs_on_windows(zig, wine, tmp_path):
    folder = tmp_path / "two wörds 模型"
    folder.mkdir()
    source, x = samples.small_cnn().model(), random(2, 3, 16, 16)
    (name,) = (port.name for port in source.graph.input)
    (expected,) = reference(source, {name: x}).values()
    onnx.save(source, folder / "модель.onnx", save_as_external_data=True, location="модель.data")
    np.save(folder / "x.npy", x)
    environment = os.environ | {"TENON_CC": f"Z:{cross.clang_for_wine(zig)}", "TENON_CACHE_DIR": f"Z:{folder}/cache"}

    def command(*words):
        return [
            *wine,
            cross.build(cross.WINDOWS) / "tenon.exe",
            *(word.replace("@", f"{folder.name}\\") for word in words),
        ]

    def succeed(*words):
        return call(*command(*words), cwd=tmp_path, env=environment, timeout=900)

    assert "float32[n,3,16,16]" in succeed("check", "@модель.onnx")
    for _ in range(2):
        succeed("compile", "@модель.onnx", "-o", "@модель.so")
    succeed("run", "@модель.so", "--input", "@x.npy", "--threads", "2", "-o", "@y.npy")
    assert_close(np.load(folder / "y.npy"), expected)
    tenon.compile_to_file(folder / "модель.onnx", folder / "linux.so")
    refused = subprocess.run(command("run", "@linux.so"), cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "compiled for Linux, and this is Windows" in refused.stderr
    assert not list(folder.glob(".*"))
