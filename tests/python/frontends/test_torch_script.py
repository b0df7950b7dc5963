"""TorchScript modules, traced, scripted, saved and quantized, against PyTorch."""

import numpy as np
import pytest

import tenon
from support import assert_close, refusal

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")]


class Traced(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.PReLU(), nn.MaxPool2d(2))
        self.head = nn.Linear(4, 5)

    def forward(self, image):
        y = self.body(image)
        batch, channels, height, _ = y.shape
        rows = y.view(batch, channels // 2, 2 * height, -1) * 2 / channels**0.5
        padded = F.pad(y, (-1, 3, 2, -1), mode="reflect")[:, :1].squeeze(1)
        positions = torch.arange(height, dtype=torch.float32) + height
        return self.head(y.mean((2, 3))), rows, padded, positions, F.interpolate(y, scale_factor=2.0).to(torch.int32)


class Scripted(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Sequential(nn.Conv1d(4, 4, 1), nn.BatchNorm1d(4), nn.Dropout()) for _ in "ab")
        self.recurrent = nn.GRU(6, 3)

    def forward(self, x, repeats: int = 3):
        parts = []
        for layer in self.layers:
            x = layer(x)
            parts.append(x)
        for step in range(repeats):
            x = x + step if x.size(-1) > 4 else x - 1
        return {"sum": x, "parts": torch.cat(parts, 1), "last": self.recurrent(x)[1]}


def check(model, module, x):
    expected = torch.utils._pytree.tree_leaves(module(x))
    for actual, wanted in zip(model.run([x.numpy()]).values(), expected, strict=True):
        assert_close(actual, wanted.detach().numpy())


def test_a_traced_module_keeps_sizes_open_and_takes_the_callers_names():
    module = Traced().eval()
    traced = torch.jit.trace(module, torch.randn(1, 3, 8, 8))
    assert [(port.name, port.shape) for port in tenon.check(traced).inputs] == [("image", (1, 3, 8, 8))]
    model = tenon.compile(traced, shapes={"Input.0": ("batch", 3, 8, 8)})
    assert (model.inputs[0].name, model.inputs[0].shape) == ("Input.0", ("batch", 3, 8, 8))
    for batch in (1, 3):
        check(model, module, torch.randn(batch, 3, 8, 8))


def test_a_scripted_file_with_loops_lists_and_branches(tmp_path):
    module, x, path = Scripted().eval(), torch.randn(2, 4, 6), tmp_path / "scripted.pt"
    torch.jit.script(module).save(path)
    assert refusal(tenon.compile, path).code == "missing-input"
    model = tenon.compile(path, example_inputs=x)
    assert [port.name for port in model.outputs] == ["sum", "parts", "last"]
    check(model, module, x)


def test_a_scripted_branch_on_values():
    @torch.jit.script
    def choose(x):
        assert x.max() < 100
        return x * 2 if x.sum() > 0 else x - 1

    model = tenon.compile(choose, example_inputs=torch.ones(3))
    for x in (torch.ones(3), -torch.ones(3)):
        check(model, choose, x)
    assert refusal(model, np.full(3, 200, np.float32)).code == "invalid-value"


def test_the_fused_kernels_of_transformer_layers():
    class Encoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.before = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True, norm_first=True)
            self.after = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
            self.attention = nn.MultiheadAttention(8, 2, batch_first=True)

        def forward(self, x):
            y = self.after(self.before(x), src_key_padding_mask=torch.tensor([[False, False, True], [False] * 3]))
            return self.attention(y, y, y, attn_mask=torch.ones(3, 3).triu(1).bool())

    module, x = Encoder().eval(), torch.randn(2, 3, 8)
    with torch.no_grad():
        traced = torch.jit.trace(module, x, check_trace=False)
    assert "_transformer_encoder_layer_fwd" in str(traced.inlined_graph)
    assert "_native_multi_head_attention" in str(traced.inlined_graph)
    check(tenon.compile(traced, opt_level=0), module, x)


def test_an_error_in_a_traced_module_points_at_forward():
    class Solver(nn.Module):
        def forward(self, x):
            return torch.linalg.eigvals(x).real

    error = refusal(tenon.check, torch.jit.trace(Solver(), torch.eye(3)))
    assert error.code == "unsupported-operator"
    assert error.notes[0] == f"at {__file__}:{Solver.forward.__code__.co_firstlineno + 1}"


