"""Runs each test in a process of its own, so that a crash or a hang is charged to it."""

import multiprocessing
import os
import signal
from multiprocessing.connection import wait
from typing import NamedTuple

import tenon

STALL_SECONDS = 300
PROCESSORS = len(os.sched_getaffinity(0))


class Outcome(NamedTuple):
    verdict: str
    code: str = ""
    reason: str = ""


def _report(test, pipe):
    os.setpgrp()  # so that the C compiler can be stopped with it
    try:
        pipe.send(test())
    except tenon.TenonError as error:
        # A C compiler that rejects generated code is a bug, whatever it is reported as.
        verdict = "wrong" if error.code in ("compiler-failed", "internal") else "refused"
        pipe.send(Outcome(verdict, error.code, " ".join(f"{error.op} {error.message}".split())))
    except Exception as error:
        pipe.send(Outcome("wrong", type(error).__name__, " ".join(str(error).split())[:500]))


def _collect(process, pipe):
    if not pipe.poll():
        os.killpg(process.pid, signal.SIGKILL)
    try:
        return pipe.recv()
    except EOFError:
        process.join()
        return Outcome("wrong", "crash", f"it died or hung, with status {process.exitcode}")
    finally:
        process.join()
        pipe.close()


def run_apart(tests, workers=PROCESSORS):
    """`tests` has functions that return an Outcome, by name. Yields names and outcomes."""
    context = multiprocessing.get_context("fork")
    waiting, running = list(tests.items())[::-1], {}
    while waiting or running:
        while waiting and len(running) < workers:
            name, test = waiting.pop()
            receiver, sender = context.Pipe(duplex=False)
            process = context.Process(target=_report, args=(test, sender))
            process.start()
            sender.close()
            running[receiver] = name, process
        for pipe in wait(list(running), STALL_SECONDS) or list(running):
            name, process = running.pop(pipe)
            yield name, _collect(process, pipe)
