"""`pip install .` and `pip install git+URL` give a Tenon that runs the README's examples, with no checkout in sight and
none of the C libraries for file formats. The commands of docs/start/install.md are run as written."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import pt2_files as pt2
from manual_pages import read_examples
from mxnet_files import Graph
from support import assert_close, make_model, node, random, reference

pytestmark = pytest.mark.install

ROOT = Path(__file__).resolve().parents[2]
PIP_INSTALL, DOCTOR, CMAKE_INSTALL = read_examples(ROOT / "docs/start/install.md")
X = random(1, 3, 224, 224)
MODEL = make_model(
    [
        node("Conv", ["x", "filters"], ["features"], strides=[56, 56]),
        node("Flatten", ["features"], ["flat"]),
        node("MatMul", ["flat", "w"], ["y"]),
    ],
    {"x": (np.float32, ["batch", 3, 224, 224])},
    ["y"],
    {"filters": random(4, 3, 3, 3), "w": random(64, 10)},
)
LIBC = {"libc", "libm", "libpthread", "libdl"}


def run(*command, folder, **settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("TENON_", "PYTHON"))}
    environment |= {"TENON_CACHE_DIR": str(folder / "cache"), **settings}
    return subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def libraries_of(path):
    lines = run("ldd", path, folder=path.parent).splitlines()
    return {line.split()[0].partition(".")[0] for line in lines if "=>" in line}


def readme_blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "README.md").read_text(), re.DOTALL | re.MULTILINE)


def needs_a_framework(block):
    return "torch" in block or "keras" in block


def checkout(folder, settings):
    """Follows the manual in a copy of the working tree, and then leaves only the environment of that copy."""
    source = folder / "source"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", folder=ROOT).splitlines():
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    run("bash", "-e", "-c", PIP_INSTALL.code, folder=source, PATH=path, **settings)
    for entry in set(source.iterdir()) - {source / ".venv"}:
        (shutil.rmtree if entry.is_dir() else os.remove)(entry)
    (folder / "env").symlink_to(source / ".venv")


def git_url(folder, settings):
    """Installs the last commit: changes that are not committed are not in it."""
    run(sys.executable, "-m", "venv", "env", folder=folder)
    run("env/bin/pip", "install", f"git+{ROOT.as_uri()}", folder=folder, **settings)


def hiding_libraries(folder):
    """Settings under which CMake finds none of the libraries, and including a header of theirs is an error."""
    (folder / "hidden").mkdir()
    for header in ("zip.h", "jansson.h", "png.h", "jpeglib.h"):
        (folder / "hidden" / header).write_text("#error this library is not installed\n")
    options = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY")]
    return {"CPATH": str(folder / "hidden"), "CMAKE_ARGS": " ".join([f"-DCMAKE_FIND_ROOT_PATH={folder}", *options])}


@pytest.fixture(scope="module", params=[checkout, pytest.param(git_url, marks=pytest.mark.slow)])
def home(request, tmp_path_factory):
    """A folder with the files that the README names, and a new environment in which Tenon is installed."""
    folder = tmp_path_factory.mktemp(request.param.__name__)
    settings = hiding_libraries(folder)
    # As CI builds, so that ccache has the objects already.
    settings |= {"CC": "gcc", "SKBUILD_BUILD_DIR": "build", "CMAKE_ARGS": f"{settings['CMAKE_ARGS']} -DTENON_WERROR=ON"}
    request.param(folder, settings)
    onnx.save(MODEL, folder / "model.onnx")
    np.save(folder / "x.npy", X)
    (folder / "samples").mkdir()
    np.savez_compressed(folder / "samples/x.npz", x=X)
    for name in ("image.png", "image.jpg"):
        Image.fromarray(np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)).save(
            folder / "samples" / name
        )
    return folder


@pytest.fixture
def package(home):
    (folder,) = home.glob("env/lib/python*/site-packages/tenon")
    return folder


def output_of(home, *words):
    run("env/bin/tenon", "run", *words, "-o", "result.npz", folder=home)
    (output,) = np.load(home / "result.npz").values()
    return output


def test_nothing_links_a_library_for_formats(package):
    assert set().union(*map(libraries_of, package.glob("lib/*.so"))) - LIBC == {"libtenon"}


def test_the_readmes_commands(home):
    lines = [line for block in readme_blocks("sh") for line in block.splitlines() if line.startswith("tenon ")]
    assert len(lines) >= 7
    for line in lines:
        run("env/bin/tenon", *shlex.split(line, comments=True)[1:], folder=home)
    assert_close(np.load(home / "out.npz")["y"], reference(MODEL, {"x": X})["y"])
    assert "QuantizeLinear" in {each.op_type for each in onnx.load(home / "int8.onnx").graph.node}
    assert "MatMul" in (home / "report.html").read_text()


def test_the_readmes_python(home):
    blocks = [block for block in readme_blocks("python") if not needs_a_framework(block)]
    check = "numpy.save('y.npy', y); assert tenon.__version__ == importlib.metadata.version('tenon')"
    script = "\n".join(["import importlib.metadata, numpy; x = numpy.load('x.npy')", *blocks, check])
    run("env/bin/python", "-c", script, folder=home)
    assert_close(np.load(home / "y.npy"), reference(MODEL, {"x": X})["y"])


@pytest.mark.parametrize("home", [checkout, pytest.param(git_url, marks=pytest.mark.slow)], indirect=True)
def test_the_readmes_frameworks(home):
    """They are borrowed from the Python that runs the tests. Each line's model is checked, and so is a real archive."""
    lines = [line for block in filter(needs_a_framework, readme_blocks("python")) for line in block.splitlines()]
    assert len(lines) >= 2
    prologue = """
import keras, numpy, tenon, torch
torch_module, x = torch.nn.Linear(4, 3).eval(), torch.randn(2, 4)
y = torch_module(x).detach().numpy()
numpy.savez("linear.npz", input=x.numpy(), y=y)
torch.export.save(torch.export.export(torch_module, (x,)), "linear.pt2")
classifier = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)])
classifier.set_weights([torch_module.weight.detach().numpy().T, torch_module.bias.detach().numpy()])
classifier.save("classifier.keras")
"""
    check = "numpy.testing.assert_allclose(model(x.numpy()), y, atol=1e-5)"
    script = "\n".join([prologue, *(f"{line}\n{check}" if line.startswith("model =") else line for line in lines)])
    run("env/bin/python", "-c", script, folder=home, PYTHONPATH=sysconfig.get_path("purelib"), KERAS_BACKEND="torch")
    assert_close(output_of(home, "linear.pt2", "--input", "linear.npz"), np.load(home / "linear.npz")["y"])


