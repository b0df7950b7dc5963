"""Buffers that `forward` changes become the compiled model's state."""

import copy
import pickle

import pytest

import tenon
from support import assert_close, refusal

torch = pytest.importorskip("torch")

nn = torch.nn
pytestmark = [
    pytest.mark.frameworks,
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning", "ignore::DeprecationWarning"),
]
X = torch.arange(1.0, 5)


class Buffers(nn.Module):
    def __init__(self, **buffers):
        super().__init__()
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer)


class Written(Buffers):
    def forward(self, x):
        self.total.mul_(0.5).add_(x)
        self.total[1:3] += 1
        return self.total * 2


class Delay(Buffers):
    def forward(self, x):
        oldest = self.older
        self.older = self.old
        self.old = x
        return oldest


class Ring(Buffers):
    def forward(self, x):
        self.rows.index_copy_(0, self.count[None] % 3, x[None])
        self.count.add_(1)
        return self.rows.sum(0)


class NumberedRing(Buffers):
    def forward(self, x):
        place = int(self.count) % 3
        self.rows[place] = x
        self.count.add_(1)
        return self.rows.sum(0) * place


class Attend(Buffers):
    def forward(self, x):
        self.keys = torch.cat([self.keys, x[None]])
        self.steps += 1
        return torch.softmax(self.keys @ x / 8, 0) @ self.keys + self.keys.shape[0] * self.steps


MODULES = {
    "written": lambda: Written(total=torch.tensor([1.0, 2, 3, 4])),
    "assigned": lambda: nn.Sequential(Delay(old=torch.ones(4), older=torch.zeros(4)), nn.Tanh()),
    "assigned at the root": lambda: Delay(old=torch.ones(4), older=torch.zeros(4)),
    "counter": lambda: Ring(rows=torch.zeros(3, 4), count=torch.tensor(1)),
    "growing": lambda: nn.Sequential(Attend(keys=torch.zeros(0, 4), steps=torch.zeros(()))),
}


def assert_follows(run, module, steps=4):
    for step in range(steps):
        x = (X * (step + 1)).sin()
        assert_close(run(x.numpy()), module(x).numpy())


@pytest.mark.parametrize("form", [lambda module: module, torch.jit.script], ids=["live", "script"])
@pytest.mark.parametrize("name", MODULES)
def test_a_compiled_module_behaves_as_its_module(name, form):
    module = form(MODULES[name]())
    model = tenon.compile(module, example_inputs=X)
    assert [port.name for port in model.outputs] == ["output"] and len(model.inputs) == 1
    assert_follows(model, module)
    assert model.state.keys() == module.state_dict().keys()
    model.reset()
    assert_follows(model, MODULES[name]())


def test_sessions_and_copies_go_on_independently(tmp_path):
    module = MODULES["growing"]()
    model = tenon.compile(module, example_inputs=X)
    assert_follows(model, module, 2)
    session, copies = model.session(), [copy.copy(model), pickle.loads(pickle.dumps(model))]
    for run in (lambda x: session.run({"input": x})["output"], *copies, model):
        assert_follows(run, copy.deepcopy(module))
    model.save(tmp_path / "model.so")
    assert_follows(tenon.load(tmp_path / "model.so"), MODULES["growing"]())
    (tmp_path / "model.tir").write_text(tenon.ir(MODULES["growing"](), example_inputs=X))
    assert_follows(tenon.compile(tmp_path / "model.tir"), MODULES["growing"]())


def test_a_script_does_not_take_a_counter_for_a_constant():
    script = torch.jit.script(NumberedRing(rows=torch.zeros(3, 4), count=torch.tensor(1)))
    assert_follows(tenon.compile(script, example_inputs=X), script)


def test_a_traced_module_keeps_what_it_writes():
    script = torch.jit.trace(MODULES["written"](), X, check_trace=False)
    assert_follows(tenon.compile(script), script)


class Assigning(Buffers):
    def forward(self, x):
        self.state = self.rule(self, x)
        return x + 1


@pytest.mark.parametrize(
    ("initial", "rule", "words"),
    [
        (torch.zeros(2), lambda self, x: torch.cat([self.state, x]), "[6]"),
        (torch.zeros(4), lambda self, x: x.double(), "float64"),
        (None, lambda self, x: x, "None"),
        (torch.zeros(4), lambda self, x: self.other, "shares its memory"),
    ],
)
def test_an_assignment_that_cannot_be_kept_is_refused(initial, rule, words):
    module = Assigning(state=initial, other=torch.ones(4))
    module.rule = rule
    error = refusal(tenon.check, module, example_inputs=X)
    assert error.code == "not-inference" and words in error.message
    assert module.state is initial
