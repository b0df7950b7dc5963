"""Builds Tenon, and programs around it, for other systems with zig."""

import functools
import sys
import zipfile
from importlib.metadata import version

from artifact import harness
from artifact.harness import call

WINDOWS = "x86_64-windows-gnu"


@functools.cache
def build(triple, *flags):
    folder = harness.BUILD / triple
    options = [f"-DTENON_TRIPLE={triple}", "-DTENON_WERROR=ON", "--toolchain", harness.ROOT / "cmake/zig.cmake"]
    call("cmake", "-S", harness.ROOT, "-B", folder, "-G", "Ninja", *options, *flags)
    call("cmake", "--build", folder)
    return folder


def build_program(zig, triple, program, *arguments):
    call(zig, "cc", "-target", triple, "-O2", "-g0", *harness.STRICT, *arguments, "-o", program)
    return program


@functools.cache
def windows_runner(zig):
    folder = build(WINDOWS)
    flags = ["-I", harness.ROOT / "include", harness.RUNNER, folder / "libtenon_runtime.dll.a"]
    return build_program(zig, WINDOWS, folder / "runner.exe", *flags)


def clang_for_wine(zig):
    folder = harness.BUILD / f"zig-windows-{version('ziglang')}"
    if not folder.exists():
        wanted = ["--platform", "win_amd64", "--only-binary", ":all:", f"ziglang=={version('ziglang')}"]
        call(sys.executable, "-m", "pip", "download", "--dest", harness.BUILD, *wanted)
        (wheel,) = harness.BUILD.glob(f"ziglang-{version('ziglang')}-*.whl")
        zipfile.ZipFile(wheel).extractall(folder)
        wheel.unlink()
    return build_program(zig, WINDOWS, folder / "ziglang/clang.exe", harness.ROOT / "tests/systems/wine_clang.c")
