"""Live modules, exported programs and torch.compile: signatures, symbolic sizes, control flow and errors."""

import math
import subprocess

import numpy as np
import pytest

import tenon
from support import assert_close, refusal

torch = pytest.importorskip("torch")
from torch_cases import check_cases, saved  # noqa: E402

nn, F, Dim = torch.nn, torch.nn.functional, torch.export.Dim
pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")]


def line_of(function, offset):
    return f"{__file__}:{function.__code__.co_firstlineno + offset}"


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Dropout())
        self.head = nn.Linear(4 * 6 * 6, 5)
        self.to(memory_format=torch.channels_last)

    def forward(self, Image, scale=2, *, bias):
        y = self.head(self.features(Image).flatten(1))
        return {"scores": y * scale + bias, "best": (y.argmax(1), None)}


def test_a_live_module_is_compiled_for_inference_under_its_own_names():
    module, image, bias = Classifier(), torch.randn(1, 3, 8, 8), torch.randn(5)
    examples = {"Image": image.numpy(), "scale": 3, "bias": bias}
    model = tenon.compile(module, example_inputs=examples, dynamic_shapes={"Image": {0: "batch"}})
    assert module.features[1].training
    assert [(port.name, port.shape) for port in model.inputs] == [("Image", ("batch", 3, 8, 8)), ("bias", (5,))]
    assert [port.name for port in model.outputs] == ["scores", "best_0"]
    image = torch.randn(3, 3, 8, 8)
    expected = module.eval()(image, 3, bias=bias)["scores"]
    assert_close(model(image.numpy(), bias.numpy())[0], expected.detach().numpy())


def test_errors_point_at_the_line_of_forward():
    module, arguments = Classifier().eval(), (torch.randn(1, 3, 8, 8),)
    program = torch.export.export(module, arguments, {"bias": torch.randn(5)})
    error = refusal(tenon.check, program, shapes={"Image": (1, 3, 9, 9)})
    assert (error.code, error.op, error.layer) == ("shape-mismatch", "aten.linear", "head/linear")
    assert error.notes[0] == f"at {line_of(Classifier.forward, 1)}: y = self.head(self.features(Image).flatten(1))"
    assert "weight 'head.weight'" in str(error)

    error = refusal(tenon.check, module, example_inputs={"Image": torch.randn(1, 3, 9, 9), "bias": torch.randn(5)})
    assert error.code == "export-failed" and line_of(Classifier.forward, 1) in error.notes[0]
    assert refusal(tenon.check, module).code == "missing-input"
    error = refusal(tenon.check, torch.export.export(module.train(), arguments, {"bias": torch.randn(5)}))
    assert error.code == "not-inference" and "model.eval()" in error.help


def test_an_operator_that_tenon_lacks_is_decomposed_in_python_and_named_by_the_command(tenon_command, tmp_path):
    class Rotated(nn.Module):
        def forward(self, x):
            return torch.rot90(x)

    x = torch.randn(2, 3)
    program = torch.export.export(Rotated(), (x,))
    assert_close(tenon.compile(program)(x.numpy()), torch.rot90(x).numpy())
    (tmp_path / "model.pt2").write_bytes(saved(program))
    result = subprocess.run([tenon_command, "check", tmp_path / "model.pt2"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "aten.rot90" in result.stderr and line_of(Rotated.forward, 1) in result.stderr


def test_pytorchs_other_files_are_named(tmp_path):
    module = nn.Linear(2, 2)
    torch.save(module.state_dict(), tmp_path / "weights.pt")
    torch.save(module, tmp_path / "whole.pt")
    torch.jit.trace(module, torch.ones(2)).save(tmp_path / "script.pt")
    for name, words in {"weights": "state_dict", "whole": "pickled", "script": "TorchScript"}.items():
        error = refusal(tenon.check, (tmp_path / f"{name}.pt").read_bytes())
        assert error.code == "foreign-file" and words in error.message


def counted(x, steps):
    count = steps.sum().item()
    torch._check(count >= 0)
    return x.new_ones(count) * count


def looped(x):
    return torch.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 2 + 1), (torch.tensor(0), x))


def in_blocks(x):
    with torch.no_grad():
        y = x.exp()
    with torch.autocast("cpu", torch.bfloat16):
        return y @ x.mT


def shifted(x):
    y = torch.zeros_like(x)
    y[:, 1:] = x[:, :-1]
    return y


