"""Sizes at which a module takes another path than its export did: PyTorch's answer, or a refusal that names them."""

import pickle
import subprocess

import numpy as np
import pytest

import tenon
from support import assert_close, refusal

torch = pytest.importorskip("torch")
from torch_cases import Function, saved  # noqa: E402

nn, F, Dim = torch.nn, torch.nn.functional, torch.export.Dim
pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")]


def agrees(model, module, *shape):
    x = torch.randn(shape)
    with torch.no_grad():
        assert_close(model(x.numpy()), module(x).numpy())


def compiled(module, example, axes, **options):
    return tenon.compile(module, example_inputs=torch.randn(example), dynamic_shapes=(axes,), opt_level=0, **options)


def artifact_of(model):
    return pickle.loads(pickle.dumps(model))


def decode(self, x):
    return F.scaled_dot_product_attention(self.layer(x), self.keys, self.keys, is_causal=bool(x.shape[1] > 1))


def decoder():
    return Function(decode, layer=nn.Linear(4, 4), keys=nn.Parameter(torch.randn(1, 6, 4)))


def test_a_failed_guard_compiles_the_module_as_it_was_and_an_artifact_refuses():
    module = decoder()
    model = compiled(module, (2, 5, 4), {0: Dim("batch"), 1: Dim("length", max=9)})
    original = pickle.loads(pickle.dumps(module))
    module.keys.data += 1
    for shape in [(1, 3, 4), (2, 1, 4), (3, 1, 4), (2, 9, 4)]:
        agrees(model.with_threads(1), original, *shape)
    assert len(model._variants._recent) == 1
    for shape in [(2, 10, 4), (2, 1, 5)]:
        assert refusal(model, np.ones(shape, np.float32)).code == "shape-mismatch"

    artifact = artifact_of(model)
    agrees(artifact, original, 1, 3, 4)
    message = refusal(artifact, np.ones((2, 1, 4), np.float32)).message
    assert "x.shape[1] > 1" in message and "length = 1" in message


def test_variants_are_bounded(monkeypatch):
    monkeypatch.setattr("tenon._compiler.variants.MOST_VARIANTS", 2)
    module = Function(lambda _, x: x[: int(x.shape[0] / 2)] + 1)
    model = compiled(module, (8,), {0: "n"})
    for size in (9, 20, 0, 1, 21):
        agrees(model, module, size)
    assert len(model._variants._recent) == 2


def test_modules_and_scripts_made_under_inference_mode_have_variants():
    class Step(nn.Linear):
        def forward(self, x):
            return F.linear(x, self.weight) if x.size(0) > 1 else x + self.bias

    for prepare in (lambda module: module, torch.jit.script):
        with torch.inference_mode():
            model = compiled(module := prepare(Step(2, 2)), (3, 2), {0: "n"})
        agrees(model, module, 1, 2)


def test_a_variant_is_refused_once_a_tensor_outside_the_module_has_changed():
    outside = torch.ones(())
    model = compiled(Function(lambda _, x: x * outside if x.shape[0] > 1 else x + outside), (3,), {0: "n"})
    outside.data += 1
    assert "has changed" in refusal(model, np.ones(1, np.float32)).message


@pytest.mark.parametrize(
    "function",
    [lambda _, x: x - x.mean(0) if x.shape[0] > 1 else x * 2, lambda _, x: x.squeeze().softmax(0)],
    ids=["branch", "squeeze"],
)
def test_an_example_of_size_one_is_served_by_the_artifact(function):
    model = compiled(module := Function(function), (1, 4), {0: "n"})
    agrees(artifact_of(model), module, 1, 4)
    agrees(model, module, 3, 4)


def test_an_operators_own_test_of_a_size_neither_refuses_it_nor_hides_the_modules():
    layers = {"rnn": nn.LSTM(4, 4, batch_first=True), "encoder": nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)}
    module = Function(lambda self, x: self.encoder(self.rnn(x)[0]), **layers)
    model = artifact_of(compiled(module, (1, 3, 4), {0: "batch"}))
    agrees(model, module, 1, 3, 4)
    agrees(model, module, 3, 3, 4)

    module = Function(lambda _, x: (x @ x.mT) * (2 if x.shape[1] == 1 else 3))
    signature = tenon.check(module, example_inputs=torch.ones(2, 3, 4), dynamic_shapes=({1: "t"},))
    assert signature.requirements == ("x.shape[1] >= 1", "x.shape[1] != 1")


