"""`cmake --install` gives what pkg-config and find_package need, wherever the tree is moved."""

import os
import shlex

import pytest

import tenon
from artifact import harness, samples
from artifact.harness import BUILD, RUNNER, call

pytestmark = pytest.mark.skipif("TENON_CFLAGS" in os.environ, reason="an instrumented library needs its own flags")

PROJECT = f"""
cmake_minimum_required(VERSION 3.18)
project(user C)
find_package(tenon 0.1 REQUIRED)
foreach(library runtime runtime_static compiler compiler_static)
  add_executable(${{library}} "{RUNNER}")
  target_link_libraries(${{library}} tenon::${{library}})
endforeach()
"""


def test_programs_build_against_an_installed_tree(tmp_path):
    call("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    (libraries,) = {path.parent for path in prefix.rglob("libtenon*")}

    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    call("cmake", "-S", tmp_path, "-B", tmp_path / "programs", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", tmp_path / "programs")
    programs = ["runtime", "runtime_static", "compiler", "compiler_static"]

    environment = os.environ | {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    for package in "tenon-runtime", "tenon":
        flags = shlex.split(call("pkg-config", "--cflags", "--libs", package, env=environment))
        call("gcc", RUNNER, *flags, f"-Wl,-rpath,{libraries}", "-o", tmp_path / "programs" / package)
        programs.append(package)
    flags = shlex.split(call("pkg-config", "--static", "--cflags", "--libs", "tenon", env=environment))
    flags = [flag.replace("-ltenon", "-l:libtenon.a") for flag in flags]
    call("gcc", RUNNER, *flags, "-o", tmp_path / "programs/whole")

    cases = samples.small_cnn()
    tenon.compile_to_file(cases.model(), tmp_path / "model.so", target="llvm")
    for name in [*programs, "whole"]:
        harness.check([tmp_path / "programs" / name], tmp_path / "model.so", cases.model(), cases.feeds()[:1])
