"""States stay on the device, and behave as they do on a CPU."""

import numpy as np
import pytest

import tenon
from support import assert_close, parse_model, random, refusal

pytestmark = pytest.mark.gpu

# One state is appended to, one is rewritten, and one is read by the host.
DECODER = parse_model("""g (float[b, 2, p, 4] past, float[b, 2, n, 4] x, float[b, 2, 1, 4] sum,
    int64[b, 2, 1] count, int64 place) => (present, y, next_sum, next_count, found, picked) {
    new = Neg(x)
    present = Concat <axis = 2> (past, new)
    axes = Constant <value_ints = [2]> ()
    y = ReduceSum(present, axes)
    next_sum = Add(sum, y)
    one = Constant <value_int = 1> ()
    next_count = Add(count, one)
    found = NonZero(count)
    picked = Gather <axis = 3> (y, place)
}""")
TIES = {"past": "present", "sum": "next_sum", "count": "next_count"}
CACHE = parse_model("""g (float[b, 2, p, 4] past, float[b, 2, n, 4] x) => (present, y) {
    new = Neg(x)
    present = Concat <axis = 2> (past, new)
    axes = Constant <value_ints = [2]> ()
    y = ReduceSum(present, axes)
}""")


class Pair:
    """A session on the device and one on the CPU, which are given the same orders."""

    def __init__(self, device, source, ties):
        self.model = device.compile(source)
        self.sessions = self.model.session(ties), tenon.compile(source).session(ties)

    def do(self, action):
        actual, expected = (action(session) or {} for session in self.sessions)
        assert actual.keys() == expected.keys()
        for name, value in expected.items():
            assert_close(actual[name], value, label=name)

    def run(self, batch, rows, **others):
        self.do(lambda session: session.run({"x": random(batch, 2, rows, 4, seed=rows), **others}))


def test_every_kind_of_state(gpu):
    pair = Pair(gpu, DECODER, TIES)
    for rows in 3, 1, 1, 50, 1:
        pair.run(2, rows, place=0)
    assert refusal(pair.sessions[0].run, {"x": random(2, 2, 1, 4), "place": 4}).code == "index-out-of-range"
    pair.do(lambda session: session.state)
    pair.do(lambda session: session.reorder([1, 1, 0]))
    pair.run(3, 2, place=1)
    pair.do(lambda session: session.reorder([1, 0], axis=1))
    pair.run(3, 1, place=1)
    pair.run(3, 1, place=2, past=random(3, 2, 5, 4))
    pair.do(lambda session: session.copy().run({"x": random(3, 2, 1, 4), "place": 0}))
    pair.do(lambda session: session.reset())
    pair.run(1, 2, place=3)
    pair.do(lambda session: session.state)


def test_a_cache_is_cut_back(gpu):
    pair = Pair(gpu, CACHE, {"past": "present"})
    for length, axis, batch in (4, 2, 3), (0, 2, 3), (2, 0, 2):
        pair.run(3, 6)
        pair.do(lambda session: session.truncate(length, axis=axis))  # noqa: B023
        pair.do(lambda session: session.state)
        pair.run(batch, 1)


def test_a_cache_that_is_not_a_state(gpu):
    past, x = random(2, 2, 3, 4), random(2, 2, 5, 4)
    assert_close(gpu.compile(CACHE)(past, x)[0], np.concatenate([past, -x], axis=2))


def test_a_token_is_one_graph_launch_and_moves_no_state(double):
    session, x = double.compile(CACHE).session({"past": "present"}), random(1, 2, 1, 4)
    for _ in range(3):
        session.run({"x": x})
    for _ in range(20):
        counts = double.changes(lambda: session.run({"x": x}))
        assert (counts["replays"], counts["uploaded"], counts["downloaded"]) == (1, x.nbytes, x.nbytes)
        assert not {"launches", "graphs", "allocations", "device_waits"} & counts.keys()
    edits = double.changes(lambda: (session.truncate(9, axis=2), session.reorder([0, 0])))
    assert not {"uploaded", "downloaded"} & edits.keys()
    assert_close(session.read("past"), np.tile(-x, (2, 1, 9, 1)))
