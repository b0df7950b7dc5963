"""Each test runs for every instruction set. The two C compilers take turns, and the slow tests swap their turns."""

import os
import shutil
import zlib

import pytest

from support import runnable_targets

pytest.register_assert_rewrite("schedule.harness")

COMPILERS = ("gcc", "clang")


def pytest_generate_tests(metafunc):
    if "machine" not in metafunc.fixturenames:
        return
    first = zlib.crc32(metafunc.function.__name__.encode())
    machines = [
        pytest.param(
            (target, compiler),
            id=f"{target.partition('=')[2] or 'portable'}-{compiler}",
            marks=[pytest.mark.slow] * ((first + i + j) % 2),
        )
        for i, target in enumerate(runnable_targets())
        for j, compiler in enumerate(COMPILERS)
    ]
    metafunc.parametrize("machine", machines, indirect=True)


@pytest.fixture
def machine(request, monkeypatch, tmp_path):
    from schedule.harness import Machine

    target, compiler = request.param
    # A compiler that was asked for by name stays: the sanitizers' runtime belongs to one of them.
    if "TENON_CC" not in os.environ and shutil.which(compiler):
        monkeypatch.setenv("TENON_CC", compiler)
    return Machine(target, tmp_path)
