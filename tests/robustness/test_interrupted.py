"""A kill, a full disk, a cache in any state and other compiles leave no broken artifact and no broken cache entry."""

import contextlib
import hashlib
import itertools
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import onnx
import pytest

import tenon
from support import assert_close, make_model, node, random

X, W = random(3, 2000), random(1, 2000, seed=1)
OLD = b"an earlier artifact"


class Workshop:
    """A model, a cache and an output that exists already."""

    def __init__(self, command, folder):
        self.command, self.folder, self.cache, self.output = command, folder, folder / "cache", folder / "out/model.so"
        onnx.save(make_model([node("Add", ["x", "w"], ["y"])], {"x": X}, ["y"], {"w": W}), folder / "model.onnx")
        for name in ("out", "tmp"):
            (folder / name).mkdir()
        self.compile()
        self.right = self.output.read_bytes()

    def start(self, fault=None, env=(), **options):
        command = Path(self.command).with_name("tenon_bad_disk") if fault else self.command
        settings = {"TENON_CACHE_DIR": str(self.cache), "TMPDIR": str(self.folder / "tmp"), "DISK_FAULT": fault or ""}
        words = [command, "compile", self.folder / "model.onnx", "-O0", "-o", self.output]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(words, env=os.environ | settings | dict(env), **pipes, **options)

    def compile(self, fault=None, **options):
        process = self.start(fault, **options)
        printed, message = process.communicate()
        return process.returncode, printed, message

    def reset(self, cold=True):
        self.output.write_bytes(OLD)
        if cold:
            shutil.rmtree(self.cache, ignore_errors=True)

    def entries(self):
        return [path for path in self.cache.glob("*/*/*") if not path.name.startswith(".")]

    def assert_sound(self, status):
        """The output is the old one or the right one, as the status says, and each entry ends in its own seal."""
        assert self.output.read_bytes() in {0: [self.right], 1: [OLD]}.get(status, [OLD, self.right])
        for path in self.entries():
            contents = path.read_bytes()
            assert hashlib.sha256(bytes.fromhex(path.name) + contents[:-32]).digest() == contents[-32:]

    def assert_compiles(self, fault=None, **options):
        self.reset(cold=False)
        assert self.compile(fault, **options)[::2] == (0, "")
        assert self.output.read_bytes() == self.right

    def assert_tidy(self):
        assert [*self.output.parent.iterdir()] == [self.output]
        assert not [*(self.folder / "tmp").iterdir(), *self.cache.glob("*/*/.*")]


@pytest.fixture
def shop(tenon_command, tmp_path):
    made = Workshop(tenon_command, tmp_path)
    assert_close(tenon.load(made.output)(X), X + W, 0)
    return made


@pytest.mark.parametrize("fault", ["kill", "full", pytest.param("once", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("cold", "stride"), [(False, 1), (True, 13), pytest.param(True, 1, marks=pytest.mark.slow)])
def test_a_fault_at_each_change_to_a_file(shop, fault, cold, stride):
    for step in itertools.count(len(fault) % stride, stride):
        shop.reset(cold)
        status, printed, message = shop.compile(f"{step} {fault}")
        shop.assert_sound(status)
        if not printed:
            break
        if fault == "kill":
            assert status == -signal.SIGKILL
        else:
            assert status == 0 or (status == 1 and "No space left on device" in message), message
            shop.assert_tidy()
        if cold and stride == 1:
            shop.assert_compiles()
    assert (status, step >= (20 if cold else 5)) == (0, True)


@pytest.mark.slow
def test_the_command_and_its_compilers_are_killed_at_any_time(shop):
    shop.reset()
    began = time.monotonic()
    shop.compile()
    duration = time.monotonic() - began
    for i in range(100):
        shop.reset()
        process = shop.start(start_new_session=True)
        time.sleep(duration * i / 90)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, (signal.SIGKILL, signal.SIGINT)[i % 2])
        process.communicate()
        shop.assert_sound(process.returncode if process.returncode <= 0 else None)
        shop.assert_compiles()


@pytest.mark.parametrize("room", [0, 12000])
def test_no_room_for_the_c_compiler_either(shop, room):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    shop.reset()
    status, _, message = shop.compile(preexec_fn=limit_files, restore_signals=False)
    assert (status, message[:6]) == (1, "error[")
    shop.assert_sound(status)
    shop.assert_tidy()
    shop.assert_compiles()


def test_a_cache_that_cannot_be_written(shop):
    shop.assert_compiles("0 read-only")
    shop.reset()
    shop.assert_compiles("0 read-only")
    assert not shop.cache.exists()
    shop.cache.write_text("a file")
    shop.assert_compiles()


def flip_a_bit(path):
    contents = bytearray(path.read_bytes())
    contents[len(contents) // 2] ^= 1
    path.write_bytes(contents)


@pytest.mark.parametrize("damage", [flip_a_bit, lambda path: os.truncate(path, path.stat().st_size // 2)])
def test_a_damaged_cache_is_fixed(shop, damage):
    assert len(shop.entries()) >= 2
    for path in shop.entries():
        damage(path)
    shop.assert_compiles()
    shop.assert_sound(0)


def test_entries_that_are_not_files_are_passed_over(shop):
    for path, make in zip(shop.entries(), itertools.cycle([os.mkfifo, os.mkdir])):
        path.unlink()
        make(path)
    shop.assert_compiles()


@pytest.mark.parametrize("rounds", [1, pytest.param(20, marks=pytest.mark.slow)])
def test_several_compiles_share_a_small_cache_and_one_output(shop, rounds):
    limit = max(path.stat().st_size for path in shop.entries()) * 5 // 4
    for _ in range(rounds):
        shop.reset()
        processes = [shop.start(env={"TENON_CACHE_LIMIT": str(limit)}) for _ in range(6)]
        while any(process.poll() is None for process in processes):
            assert shop.output.read_bytes() in (OLD, shop.right)
            time.sleep(0.005)
        assert [(process.communicate()[1], process.returncode) for process in processes] == [("", 0)] * 6
        shop.assert_sound(0)
        shop.assert_tidy()
        assert 0 < sum(path.stat().st_size for path in shop.entries()) <= limit
