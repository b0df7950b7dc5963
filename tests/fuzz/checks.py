"""Compiles a batch of random graphs as one model, and judges its answers."""

import ctypes
import os
import pickle
import re
import resource
import signal
import traceback
from collections import Counter
from typing import NamedTuple

import numpy as np

import tenon
from fuzz import arithmetic, classical, control, indexing, layers, microsoft, moves
from fuzz.graphs import GRAPHS_IN_A_MODEL, Graph, merge
from fuzz.hostile import moves as hostile_moves
from support import runnable_targets

FAMILIES = (moves, arithmetic, indexing, layers, microsoft, classical, control)
EVERY_MOVE = [move for family in FAMILIES for move in family.MOVES]
MAX_SECONDS = 120


class Setting(NamedTuple):
    opt_level: int
    target: str

    def __str__(self):
        return f"-O{self.opt_level} for '{self.target}'"


class Failure(NamedTuple):
    kind: str  # "wrong", "crash", or the code of an error
    message: str
    seed: int | None = None


class Outcome(NamedTuple):
    failure: Failure | None  # the first
    schedules: dict


def batches(seeds):
    """The parts of a range of seeds that are compiled together."""
    starts = range(seeds.start - seeds.start % GRAPHS_IN_A_MODEL, seeds.stop, GRAPHS_IN_A_MODEL)
    return [range(max(start, seeds.start), min(start + GRAPHS_IN_A_MODEL, seeds.stop)) for start in starts]


def grow(seeds, hostile=False):
    return [hostile_moves.grow(seed) if hostile else Graph(seed).grow(EVERY_MOVE) for seed in seeds]


def settings(seed, hostile=False):
    """-O3 on a variant that the seed's batch chooses.

    In every tenth batch, all other levels and variants follow; or for hostile graphs, one other level.
    """
    batch, targets = seed // GRAPHS_IN_A_MODEL, runnable_targets() + ("native",) * hostile
    own = Setting(3, targets[batch % len(targets)])
    others = [Setting(level, target) for level in range(4) for target in targets]
    if hostile:
        others = [own._replace(opt_level=batch // 10 % 3)]
    return [own, *(setting for setting in others if batch % 10 == 9 and setting != own)]


def difference(actual, expected, low, high):
    """How `actual` is wrong, or None. Limits of NaN demand a NaN, and limits from -inf to inf allow one."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    may_be_nan = (low != low) | ((low == -np.inf) & (high == np.inf))
    wrong = np.flatnonzero(~np.where(actual != actual, may_be_nan, (low <= actual) & (actual <= high)))
    if not wrong.size:
        return None
    got, least, most = (np.ravel(each)[wrong[0]] for each in (actual, low, high))
    return f"has {got!s} at {wrong[0]}, not from {least} to {most}; {wrong.size} of {actual.size} are wrong"


def wrong_answers(graph, runs):
    """A message for each output of `graph` that is wrong in one of `runs`."""
    for x in graph.outputs:
        for run, actual in enumerate(runs):
            if message := difference(actual[x.name], x.values[run], *x.limits(run)):
                yield f"in run {run}, '{x.name}' {message}"


def schedules(compiled):
    """How many kernels have each algorithm, whatever their tiles. Only the C API lists them."""
    library, model = ctypes.CDLL(f"{os.environ['TENON_BUILD_DIR']}/libtenon.so"), compiled._code.model
    library.tenon_model_step.restype, library.tenon_step_algorithm.restype = ctypes.c_void_p, ctypes.c_char_p
    steps = (library.tenon_model_step(model, i) for i in range(library.tenon_model_step_count(model)))
    names = (library.tenon_step_algorithm(ctypes.c_void_p(step)).decode() for step in steps)
    return Counter(re.sub(r", tiles? .*| \d+(x\d+)*\b(?!-)", "", name) for name in names)


def check(graphs, setting):
    model, feeds = merge(graphs)
    try:
        compiled = tenon.compile(model, **setting._asdict())
        runs = [compiled.run(feed) for feed in feeds]
    except tenon.TenonError as error:
        seed = next((graph.seed for graph in graphs if f"g{graph.seed}_" in str(error)), None)
        return Outcome(Failure(error.code, str(error), seed), {})
    failures = (Failure("wrong", message, graph.seed) for graph in graphs for message in wrong_answers(graph, runs))
    return Outcome(next(failures, None), schedules(compiled))


def check_apart(graphs, setting):
    """The same in another process, so that a crash or an endless loop is a failure like any other."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS, MAX_SECONDS + 1))
            with open(writing, "wb") as pipe:
                pickle.dump(check(graphs, setting), pipe)
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as pipe:
        answer = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status:
        return Outcome(Failure("crash", signal.strsignal(-status) if status < 0 else f"exit status {status}"), {})
    return pickle.loads(answer)
