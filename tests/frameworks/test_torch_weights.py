"""PyTorch's parameters and buffers as named weights, in tenon.compile and in Relay scripts."""

import numpy as np
import pytest

import tenon
from support import assert_close, random, refusal

torch = pytest.importorskip("torch")
nn = torch.nn

X = torch.from_numpy(random(1, 3, 4, 4))


class Net(nn.Module):
    """Its weights are strided, tied, complex, and buffers with and without a place in the state dict."""

    def __init__(self, seed):
        super().__init__()
        torch.manual_seed(seed)
        self.conv = nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
        self.norm = nn.BatchNorm2d(4)
        self.norm.running_mean.normal_()
        self.first, self.second = nn.Linear(16, 16), nn.Linear(16, 16)
        self.second.weight = self.first.weight
        self.phase = nn.Parameter(torch.randn(16, dtype=torch.complex64))
        self.register_buffer("offset", torch.randn(32)[1::2], persistent=False)
        self.eval()

    def forward(self, x):
        y = self.second(self.first(self.norm(self.conv(x)).flatten(1)))
        return y * self.phase.real + self.phase.imag + self.offset


def test_weights_have_their_modules_names_and_can_be_replaced():
    source, other = tenon.convert(Net(0), example_inputs=(X,)), Net(1)
    state = {**other.state_dict(), "offset": other.offset, "phase": torch.view_as_real(other.phase.detach())}
    listed = tenon.weights(other, example_inputs=(X,))
    assert listed.keys() == state.keys()
    for name, array in listed.items():
        assert_close(array, state[name].numpy(), tolerance=0, label=name)
    expected = other(X).detach().numpy()
    for tied in ("first.weight", "second.weight"):
        params = {name: value for name, value in state.items() if name != tied}
        assert_close(tenon.compile(source, params=params, target="llvm", opt_level=0)(X), expected)
    untied = state | {"first.weight": np.zeros((16, 16), np.float32)}
    assert "are tied" in refusal(tenon.check, source, params=untied).message