def test_an_artifact_takes_a_size_of_one_whose_path_computes_the_same():
    def function(_, x):
        positions = torch.arange(x.shape[1])[None]
        if positions.shape[0] != x.shape[0]:
            positions = positions.expand(x.shape[0], -1)
        return (x * positions).rot90() if x.shape[0] > 1 or x.shape[1] < 5 else x

    model = artifact_of(compiled(module := Function(function), (2, 3), {0: "batch", 1: "t"}))
    for shape in [(1, 4), (3, 7)]:
        agrees(model, module, *shape)
    assert "x.shape[1] < 5" in refusal(model, np.ones((1, 5), np.float32)).message


def test_a_copy_that_is_a_view_at_size_one():
    def function(_, x):
        y = x * 2
        y.t().contiguous().add_(1)
        return y

    agrees(compiled(module := Function(function), (3, 4), {0: Dim("n")}), module, 1, 4)


def test_an_archive_refuses_what_its_trace_could_not_see(tenon_command, tmp_path):
    axes = ({0: Dim("batch"), 1: Dim("length")},)
    module = decoder()
    (tmp_path / "net.pt2").write_bytes(saved(torch.export.export(module, (torch.ones(2, 5, 4),), dynamic_shapes=axes)))
    for words in (["check"], ["compile", "-O0", "-o", "net.so"]):
        printed = subprocess.check_output([tenon_command, *words, "net.pt2"], cwd=tmp_path, text=True)
        assert printed.endswith("requires x.shape[0] >= 1\nrequires x.shape[1] >= 2\n")
    model = tenon.load(tmp_path / "net.so")
    agrees(model, module, 1, 2, 4)
    assert "x.shape[1] >= 2" in refusal(model, np.ones((2, 1, 4), np.float32)).message

    program = torch.export.export(Function(lambda _, x: x.squeeze()), (torch.ones(2, 5, 4),), dynamic_shapes=axes)
    assert "squeeze would remove" in refusal(tenon.check, program, shapes={"x": (1, 5, 4)}).message


@pytest.mark.parametrize("strict", [False, True])
def test_guards_name_nested_inputs_and_survive_loading_and_decomposing(strict, tmp_path):
    class Wide(nn.Module):
        def forward(self, flag, batch):
            image = batch["Image"][0]
            return image.rot90() if image.shape[1] / image.shape[0] > 1.5 else image

    axes = (None, {"Image": [{0: Dim.AUTO, 1: Dim.AUTO}]})
    program = torch.export.export(Wide(), (1, {"Image": [torch.ones(4, 8)]}), dynamic_shapes=axes, strict=strict)
    torch.export.save(program, tmp_path / "net.pt2")
    source = tenon.convert(torch.export.load(tmp_path / "net.pt2"))
    assert tenon.check(source, shapes={"batch_Image_0": (4, 7)}).outputs[0].shape == (7, 4)
    assert "> 1.5" in refusal(tenon.check, source, shapes={"batch_Image_0": (4, 6)}).message


def test_a_size_that_the_export_fixed_cannot_be_changed():
    program = torch.export.export(Function(lambda _, x: x / x.shape[0]), (torch.ones(4),))
    assert "x.shape[0] == 4" in refusal(tenon.check, program, shapes={"x": (5,)}).message


def test_an_old_pytorch_is_refused(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.8.0+cpu")
    error = refusal(tenon.check, nn.ReLU(), example_inputs=torch.ones(2))
    assert error.code == "missing-library" and "2.8.0" in error.message


@pytest.mark.parametrize("function", [lambda _, x: x[-x.shape[0] // 2 :], lambda _, x: x.unbind()[-1]])
def test_sizes_that_one_trace_cannot_cover_get_variants(function):
    module = Function(function)
    model = compiled(module, (5, 2), {0: "n"})
    for size in (5, 4, 1):
        agrees(model, module, size, 2)
