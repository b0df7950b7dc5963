"""Branches, loops and lists that are decided at run time, in TorchScript and in Python, against PyTorch."""

import pickle

import numpy as np
import pytest

import tenon
from support import assert_close, refusal

torch = pytest.importorskip("torch")
from torch_cases import Function  # noqa: E402

nn, Tensor, R = torch.nn, torch.Tensor, torch.randn
pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")]


def check(module, *calls, dynamic_shapes=None):
    """A model that has been pickled is never compiled again, so one artifact serves every call."""
    model = tenon.compile(module, example_inputs=calls[0], dynamic_shapes=dynamic_shapes, opt_level=0)
    model = pickle.loads(pickle.dumps(model))
    for inputs in calls:
        actual = model.run([x.numpy() for x in inputs]).values()
        with torch.no_grad():
            expected = torch.utils._pytree.tree_leaves(module(*(x.clone() for x in inputs)))
        for found, wanted in zip(actual, expected, strict=True):
            assert_close(found, np.asarray(wanted))
    return model


def test_loops_over_a_dynamic_size():
    @torch.jit.script
    def chunks(x: Tensor):
        parts, grown, totals = [x[:1]], x[:0], torch.zeros(x.size(0))
        for i in range(0, x.size(0), 3):
            parts.append(x[i : i + 3].softmax(0))
            grown = torch.cat([grown, x[i][None] * 2])
            totals[i] = grown.sum()
        return torch.cat(parts), grown, totals, parts[-1]

    check(chunks, (R(7, 2),), (R(12, 2),), (R(2, 2),), dynamic_shapes=({0: "n"},))


def test_while_break_and_early_return():
    @torch.jit.script
    def search(x: Tensor):
        steps = 0
        while True:
            x, steps = x / 2, steps + 1
            if x.abs().max() < 1:
                break
        for i in range(x.size(0)):
            if x[i] < 0:
                return x[i:], steps
        return x + 1, -steps

    check(search, (torch.tensor([9.0, -3, 2]),), (torch.tensor([100.0, 3, 2]),))


def test_a_branch_runs_only_if_it_is_taken():
    @torch.jit.script
    def pick(table: Tensor, index: Tensor):
        kept: list[Tensor] = [index[0] * 0]
        for i in range(int(index.max()) % 4):
            if index[i] > 1:
                kept.append(index[i])
        large = table[table > 5]
        if index.max() < table.size(0) and large.numel() > 0:
            table[0] = large.max()
            return table[index], torch.stack(kept)
        return table[:2], torch.stack(kept)

    table = torch.arange(8.0)
    check(pick, (table, torch.tensor([1, 3, 2])), (table, torch.tensor([2, 0, 11])), (-table, torch.tensor([0, 0, 0])))


def test_a_write_that_would_miss_an_alias_is_rejected():
    @torch.jit.script
    def alias(x: Tensor):
        own = x * 2
        chosen = own if x.sum() > 0 else x + 1
        chosen += 1
        return own

    error = refusal(tenon.check, alias, example_inputs=R(3))
    assert error.code == "unsupported-operator" and "share memory" in error.message


def normalised(x: Tensor, limit: float = 1.0):
    while x.norm() > limit:
        x = x * 0.5
    return x


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 3)

    def forward(self, x):
        return self.layer(x) if x.sum() > 0 else x[:2]


def test_python_code_that_tests_values():
    nms = pytest.importorskip("torchvision.ops").batched_nms

    def detect(_, boxes):
        boxes = normalised(boxes, limit=20.0)
        kept = boxes[boxes[:, 0] > 0.5]
        return nms(kept.cumsum(1), kept[:, 1], (kept[:, 2] > 0.5).long(), 0.3), torch.ones(len(kept))

    original = normalised
    check(Function(detect), (torch.rand(9, 4) * 30,), (torch.zeros(9, 4),))
    assert normalised is original and "len" not in globals()
    check(Gate(), (torch.ones(3),), (-torch.ones(3),))


def test_code_for_an_empty_tensor_that_cannot_be_scripted_fails_the_run():
    module = Function(lambda _, x: x[x > 0].sum() if x[x > 0].shape[0] > 0 else x)
    model = check(module, (torch.ones(3),), (torch.tensor([1.0, -1, 2]),))
    assert "is empty" in refusal(model, -np.ones(3, np.float32)).message


@pytest.mark.parametrize("is_scripted", [False, True])
def test_packed_sequences(is_scripted):
    class Tagger(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm, self.gru = nn.LSTM(3, 5, 2, bidirectional=True, proj_size=2), nn.GRU(4, 3)

        def forward(self, x, lengths):
            packed, states = self.lstm(nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))
            packed, last = self.gru(packed)
            return nn.utils.rnn.pad_packed_sequence(packed, padding_value=7.0), packed.data, states, last

    module = torch.jit.script(Tagger().eval()) if is_scripted else Tagger().eval()
    model = check(module, (R(6, 3, 3), torch.tensor([4, 6, 2])), (R(6, 3, 3), torch.tensor([1, 3, 2])))
    assert refusal(model, np.zeros((6, 3, 3), np.float32), np.array([1, 0, 2])).code == "invalid-value"


def test_padding_to_a_multiple_and_cropping_back():
    def windows(_, x):
        height, width = x.shape[2:]
        y = nn.functional.pad(x, (0, -width % 4, 0, (4 - height % 4) % 4))
        y = nn.functional.interpolate(nn.functional.avg_pool2d(y, 4), scale_factor=4.0) + y
        return y[..., :height, :width] + x

    sizes = [(10, 13), (8, 12), (3, 5), (17, 4)]
    check(Function(windows), *((R(1, 2, *size),) for size in sizes), dynamic_shapes=({2: "h", 3: "w"},))