SYMBOLIC = {
    "sizes": lambda x: (
        x.shape[1] * 2 + 1,
        x / x.shape[1] ** 0.5,
        x.reshape(-1, x.shape[1] * 4),
        x[:, x.shape[1] // 2],
    ),
    "positions": (
        nn.Embedding(16, 4),
        lambda table, x: x + table(torch.arange(x.shape[1])) + table.weight[: x.shape[1]],
    ),
    "causal": lambda x: torch.ones(x.shape[1], x.shape[1]).tril() @ x,
    "related": lambda x, longer: torch.cat([x, x[:, :1]], 1) + longer,
    "resized": lambda x: (F.interpolate(x.mT, scale_factor=1.5, mode="linear"), F.adaptive_avg_pool1d(x.mT, 3)),
    "moved": lambda x: (x.roll(1, 1), x.flip(1), F.pad(x, (0, 0, 0, -x.shape[1] % 4))),
    "shifted": shifted,
    "counted": counted,
    "branch": lambda x: torch.cond(x.sum() > 0, lambda y: y.cos(), lambda y: y.sin(), (x,)),
    "looped": looped,
    "in_blocks": in_blocks,
}


def test_symbolic_sizes_and_control_flow():
    def inputs(batch, length, sign):
        x = sign * torch.rand(batch, length, 4)
        return {"x": x, "longer": torch.randn(batch, length + 1, 4), "steps": torch.tensor([batch, length])}

    batch = Dim("batch")
    axes = {"x": {0: batch, 1: Dim.DYNAMIC}, "longer": {0: batch, 1: Dim.DYNAMIC}}
    check_cases(SYMBOLIC, inputs(2, 6, 1), inputs(1, 9, -1), inputs(3, 7, 1), dynamic_shapes=axes)


def test_a_size_may_be_rounded():
    class Thirds(nn.Module):
        def forward(self, x):
            third = x.shape[0] / 3
            return x * math.ceil(third) + math.floor(third) - round(third * 1.5)

    model = tenon.compile(Thirds(), example_inputs=torch.ones(4), dynamic_shapes=({0: "n"},))
    for x in map(torch.randn, (5, 6, 7)):
        assert_close(model(x.numpy()), Thirds()(x).numpy())


def test_what_the_export_assumed_of_sizes_is_checked():
    class Pairs(nn.Module):
        def forward(self, x, y):
            return x.view(-1, 2).sum(1) if y.shape[0] % 3 == 0 else x

    axes = ({0: 2 * Dim("half", max=4)}, {0: Dim.AUTO})
    model = tenon.compile(Pairs(), example_inputs=(torch.ones(4), torch.ones(6)), dynamic_shapes=axes)
    assert model(np.ones(6, np.float32), np.ones(9, np.float32)).tolist() == [2, 2, 2]
    assert model(np.ones(4, np.float32), np.ones(7, np.float32)).tolist() == [1, 1, 1, 1]
    for x, y, words in [(10, 6, "x.shape[0] <= 8"), (5, 6, "2 * n + 0")]:
        assert words in refusal(model, np.ones(x, np.float32), np.ones(y, np.float32)).message


def test_torch_compile_follows_sizes_weights_and_in_place_changes():
    import tenon.pytorch  # noqa: F401

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.linear, self.norm = nn.Linear(4, 4), nn.BatchNorm1d(4)

        def forward(self, x):
            x.mul_(2)
            return self.norm(self.linear(x)).view(x.shape[0], 2, 2)

    def check(module, rows):
        ours = torch.randn(rows, 4)
        theirs = ours.clone()
        with torch.inference_mode():
            assert_close(
                torch.compile(module, backend="tenon", options={"threads": 1})(ours).numpy(), module(theirs).numpy()
            )
        assert torch.equal(ours, theirs)

    first, second = Block().eval(), Block().eval()
    for module, rows in [(first, 2), (first, 3), (first, 5), (second, 5)]:
        check(module, rows)
    first.load_state_dict(second.state_dict())
    check(first, 5)
    error = refusal(check, first.train(), 2)
    assert error.code == "not-inference" and line_of(Block.forward, 2) in error.notes[0]


def test_a_float16_norm_of_separate_operators_does_not_overflow():
    class Norm(torch.nn.Module):
        def forward(self, x):
            return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True))

    x = torch.linspace(-900, 900, 96).reshape(3, 32).half()
    actual = tenon.compile(Norm(), example_inputs=[x])(x)
    np.testing.assert_allclose(np.asarray(actual), Norm()(x.double()), rtol=1e-3)


def test_a_string_is_a_dim_at_any_depth():
    class Nested(nn.Module):
        def forward(self, batch):
            return torch.cat([batch["x"], *batch["past"]]) + batch["bias"]

    example = {"x": torch.ones(1, 2), "past": [torch.ones(3, 2), torch.ones(4, 2)], "bias": torch.ones(2)}
    axes = {"batch": {"x": {0: "n"}, "past": [None, ("m", None)]}}
    ports = tenon.check(Nested(), example_inputs=(example,), dynamic_shapes=axes).inputs
    assert [port.shape for port in ports] == [("n", 2), (3, 2), ("m", 2), (2,)]
