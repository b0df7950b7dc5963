"""Long calls show their progress on a terminal, and a signal stops them cleanly."""

import io
import os
import pty
import signal
import sys
import tty
from contextlib import contextmanager

import numpy as np
import pytest

import tenon
from support import assert_close, make_model, node, random, refusal
from tenon._binding import progress

X, W = random(2, 8), random(8, 4)
DENSE = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": X}, ["y"], {"w": W})
SUM = make_model([node("ReduceSum", ["x", "axes"], ["y"])], {"axes": np.array([0]), "x": X}, ["y"])

CALLS = {
    "compile": lambda _: tenon.compile(DENSE),
    "first run": lambda _: tenon.compile(SUM)([0], X),
    "compile_to_file": lambda path: tenon.compile_to_file(DENSE, path),
    "quantize": lambda path: tenon.quantize(DENSE, path, [X]),
    "tune": lambda path: tenon.tune(DENSE, path),
    "compare": lambda _: tenon.compare(DENSE),
    "explain": lambda path: tenon.explain(DENSE, path, profile=True),
}


@contextmanager
def handling(number, handler):
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


@contextmanager
def terminal(monkeypatch):
    """Makes stderr a terminal. Afterwards, the list that it gives holds all that was written."""
    (reader, writer), written = pty.openpty(), []
    tty.setraw(writer)
    with open(reader, "rb", buffering=0) as screen, open(writer, "w") as stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        yield written
        print(file=stderr, flush=True)
        text = b""
        while not text.endswith(b"\n"):
            text += screen.read(4096)
        written.append(text[:-1].decode())


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    """Installs a shell script as the C compiler, and checks afterwards that no file or process was left behind."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))

    def install(script):
        (tmp_path / "cc").write_text(f'#!/bin/sh\ncase "$*" in *" -o "*) ;; *) exec cc "$@";; esac\n{script}\n')
        (tmp_path / "cc").chmod(0o700)
        monkeypatch.setenv("TENON_CC", str(tmp_path / "cc"))

    with handling(signal.SIGINT, signal.default_int_handler):
        yield install
    assert not any((tmp_path / "tmp").iterdir())
    assert not (tmp_path / "not-stopped").exists()


def stalling(folder, name="INT"):
    """The first compiler to start signals this process. The call cannot end before that one's child does, which holds
    its pipe, so the child leaves a mark if it is not stopped."""
    child = f"sh -c 'kill -s {name} $0; for i in $(seq 300); do sleep 0.1; done; touch {folder}/not-stopped' $PPID"
    return f'mkdir {folder}/sent || exec cc "$@"\n{child}\nexit 1'


@pytest.mark.parametrize("name", CALLS)
def test_ctrl_c_stops_the_call_and_its_compilers(name, compiler, tmp_path, monkeypatch):
    compiler(stalling(tmp_path))
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    (tmp_path / "out").mkdir()
    with terminal(monkeypatch) as written, pytest.raises(KeyboardInterrupt):
        CALLS[name](tmp_path / "out" / "file")
    assert not any((tmp_path / "out").iterdir())
    *_, last, blank, rest = written[0].split("\r")
    assert last.startswith("tenon: ")
    assert (blank, rest) == (" " * len(last), "")


def test_the_process_can_compile_again_and_keeps_no_descriptor(compiler, tmp_path, monkeypatch):
    compiler(stalling(tmp_path))
    model, descriptors = tenon.compile(SUM), set(os.listdir("/proc/self/fd"))
    with pytest.raises(KeyboardInterrupt):
        model([0], X)
    assert len(os.listdir("/proc/self/fd")) <= len(descriptors)
    monkeypatch.delenv("TENON_CC")
    assert_close(model([0], X), X.sum(0, keepdims=True))


def test_an_exception_from_any_signal_handler_is_kept(compiler, tmp_path):
    compiler(stalling(tmp_path, "USR1"))
    with handling(signal.SIGUSR1, lambda *_: sys.exit(3)), pytest.raises(SystemExit, match="3"):
        tenon.compile(DENSE)


def test_a_compiler_that_ctrl_c_ends_has_not_failed(compiler, tmp_path):
    # Only the one that sends Ctrl-C may die of it: another could end the call before the signal has been sent.
    compiler(f'mkdir {tmp_path}/sent || exec cc "$@"\nkill -s INT $PPID $$')
    with pytest.raises(KeyboardInterrupt) as caught:
        tenon.compile(DENSE)
    assert caught.value.__context__ is None


def test_a_compiler_that_is_interrupted_alone_cancels_the_call(compiler):
    compiler("kill -s INT $$")
    assert refusal(tenon.compile, DENSE).code == "cancelled"


def test_nothing_is_shown_before_the_delay_or_without_a_terminal(monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 1e9)
    with terminal(monkeypatch) as written:
        tenon.compile(DENSE)
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    tenon.compile(DENSE)
    assert (written, sys.stderr.getvalue()) == ([""], "")