def test_archives_and_checkpoints_need_no_framework(home):
    x, w, graph = random(3, 4), random(5, 4), Graph()
    (home / "net.pt2").write_bytes(pt2.packed(pt2.members()))
    graph.heads.append(graph.add("FullyConnected", graph.variable("data"), w, num_hidden=5, no_bias=True))
    graph.save(home / "net")
    np.save(home / "small.npy", x)
    for name, expected in (("net.pt2", pt2.expected(x)), ("net-symbol.json", x @ w.T)):
        assert_close(output_of(home, name, "--input", "small.npy"), expected)
        script = f"import numpy, tenon; numpy.save('y.npy', tenon.compile({name!r})(numpy.load('small.npy')))"
        run("env/bin/python", "-c", script, folder=home)
        assert_close(np.load(home / "y.npy"), expected)


@pytest.mark.parametrize("name", ["samples/image.png", "samples/image.jpg"])
def test_images(home, name):
    x = np.float32(Image.open(home / name)).transpose(2, 0, 1)[None] / 255
    assert_close(output_of(home, "model.onnx", "--input", name), reference(MODEL, {"x": x})["y"])


def test_json_and_the_doctor(home):
    report = json.loads(run("env/bin/tenon", "check", "model.onnx", "--json", folder=home))
    assert report["inputs"][0]["shape"] == ["batch", 3, 224, 224]
    assert re.search(r"^ok +formats", run("env/bin/tenon", "doctor", folder=home), re.MULTILINE)


def test_the_manuals_doctor(home):
    """What follows each line's verdict and subject depends on the machine."""
    printed = run("bash", "-e", "-c", f"source env/bin/activate\n{DOCTOR.code}", folder=home).splitlines()
    shown = DOCTOR.shown.splitlines()[:-1]
    assert [line.split()[:2] for line in printed[: len(shown)]] == [line.split()[:2] for line in shown]


def test_the_manuals_cmake_commands(tmp_path):
    """They are given the tests' own build folder, where nothing is left to compile."""
    commands = re.sub(r"(?<= )build\b", shlex.quote(os.environ["TENON_BUILD_DIR"]), CMAKE_INSTALL.code)
    run("bash", "-e", "-c", commands, folder=ROOT, HOME=str(tmp_path))
    assert run(".local/bin/tenon", "--version", folder=tmp_path).startswith("tenon ")
    assert list(tmp_path.glob(".local/lib*/pkgconfig/tenon-runtime.pc"))


def test_the_c_example_needs_only_the_runtime(home, package):
    runtime = home / "runtime"
    runtime.mkdir()
    shutil.copy(package / "lib" / "libtenon_runtime.so", runtime)
    link = [f"-L{runtime}", f"-Wl,-rpath,{runtime}", "-ltenon_runtime"]
    run("cc", ROOT / "examples" / "run_model.c", f"-I{package / 'include'}", *link, "-o", "example", folder=home)
    assert libraries_of(home / "example") - LIBC == {"libtenon_runtime"}

    run("env/bin/tenon", "compile", "model.onnx", "--shape", "x=1x3x224x224", "-o", "example.so", folder=home)
    printed = run("./example", "example.so", folder=home).splitlines()
    assert printed == ["input x: float32[1x3x224x224]", "output y: float32[1x10]", "y [1, 10] 0 0 0 0 0 ..."]


def test_emitted_c_builds_without_tenon(home):
    run("env/bin/tenon", "compile", "model.onnx", "--emit", "c", "-o", "emitted", folder=home)
    run("cc", "-shared", "-fPIC", "-Wl,-z,defs", *home.glob("emitted/**/*.c"), "-lm", "-pthread", folder=home)


def test_plain_cmake_stops_at_a_missing_library_unless_told_to_go_without(tmp_path):
    command = ["cmake", "-S", ROOT, "-B", tmp_path / "build", *hiding_libraries(tmp_path)["CMAKE_ARGS"].split()]
    stopped = subprocess.run([*command, "-DTENON_WITH_PNG=OFF"], capture_output=True, text=True)
    assert stopped.returncode and "apt install libzip-dev libjansson-dev libjpeg-dev\n" in stopped.stderr
    subprocess.run([*command, *re.findall(r"-DTENON_WITH_\w+=OFF", stopped.stderr)], check=True)


def test_cmake_refuses_an_old_compiler(tmp_path):
    options = ["-DCMAKE_C_COMPILER=gcc", "-DCMAKE_C_FLAGS=-U__GNUC__ -D__GNUC__=8"]
    stopped = subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path, *options], capture_output=True, text=True)
    assert stopped.returncode and "gcc 9, clang 12 or later" in stopped.stderr