class Quantizable(nn.Module):
    """Every branch reads the input, so that one step of difference is not amplified by later layers."""

    def __init__(self):
        super().__init__()
        self.enter, self.leave = torch.ao.quantization.QuantStub(), torch.ao.quantization.DeQuantStub()
        self.fused = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=2), nn.ReLU())
        self.branches = nn.ModuleList(
            [
                nn.Conv2d(8, 16, 3, 2, groups=8),
                nn.Sequential(nn.Flatten(2), nn.Conv1d(8, 4, 3)),
                nn.Sequential(nn.Flatten(), nn.Linear(288, 5)),
                nn.Sequential(nn.ReLU6(), nn.MaxPool2d(2)),
                *(nn.BatchNorm2d(8), nn.AdaptiveAvgPool2d(1), nn.Sigmoid(), nn.Tanh(), nn.Hardswish(), nn.LeakyReLU()),
            ]
        )
        self.sum, self.product, self.join = (torch.ao.nn.quantized.FloatFunctional() for _ in range(3))

    def forward(self, x):
        x = self.enter(x)
        results = [self.fused(x), *(branch(x) for branch in self.branches), self.sum.add_relu(x, x.transpose(2, 3))]
        results += [self.product.mul(x, x), self.join.cat([x, x], 1), self.sum.add_scalar(x, 5.0)]
        self.steps = [y.q_scale() for y in results] if x.is_quantized and not torch.jit.is_tracing() else []
        return tuple(map(self.leave, results))


def test_a_quantized_module_is_within_one_step():
    torch.manual_seed(0)
    quantization, module, x = torch.ao.quantization, Quantizable().eval(), torch.randn(2, 8, 6, 6)
    module.qconfig = quantization.get_default_qconfig(torch.backends.quantized.engine)
    quantization.fuse_modules(module, ["fused.0", "fused.1"], inplace=True)
    module = quantization.prepare(module)
    module(x)
    module = quantization.convert(module)
    actual = tenon.compile(module, example_inputs=x)(x.numpy())
    for index, (found, wanted, step) in enumerate(zip(actual, module(x), module.steps, strict=True)):
        steps = np.abs(found - wanted.numpy()) / step
        assert steps.max() < 1.01 and steps.mean() < 0.1, f"output {index}"


def test_a_dynamically_quantized_layer():
    torch.manual_seed(0)
    module, x = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(32, 8)).eval()), torch.randn(3, 32)
    check(tenon.compile(module, example_inputs=x), module, x)


def test_dynamically_quantized_recurrent_layers_and_tables():
    class Tagger(nn.Module):
        def __init__(self):
            super().__init__()
            self.bytes = nn.Embedding(9, 6)
            self.nibbles, self.bags = nn.EmbeddingBag(9, 6, mode="sum"), nn.EmbeddingBag(9, 6, mode="sum")
            self.lstm, self.gru, self.cell = nn.LSTM(6, 4, bidirectional=True), nn.GRU(6, 4, 2), nn.LSTMCell(6, 4)

        def forward(self, ids):
            x = self.bytes(ids)
            return x, self.nibbles(ids), self.bags(ids), self.lstm(x), self.gru(x), self.cell(x[0])

    torch.manual_seed(0)
    quantization, ids = torch.ao.quantization, torch.randint(0, 9, (5, 2))
    recipe = dict.fromkeys(("lstm", "gru", "cell"), quantization.default_dynamic_qconfig)
    recipe |= dict.fromkeys(("bytes", "bags"), quantization.float_qparams_weight_only_qconfig)
    recipe["nibbles"] = quantization.float_qparams_weight_only_qconfig_4bit
    module = quantization.quantize_dynamic(Tagger().eval(), recipe)
    expected, actual = module(ids), tenon.compile(module, example_inputs=ids)(ids.numpy())
    for index, (found, wanted) in enumerate(zip(actual, torch.utils._pytree.tree_leaves(expected), strict=True)):
        # PyTorch also rounds the recurrent layers' activations, to 7 bits.
        np.testing.assert_allclose(found, wanted.detach(), atol=1e-5 if index < 3 else 0.03, err_msg=f"output {index}")
