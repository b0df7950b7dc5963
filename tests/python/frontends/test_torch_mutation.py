"""What `forward` changes in place: attributes, TorchScript's lists, and views that share elements."""

import collections
import copy
import types

import numpy as np
import pytest

import tenon
from support import assert_close, refusal

torch = pytest.importorskip("torch")
from torch_cases import Function, check_cases  # noqa: E402

nn = torch.nn
pytestmark = [
    pytest.mark.frameworks,
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning", "ignore::DeprecationWarning"),
]
X = torch.arange(1.0, 5)
CALLS = 0


def reassigned(self, x):
    self.state = self.state + x
    return self.state


def mutated(self, x):
    return x + self.state.add_(1)


def counted(self, x):
    self.state += 1
    return x * 2 if self.state > 100 else x


def appended(self, x):
    self.state.append(1)
    return x * len(self.state)


def nested(self, x):
    self.state["inner"].seen += 1
    return x * self.state["inner"].seen


def in_numpy(self, x):
    self.state[0] += 1
    return x * float(self.state[0])


def in_a_global(self, x):
    global CALLS
    CALLS += 1
    return x * CALLS


def first_input(self, x):
    if self.state is None:
        self.state = x.clone()
    return x - self.state


def first_call(self, x):
    y, self.state = x * 2 if self.state else x, False
    return y


@pytest.mark.parametrize(
    ("function", "state"),
    [
        (reassigned, torch.zeros(4)),
        (mutated, torch.zeros(4)),
        (mutated, torch.zeros(())),
        (counted, 0),
        (appended, []),
        (appended, collections.deque(maxlen=5)),
        (nested, {"inner": types.SimpleNamespace(seen=0)}),
        (in_numpy, np.zeros(2)),
        (in_a_global, None),
        (first_input, None),
        (first_call, True),
    ],
)
def test_state_outside_buffers_is_refused_and_left_alone(function, state):
    module = Function(function, state=copy.deepcopy(state))
    assert refusal(tenon.check, module, example_inputs=X).code == "not-inference"
    assert (repr(module.state), CALLS) == (repr(state), 0)


def stored(self, x):
    self.last, self.features["x"] = x * 2, x
    return self.layer(self.last)


def cached(self, x):
    if self.table is None:
        self.table = torch.arange(x.shape[0]).cos()
    return x + self.table


def test_what_is_only_stored_or_cached_is_no_state():
    layer = nn.utils.weight_norm(nn.Linear(4, 2))
    for module in (Function(stored, features={}, layer=layer), Function(cached, table=None)):
        model = tenon.compile(module, example_inputs=X, opt_level=0)
        for x in (X, -X):
            assert_close(model(x.numpy()), module(x).detach().numpy())


def list_changes(x):
    rows = [x, x * 2, x * 3]
    same = rows
    rows.reverse()
    rows += [x * 4]
    rows.insert(1, x * 5)
    rows[0] = rows.pop(2) + 1
    del rows[2]
    order = [2, 0, 3, 1]
    order.sort(reverse=True)
    order.remove(3)
    twice = order
    order *= 2
    gone = [x]
    gone.clear()
    table = {"a": 1}
    table.update({"b": 2})
    table.setdefault("c", 3)
    del table["a"]
    return torch.stack([same[i] for i in twice] + gone) * sum(table.values())


def test_torchscripts_lists_and_dicts_change_in_place():
    script = torch.jit.script(list_changes)
    assert_close(tenon.compile(script, example_inputs=X, opt_level=0)(X.numpy()), script(X).numpy())


def test_a_list_that_a_scripted_module_keeps_is_refused():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.seen = [0]

        def forward(self, x):
            self.seen[0] += 1
            return x * self.seen[0]

    error = refusal(tenon.check, torch.jit.script(Counter()), example_inputs=X)
    assert error.code == "not-inference" and "seen" in error.message


def written(make_view, write):
    def case(x):
        base = x * 2
        view = make_view(base)
        write(view)
        return base, view + 0

    return case


def test_a_write_reaches_every_view_of_its_elements():
    cases = {
        "row": written(lambda y: y.expand(3, 4), lambda view: view[-1].mul_(3)),
        "column": written(lambda y: y.expand(3, 4), lambda view: view[:, 1].fill_(7)),
        "window": written(lambda y: y.unfold(0, 3, 1), lambda view: view[0].add_(5)),
        "apart": written(lambda y: y.unfold(0, 2, 2), lambda view: view.add_(5)),
        "strided": written(lambda y: y.as_strided((3, 2), (1, 1)), lambda view: view[:, 0].neg_()),
        "mesh": written(lambda y: torch.meshgrid(y, y, indexing="ij")[0], lambda view: view[:, 2].add_(1)),
        "format": written(
            lambda y: y.view(1, 2, 2, 1).expand(2, 2, 2, 2).contiguous(memory_format=torch.channels_last),
            lambda view: view.add_(1),
        ),
    }
    check_cases(cases, {"x": X}, opt_level=0)


@pytest.mark.parametrize(
    "case",
    [
        written(lambda y: y.unfold(0, 3, 1), lambda view: view.add_(1)),
        written(lambda y: y.view(torch.int32), lambda view: view.add_(1)),
        written(lambda y: y.expand(3, 4), lambda view: view[0].copy_(view.rot90(2)[0])),
    ],
    ids=["overlapping", "reinterpreted", "decomposed"],
)
def test_a_write_that_cannot_be_followed_is_refused(case):
    assert refusal(tenon.check, Function(lambda _, x: case(x)), example_inputs=X).code == "unsupported-operator"
