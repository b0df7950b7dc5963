"""PyTorch's parameters and buffers as named weights, in tenon.compile and in Relay scripts."""

import numpy as np
import pytest

import tenon
from support import assert_close, random, refusal
from tenon.tvm import relay

torch = pytest.importorskip("torch")
nn = torch.nn
pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore:.*deprecated", "ignore:Converting a tensor")]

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


def test_replacements_hold_for_sizes_that_are_exported_later():
    class Branching(nn.Linear):
        def forward(self, x):
            return super().forward(x) * (2 if x.shape[0] > 4 else 3)

    module, other = Branching(3, 2), Branching(3, 2)
    options = {"shapes": {"x": ("batch", 3)}, "params": other.state_dict(), "target": "llvm", "opt_level": 0}
    model = tenon.compile(module, example_inputs=(torch.zeros(6, 3),), **options)
    for x in (random(7, 3), random(2, 3)):
        assert_close(model(x), other(torch.from_numpy(x)).detach().numpy())


def imported(script):
    return relay.frontend.from_pytorch(script, [("x", tuple(X.shape))])


def evaluate(mod, params):
    return relay.create_executor("graph", mod, params=params).evaluate()(X).numpy()


class Scaled(nn.Module):
    """Scripting reads `gain` as one of Python's numbers."""

    def __init__(self, seed, gain):
        super().__init__()
        torch.manual_seed(seed)
        self.conv = nn.Conv2d(3, 4, 3)
        self.register_buffer("gain", torch.tensor(gain))

    def forward(self, x):
        return self.conv(x) * float(self.gain)


def test_relay_swaps_checkpoints_but_not_a_number_that_is_in_the_graph():
    mod, _ = imported(torch.jit.script(Scaled(0, 2.0)))
    other = Scaled(1, 2.0)
    _, params = imported(torch.jit.script(other))
    assert params.keys() == other.state_dict().keys()
    assert_close(evaluate(mod, params), other(X).detach().numpy())
    assert refusal(evaluate, mod, {"gain": np.float32(3)}).code == "cannot-replace"


def test_relay_edits_quantized_weights_but_refuses_other_scales():
    quantized = torch.ao.nn.quantized

    def traced(factor, scale):
        torch.manual_seed(0)
        conv = quantized.Conv2d(3, 4, 3)
        conv.set_weight_bias(torch.quantize_per_tensor(torch.randn(4, 3, 3, 3) * factor, 0.05, 0, torch.qint8), None)
        conv.scale, conv.zero_point = scale, 128
        return torch.jit.trace(
            nn.Sequential(quantized.Quantize(0.05, 64, torch.quint8), conv, quantized.DeQuantize()), X
        )

    mod, params = imported(traced(1, 0.2))
    assert evaluate(mod, params).any()
    params["1._packed_params.part_0"].copyfrom(np.zeros((4, 3, 3, 3)))
    assert_close(evaluate(mod, params), traced(0, 0.2)(X).numpy())
    assert refusal(evaluate, mod, imported(traced(1, 0.3))[1]).code == "cannot-replace"
