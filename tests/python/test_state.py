"""Outputs that stay in a session as its next inputs."""

import numpy as np
import pytest

import tenon
from support import assert_close, make_model, node, random, refusal

STATE = {"past": "present", "count": "next_count"}


@pytest.fixture(scope="module")
def model():
    """Appends rows to a cache, counts its runs, and gives the row of the cache that `pick` names."""
    nodes = [
        node("Concat", ["past", "x"], ["present"], axis=1),
        node("Add", ["count", "one"], ["next_count"]),
        node("Gather", ["present", "pick"], ["y"], axis=1),
    ]
    inputs = {
        "past": (np.float32, ["batch", "seen", 4]),
        "x": (np.float32, ["batch", "new", 4]),
        "count": np.int64(0),
        "pick": np.int64(0),
    }
    return tenon.compile(make_model(nodes, inputs, ["y", "present", "next_count"], {"one": np.int64(1)}))


def feed(session, x, pick=0, **state):
    return session.run({"x": x, "pick": pick, **state})


def test_a_cache_starts_empty_and_grows(model):
    session, parts = model.session(STATE), [random(2, length, 4) for length in (3, 1, 0, 5, 2)]
    assert session.state == {}
    for count, part in enumerate(parts, 1):
        whole = np.concatenate(parts[:count], axis=1)
        outputs = feed(session, part, pick=-2)
        assert list(outputs) == ["y"]
        assert_close(outputs["y"], whole[:, -2], tolerance=0)
        assert_close(session.state["past"], whole, tolerance=0)
        assert session.state["count"] == count


def test_a_reset_allows_another_batch_size_and_sessions_are_apart(model):
    first, second = model.session(STATE), model.session(STATE)
    feed(first, random(2, 3, 4))
    feed(second, random(1, 1, 4))
    assert refusal(feed, first, random(5, 1, 4)).code == "shape-mismatch"
    first.reset()
    feed(first, random(5, 1, 4))
    assert (first.state["past"].shape, first.state["count"]) == ((5, 1, 4), 1)
    assert second.state["past"].shape == (1, 1, 4)


def test_a_saved_state_can_be_given_back(model):
    session = model.session(STATE)
    feed(session, random(1, 2, 4))
    saved = session.state
    feed(session, random(1, 7, 4))
    feed(session, random(1, 1, 4), **saved)
    assert_close(session.state["past"], np.concatenate([random(1, 2, 4), random(1, 1, 4)], axis=1), tolerance=0)


def test_a_failed_run_keeps_the_state(model):
    session = model.session(STATE)
    feed(session, random(1, 2, 4))
    assert refusal(feed, session, random(1, 1, 4), pick=9).op == "Gather"
    assert refusal(feed, session, random(1, 1, 4), past=random(1, 2, 5)).code == "shape-mismatch"
    assert refusal(session.run, {"pick": 0}).code == "missing-input"
    assert refusal(feed, session, random(1, 1, 4), other=1).code == "unknown-input"
    assert_close(feed(session, random(1, 1, 4), pick=1)["y"], random(1, 2, 4)[:, 1], tolerance=0)
    assert session.state["count"] == 2


def test_memory_grows_seldom_and_not_at_all_once_warm(model):
    session = model.session(STATE)

    def sizes_in_a_series():
        session.reset()
        return {feed(session, random(8, 1, 4)) and session.memory_bytes for _ in range(500)}

    assert len(sizes_in_a_series()) < 50
    assert len(sizes_in_a_series()) == 1


def test_an_output_that_outgrows_its_input_is_refused():
    nodes = [node("Concat", ["past", "x"], ["present"], axis=0)]
    model = tenon.compile(make_model(nodes, {"past": random(2), "x": (np.float32, ["n"])}, ["present"]))
    error = refusal(model.session({"past": "present"}).run, {"x": random(3)})
    assert "input 'past' must be float32[2], but is float32[5]" in error.message


@pytest.mark.parametrize(
    ("state", "code"),
    [
        ({"past": "y"}, "type-mismatch"),
        ({"past": "nothing"}, "unknown-output"),
        ({"nothing": "present"}, "unknown-input"),
        ({"past": "present", "x": "present"}, "invalid-argument"),
    ],
)
def test_wrong_ties_are_refused(model, state, code):
    assert refusal(model.session, state).code == code
