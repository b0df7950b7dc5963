"""Keras and TorchScript files, which the command that pip installs takes with --trust."""

import json
import os
import zipfile

import numpy as np
import pytest

import tenon
from support import assert_close, random

MEMBERS = {"model.keras": ["metadata.json"], "model.pt": ["model/data.pkl", "model/constants.pkl"]}
SUBCOMMANDS = ["check", "ir", "run", "bench", "compare", "compile -o f", "tune -o f", "explain -o f", "quantize -o f"]
os.environ.setdefault("KERAS_BACKEND", "torch")


@pytest.fixture
def decoys(tmp_path):
    """Files that look like each format, and an environment whose frameworks only note that they were imported."""
    for name, members in MEMBERS.items():
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for member in members:
                archive.writestr(member, "")
    (tmp_path / "model.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    (tmp_path / "packages").mkdir()
    for name in ("torch", "keras", "h5py"):
        code = f"open('imported', 'w').close(); raise ModuleNotFoundError(name={name!r})"
        (tmp_path / "packages" / f"{name}.py").write_text(code)
    return {"PYTHONPATH": os.pathsep.join([str(tmp_path / "packages"), os.environ.get("PYTHONPATH", "")])}


@pytest.mark.parametrize(
    ("subcommand", "name"), list(zip(SUBCOMMANDS, ["model.keras", "model.pt", "model.h5"] * 3, strict=True))
)
def test_without_trust_nothing_is_imported(package_cli, decoys, subcommand, name):
    message = package_cli.refuses(*subcommand.split(), name, env=decoys)
    assert message.startswith(f"error[untrusted-model]: '{name}' is a ")
    assert "add --trust" in message
    assert not (package_cli.folder / "imported").exists()


@pytest.mark.parametrize(("name", "package"), [("model.keras", "keras"), ("model.pt", "torch")])
def test_with_trust_a_missing_framework_is_named(package_cli, decoys, name, package):
    (error,) = json.loads(package_cli("check", name, "--trust", "--json", env=decoys, status=1))["errors"]
    assert (error["code"], error["help"]) == ("missing-library", f"pip install {package}")
    assert (package_cli.folder / "imported").exists()


@pytest.mark.parametrize("name", ["model.keras", "model.h5", "model.pt"])
def test_the_native_command_names_the_one_that_takes_them(cli, decoys, name):
    message = cli.refuses("check", name, "--trust")
    assert "pip" in message
    assert "--trust" in message


def test_trust_changes_nothing_for_other_models(package_cli, dense):
    assert "input  x" in package_cli("check", package_cli.model(dense), "--trust")


@pytest.fixture
def scripted(tmp_path):
    import torch

    class Scorer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.linear = torch.nn.Embedding(5, 3), torch.nn.Linear(4, 3)

        def forward(self, x, ids, power: int, shift: float = 0.5):
            return (self.linear(x) + self.table(ids).sum(0)) ** power + shift

    module = Scorer().eval()
    torch.jit.script(module).save(tmp_path / "scorer.pt")
    np.save(tmp_path / "ids.npy", np.array([4, 1]))
    return lambda x: module(torch.from_numpy(x), torch.tensor([4, 1]), 2).detach().numpy()


@pytest.mark.frameworks
def test_torchscript_takes_shapes_examples_and_constants(package_cli, scripted):
    given = ["--shape", "x=batch,4", "--input", "ids=ids.npy", "--const", "power=2"]
    package_cli("compile", "scorer.pt", "--trust", *given, "-O0", "-o", "scorer.so")
    model = tenon.load(package_cli.folder / "scorer.so")
    assert [(port.name, port.shape) for port in model.inputs] == [("x", ("batch", 4)), ("ids", (2,))]
    x = random(7, 4)
    assert_close(model(x, np.array([4, 1])), scripted(x))


@pytest.mark.frameworks
def test_torchscript_says_which_example_it_lacks(package_cli, scripted):
    message = package_cli.refuses("check", "scorer.pt", "--trust", "--shape", "x=1x4")
    assert "'scorer.pt' is TorchScript" in message
    assert "--input ids=FILE.npy" in message


@pytest.mark.frameworks
def test_torchscript_runs_on_its_inputs_and_is_never_overwritten(package_cli, scripted):
    before, x = (package_cli.folder / "scorer.pt").read_bytes(), package_cli.array(random(2, 4).astype(np.float64))
    words = ["run", "scorer.pt", "--trust", "-i", x, "-i", "ids.npy", "--const", "power=2", "-O0", "-o", "./scorer.pt"]
    assert package_cli.refuses(*words).startswith("error[output-is-input]")
    assert (package_cli.folder / "scorer.pt").read_bytes() == before


@pytest.mark.frameworks
def test_keras_prints_only_the_ir_and_leaves_no_model_behind(package_cli):
    import keras

    model = keras.Sequential([keras.Input((4,), name="x"), keras.layers.Dense(3, activation="tanh")])
    model.save(package_cli.folder / "dense.keras")
    temporary = package_cli.folder / "temporary"
    temporary.mkdir()
    words = ["ir", "dense.keras", "--trust", "--shape", "2x4", "--weights", "--after", "import"]
    compiled = tenon.compile(package_cli.call(*words, env={"TMPDIR": str(temporary)}).stdout.encode(), opt_level=0)
    assert [(port.name, port.shape) for port in compiled.inputs] == [("x", (2, 4))]
    x = random(2, 4)
    assert_close(compiled(x), keras.ops.convert_to_numpy(model(x)))
    assert [path for path in temporary.rglob("*") if path.is_file() or path.name.startswith("tenon")] == []
